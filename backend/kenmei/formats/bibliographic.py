"""Records in XML: MARCXML and the National Diet Library's DC-NDL, SRU and OpenSearch."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from kenmei.formats import xml_files
from kenmei.formats.fields import Entry, bibliographic, unique
from kenmei.formats.source import Source
from kenmei.formats.xml_files import Element
from kenmei_models.errors import KenmeiError

_RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
_DC = "{http://purl.org/dc/elements/1.1/}"
_TERMS = "{http://purl.org/dc/terms/}"
_TYPE = "{http://www.w3.org/2001/XMLSchema-instance}type"
_NDC = re.compile(r"(?:^|[:/])ndc(\d*)(?:/(.+))?$", re.I)
_RECORDS = ("record", "BibResource", "item", "dc", "recordData", "diagnostic")
_CONTAINERS = ("searchRetrieveResponse", "rss", "collection")
_MAY_BE_EMPTY = (
    "{http://www.loc.gov/zing/srw/}searchRetrieveResponse",
    "rss",
    "{http://www.loc.gov/MARC21/slim}collection",
)


def read_xml(source: Source) -> Iterator[Entry]:
    number, known = 0, False
    for element in xml_files.elements(source, *_RECORDS, *_CONTAINERS):
        known |= element.tag in _MAY_BE_EMPTY
        for fields in _records(element, source.name):
            number += 1
            yield f"{source.name}, record {number}", fields
    if not (number or known):
        raise KenmeiError(f"{source.name} holds no MARCXML, DC-NDL, SRU or OpenSearch records. Export it as CSV.")


def _records(element: Element, name: str) -> Iterator[dict[str, Any]]:
    match xml_files.local_name(element):
        case "record" if element.find("{*}datafield") is not None:
            from kenmei.formats import marc

            yield marc.fields_of(marc.from_xml(element, name))
        case "BibResource" | "item" | "dc" if _title(element):  # a second BibResource only lists the holdings
            yield _dublin_core(element)
        case "recordData" if (packed := (element.text or "").strip()).startswith("<"):
            for inner in xml_files.parse([packed.encode()], name, "utf-8", "record", "BibResource", "dc"):
                yield from _records(inner, name)
        case "diagnostic" if (message := element.findtext("{*}message")) != "Record does not exist":
            raise KenmeiError(f"{name} is the answer to a failed search ({message}). Run the search again.")
        case _:
            return
    xml_files.release(element)


def _dublin_core(element: Element) -> dict[str, Any]:
    """The NDL's descriptions are notes such as 索引あり; only an abstract is a summary."""
    labels, classes = [], []
    for subject in (*element.iterfind(f"{_TERMS}subject"), *element.iterfind(f"{_DC}subject")):
        scheme = subject.get(f"{_RDF}resource") or subject.get(f"{_RDF}datatype") or subject.get(_TYPE) or ""
        if ndc := _NDC.search(scheme):
            classes.append((int(ndc[1] or 0), ndc[2] or _value(subject)))
        elif not scheme or scheme.upper().endswith(("NDLSH", "BSH", "LCSH")):
            labels.append(_value(subject))
    summary = "\n".join(_values(element.iterfind(f"{_TERMS}abstract")))
    newest = max(classes, key=lambda found: found[0], default=(0, ""))[1]
    return bibliographic(_id(element), _title(element), summary, labels, newest)


def _id(element: Element) -> str:
    """The NDL's record number, which is also the 001 of JAPAN/MARC, else the record's address."""
    for identifier in element.iterfind("{*}identifier"):
        if (identifier.get(_TYPE) or identifier.get(f"{_RDF}datatype") or "").endswith("NDLBibID"):
            return _value(identifier)
    address = (element.get(f"{_RDF}about") or element.findtext("guid") or "").removesuffix("#material")
    return number[1] if (number := re.search(r"/R100000002-I(\d+)", address)) else address


def _title(element: Element) -> str:
    return next(
        iter(_values(t for tag in (f"{_TERMS}title", f"{_DC}title", "title") for t in element.iterfind(tag))), ""
    )


def _value(element: Element) -> str:
    return (element.findtext(f".//{_RDF}value") or element.text or "").strip()


def _values(elements: Iterable[Element]) -> tuple[str, ...]:
    return unique(map(_value, elements))
