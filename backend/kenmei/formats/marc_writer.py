"""Results as MARC 21: the catalogue's own records with fields added, or minimal new ones."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO
from xml.etree.ElementTree import tostring

import pymarc

from kenmei.formats import marc, xml_files
from kenmei.formats.fields import SUMMARIES, TITLES, as_text, find
from kenmei.formats.marc_fields import Coder, data_field, printable
from kenmei.formats.result import Result
from kenmei.formats.source import open_source
from kenmei_models.errors import KenmeiError

_MAX_FIELD = 9_999  # bytes, in ISO 2709
_CHUNK = 2_400  # characters that always fit in a field
_NOT_IN_XML = bytes(set(range(32)) - set(b"\t\n\r"))

Original = tuple[pymarc.Record, bytes | None]  # with its bytes while they can be written as they were


def write_marc(
    results: Iterable[Result], out: BinaryIO, source: Path | None, encoding: str | None, scheme: str, *, as_xml: bool
) -> None:
    coder, ids = Coder(scheme), set()
    for record_id, (record, _) in _originals(source, encoding):
        coder.learn(record)
        ids.add(record_id)
    if ids:
        by_id = _by_id(results, ids, source)
        records = (_annotated(original, by_id.get(id_, []), coder) for id_, original in _originals(source, encoding))
    else:
        records = (_annotated((_new(result), None), [result], coder) for result in results)
    if as_xml:
        out.write(b'<?xml version="1.0" encoding="UTF-8"?>\n<collection xmlns="http://www.loc.gov/MARC21/slim">\n')
        out.writelines(_xml(record) for record, _ in records)
        out.write(b"</collection>\n")
    else:
        out.writelines(data or _iso(record) for record, data in records)


def _originals(path: Path | None, encoding: str | None) -> Iterator[tuple[str, Original]]:
    """Under the ids that `read_records` gives them. A file that is not MARC has none."""
    if path is None:
        return
    with open_source(path, encoding) as source:
        originals: Iterable[Original] = ()
        if source.kind() == "marc":
            originals = ((record, None if encoding else data) for record, data in marc.iso_records(source))
        elif source.kind() == "xml":
            originals = _from_xml(xml_files.elements(source, "record"), source.name)
        for number, original in enumerate(originals, 1):
            yield marc.id_of(original[0]) or str(number), original


def _from_xml(elements: Iterable[xml_files.Element], name: str) -> Iterator[Original]:
    for element in elements:
        if element.find("{*}datafield") is not None:
            yield marc.from_xml(element, name), None
            xml_files.release(element)


def _by_id(results: Iterable[Result], ids: set[str], source: Path | None) -> dict[str, list[Result]]:
    found: dict[str, list[Result]] = {}
    for result in results:
        if result.record.id not in ids:
            raise KenmeiError(
                f"{source} has no record whose 001 is {result.record.id!r}. Name the file that the records came from."
            )
        found.setdefault(result.record.id, []).append(result)
    return found


def _annotated(original: Original, results: list[Result], coder: Coder) -> Original:
    record, data = original
    added = [
        coder.add(record, job, heading, result.reviewed)
        for result in results
        for job, headings in result.headings.items()
        for heading in headings
        if heading.selected
    ]
    return record, None if any(added) else data


def _new(result: Result) -> pymarc.Record:
    fields = result.record.fields
    if name := find(fields, *TITLES):
        title, summary = as_text(fields[name]), as_text(fields.get(find(fields, *SUMMARIES) or ""))
    else:
        title, _, summary = result.text.strip().partition("\n")
    record = pymarc.Record(leader="00000nam a22000003  4500")  # level 3: abbreviated
    record.add_field(pymarc.Field("001", data=printable(result.record.id)))
    record.add_field(data_field("245", "00", [("a", title[:_CHUNK] or "[Untitled]")]))
    for line in (title[_CHUNK:], *summary.splitlines()):
        for at in range(0, len(line), _CHUNK):
            record.add_field(data_field("520", "  ", [("a", line[at : at + _CHUNK])]))
    return record


def _iso(record: pymarc.Record) -> bytes:
    data = record.as_marc()
    if len(data) > marc.MAX_RECORD or any(len(field.as_marc("utf-8")) > _MAX_FIELD for field in record.fields):
        raise KenmeiError(f"Record {marc.id_of(record)!r} is too long for ISO 2709. Use the format marcxml.")
    return data


def _xml(record: pymarc.Record) -> bytes:
    record.leader.coding_scheme = "a"
    return tostring(pymarc.record_to_xml_node(record), encoding="unicode").encode().translate(None, _NOT_IN_XML) + b"\n"
