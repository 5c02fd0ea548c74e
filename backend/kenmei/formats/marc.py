"""MARC 21 records from ISO 2709 and MARCXML, and what kenmei takes from them."""

import re
from collections.abc import Iterator
from typing import Any

import pymarc

from kenmei.formats.fields import Entry, bibliographic
from kenmei.formats.source import Source
from kenmei.formats.xml_files import Element
from kenmei_models.errors import KenmeiError
from kenmei_models.subjects.vocabulary import SUBDIVISION

SUBJECT_TAGS = ("600", "610", "611", "630", "650", "651")
MAX_RECORD = 99_999  # bytes, in ISO 2709
_NOT_MARC8 = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\x80-\xff]{4}")  # pymarc would turn these into nonsense
_END = b"\x1d"
_ISBD_END = re.compile(r"(\s+[/:;=]|(?<!\b[A-Z])(?<!\.\.)\.)\s*$")


def read_marc(source: Source) -> Iterator[Entry]:
    for number, (record, _) in enumerate(iso_records(source), 1):
        yield f"{source.name}, record {number}", fields_of(record)


def iso_records(source: Source) -> Iterator[tuple[pymarc.Record, bytes]]:
    """Each record with its bytes. Some systems put a line break between records."""
    stream, rest, number = source.bytes(), b"", 0
    while len(rest) <= MAX_RECORD and (chunk := stream.read(2**16)):
        *whole, rest = (rest + chunk).split(_END)
        for piece in whole:
            number += 1
            data = piece.lstrip() + _END
            yield _decode(data, source.given_encoding, f"{source.name}, record {number}"), data
    if rest.strip(b" \r\n\x1a\0"):
        raise KenmeiError(f"{source.name}, record {number + 1} is cut short or is not MARC 21. Export the file again.")


def _decode(data: bytes, encoding: str | None, where: str) -> pymarc.Record:
    """The leader says whether it is UTF-8 or MARC-8, unless an encoding is given."""
    try:
        if encoding:
            return pymarc.Record(data[:9] + b" " + data[10:], file_encoding=encoding)
        if data[9:10] != b"a" and _NOT_MARC8.search(data):
            raise UnicodeError
        return pymarc.Record(data, hide_utf8_warnings=True)
    except UnicodeError:
        raise KenmeiError(
            f"{where} is not in the encoding that its leader states. Give --encoding, such as utf-8."
        ) from None
    except (pymarc.PymarcException, ValueError, IndexError) as error:
        raise KenmeiError(f"{where} is not valid MARC 21 ({error}). Export the file again.") from None


def from_xml(element: Element, name: str) -> pymarc.Record:
    record = pymarc.Record()
    record.leader = pymarc.Leader((element.findtext("{*}leader") or str(record.leader)).ljust(24)[:24])
    for child in element.iterchildren("{*}controlfield", "{*}datafield"):
        tag = child.get("tag", "")
        if not (len(tag) == 3 and tag.isascii()):
            raise KenmeiError(f"{name}, line {child.sourceline} has a field with the tag {tag!r}. Export it again.")
        subfields = [pymarc.Subfield(sub.get("code", ""), sub.text or "") for sub in child.iterfind("{*}subfield")]
        indicators = pymarc.Indicators(child.get("ind1") or " ", child.get("ind2") or " ")
        field = pymarc.Field(tag, indicators, subfields, data=child.text or "")
        if child.tag.endswith("controlfield"):  # such as FMT, which pymarc takes for a data field
            field.control_field, field.data = True, child.text or ""
        record.add_field(field)
    return record


def fields_of(record: pymarc.Record) -> dict[str, Any]:
    title = " ".join(part.strip() for field in record.get_fields("245") for part in field.get_subfields(*"abnp"))
    summary = "\n".join(" ".join(field.get_subfields("a", "b")) for field in record.get_fields("520"))
    classes = [
        (edition, field.get("a") or "")
        for field in record.get_fields("084")
        if (edition := ndc_edition(field.get("2") or "")) is not None
    ]
    newest = max(classes, key=lambda found: found[0], default=(0, ""))[1]
    headings = map(heading_of, record.get_fields(*SUBJECT_TAGS))
    return bibliographic(id_of(record), _ISBD_END.sub("", title), summary, headings, newest)


def ndc_edition(scheme: str) -> int | None:
    """9 for njb/09, 0 if no edition is stated, and None if the scheme is not NDC."""
    return int(found[1] or 0) if (found := re.fullmatch(r"njb(?:/(\d{1,2}))?", scheme)) else None


def id_of(record: pymarc.Record) -> str:
    return next((field.data or "" for field in record.get_fields("001")), "").strip()


def heading_of(field: pymarc.Field) -> str:
    """`$a電子書籍$z日本` is 電子書籍--日本, and `$aCamus, Albert,$d1913-1960` is Camus, Albert, 1913-1960."""
    heading = ""
    for code, value in field.subfields:
        if code in "vxyz":
            heading += SUBDIVISION + value.strip()
        elif code.isalpha() and code != "e":  # $e is a role
            heading += " " + value.strip()
    return _ISBD_END.sub("", heading.strip()).rstrip(",")
