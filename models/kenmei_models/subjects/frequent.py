"""A linear model on n-grams for the frequent headings, where all records say more than the nearest ones."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from kenmei_models.subjects.reading import Signals
from kenmei_models.text.ngrams import BITS, unit_rows

MIN_RECORDS = 5
MAX_HEADINGS = 64
PENALTY = 0.5
STEPS = 15


@dataclass(frozen=True)
class Frequent:
    headings: np.ndarray  # positions in the vocabulary
    buckets: np.ndarray  # the n-grams that it knows
    importance: np.ndarray
    weights: np.ndarray
    base_rates: np.ndarray

    @classmethod
    def fit(cls, ngrams: sparse.csr_array, labels: sparse.csr_array) -> "Frequent":
        """Ridge regression. An n-gram weighs by how much it tells about the headings."""
        frequency = labels.sum(axis=0)
        headings = np.argsort(-frequency, kind="stable")[: min(MAX_HEADINGS, (frequency >= MIN_RECORDS).sum())]
        targets = labels[:, headings].toarray()
        base_rates = targets.sum(axis=0) / max(len(targets), 1)
        holders = np.bincount(ngrams.indices, minlength=2**BITS)
        buckets = np.flatnonzero((holders > 1) & (len(headings) > 0))
        counts = ngrams[:, buckets]
        rates = (counts.sign().T @ targets + 4 * base_rates) / (holders[buckets, None] + 4)
        gain = (rates * np.log(rates / base_rates) - rates + base_rates).sum(axis=1)
        importance = (np.log(len(targets) / holders[buckets] * np.e) * np.sqrt(gain.clip(1e-6))).astype(np.float32)
        rows = _weigh(counts, importance)
        return cls(headings, buckets, importance, _ridge(rows, targets - base_rates), base_rates)

    def signals(self, ngrams: sparse.csr_array, heading_count: int) -> Signals:
        scores, known = np.zeros((2, ngrams.shape[0], heading_count), np.float32)
        if len(self.headings):
            scores[:, self.headings] = _weigh(ngrams[:, self.buckets], self.importance) @ self.weights + self.base_rates
            known[:, self.headings] = 1
        return {"linear": scores, "linear_root": np.sqrt(scores.clip(0)), "frequent": known}


def _weigh(counts: sparse.csr_array, importance: np.ndarray) -> sparse.csr_array:
    data = (1 + np.log(counts.data)) * importance[counts.indices]
    return unit_rows(sparse.csr_array((data, counts.indices, counts.indptr), counts.shape))


def _ridge(rows: sparse.csr_array, targets: np.ndarray) -> np.ndarray:
    """Conjugate gradients on the dual problem, for all headings at once."""
    columns = rows.T.tocsr()
    dual, residual, direction = np.zeros_like(targets), targets.copy(), targets.copy()
    size = (residual**2).sum(axis=0)
    for _ in range(STEPS):
        image = rows @ (columns @ direction) + PENALTY * direction
        step = size / ((direction * image).sum(axis=0) + 1e-12)
        dual += step * direction
        residual -= step * image
        previous, size = size, (residual**2).sum(axis=0)
        direction = residual + size / (previous + 1e-12) * direction
    return columns @ dual
