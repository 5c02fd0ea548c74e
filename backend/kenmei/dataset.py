"""Records from a file or from Python, and which of their fields hold the text and the labels."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from kenmei.formats.fields import as_text, find, require, unique
from kenmei.formats.records import Record, read_records, text_fields
from kenmei.pages import Body
from kenmei_models.errors import KenmeiError
from kenmei_models.example import Example, Kind
from kenmei_models.subjects.vocabulary import Vocabulary

Records = str | os.PathLike[str] | Iterable[Mapping[str, Any] | str]
SAMPLE = 200


def names(given: str | Sequence[str] | None) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given or ())


def open_records(
    source: Records,
    text: Sequence[str] = (),
    *,
    prefer: Sequence[str] = (),
    labels: Sequence[str] = (),
    encoding: str | None = None,
    spans: bool = False,
) -> tuple[list[str], Iterator[Record]]:
    """The text fields and the records. Unless `text` names fields, `prefer` is tried, and then the usual names.

    Spans lie in the last field, as they do in the editor.
    """
    if isinstance(source, str | os.PathLike):
        records = read_records(Path(source), encoding=encoding, required=[*text, *labels])
    else:
        given = ({"text": one} if isinstance(one, str) else dict(one) for one in source)
        records = (Record(as_text(one.get("id", n)), one, f"record {n}", "id" in one) for n, one in enumerate(given, 1))
    early = list(islice(records, SAMPLE))
    if not early:
        return list(text), iter([])
    merged = replace(early[0], fields={name: "" for record in early for name in record.fields})
    if not isinstance(source, str | os.PathLike):
        require(merged.fields, [*text, *labels], "the records")
    preferred = [name for name in prefer if find(merged.fields, name)]
    if not (preferred or find(merged.fields, "text")) and find(merged.fields, "html"):
        preferred = ["html"]
    fields = text_fields(merged, text or preferred)
    return fields[-1:] if spans else fields, chain(early, records)


@dataclass(frozen=True)
class Columns:
    """How a model's records were read. It is saved with the model, so that later files are read alike."""

    text: Sequence[str]
    labels: str
    rolled_up: dict[str, str] = field(default_factory=dict)
    prefix: int | None = None  # of ids that `rolled_up` lacks

    def example(self, record: Record, kind: Kind, vocabulary: Vocabulary) -> Example | None:
        """None if the record is not labelled."""
        body = Body.of(record, self.text)
        if kind == "spans":
            spans = body.spans(record, self.labels)
            return None if spans is None else Example(body.text, spans=spans)
        labels = heading_ids(record, self.labels, kind, vocabulary, self.rolled_up)
        return None if labels is None else Example(body.text, unique(label[: self.prefix] for label in labels))


def heading_ids(
    record: Record, column: str, kind: Kind, vocabulary: Vocabulary, rolled_up: Mapping[str, str] | None = None
) -> tuple[str, ...] | None:
    labels, rolled_up = record.labels(column), rolled_up or {}
    try:
        ids = tuple(dict.fromkeys(rolled_up.get(label) or vocabulary.resolve(label) for label in labels or ()))
    except KenmeiError as error:
        raise KenmeiError(f"{record.where}: {error}") from None
    if kind == "class" and len(ids) > 1:
        raise KenmeiError(f"{record.where} has {len(ids)} labels, but a class is exactly one. Use --kind subjects.")
    return None if labels is None or (kind == "class" and not ids) else ids
