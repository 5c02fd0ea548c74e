"""Which suggestions to tick."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from kenmei_models.subjects.vocabulary import Vocabulary

DEFAULT_THRESHOLD = 0.3
MIN_LABELS = 50
BETA = 0.5  # a wrong tick costs more than a missing one, which the candidates offer anyway


def learn_threshold(probabilities: np.ndarray, right: np.ndarray, labels: int) -> float:
    """The threshold with the best F measure on out-of-fold probabilities."""
    if labels < MIN_LABELS:
        return DEFAULT_THRESHOLD

    def f_measure(threshold: float) -> float:
        ticked = probabilities >= threshold
        return (1 + BETA**2) * right[ticked].sum() / (BETA**2 * labels + ticked.sum())

    # For calibrated probabilities the optimum is F / (1 + β²), which is steadier than the place of the maximum.
    return float(np.clip(max(map(f_measure, np.arange(0.1, 0.9, 0.05))) / (1 + BETA**2), 0.25, 0.5))


def broader_class(
    probabilities: Mapping[str, float], vocabulary: Vocabulary, min_confidence: float
) -> tuple[str, float] | None:
    """Where no class is sure enough, the narrowest broader class that is."""
    paths = {heading_id: vocabulary.path(heading_id) for heading_id in probabilities}
    totals: Counter[tuple[int, str]] = Counter()
    for heading_id, path in paths.items():
        totals.update({(depth, heading.id): probabilities[heading_id] for depth, heading in enumerate(path)})
    sure = [(depth, total, heading_id) for (depth, heading_id), total in totals.items() if total >= min_confidence]
    return (max(sure)[2], min(max(sure)[1], 1)) if sure else None
