"""What goes into the models, and what comes out."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from kenmei_models.text.normalize import fingerprint, is_blank

Kind = Literal["subjects", "class", "spans"]


@dataclass(frozen=True, order=True)
class Span:
    """Code points of the text as given; the end is exclusive."""

    start: int
    end: int
    label: str
    score: float = 1.0


@dataclass(frozen=True)
class Example:
    """An accepted record: heading ids for subjects and classes, or spans."""

    text: str
    labels: tuple[str, ...] = ()
    spans: tuple[Span, ...] = ()


@dataclass(frozen=True)
class Evidence:
    """Words of the record that name the heading, or the title of a similar accepted record that has it."""

    kind: Literal["words", "record"]
    text: str


@dataclass(frozen=True)
class Suggestion:
    id: str
    label: str
    score: float
    selected: bool
    evidence: tuple[Evidence, ...] = ()


def distinct(examples: Iterable[Example]) -> tuple[Example, ...]:
    """Oldest first. Of records with the same text the latest stands, and blank ones teach nothing."""
    latest: dict[int, Example] = {}
    for example in examples:
        if not is_blank(example.text):
            key = fingerprint(example.text)
            latest.pop(key, None)
            latest[key] = example
    return tuple(latest.values())


def set_aside(examples: Iterable[Example], share: float, salt: str) -> tuple[list[Example], list[Example]]:
    """The rest and the share, by a hash of the text: a record and its duplicates always fall on the same side."""
    sides: tuple[list[Example], list[Example]] = ([], [])
    for example in examples:
        sides[fingerprint(f"{salt} {example.text}") % 10_000 < share * 10_000].append(example)
    return sides
