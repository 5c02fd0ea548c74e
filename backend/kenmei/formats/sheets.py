"""Results as the rows of a spreadsheet."""

import codecs
import csv
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, BinaryIO

from kenmei.formats.fields import IDS, as_text, find
from kenmei.formats.records import LABEL_BREAK
from kenmei.formats.result import Result

_FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?\Z)(\s*[=+@＝＋＠－-]|[\t\r])")
_SURROGATE = re.compile(r"[\ud800-\udfff]")


def rows(results: Iterable[Result]) -> Iterator[list[str]]:
    """The header, then a row for each result: the record's own fields first."""
    table = [(_own(result), _added(result)) for result in results]
    columns = list(dict.fromkeys(name for side in (0, 1) for pair in table for name in pair[side])) or ["id"]
    yield [_SURROGATE.sub("\ufffd", name) for name in columns]
    for own, added in table:
        cells = own | added
        yield [_SURROGATE.sub("\ufffd", cells.get(name, "")) for name in columns]


def write_csv(table: Iterable[list[str]], out: BinaryIO) -> None:
    """Excel needs the BOM to read UTF-8, and an apostrophe to leave a formula alone."""
    writer = csv.writer(codecs.getwriter("utf-8-sig")(out))
    writer.writerows(["'" + cell if _FORMULA.match(cell) else cell for cell in row] for row in table)


def _own(result: Result) -> dict[str, str]:
    record = result.record
    cells = {name: _cell(value) for name, value in record.fields.items()}
    return {"id": record.id, **cells} if record.has_id and find(cells, *IDS) is None else cells


def _added(result: Result) -> dict[str, str]:
    cells = {}

    def none(job: str) -> str:
        """An empty cell reads back as not labelled."""
        return "[]" if result.reviewed and job not in result.unanswered else ""

    for job, suggestions in result.headings.items():
        selected = [one for one in suggestions if one.selected]
        cells[f"kenmei_{job}"] = _cell([one.label for one in selected]) if selected else none(job)
        cells[f"kenmei_{job}_ids"] = _cell([one.id for one in selected]) if selected else none(job)
        cells[f"kenmei_{job}_candidates"] = "|".join(
            f"{one.label} ({one.score:.2f})" if one.id == one.label else f"{one.label} <{one.id}> ({one.score:.2f})"
            for one in suggestions
            if not one.selected
        )
    for job, spans in result.spans.items():
        cells[f"kenmei_{job}"] = "|".join(f"{span.label}: {result.text[span.start : span.end]}" for span in spans)
        offsets = [{"start": int(span.start), "end": int(span.end), "label": span.label} for span in spans]
        cells[f"kenmei_{job}_offsets"] = _cell(offsets) if spans else none(job)
    return cells | {"kenmei_reviewed": "yes" if result.reviewed else "no"}


def _cell(value: Any) -> str:
    """A list is joined by bars where that reads back the same, and is JSON otherwise."""
    if not isinstance(value, list):
        return as_text(value)
    return "|".join(value) if _is_plain(value) else json.dumps(value, ensure_ascii=False)


def _is_plain(items: Sequence[Any]) -> bool:
    return bool(items) and all(
        isinstance(item, str) and not (LABEL_BREAK.search(item) or _FORMULA.match(item) or item.startswith("["))
        for item in items
    )
