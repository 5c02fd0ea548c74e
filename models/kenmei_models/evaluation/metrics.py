"""Measures, as plain functions of suggestions and accepted records."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from kenmei_models.example import Example, Span


def ndcg(ranked: Sequence[object], gold: Collection[object], k: int = 5) -> float:
    discounts = 1 / np.log2(np.arange(2, k + 2))
    gain = sum(discount for discount, item in zip(discounts, ranked, strict=False) if item in gold)
    return float(gain / discounts[: len(gold)].sum()) if gold else 0.0


def counts(found: Collection[object], gold: Collection[object]) -> tuple[int, int, int]:
    """Right, found and wanted."""
    return len(set(found) & set(gold)), len(set(found)), len(set(gold))


def span_counts(found: Iterable[Iterable[Span]], examples: Iterable[Example]) -> np.ndarray:
    """`counts` of exact matches, one row a record."""
    rows = [
        counts(*([(span.start, span.end, span.label) for span in side] for side in (spans, example.spans)))
        for spans, example in zip(found, examples, strict=True)
    ]
    return np.array(rows, float).reshape(-1, 3)


def f1(rows: np.ndarray) -> float:
    """Micro F1 of rows of `counts`."""
    right, found, wanted = rows.sum(axis=0)
    return float(2 * right / (found + wanted)) if found + wanted else 0.0


def calibration_error(scores: np.ndarray, right: np.ndarray, bins: int = 10) -> float:
    """Expected calibration error over bins of equal width."""
    which = np.minimum((scores * bins).astype(int), bins - 1)
    return float(np.abs(np.bincount(which, scores - right, bins)).sum() / max(len(scores), 1))


def coverage(confidence: np.ndarray, right: np.ndarray, precision: float) -> float:
    """The largest share of records, surest first, of which `precision` are right. Ties are taken together."""
    order = np.argsort(-confidence, kind="stable")
    taken = np.arange(1, len(order) + 1)
    enough = (np.cumsum(right[order]) >= precision * taken - 1e-9) & (np.diff(confidence[order], append=-1) != 0)
    return float(taken[enough].max() / len(order)) if enough.any() else 0.0
