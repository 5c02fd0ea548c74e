"""Catalogue records from a file of any supported format."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from kenmei.formats.bibliographic import read_xml
from kenmei.formats.fields import IDS, SUMMARIES, TITLES, Entry, as_text, cell_list, find, listed, require, unique
from kenmei.formats.json_files import read_json
from kenmei.formats.source import Source, open_source
from kenmei.formats.tables import read_table
from kenmei_models.errors import KenmeiError
from kenmei_models.example import Span

EARLY_RECORDS = 1000  # how far into a JSON file a required field is looked for
_USUAL = ("text", "labels", "spans", *IDS, *TITLES, *SUMMARIES)
_SPAN_FORM = '{"start": 0, "end": 2, "label": "..."}'
LABEL_BREAK = re.compile(r"[|｜;；\n]")


@dataclass(frozen=True)
class Record:
    id: str
    fields: dict[str, Any]
    where: str = ""
    has_id: bool = True
    tabular: bool = False  # its values are a table's cells, each of which may list several labels

    def get(self, name: str) -> Any:
        """A field's value or None, whatever the case, width and spacing of its name."""
        found = name if name in self.fields else find(self.fields, name)
        return None if found is None else self.fields[found]

    def text(self, names: Sequence[str]) -> str:
        """Nothing is stripped, so that offsets hold."""
        return "\n".join(as_text(self.get(name)) for name in names)

    def labels(self, name: str) -> tuple[str, ...] | None:
        """None if the record is not labelled, and empty if it is labelled with none."""
        value = self.get(name)
        if isinstance(value, str) and self.tabular:
            if (items := cell_list(value)) is None:
                return unique(LABEL_BREAK.split(value)) or None
            value = items
        if not isinstance(value, list):
            return unique([self._label(value, name)]) or None
        return unique(self._label(item, name) for item in value)

    def _label(self, value: Any, name: str) -> str:
        if isinstance(value, dict | list):
            raise KenmeiError(
                f"{self.where}: {name!r} holds {str(value)[:80]}, which is not a label. "
                "Give a list of ids or names, or use --kind spans for spans."
            )
        return as_text(value)

    def spans(self, name: str, text: str) -> tuple[Span, ...] | None:
        value = self.get(name)
        if value is None or (isinstance(value, str) and not value.strip()):
            return None
        items = cell_list(value) if isinstance(value, str) else value
        if not isinstance(items, list):
            raise KenmeiError(f"{self.where}: {name!r} is not a list of spans. Write [{_SPAN_FORM}].")
        return tuple(dict.fromkeys(self._span(item, text) for item in items))

    def _span(self, item: Any, text: str) -> Span:
        match item:
            case (
                {"start": int(start), "end": int(end), "label": str(label)}
                | {"start": int(start), "end": int(end), "labels": [str(label)]}
                | [int(start), int(end), str(label)]
            ) if label.strip():
                if not 0 <= start < end <= len(text):
                    raise KenmeiError(
                        f"{self.where}: the span {start} to {end} is empty or outside the text, which has {len(text)} "
                        "characters. Count code points from 0, and check that --text names the annotated field."
                    )
                return Span(start, end, label.strip())
        raise KenmeiError(f"{self.where}: {str(item)[:80]} is not a span. Write {_SPAN_FORM}.")


def read_records(path: Path, *, encoding: str | None = None, required: Sequence[str] = ()) -> Iterator[Record]:
    """The records in file order. Each name in `required` must be a field."""
    with open_source(path, encoding) as source:
        tabular = source.kind() in ("table", "xlsx")
        if tabular:
            table = read_table(source, _USUAL, required)
            require(table.columns, required, source.name)
            entries = table.entries()
        else:
            entries = _having(required, _entries(source), source.name)
        for number, (where, fields) in enumerate(entries, 1):
            name = find(fields, *IDS)
            given = as_text(fields[name]).strip() if name else ""
            yield Record(given or str(number), fields, where, bool(given), tabular)


def _entries(source: Source) -> Iterator[Entry]:
    match source.kind():
        case "json":
            return read_json(source)
        case "xml":
            return read_xml(source)
        case "marc":
            from kenmei.formats.marc import read_marc

            return read_marc(source)
    raise KenmeiError(f"{source.name} is Turtle, which holds a vocabulary. Give it as --vocabulary.")


def _having(required: Sequence[str], entries: Iterator[Entry], file: str) -> Iterator[Entry]:
    early: list[Entry] = []
    seen: dict[str, None] = {}
    for entry in entries:
        early.append(entry)
        seen |= dict.fromkeys(entry[1])
        if len(early) == EARLY_RECORDS or all(find(seen, name) for name in required):
            break
    if early:
        require(seen, required, file)
    return chain(early, entries)


def text_fields(record: Record, names: Sequence[str] = ()) -> list[str]:
    """The fields to read as text, spelt as in the file."""
    if names:
        return [find(record.fields, name) or name for name in names]
    if text := find(record.fields, "text"):
        return [text]
    found = [name for group in (TITLES, *zip(SUMMARIES)) if (name := find(record.fields, *group))]
    if not found:
        raise KenmeiError(
            f"{record.where} has no field called text, title or summary. "
            f"Use --text to name one of its fields: {listed(record.fields)}."
        )
    return found
