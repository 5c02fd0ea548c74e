import random
from dataclasses import replace

import numpy as np
import pytest
import torch

import kenmei
from kenmei_models.encoder.frozen import Encoders
from kenmei_models.evaluation import gate
from kenmei_models.example import Example
from kenmei_models.model import new_model
from kenmei_models.options import Options
from kenmei_models.subjects.vocabulary import Heading, Vocabulary

pytestmark = pytest.mark.usefixtures("tiny_by_default")
PLACES = Vocabulary(
    [
        Heading("2", "近畿"),
        Heading("21", "京都府", ("京都",), "2"),
        Heading("22", "奈良県", ("奈良",), "2"),
        Heading("3", "九州"),
        Heading("31", "長崎県", ("長崎",), "3"),
    ]
)
FILLER = "山川木石花鳥風月雨雪竹草土水火金紙布"


def records(count, seed=0, words="笛舞鼓"):
    """Each has one telling character among filler."""
    draw = random.Random(seed)
    chosen = draw.choices(words, k=count)
    return [
        Example("".join(draw.sample([*draw.choices(FILLER, k=6), word], 7)), (f"h{words.index(word)}",))
        for word in chosen
    ]


def as_dicts(examples):
    return [{"text": example.text, "labels": list(example.labels)} for example in examples]


def ticks(model, text):
    return [one.id for one in model.predict([text])[0] if one.selected]


@pytest.mark.parametrize("count", [1, 2500])
def test_other_processes_give_the_same_suggestions_in_the_same_order(count):
    model = kenmei.train(as_dicts(records(40)), fine_tune=True, alone=True, epochs=1)
    texts = [example.text for example in records(count, seed=1)]
    assert model.predict(texts, processes=2) == model.predict(texts, processes=0)


def test_a_misspelt_option_is_refused():
    with pytest.raises(kenmei.KenmeiError, match="'finetune' is not an option"):
        kenmei.train(vocabulary=PLACES, finetune=False)


def test_a_name_matches_only_as_a_whole_word():
    model = kenmei.train(vocabulary=PLACES)
    evidence = [{one.id: one.evidence for one in found}["21"] for found in model.predict(["京都の寺", "東京都の寺"])]
    assert [[one.text for one in found] for found in evidence] == [["京都"], []]


def test_a_heading_without_examples_stays_reachable():
    vocabulary = Vocabulary(
        Heading(id_, label) for id_, label in [("h0", "A"), ("h1", "B"), ("h2", "C"), ("new", "天文学")]
    )
    model = kenmei.train(as_dicts(records(60)), vocabulary=vocabulary, fine_tune=False)
    assert model.predict(["天文学の歴史"])[0][0].id == "new"


def test_a_composed_heading_is_learnt_though_the_vocabulary_lacks_it():
    model = kenmei.train(
        [{"text": "国内の電子書籍市場", "labels": ["電子書籍--日本"]}], vocabulary=["電子書籍", "仮面"]
    )
    assert "電子書籍--日本" in ticks(model, "国内の電子書籍市場 2")
    assert model.vocabulary["電子書籍--日本"].broader == "電子書籍"


@pytest.mark.parametrize(("option", "expected"), [({"level": 1}, {"2", "3"}), ({"prefix": 1}, {"2", "3"})])
def test_labels_roll_up_and_keep_the_narrower_names(option, expected):
    model = kenmei.train([{"text": "古い寺", "labels": "京都府"}], vocabulary=PLACES, kind="class", **option)
    assert {heading.id for heading in model.vocabulary} == expected
    assert ticks(model, "長崎の港") == ["3"]
    assert model.evaluate([{"text": "奈良の仏像", "labels": "22"}])["p@1"] == 1


@pytest.mark.parametrize(("least", "expected"), [(0, ["21", "22"]), (0.8, ["2"]), (1, [None])])
def test_an_unsure_class_falls_back_to_a_broader_one_or_stays_open(least, expected):
    model = kenmei.train(vocabulary=PLACES, kind="class", min_confidence=least)
    assert next(iter(ticks(model, "京都と奈良")), None) in expected


def test_an_unrelated_record_gets_none_of_a_few_headings():
    model = kenmei.train(as_dicts(records(90)), fine_tune=False)
    assert ticks(model, "金融政策の国際比較") == []
    assert np.mean([ticks(model, one.text) == list(one.labels) for one in records(30, seed=1)]) >= 0.5


def test_a_wrong_label_is_doubted():
    examples = records(150)
    wrong = Example("笛笛" + examples[0].text.strip("舞鼓")[:2], ("h1",))
    model = kenmei.train(as_dicts([*examples, wrong]), kind="class", fine_tune=False).model
    assert [(doubt.example, doubt.likelier) for doubt in model.doubts][:1] == [(wrong, "h0")]


def test_duplicates_never_straddle_the_reserve():
    texts = [f"記録 No.{number}" for number in range(300)]
    reserves = [
        gate.split([Example(form(text)) for text in texts])[1] for form in (str, lambda text: f" {text.lower()}\n")
    ]
    assert 20 < len(reserves[0]) < 80
    assert [one.text.lower() for one in reserves[0]] == [one.text.strip() for one in reserves[1]]


@pytest.fixture
def classifier(tiny):
    vocabulary = Vocabulary(Heading(f"h{number}", f"#{number}") for number in range(3))
    return new_model("class", vocabulary, Encoders(tiny), Options(method="bert", epochs=8))


def test_the_gate_turns_down_a_training_on_shuffled_labels(classifier):
    taught, reserve = gate.split(records(300))
    labels = random.Random(0).sample([one.labels for one in taught], len(taught))
    shuffled = [replace(one, labels=label) for one, label in zip(taught, labels, strict=True)]
    live = replace(classifier, options=Options(method="bert", epochs=1))
    assert gate.challenge(live, shuffled, reserve)[1].outcome != "better"


def test_the_gate_tells_a_gain_from_noise(classifier):
    noise = np.random.default_rng(0).random((2, 200))
    live, alike, better = (
        np.stack([gains, np.ones(200)], axis=1) for gains in (noise[0], noise[0][::-1], noise[1] + 0.15)
    )
    outcomes = [gate.compare(classifier, *pair).outcome for pair in ((live, better), (better, live), (live, alike))]
    assert outcomes == ["better", "worse", "no different"]


@pytest.mark.parametrize("method", ["anchored", "bert"])
@pytest.mark.parametrize("kind", ["subjects", "class"])
def test_a_network_learns_its_records_and_follows_ids_when_the_vocabulary_changes(tiny, method, kind):
    examples, encoders = records(120), Encoders(tiny)
    headings = [Heading(f"h{number}", f"#{number}") for number in range(3)]
    options = Options(method=method, alone=True, epochs=8, learning_rate=0.005)
    tuned = gate.challenge(new_model(kind, Vocabulary(headings), encoders, options), examples, [])[0].tuned
    changed = Vocabulary([Heading("added", "新"), *reversed(headings[1:])])
    for vocabulary in (Vocabulary(headings), changed):
        model = replace(new_model(kind, vocabulary, encoders, options), tuned=tuned)
        known = [one for one in examples if one.labels[0] in vocabulary]
        best = [found[0].id for found in model.suggest([one.text for one in known])]
        assert np.mean([label in one.labels for label, one in zip(best, known, strict=True)]) > 0.8


@pytest.mark.parametrize("method", ["anchored", "bert"])
def test_a_fine_tuned_tagger_finds_overlapping_spans_and_survives_saving(tmp_path, method):
    def record(text):
        start = text.index("笛")
        return {"text": text, "spans": [[start, start + 1, "楽"], [start, start + 1, "器"], [0, 1, "頭"]]}

    given = [record(f"花{one.text}") for one in records(30, words="笛")]
    epochs = 90 if torch.cuda.is_available() else 30  # there, dropout slows so small a network
    options = {"method": method, "alone": True, "epochs": epochs, "learning_rate": 0.005}
    kenmei.train(given, kind="spans", fine_tune=True, **options).save(tmp_path / "model")
    assert kenmei.load(tmp_path / "model").evaluate(given)["micro_f1"] > 0.9


def test_an_unseen_code_rolls_up_to_its_prefix():
    model = kenmei.train([{"text": "古い寺", "labels": "21"}], vocabulary=PLACES, kind="class", prefix=1)
    assert model.evaluate([{"text": "長崎の港", "labels": "39.5"}])["p@1"] == 1


def test_spans_lie_in_the_last_text_field():
    records = [{"title": "題", "summary": f"{place}の寺", "spans": [[0, 2, "地名"]]} for place in ("京都", "奈良")]
    [[span]] = kenmei.train(records, kind="spans").predict([{"title": "長い題", "summary": "京都の寺"}])
    assert (span.start, span.end) == (0, 2)
