import numpy as np
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve

from kenmei_models.evaluation.metrics import coverage
from kenmei_models.evaluation.report import heading_report, span_report
from kenmei_models.example import Example, Span, Suggestion


@pytest.mark.parametrize("seed", range(3))
def test_heading_measures_agree_with_scikit_learn(seed):
    random = np.random.default_rng(seed)
    gold = random.random((80, 12)) < 0.15
    gold[np.arange(80), random.integers(12, size=80)] = True
    scores = (random.random(gold.shape) ** 3 + 0.4 * gold * random.random(gold.shape)) / 1.4
    ticked = scores > 0.4
    found = [[Suggestion(str(h), "", row[h], row[h] > 0.4) for h in np.argsort(-row)] for row in scores]
    report = heading_report(found, [Example("", tuple(map(str, np.flatnonzero(row)))) for row in gold], [])
    top = scores >= np.sort(scores)[:, [-5]]
    right, sure = gold[np.arange(80), scores.argmax(axis=1)], scores.max(axis=1)
    sizes = np.histogram(sure, np.linspace(0, 1, 11))[0]
    expected = {
        "ndcg@5": metrics.ndcg_score(gold, scores, k=5),
        "p@5": metrics.precision_score(gold, top, average="samples"),
        "recall@5": metrics.recall_score(gold, top, average="samples"),
        "precision": metrics.precision_score(gold, ticked, average="micro"),
        "micro_f1": metrics.f1_score(gold, ticked, average="micro"),
        "macro_f1": metrics.f1_score(gold, ticked, average="macro"),
        "calibration_error": np.abs(np.subtract(*calibration_curve(right, sure, n_bins=10))) @ sizes[sizes > 0] / 80,
    }
    assert {name: report[name] for name in expected} == pytest.approx(expected)


def test_headings_are_banded_by_their_training_records():
    trained = [Example("", ("a",))] * 10 + [Example("", ("b",))] * 9
    report = heading_report(
        [[Suggestion("a", "", 0.9, True), Suggestion("b", "", 0.1, False)]], [Example("", ("a", "b", "c"))], trained
    )
    bands = {
        name: (band["assignments"], band["recall@5"], band["micro_f1"]) for name, band in report["by_frequency"].items()
    }
    assert bands == {"frequent": (1, 1, 1), "few": (1, 1, 0), "none": (1, 0, 0)}


def test_coverage_takes_the_surest_records_and_never_splits_a_tie():
    right = np.array([1, 1, 1, 0, 0], bool)
    assert coverage(np.array([0.9, 0.8, 0.7, 0.6, 0.5]), right, 0.75) == 0.8
    assert coverage(np.array([0.9, 0.8, 0.5, 0.5, 0.5]), right, 0.9) == 0.4


def test_spans_must_match_exactly():
    gold = [Example("", spans=(Span(0, 2, "a"), Span(3, 5, "b")))]
    report = span_report([[Span(0, 2, "a", 0.7), Span(3, 6, "b"), Span(0, 2, "b")]], gold)
    assert (report["precision"], report["recall"], report["macro_f1"]) == pytest.approx((1 / 3, 1 / 2, 1 / 2))
