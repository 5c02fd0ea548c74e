"""Signals that share evidence between related headings."""

import numpy as np
import torch
from torch.nn.functional import normalize, threshold

from kenmei_models.encoder.device import on_device
from kenmei_models.sparse import grouped
from kenmei_models.subjects.reading import Signals
from kenmei_models.subjects.vocabulary import Vocabulary

NEGLIGIBLE = 1e-15  # products of smaller numbers are denormal, which a CPU computes many times more slowly


class Relatives:
    def __init__(self, vocabulary: Vocabulary, centroids: torch.Tensor) -> None:
        self._centroids = centroids
        parents = on_device(vocabulary.parents)
        self._parents = parents.where(parents >= 0, on_device(range(len(parents))))
        self._has_broader = (parents >= 0).float()[:, None]
        self._has_narrower = grouped(self._has_broader, self._parents, len(parents), "amax")
        # Siblings share a broader term even if the vocabulary does not list it.
        first: dict[str, int] = {}
        families = [first.setdefault(h.broader, place) if h.broader else place for place, h in enumerate(vocabulary)]
        self._families = on_device(families, np.int64)

    def _siblings(self, values: torch.Tensor) -> torch.Tensor:
        totals = grouped(values, self._families, len(values), "sum")
        return totals.index_select(0, self._families).sub_(values).clamp_(min=0)

    def signals(self, belief: torch.Tensor, frequency: torch.Tensor) -> Signals:
        """From a first estimate of each heading's probability, and how often each was accepted."""
        belief = threshold(belief, NEGLIGIBLE, 0)
        return {
            "broader": belief.index_select(0, self._parents).mul_(self._has_broader).sqrt_(),
            "narrower": grouped(belief * self._has_broader, self._parents, len(belief), "sum").sqrt_(),
            "siblings": self._siblings(belief).sqrt_(),
            "topic": self._centroids @ normalize(belief.T @ self._centroids, eps=1e-6).T,
            "sibling_frequency": self._siblings(frequency).log1p_(),
            "has_narrower": self._has_narrower,
        }
