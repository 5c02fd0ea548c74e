"""Signals that share evidence between related headings."""

import numpy as np
from scipy import sparse

from kenmei_models.encoder.frozen import unit
from kenmei_models.subjects.reading import Signals
from kenmei_models.subjects.vocabulary import Vocabulary

NEGLIGIBLE = 1e-15  # products of smaller numbers are denormal, which a CPU computes many times more slowly


class Relatives:
    def __init__(self, vocabulary: Vocabulary, centroids: np.ndarray) -> None:
        self._centroids = centroids
        self._parents = _one_hot(vocabulary.parents, len(vocabulary))
        # Siblings share a broader term even if the vocabulary does not list it.
        families: dict[str, int] = {}
        members = [families.setdefault(h.broader, len(families)) if h.broader else -1 for h in vocabulary]
        self._families = _one_hot(members, len(families))
        self._has_narrower = np.minimum(self._parents.sum(axis=0), 1)

    def _siblings(self, values: np.ndarray) -> np.ndarray:
        return np.maximum((self._families @ (values @ self._families).T).T - values, 0)

    def signals(self, belief: np.ndarray, frequency: np.ndarray) -> Signals:
        """From a first estimate of each heading's probability, and how often each was accepted."""
        belief = np.where(belief > NEGLIGIBLE, belief, 0)
        topic = unit(belief @ self._centroids) @ self._centroids.T
        return {
            "broader": np.sqrt((self._parents @ belief.T).T),
            "narrower": np.sqrt(belief @ self._parents),
            "siblings": np.sqrt(self._siblings(belief)),
            "topic": topic,
            "sibling_frequency": np.log1p(self._siblings(frequency)),
            "has_narrower": np.broadcast_to(self._has_narrower, belief.shape),
        }


def _one_hot(columns: list[int], width: int) -> sparse.csr_array:
    rows = np.flatnonzero(np.array(columns) >= 0)
    return sparse.csr_array((np.ones(len(rows), np.float32), (rows, np.array(columns)[rows])), (len(columns), width))
