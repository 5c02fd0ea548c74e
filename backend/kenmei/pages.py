"""A field named `html` is a page: the models read its text, and offsets point into its markup."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from kenmei.formats.records import Record
from kenmei.labelstudio import hypertext
from kenmei_models.ensemble.document import Document
from kenmei_models.errors import KenmeiError
from kenmei_models.example import Span


def is_html(fields: Sequence[str]) -> bool:
    return [name.lower() for name in fields] == ["html"]


@dataclass(frozen=True)
class Body:
    """A record's text, as given and as the models read it."""

    given: str
    page: hypertext.Page | None = None

    @classmethod
    def of(cls, record: Record, fields: Sequence[str]) -> "Body":
        given = record.text(fields)
        return cls(given, hypertext.parse(given) if is_html(fields) else None)

    @property
    def text(self) -> str:
        return self.page.text if self.page else self.given

    def spans(self, record: Record, field: str) -> tuple[Span, ...] | None:
        """A field's spans, in the text that the models read."""
        spans = record.spans(field, self.given)
        if spans is None or not self.page:
            return spans
        moved = (Span(*self.page.locate(span.start, span.end), span.label) for span in spans)
        return tuple(span for span in moved if span.start < span.end)

    def as_given(self, spans: Iterable[Span]) -> list[Span]:
        return [Span(*self.page.source(s.start, s.end), s.label, s.score) if self.page else s for s in spans]

    def document(self, record: Record, field: str | None = None) -> Document:
        """With the spans of each system in the record's `systems`, and the accepted ones in `field`."""
        systems = record.get("systems") or {}
        if not isinstance(systems, dict):
            raise KenmeiError(f'{record.where}: write systems as {{"name": [spans]}}.')
        said = {name: self.spans(replace(record, fields={name: spans}), name) for name, spans in systems.items()}
        read = {name: spans for name, spans in said.items() if spans is not None}
        return Document(self.text, read, self.spans(record, field) if field else None)
