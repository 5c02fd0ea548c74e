"""Between spans and IOB2 tags. Each label has its own sequence, so spans may overlap."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import torch

from kenmei_models.example import Example, Span
from kenmei_models.spans import crf

Offsets = Sequence[tuple[int, int]]
BEGIN, INSIDE = 1, 2
RARE_OVERLAP = 0.03
START = (-6.0, -1.0)  # the scores of B and I before any learning


def covered(offsets: Offsets, start: int, end: int) -> range:
    """The tokens that a range of text touches."""
    first = bisect_right(offsets, start, key=lambda token: token[1])
    return range(first, bisect_left(offsets, end, key=lambda token: token[0]))


@dataclass(frozen=True)
class Scheme:
    """Labels in groups. Those of a group were not seen to overlap, so they compete for a token.

    Logits are tokens by labels by two: the scores of B and of I, where O scores zero.
    """

    groups: tuple[tuple[str, ...], ...] = ()

    @classmethod
    def of(cls, examples: Iterable[Example]) -> "Scheme":
        counts: Counter[str] = Counter()
        overlaps: Counter[frozenset[str]] = Counter()
        for example in examples:
            counts.update(span.label for span in example.spans)
            active: list[Span] = []
            for span in sorted(example.spans):
                active = [*(other for other in active if other.end > span.start), span]
                overlaps.update({frozenset((span.label, other.label)) for other in active[:-1]})
        clashes = {
            frozenset(pair)
            for pair in combinations(counts, 2)
            if overlaps[frozenset(pair)] > RARE_OVERLAP * min(counts[label] for label in pair)
        }
        groups: list[list[str]] = []
        for label in sorted(counts):
            free = (group for group in groups if not any(frozenset((label, other)) in clashes for other in group))
            if group := next(free, None):
                group.append(label)
            else:
                groups.append([label])
        return cls(tuple(map(tuple, groups)))

    @cached_property
    def labels(self) -> list[str]:
        return [label for group in self.groups for label in group]

    @cached_property
    def _columns(self) -> list[slice]:
        ends = np.cumsum([len(group) for group in self.groups]).tolist()
        return [slice(end - len(group), end) for group, end in zip(self.groups, ends, strict=True)]

    def tags(self, offsets: Offsets, spans: Iterable[Span]) -> np.ndarray:
        """Tokens by labels. Where spans of one group overlap, the longer is kept."""
        tags = np.zeros((len(offsets), len(self.labels)), np.int8)
        for span in sorted(spans, key=lambda span: span.start - span.end):
            if span.label in self.labels and (tokens := covered(offsets, span.start, span.end)):
                column = self.labels.index(span.label)
                rows = tags[tokens.start : tokens.stop]
                if not rows[:, next(group for group in self._columns if column < group.stop)].any():
                    rows[:, column] = INSIDE
                    rows[0, column] = BEGIN
        return tags

    def loss(self, logits: torch.Tensor, tags: torch.Tensor, first: torch.Tensor) -> torch.Tensor:
        """For the tokens of several texts in a row; `first` marks where each begins."""
        sizes = torch.tensor([len(group) for group in self.groups], device=logits.device)
        begins = (tags == BEGIN) | ((tags == INSIDE) & first[:, None])
        group_of = torch.repeat_interleave(sizes)
        return crf.loss(logits, begins, (tags == INSIDE) & ~begins, first, group_of)

    def decode(self, logits: np.ndarray, offsets: Offsets) -> list[Span]:
        spans = {
            (offsets[first][0], offsets[last][1], group[label]): round(score, 4)
            for group, columns in zip(self.groups, self._columns, strict=True)
            for first, last, label, score in crf.segments(logits[:, columns])
        }
        return sorted(Span(*place, score) for place, score in spans.items())
