"""A log-linear judge of the ranges that teachers proposed, which reads their votes and the words themselves.

It may give a range a label that no teacher gave it: teachers find a value more often than they name it rightly.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from safetensors.torch import load_file, save_file

from kenmei_models.encoder.frozen import Encoders
from kenmei_models.ensemble.document import Document, gold, hard, teachers_of
from kenmei_models.evaluation.metrics import f1, span_counts
from kenmei_models.example import Span
from kenmei_models.spans.tags import Scheme, covered
from kenmei_models.storage import read_json, write_json

RELATIONS = 5
OWN_SCALE, SHARE_SCALE, BIAS_SCALE = 0.5, 3.0, 2.0  # the larger a feature, the less its weight is penalised
VECTOR_SCALES = (1.0, 2.0, 4.0, 8.0)  # chosen by cross-validation
STEEPNESS = 6.0  # of the majority vote that the weights are drawn towards
FOLDS = 3
Weights = dict[str, torch.Tensor]


class _Ranges(NamedTuple):
    """The distinct proposed ranges of some documents, a row each."""

    places: np.ndarray  # document, start and end
    votes: torch.Tensor  # by labels by features
    vectors: torch.Tensor

    def where(self, mask: np.ndarray) -> "_Ranges":
        return _Ranges(self.places[mask], self.votes[mask], self.vectors[mask])


@dataclass(frozen=True)
class Stacker:
    encoders: Encoders
    teachers: list[str]
    scheme: Scheme
    weights: Weights
    threshold: float = 0.5

    @classmethod
    def fit(cls, documents: Sequence[Document], encoders: Encoders) -> "Stacker":
        """On documents that have both teachers and accepted spans."""
        examples = gold(documents)
        blank = cls(encoders, teachers_of(documents), Scheme.of(examples), {})
        ranges = blank._ranges(documents, keep=True)
        accepted = [set(map(hard, example.spans)) for example in examples]
        labels = blank.scheme.labels
        right = torch.tensor(
            [
                [Span(start, end, label) in accepted[row] for label in labels]
                for row, start, end in ranges.places.tolist()
            ]
        )
        fold = ranges.places[:, 0] % FOLDS
        trials = {scale: torch.zeros(right.shape) for scale in VECTOR_SCALES}
        for held in (fold == number for number in set(fold)):
            for scale, logits in trials.items():
                logits[held] = _logits(blank._solve(ranges.where(~held), right[~held], scale), ranges.where(held))
        scale = min(trials, key=lambda scale: float(blank._loss(trials[scale], right)))
        # With calibrated probabilities, F1 peaks at a threshold of half its best value.
        for _ in range(2):
            reached = f1(span_counts(blank._decode(trials[scale], ranges, len(documents)), examples))
            blank = replace(blank, threshold=max(reached / 2, 0.2))
        return replace(blank, weights=blank._solve(ranges, right, scale))

    def combine(self, documents: Sequence[Document]) -> list[list[Span]]:
        if not any(document.votes() for document in documents):
            return [[] for _ in documents]
        ranges = self._ranges(documents)
        return self._decode(_logits(self.weights, ranges), ranges, len(documents))

    def save(self, folder: Path) -> None:
        write_json(folder / "stacker.json", [self.teachers, self.scheme, self.threshold])
        save_file(self.weights, folder / "stacker.safetensors")

    @classmethod
    def load(cls, folder: Path, encoders: Encoders) -> "Stacker":
        teachers, scheme, threshold = read_json(folder / "stacker.json", tuple[list[str], Scheme, float])
        return cls(encoders, teachers, scheme, load_file(folder / "stacker.safetensors"), threshold)

    def _ranges(self, documents: Sequence[Document], *, keep: bool = False) -> _Ranges:
        places, votes, vectors = [], [], []
        for row, document in enumerate(documents):
            if extents := sorted({(span.start, span.end) for span in document.votes()}):
                places += [(row, *extent) for extent in extents]
                votes.append(self._votes(document, np.array(extents)))
        rows = sorted({row for row, _, _ in places})
        texts = [documents[row].text for row in rows]
        offsets = dict(zip(rows, (self.encoders.encoder.tokenizer.tokens(text).offsets for text in texts), strict=True))
        tokens = dict(zip(rows, self.encoders.token_vectors(texts, keep=keep), strict=True))
        for row, start, end in places:
            inside = tokens[row][covered(offsets[row], start, end)]
            vectors.append(inside.sum(axis=0, dtype=np.float32) / max(len(inside), 1))
        return _Ranges(np.array(places), torch.from_numpy(np.concatenate(votes)), torch.from_numpy(np.stack(vectors)))

    def _votes(self, document: Document, extents: np.ndarray) -> np.ndarray:
        """The share of the teachers in each relation, then how each known teacher departs from that share."""
        said = {name: _relations(extents, spans, self.scheme.labels) for name, spans in document.systems.items()}
        share = np.stack(list(said.values())).sum(axis=0, dtype=np.float32) / len(said)
        own = [OWN_SCALE * (said.get(name, share) - share) for name in self.teachers]
        constant = np.ones_like(share[..., :1])
        return np.concatenate([SHARE_SCALE * np.concatenate([share, np.sqrt(share), constant], axis=2), *own], axis=2)

    def _solve(self, ranges: _Ranges, right: torch.Tensor, scale: float) -> Weights:
        """The most probable weights under a unit Gaussian prior."""
        count, labels = max(len(right), 1), len(self.scheme.labels)
        mean = ranges.vectors.sum(dim=0) / count
        scale /= float((ranges.vectors - mean).norm()) / count**0.5 or 1
        majority = torch.zeros(ranges.votes.shape[2])
        majority[0], majority[2 * RELATIONS] = STEEPNESS / SHARE_SCALE, -STEEPNESS / SHARE_SCALE / 2
        shapes = (majority.shape, (len(mean), labels + 1), (labels,))
        free = votes, vectors, bias = [torch.zeros(shape, requires_grad=True) for shape in shapes]
        optimizer = torch.optim.LBFGS(free, max_iter=100, history_size=10, line_search_fn="strong_wolfe")

        def current() -> Weights:
            by_label = scale * (vectors[:, :-1] + vectors[:, -1:])  # the last column serves every label
            return {"votes": majority + votes, "vectors": by_label, "bias": BIAS_SCALE * bias - mean @ by_label}

        def objective() -> torch.Tensor:
            optimizer.zero_grad()
            loss = self._loss(_logits(current(), ranges), right) + sum(part.square().sum() for part in free) / 2
            loss.backward()
            return loss

        optimizer.step(objective)
        return {name: weight.detach() for name, weight in current().items()}

    def _by_group(self, columns: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return columns.split([len(group) for group in self.scheme.groups], dim=1)

    def _loss(self, logits: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
        losses = (
            -_log_shares(scores)[torch.cat([wanted, ~wanted.any(dim=1, keepdim=True)], dim=1)].sum()
            for scores, wanted in zip(self._by_group(logits), self._by_group(right), strict=True)
        )
        return torch.stack(list(losses)).sum()

    def _decode(self, logits: torch.Tensor, ranges: _Ranges, documents: int) -> list[list[Span]]:
        """Likeliest first, leaving out what overlaps a chosen span of the same group."""
        found: list[list[Span]] = [[] for _ in range(documents)]
        for group, scores in zip(self.scheme.groups, self._by_group(logits), strict=True):
            chances, labels = _log_shares(scores)[:, :-1].exp().max(dim=1)
            for index in chances.argsort(descending=True, stable=True)[: int((chances > self.threshold).sum())]:
                row, start, end = ranges.places[int(index)].tolist()
                if not any(other.label in group and other.start < end and start < other.end for other in found[row]):
                    found[row].append(Span(start, end, group[labels[index]], round(float(chances[index]), 4)))
        return [sorted(spans) for spans in found]


def _relations(extents: np.ndarray, spans: Sequence[Span], labels: Sequence[str]) -> np.ndarray:
    """Ranges by labels by what one teacher did. With that label, it marked the range, or overlapped it; with any
    label, it marked the range, overlapped it, or marked more."""
    start, end = extents.T[..., None]
    starts, ends = np.array([(span.start, span.end) for span in spans]).reshape(-1, 2).T
    named = np.array([[span.label == label for label in labels] for span in spans], bool).reshape(-1, len(labels))
    same, touching = (starts == start) & (ends == end), (starts < end) & (start < ends)
    longer = (starts <= start) & (end <= ends) & ~same
    anyhow = np.ones_like(named)
    return np.stack([same @ named, touching @ named, same @ anyhow, touching @ anyhow, longer @ anyhow], axis=2)


def _logits(weights: Weights, ranges: _Ranges) -> torch.Tensor:
    return ranges.votes @ weights["votes"] + ranges.vectors @ weights["vectors"] + weights["bias"]


def _log_shares(logits: torch.Tensor) -> torch.Tensor:
    """The labels of a group compete with each other and, in the last column, with no label."""
    return torch.nn.functional.pad(logits, (0, 1)).log_softmax(dim=1)
