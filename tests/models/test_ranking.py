"""A record's suggestions depend on neither its batch nor the device, beyond rounding."""

import json
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import kenmei
from conftest import DEMO
from kenmei.formats.vocabularies import read_vocabulary
from kenmei_models.encoder.frozen import Encoders
from kenmei_models.model import new_model
from kenmei_models.options import Options
from kenmei_models.subjects.fusion import Fusion
from kenmei_models.subjects.vocabulary import Heading, Vocabulary
from kenmei_models.text.ngrams import count_ngrams
from kenmei_models.text.similarity import NgramIndex, Queries
from pretend_gpu import pretend_gpu

pytestmark = pytest.mark.usefixtures("tiny_by_default")
RECORDS = [json.loads(line) for line in (DEMO / "records.jsonl").read_text(encoding="utf-8").splitlines()]
HEADINGS = read_vocabulary(DEMO / "subjects.tsv").headings
TAUGHT = [
    {"text": one["title"] + f"\n{one['summary']}" * (place % 2), "labels": [HEADINGS[ord(one["title"][-1]) % 9].id]}
    for place, one in enumerate(RECORDS[:150])
]
ASKED = ["", "ξψζ", *(one[field] for one in RECORDS[150:160] for field in ("title", "summary")), TAUGHT[1]["text"]]
on_a_gpu = nullcontext if torch.cuda.is_available() else pretend_gpu


def trained(records=TAUGHT, **options):
    return kenmei.train(records, vocabulary=DEMO / "subjects.tsv", **{"fine_tune": False} | options)


def assert_alike(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        assert {one.id: one.score for one in ours} == pytest.approx({one.id: one.score for one in theirs}, abs=0.03)
    assert max(ranked[0].score for ranked in found) > 0.3


def test_a_record_alone_is_ranked_as_among_others():
    model = trained()
    assert_alike([model.predict([text], limit=99)[0] for text in ASKED], model.predict(ASKED, limit=99))


@pytest.mark.parametrize("records", [None, TAUGHT], ids=["zero-shot", "taught"])
def test_a_gpu_ranks_a_saved_model_as_it_was_ranked_here(records, tmp_path):
    (model := trained(records)).save(tmp_path / "model")
    expected = model.predict(ASKED, limit=99)
    with on_a_gpu():
        assert_alike(kenmei.load(tmp_path / "model").predict(ASKED, limit=99), expected)


@pytest.mark.parametrize("method", ["anchored", "bert", "fill-mask"])
def test_a_gpu_trains_both_lanes(method):
    with on_a_gpu():
        model = trained(TAUGHT[:100], dev=TAUGHT[100:], fine_tune=True, epochs=1, method=method)
        assert model.evaluate(TAUGHT[:100])["p@1"] > 0.9


def test_a_gpu_trains_and_marks_spans():
    place = {"start": 0, "end": 2, "label": "地名"}
    marked = [{"text": f"京都の{one['title']}", "spans": [place]} for one in RECORDS[:40]]
    with on_a_gpu():
        model = kenmei.train(marked[:30], kind="spans", fine_tune=True, epochs=1)
        assert model.model.tuned
        assert model.evaluate(marked[30:])["micro_f1"] > 0.8


def test_a_ranking_that_does_not_fit_in_memory_is_split(monkeypatch):
    model, forward = trained(), Fusion.forward
    expected = model.predict(ASKED, limit=99)

    def three_at_most(self, signals):
        if len(signals["echo"]) > 3:
            raise torch.OutOfMemoryError
        return forward(self, signals)

    monkeypatch.setattr(Fusion, "forward", three_at_most)
    assert_alike(model.predict(ASKED, limit=99), expected)


def test_projects_with_one_vocabulary_hold_it_once(tiny):
    encoders = Encoders(tiny)
    one, same, other = (
        new_model("subjects", Vocabulary([Heading("1", label)]), encoders, Options()) for label in ("桶", "桶", "樽")
    )
    assert one.index is same.index
    assert other.suggest(["樽"])[0][0].label == "樽"


@pytest.mark.parametrize("place", [nullcontext, on_a_gpu])
def test_similarities_are_the_cosines_of_tf_idf(place):
    texts = st.lists(st.text("京都の茶碗ab ", max_size=12), min_size=1, max_size=5)

    @given(texts, texts)
    def check(indexed, asked):
        counts = count_ngrams(indexed + asked)
        counts = counts[:, np.unique(counts.indices)].toarray()
        idf = 1 + np.log((1 + len(indexed)) / (1 + (counts[: len(indexed)] > 0).sum(axis=0)))
        weights = (1 + np.log(counts.clip(1))) * (counts > 0) * idf
        weights /= np.linalg.norm(weights, axis=1, keepdims=True).clip(1e-9)
        rows, queries = weights[: len(indexed)], weights[len(indexed) :]
        index, batch = NgramIndex(count_ngrams(indexed)), Queries(count_ngrams(asked))
        everyone = torch.arange(len(indexed), device=batch.distinct.device).expand(len(asked), -1)
        np.testing.assert_allclose(index.similarities(count_ngrams(asked)), queries @ rows.T, atol=1e-5)
        np.testing.assert_allclose(index.contained(batch).cpu(), rows**2 @ (queries > 0).T, atol=1e-5)
        overlaps = [rows * (query > 0) @ rows.T for query in queries]
        np.testing.assert_allclose(index.overlaps(batch, 0, everyone).cpu(), overlaps, atol=1e-5)

    with place():
        check()
