"""What an ensemble learns from and is applied to."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from kenmei_models.example import Example, Span


@dataclass(frozen=True)
class Document:
    """A teacher that skipped the document is absent from `systems`; one that found nothing has no spans there."""

    text: str
    systems: Mapping[str, Sequence[Span]] = field(default_factory=dict)
    spans: tuple[Span, ...] | None = None  # the accepted spans, if anybody has labelled it

    def votes(self) -> dict[Span, set[str]]:
        """The teachers behind each proposed span."""
        votes: dict[Span, set[str]] = {}
        for teacher, spans in self.systems.items():
            for span in spans:
                votes.setdefault(hard(span), set()).add(teacher)
        return dict(sorted(votes.items()))


def hard(span: Span) -> Span:
    """Without its score, so that equal spans compare equal."""
    return replace(span, score=1.0)


def teachers_of(documents: Iterable[Document]) -> list[str]:
    return sorted({teacher for document in documents for teacher in document.systems})


def gold(documents: Iterable[Document]) -> list[Example]:
    return [Example(document.text, spans=document.spans) for document in documents if document.spans is not None]
