"""Gathers every signal and keeps each record's most promising headings."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy import sparse

from kenmei_models.encoder.device import cells
from kenmei_models.encoder.frozen import Encoders
from kenmei_models.sparse import top_columns
from kenmei_models.subjects.background import BACKGROUND
from kenmei_models.subjects.examples import Neighbours
from kenmei_models.subjects.frequent import Frequent
from kenmei_models.subjects.matches import Matcher, Matches
from kenmei_models.subjects.names import Meaning, Names, Wording
from kenmei_models.subjects.prior import PICKING, PRIOR
from kenmei_models.subjects.reading import Batch, Reading, Signals
from kenmei_models.subjects.relatives import Relatives
from kenmei_models.subjects.vocabulary import Vocabulary

CANDIDATES = 100
OVERALL = ("meaning_nearest", "ngram_centroid", "ngram_title", "frequency", "votes")
SIGNALS_A_NAME = 8  # a heading takes as much memory as so many names


class Index:
    """What is computed once for a vocabulary. A draft does without the names' vectors, which take longest."""

    def __init__(self, vocabulary: Vocabulary, encoders: Encoders, *, draft: bool = False) -> None:
        self.vocabulary = vocabulary
        self.names = Names(vocabulary)
        self.wording = Wording(self.names)
        self.embedded = [*BACKGROUND, *([] if draft else self.names.texts)]
        self.meaning = Meaning(self.names, encoders.embed(self.embedded, keep=True))
        self.relatives = Relatives(vocabulary, self.meaning.centroids)

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(self.names)

    def label_matrix(self, labels: Sequence[Sequence[str]]) -> sparse.csr_array:
        position = self.vocabulary.position
        rows = [sorted({position[label] for label in row if label in position}) for row in labels]
        columns = np.array([column for row in rows for column in row], int)
        ends = np.cumsum([0, *map(len, rows)])
        return sparse.csr_array((np.ones(len(columns), np.float32), columns, ends), (len(rows), len(self.vocabulary)))

    def batches(self, records: Reading, accepted: int) -> list[range]:
        """As many records at once as their comparisons with names and accepted records, and their n-grams, allow."""
        compared = max(len(self.names.texts), SIGNALS_A_NAME * len(self.vocabulary), accepted)
        ngrams = records.ngrams.nnz // max(len(records), 1) + 1
        size = max(min(cells() // compared, math.isqrt(cells() // ngrams)), 16)
        parts = -(-len(records) // size)
        return [range(part * len(records) // parts, (part + 1) * len(records) // parts) for part in range(parts)]


@dataclass(frozen=True)
class Candidates:
    """All are records by candidates."""

    positions: torch.Tensor
    signals: Signals

    @classmethod
    def join(cls, parts: Sequence["Candidates"]) -> "Candidates":
        signals = {name: torch.cat([part.signals[name] for part in parts]) for name in parts[0].signals}
        return cls(torch.cat([part.positions for part in parts]), signals)

    def among(self, labels: sparse.csr_array) -> np.ndarray:
        """Which candidates are among their record's labels."""
        rows = zip(self.positions.cpu().numpy(), np.split(labels.indices, labels.indptr[1:-1]), strict=True)
        return np.array([np.isin(positions, row) for positions, row in rows])


def gather(
    index: Index,
    neighbours: Neighbours,
    frequent: Frequent,
    records: Reading,
    matches: Matches,
    *,
    own_rows: torch.Tensor | None = None,
    tuned: torch.Tensor | None = None,
    count: int = CANDIDATES,
) -> Candidates:
    """`tuned` has the slow lane's log probabilities, records by headings; its favourites are always candidates."""
    batch, shape = Batch(records), (len(index.vocabulary), len(records))
    signals = {
        **index.names.traits,
        **index.meaning.signals(batch),
        **index.wording.signals(batch),
        **matches.signals(*shape),
        **neighbours.signals(batch, own_rows),
        **frequent.signals(batch, shape[0]),
    }
    promise = _add(batch.vectors.new_zeros(shape), signals, PRIOR)
    relatives = index.relatives.signals(promise.softmax(dim=0), signals["frequency"].expm1())
    promise = _add(_add(promise, relatives, PRIOR), signals, PICKING).T.contiguous()
    signals |= relatives
    if tuned is not None:
        signals["tuned"] = tuned.T
        promise.scatter_(1, top_columns(tuned, count // 5), torch.inf)
    positions = top_columns(promise, count).sort().values
    signals = {name: values.expand(shape).T.gather(1, positions) for name, values in signals.items()}
    # These are the same for all of a record's candidates: they tell whether any is right.
    overall = {f"best_{name}": signals[name].amax(dim=1, keepdim=True) for name in OVERALL}
    overall["vocabulary_size"] = promise.new_full((1, 1), math.log(shape[0]))
    return Candidates(positions, signals | {name: values.expand(positions.shape) for name, values in overall.items()})


def _add(total: torch.Tensor, signals: Signals, weights: dict[str, float]) -> torch.Tensor:
    for name, values in signals.items():
        if weights.get(name):
            total.add_(values, alpha=weights[name])
    return total
