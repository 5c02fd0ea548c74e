"""What the writers are given."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from kenmei.formats.records import Record
from kenmei_models.example import Span, Suggestion


@dataclass(frozen=True)
class Result:
    """A record with each job's answer, by job name. An accepted heading is a selected suggestion."""

    record: Record
    headings: Mapping[str, Sequence[Suggestion]] = field(default_factory=dict)
    spans: Mapping[str, Sequence[Span]] = field(default_factory=dict)
    text: str = ""  # that the spans point into
    reviewed: bool = False
    unanswered: Collection[str] = ()  # jobs whose empty answer means "unknown"
