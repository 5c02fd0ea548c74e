"""Gathers every signal and keeps each record's most promising headings."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import softmax

from kenmei_models.encoder.frozen import Encoders
from kenmei_models.subjects.background import BACKGROUND
from kenmei_models.subjects.examples import Neighbours
from kenmei_models.subjects.frequent import Frequent
from kenmei_models.subjects.names import Meaning, Names, Wording
from kenmei_models.subjects.prior import PICKING, PRIOR
from kenmei_models.subjects.reading import Reading, Signals
from kenmei_models.subjects.relatives import Relatives
from kenmei_models.subjects.vocabulary import Vocabulary

CANDIDATES = 100
OVERALL = ("meaning_nearest", "ngram_centroid", "ngram_title", "frequency", "votes")
CELLS = 4_000_000  # records times names that are scored at once; a heading counts as four names


class Index:
    """What is computed once for a vocabulary. A draft does without the names' vectors, which take longest."""

    def __init__(self, vocabulary: Vocabulary, encoders: Encoders, *, draft: bool = False) -> None:
        self.vocabulary = vocabulary
        self.names = Names(vocabulary)
        self.wording = Wording(self.names)
        self.embedded = [*BACKGROUND, *([] if draft else self.names.texts)]
        self.meaning = Meaning(self.names, encoders.embed(self.embedded, keep=True))
        self.relatives = Relatives(vocabulary, self.meaning.centroids)

    def label_matrix(self, labels: Sequence[Sequence[str]]) -> sparse.csr_array:
        position = self.vocabulary.position
        rows = [sorted({position[label] for label in row if label in position}) for row in labels]
        columns = np.array([column for row in rows for column in row], int)
        ends = np.cumsum([0, *map(len, rows)])
        return sparse.csr_array((np.ones(len(columns), np.float32), columns, ends), (len(rows), len(self.vocabulary)))

    def batches(self, count: int) -> list[np.ndarray]:
        size = min(max(CELLS // max(len(self.names.texts), 4 * len(self.vocabulary)), 8), 256)
        return [np.arange(start, min(start + size, count)) for start in range(0, count, size)]


@dataclass(frozen=True)
class Candidates:
    """All arrays are records by candidates."""

    positions: np.ndarray
    signals: Signals

    @classmethod
    def join(cls, parts: Sequence["Candidates"]) -> "Candidates":
        signals = {name: np.concatenate([part.signals[name] for part in parts]) for name in parts[0].signals}
        return cls(np.concatenate([part.positions for part in parts]), signals)

    def among(self, labels: sparse.csr_array) -> np.ndarray:
        """Which candidates are among their record's labels."""
        rows = np.split(labels.indices, labels.indptr[1:-1])
        return np.array([np.isin(positions, row) for positions, row in zip(self.positions, rows, strict=True)])


def gather(
    index: Index,
    neighbours: Neighbours,
    frequent: Frequent,
    records: Reading,
    *,
    own_rows: np.ndarray | None = None,
    tuned: np.ndarray | None = None,
    count: int = CANDIDATES,
) -> Candidates:
    """`tuned` has the slow lane's log probabilities; its favourites are always among the candidates."""
    shape = (len(records), len(index.vocabulary))
    signals = {
        **{name: np.broadcast_to(values, shape) for name, values in index.names.traits.items()},
        **index.meaning.signals(records),
        **index.wording.signals(records),
        **neighbours.signals(records, own_rows),
        **frequent.signals(records.ngrams, shape[1]),
    }
    promise = _weighted(signals, PRIOR)
    relatives = index.relatives.signals(softmax(promise, axis=1), np.expm1(signals["frequency"]))
    promise += _weighted(relatives, PRIOR) + _weighted(signals, PICKING)
    signals |= relatives
    if tuned is not None:
        signals["tuned"] = tuned
        np.put_along_axis(promise, _top(tuned, count // 5), np.inf, axis=1)
    positions = _top(promise, count)
    signals = {name: np.take_along_axis(values, positions, axis=1) for name, values in signals.items()}
    # These are the same for all of a record's candidates: they tell whether any is right.
    overall = {f"best_{name}": signals[name].max(axis=1, keepdims=True) for name in OVERALL}
    overall["vocabulary_size"] = np.log([[shape[1]]], dtype=np.float32)
    signals |= {name: np.broadcast_to(values, positions.shape) for name, values in overall.items()}
    return Candidates(positions, signals)


def _weighted(signals: Signals, weights: dict[str, float]) -> np.ndarray:
    weighted = (values * np.float32(weights[name]) for name, values in signals.items() if weights.get(name))
    return sum(weighted, np.zeros(next(iter(signals.values())).shape, np.float32))


def _top(scores: np.ndarray, count: int) -> np.ndarray:
    return np.sort(np.argpartition(-scores, min(count, scores.shape[1]) - 1, axis=1)[:, :count], axis=1)
