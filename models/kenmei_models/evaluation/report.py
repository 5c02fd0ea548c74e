"""All measures of a model on accepted records."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from kenmei_models.evaluation.metrics import calibration_error, counts, coverage, f1, ndcg, span_counts
from kenmei_models.example import Example, Span, Suggestion

Report = dict[str, Any]
DEPTHS = (1, 3, 5, 10)
FREQUENT = 10  # training records


def _mean(values: Iterable[float]) -> float:
    values = list(values)
    return float(np.mean(values)) if values else 0.0


def _f1_measures(by_label: Mapping[str, np.ndarray]) -> Report:
    """Macro F1 is over the labels that were wanted or found."""
    rows = np.array(list(by_label.values()), float).reshape(-1, 3)
    right, found, wanted = rows.sum(axis=0)
    return {
        "precision": float(right / max(found, 1)),
        "recall": float(right / max(wanted, 1)),
        "micro_f1": f1(rows),
        "macro_f1": _mean(f1(row[None]) for row in rows),
    }


def heading_report(
    found: Sequence[Sequence[Suggestion]], gold: Sequence[Example], trained: Iterable[Example]
) -> Report:
    """Ranking measures are over the records that have a heading; those of ticking are over all."""
    ranked = [[one.id for one in suggestions] for suggestions in found]
    ticked = [{one.id for one in suggestions if one.selected} for suggestions in found]
    wanted = [set(example.labels) for example in gold]
    headed = [(ids, labels) for ids, labels in zip(ranked, wanted, strict=True) if labels]
    by_label: dict[str, np.ndarray] = {}
    for chosen, labels in zip(ticked, wanted, strict=True):
        for label in chosen | labels:
            by_label[label] = by_label.get(label, 0) + np.array(counts(chosen & {label}, labels & {label}))
    frequency = Counter(label for example in trained for label in example.labels)

    def band(label: str) -> str:
        return "frequent" if frequency[label] >= FREQUENT else "few" if frequency[label] else "none"

    def of_band(name: str) -> Report:
        hits = [label in ids[:5] for ids, labels in headed for label in labels if band(label) == name]
        rows = {label: row for label, row in by_label.items() if band(label) == name}
        return {"assignments": len(hits), "recall@5": _mean(hits), **_f1_measures(rows)}

    sureness = np.array(
        [
            min(one.score if one.selected else 1 - one.score for one in row) * bool(chosen)
            for row, chosen in zip(found, ticked, strict=True)
        ]
    )
    exact = np.array([chosen == labels for chosen, labels in zip(ticked, wanted, strict=True)])
    first_right = np.array([ids[0] in labels for ids, labels in zip(ranked, wanted, strict=True)])
    return {
        "records": len(gold),
        **{f"p@{k}": _mean(len(labels.intersection(ids[:k])) / k for ids, labels in headed) for k in DEPTHS[:3]},
        **{
            f"recall@{k}": _mean(len(labels.intersection(ids[:k])) / len(labels) for ids, labels in headed)
            for k in DEPTHS
        },
        **{f"ndcg@{k}": _mean(ndcg(ids, labels, k) for ids, labels in headed) for k in DEPTHS[2:]},
        **_f1_measures(by_label),
        "calibration_error": calibration_error(np.array([row[0].score for row in found]), first_right),
        **{f"accept_unseen@{percent}": coverage(sureness, exact, percent / 100) for percent in (90, 95)},
        "by_frequency": {name: of_band(name) for name in ("frequent", "few", "none")},
    }


def span_report(found: Sequence[Sequence[Span]], gold: Sequence[Example]) -> Report:
    """Exact matches of start, end and label."""

    def only(label: str) -> np.ndarray:
        wanted = (Example("", spans=tuple(span for span in one.spans if span.label == label)) for one in gold)
        return span_counts(([span for span in spans if span.label == label] for spans in found), wanted).sum(axis=0)

    labels = sorted({span.label for spans in (*found, *(example.spans for example in gold)) for span in spans})
    rows = {label: only(label) for label in labels}
    each = {label: {"spans": int(row[2]), **_f1_measures({label: row})} for label, row in rows.items()}
    by_label = {label: {k: v for k, v in measures.items() if k != "macro_f1"} for label, measures in each.items()}
    return {"records": len(gold), **_f1_measures(rows), "by_label": by_label}
