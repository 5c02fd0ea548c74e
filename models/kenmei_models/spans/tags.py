"""Between spans and IOB2 tags. Each label has its own sequence, so spans may overlap."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import torch
from scipy.special import logsumexp

from kenmei_models.example import Example, Span

Offsets = Sequence[tuple[int, int]]
OUTSIDE, BEGIN, INSIDE = 0, 1, 2
RARE_OVERLAP = 0.03


def covered(offsets: Offsets, start: int, end: int) -> range:
    """The tokens that a range of text touches."""
    first = bisect_right(offsets, start, key=lambda token: token[1])
    return range(first, bisect_left(offsets, end, key=lambda token: token[0]))


@dataclass(frozen=True)
class Scheme:
    """Labels in groups. Those of a group were not seen to overlap, so they compete for a token.

    Logits are tokens by labels by two: the log odds of B and of I against O.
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
        """Tokens by labels. Of nested spans with one label, the longer is kept."""
        tags = np.zeros((len(offsets), len(self.labels)), np.int8)
        for span in sorted(spans, key=lambda span: span.end - span.start):
            if span.label in self.labels and (tokens := covered(offsets, span.start, span.end)):
                column = self.labels.index(span.label)
                tags[tokens.start : tokens.stop, column] = INSIDE
                tags[tokens.start, column] = BEGIN
        return tags

    def loss(self, logits: torch.Tensor, tags: torch.Tensor) -> torch.Tensor:
        """Cross-entropy within each group, summed over tokens."""
        wanted = torch.stack([tags == BEGIN, tags == INSIDE], dim=-1)
        total = logits.new_zeros(())
        for columns in self._columns:
            odds, chosen = logits[:, columns].flatten(1), wanted[:, columns].flatten(1)
            normaliser = torch.nn.functional.softplus(odds.logsumexp(dim=1))
            total = total + normaliser.sum() - ((odds * chosen).sum(dim=1) / chosen.sum(dim=1).clamp(min=1)).sum()
        return total

    def decode(self, logits: np.ndarray, offsets: Offsets) -> list[Span]:
        """The best valid tagging of each group. A span's score is that of its least likely token."""
        spans = []
        for group, columns in zip(self.groups, self._columns, strict=True):
            odds = logits[:, columns]
            if not len(odds) or odds.max() <= 0:
                continue
            likelihood = odds - np.logaddexp(0, logsumexp(odds, axis=(1, 2), keepdims=True))
            for first, last, label in _best_segments(odds):
                score = np.exp(logsumexp(likelihood[first : last + 1, label], axis=1).min())
                spans.append(Span(offsets[first][0], offsets[last][1], group[label], round(float(score), 4)))
        return sorted({(span.start, span.end, span.label): span for span in spans}.values())


def _best_segments(odds: np.ndarray) -> list[tuple[int, int, int]]:
    """Viterbi search: the first token, last token and label of each span."""
    best = 0.0  # of the tagging so far
    open_scores = np.full(odds.shape[1], -np.inf)  # of the best tagging that ends inside each label
    open_since = np.zeros(odds.shape[1], int)
    endings: list[tuple[int, int] | None] = []
    for token, (begin, inside) in enumerate(odds.transpose(0, 2, 1)):
        begun, continued = best + begin, open_scores + inside
        open_since[begun > continued] = token
        open_scores = np.maximum(begun, continued)
        label = int(open_scores.argmax())
        endings.append((int(open_since[label]), label) if open_scores[label] > best else None)
        best = max(best, open_scores[label])
    segments = []
    token = len(odds) - 1
    while token >= 0:
        if ending := endings[token]:
            segments.append((ending[0], token, ending[1]))
            token = ending[0]
        token -= 1
    return segments
