"""Headings, their names and their hierarchy."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import regex

from kenmei_models.errors import KenmeiError
from kenmei_models.text.normalize import fold

SUBDIVISION = "--"
_CLASS_NUMBER = regex.compile(r"\d{1,3}(\.\d+)?")
_CAPTION_BREAK = regex.compile(r"．|(?<=[\p{Han}\p{Hiragana}\p{Katakana}ー])\. ?(?=\D)")


@dataclass(frozen=True)
class Heading:
    id: str
    label: str
    alt_labels: tuple[str, ...] = ()
    broader: str | None = None
    reading: str = ""

    @property
    def names(self) -> list[str]:
        """Its labels. A caption such as 漆器．木工 lists several names."""
        parts = (part.strip() for name in (self.label, *self.alt_labels) for part in _CAPTION_BREAK.split(name))
        return list(dict.fromkeys(part for part in parts if part)) or [self.label]


class Vocabulary:
    """Headings in a fixed order. A broader term that is missing or would close a loop is ignored."""

    def __init__(self, headings: Iterable[Heading] = ()) -> None:
        self.headings = tuple(headings)
        self.position: dict[str, int] = {}
        for position, heading in enumerate(self.headings):
            if self.position.setdefault(heading.id, position) != position:
                raise KenmeiError(f"Two headings have the id {heading.id!r}. Give each heading an id of its own.")

    def __len__(self) -> int:
        return len(self.headings)

    def __iter__(self) -> Iterator[Heading]:
        return iter(self.headings)

    def __contains__(self, heading_id: object) -> bool:
        return heading_id in self.position

    def __getitem__(self, heading_id: str) -> Heading:
        return self.headings[self.position[heading_id]]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Vocabulary) and self.headings == other.headings

    @cached_property
    def parents(self) -> list[int]:
        """The position of each heading's broader term, or -1."""
        parents = [self.position.get(heading.broader or "", -1) for heading in self]
        reached_from = [-1] * len(self)
        for start in range(len(self)):
            at = start
            while at >= 0 and reached_from[at] < 0:
                reached_from[at] = start
                if parents[at] >= 0 and reached_from[parents[at]] == start:
                    parents[at] = -1
                at = parents[at]
        return parents

    @cached_property
    def _children(self) -> dict[int, list[Heading]]:
        children: dict[int, list[Heading]] = {}
        for heading, parent in zip(self, self.parents, strict=True):
            children.setdefault(parent, []).append(heading)
        return children

    def narrower(self, heading_id: str | None) -> list[Heading]:
        """The headings directly under one, or those at the top."""
        return self._children.get(-1 if heading_id is None else self.position[heading_id], [])

    def path(self, heading_id: str) -> list[Heading]:
        """From the top down to the heading."""
        path, at = [], self.position[heading_id]
        while at >= 0:
            path.append(self.headings[at])
            at = self.parents[at]
        return path[::-1]

    @cached_property
    def is_classification(self) -> bool:
        """Whether most ids are class numbers such as 910.26, which cataloguers know the headings by."""
        return sum(bool(_CLASS_NUMBER.fullmatch(heading.id)) for heading in self) > 0.9 * len(self)

    def caption(self, heading_id: str) -> str:
        """The label, with the id where that helps to tell headings apart."""
        label = self[heading_id].label
        if label != heading_id and self.is_classification:
            return f"{heading_id} {label}"
        return f"{label} [{heading_id}]" if self._label_counts[label] > 1 else label

    @cached_property
    def _label_counts(self) -> Counter[str]:
        return Counter(heading.label for heading in self)

    def rolled_up(self, kept: Container[str]) -> "Vocabulary":
        """Only the kept headings, each with the names of the dropped ones below it."""
        inherited: dict[str, list[str]] = {heading.id: [] for heading in self if heading.id in kept}
        for heading in self:
            if heading.id not in kept and (above := self.nearest(heading.id, kept)):
                inherited[above] += [heading.label, *heading.alt_labels]
        return Vocabulary(
            replace(self[id_], alt_labels=(*self[id_].alt_labels, *more)) for id_, more in inherited.items()
        )

    def nearest(self, heading_id: str, kept: Container[str]) -> str | None:
        """The heading itself or its nearest broader term that is kept."""
        return next((step.id for step in reversed(self.path(heading_id)) if step.id in kept), None)

    @cached_property
    def _by_name(self) -> dict[str, set[str]]:
        """An id outranks a preferred label, which outranks an alternative one."""
        found: dict[str, set[str]] = {}
        for names_of in (lambda h: h.alt_labels, lambda h: [h.label], lambda h: [h.id]):
            level: dict[str, set[str]] = {}
            for heading in self:
                for name in names_of(heading):
                    level.setdefault(fold(name), set()).add(heading.id)
            found |= level
        return found

    def named(self, name: str) -> list[str]:
        return sorted(self._by_name.get(fold(name), []))

    def resolve(self, label: str) -> str:
        """The id that a record's label means. A label that names no heading stands for itself."""
        if label in self:
            return label
        ids = self.named(label) or [label]
        if len(ids) > 1 and not any(character.isalpha() for character in label):
            return label  # a class number such as 1868 is not the period of that name
        if len(ids) > 1:
            raise KenmeiError(f"The label {label!r} names several headings ({', '.join(ids[:5])}). Use an id instead.")
        return ids[0]

    def including(self, ids: Iterable[str]) -> "Vocabulary":
        """With a new heading for each unknown id. 電子書籍--日本 goes under 電子書籍."""
        new = []
        for label in sorted(set(ids) - self.position.keys()):
            main = self.named(label.partition(SUBDIVISION)[0]) if SUBDIVISION in label else []
            new.append(Heading(label, label, broader=main[0] if main else None))
        return Vocabulary([*self, *new]) if new else self
