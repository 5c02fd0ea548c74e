"""Keeping ticks off records that none of a few headings is about.

A model that has seen only records with a heading takes every record to have one. So a heading is ticked only
if its support, which does not depend on the other headings, is more than unrelated records tend to give.
"""

import numpy as np
import torch

from kenmei_models.subjects.accepted import Accepted
from kenmei_models.subjects.candidates import Candidates
from kenmei_models.subjects.reading import Signals

MAX_HEADINGS = 30  # a longer list is taken to cover its collection
ENOUGH_UNRELATED = 10  # records accepted without a heading, from which the fusion learns this by itself
ONE_KIND = 0.75  # of the background's spread
SUPPORT = {
    "meaning_centroid": 0.5,
    "meaning_nearest": 0.3,
    "ngram_centroid": 5.0,
    "contained": 2.0,
    "match_longest": 1.0,
    "nearest_ngram": 4.0,
    "nearest_meaning": 5.0,
    "ridge_ngram": 4.0,
    "ridge_meaning": 3.0,
}


def support(signals: Signals) -> np.ndarray:
    return torch.stack([weight * signals[name] for name, weight in SUPPORT.items()]).sum(dim=0).cpu().numpy()


def needs_guard(accepted: Accepted) -> bool:
    unrelated = sum(not example.labels for example in accepted.examples)
    return len(accepted.index.vocabulary) <= MAX_HEADINGS and unrelated < min(ENOUGH_UNRELATED, len(accepted.examples))


def least_support(
    own: Candidates, right: np.ndarray, own_vectors: np.ndarray, background: Candidates, background_vectors: np.ndarray
) -> float | None:
    """From out-of-fold candidates of accepted records, and those of the background. None if any will do."""
    supports, foreign = support(own.signals), support(background.signals).max(axis=1)
    if not right.any() or np.median(foreign) > np.median(supports[right]):
        return None  # the headings cover most subjects
    least = np.quantile(foreign, 0.9)
    # In a varied collection, a record is a fair sample of the unrelated for the headings that it lacks.
    if own_vectors.var(axis=0).sum() > ONE_KIND * background_vectors.var(axis=0).sum():
        least = max(least, np.quantile(np.where(right, supports.min(), supports).max(axis=1), 0.97))
    return float(min(least, np.quantile(supports[right], 0.75)))
