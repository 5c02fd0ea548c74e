"""A linear model on n-grams for the frequent headings, where all records say more than the nearest ones."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from scipy import sparse

from kenmei_models.encoder.device import on_device
from kenmei_models.sparse import Rows
from kenmei_models.subjects.reading import Batch, Signals
from kenmei_models.text.ngrams import BUCKETS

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
        holders = np.bincount(ngrams.indices, minlength=BUCKETS)
        buckets = np.flatnonzero((holders > 1) & (len(headings) > 0))
        if not len(buckets):
            return cls(headings, buckets, np.zeros(0, np.float32), np.zeros((0, len(headings)), np.float32), base_rates)
        counts = ngrams[:, buckets]
        holding, base = on_device(holders[buckets, None], np.float32), on_device(base_rates)
        rates = (Rows.of(counts.sign().T.tocsr()) @ on_device(targets) + 4 * base) / (holding + 4)
        gain = (rates * (rates / base).log() - rates + base).sum(dim=1)
        importance = ((len(targets) / holding[:, 0]).log() + 1) * gain.clamp(min=1e-6).sqrt()
        rows = Rows.of(counts)
        rows = rows.weighed(importance[rows.columns])
        weights = _ridge(rows, Rows.of(rows.transposed(len(buckets))), on_device(targets - base_rates))
        return cls(headings, buckets, importance.cpu().numpy(), weights.cpu().numpy(), base_rates)

    @cached_property
    def _on_device(self) -> list[torch.Tensor]:
        buckets = self.buckets.astype(np.int32)
        return list(map(on_device, (self.headings, buckets, self.importance, self.weights, self.base_rates)))

    def signals(self, batch: Batch, heading_count: int) -> Signals:
        headings, buckets, importance, weights, base_rates = self._on_device
        scores, known = weights.new_zeros(heading_count, batch.size), weights.new_zeros(heading_count, 1)
        found = base_rates[None]
        if len(buckets):
            counts = batch.ngrams.counts
            places = torch.searchsorted(buckets, counts.columns, out_int32=True).clamp_(max=len(buckets) - 1)
            rows = replace(counts, columns=places).weighed(importance[places] * (buckets[places] == counts.columns))
            found = (rows @ weights)[batch.records] + base_rates
        scores[headings] = found.T
        return {
            "linear": scores,
            "linear_root": scores.clamp(min=0).sqrt_(),
            "frequent": known.index_fill_(0, headings, 1),
        }


def _ridge(rows: Rows, columns: Rows, targets: torch.Tensor) -> torch.Tensor:
    """Conjugate gradients on the dual problem, for all headings at once."""
    dual, residual, direction = torch.zeros_like(targets), targets.clone(), targets.clone()
    size = residual.square().sum(dim=0)
    for _ in range(STEPS):
        image = rows @ (columns @ direction) + PENALTY * direction
        step = size / ((direction * image).sum(dim=0) + 1e-12)
        dual += step * direction
        residual -= step * image
        previous, size = size, residual.square().sum(dim=0)
        direction = residual + size / (previous + 1e-12) * direction
    return columns @ dual
