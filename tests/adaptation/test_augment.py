import json

import pytest
from transformers import AutoTokenizer, M2M100ForConditionalGeneration

import kenmei
from kenmei_models.evaluation import gate
from kenmei_models.subjects.model import HeadingModel

BOWL = "灰釉をかけた志野の茶碗で、口縁に金継ぎがある"
RARE = [{"id": "bowl", "text": BOWL, "labels": ["陶磁器"]}]
COMMON = [{"text": f"沖縄の追い込み漁で使う網、その{number}", "labels": ["漁業"]} for number in range(20)]


def paraphrases(lines):
    return [line["text"] for line in lines if "paraphrase_of" in line]


@pytest.fixture
def taught(monkeypatch):
    """The texts that each fine-tuning learnt from, and those that it stopped by."""
    calls, fine_tune = [], HeadingModel.fine_tune

    def spy(self, examples, held_out, budget):
        calls.append([{example.text for example in one} for one in (examples, held_out)])
        return fine_tune(self, examples, held_out, budget)

    monkeypatch.setattr(HeadingModel, "fine_tune", spy)
    return calls


def test_m2m100_is_told_both_languages_and_translates_a_sentence_once(m2m100, run, write, tmp_path, monkeypatch):
    calls, generate = [], M2M100ForConditionalGeneration.generate

    def spy(self, **given):
        calls.append((len(given["input_ids"]), given["input_ids"][0, 0].item(), given["forced_bos_token_id"]))
        return generate(self, **given)

    monkeypatch.setattr(M2M100ForConditionalGeneration, "generate", spy)
    file, out = write([{"text": "茶碗\n志野の茶碗。口縁が欠ける。", "labels": ["陶磁器"]}]), tmp_path / "more.jsonl"
    for _ in range(2):
        assert "Made 0 paraphrases (left out: 1" in run("augment", file, "--out", out, "--translator", m2m100).stderr
    ja, en = map(AutoTokenizer.from_pretrained(m2m100).get_lang_id, ("ja", "en"))
    assert [call[1:] for call in calls] == [(ja, en), (en, ja)]
    assert calls[0][0] == 3
    assert [json.loads(line)["labels"] for line in out.read_text().splitlines()] == [["陶磁器"]]


def test_only_rare_headings_are_augmented(returns):
    lines = kenmei.augment([*RARE, *COMMON, {"text": "未整理の資料"}], pivots="en,de")
    assert lines[:2] == [*RARE, {"id": "bowl#en", "text": f"{BOWL}です", "labels": ["陶磁器"], "paraphrase_of": BOWL}]
    assert len(paraphrases(lines)) == 1  # the second pivot gave the same words
    assert lines[-1]["labels"] is None
    assert kenmei.augment(lines) == lines
    assert len(paraphrases(kenmei.augment([*RARE, *COMMON], rare=21))) == 21


@pytest.mark.parametrize(
    ("back", "reason"),
    [
        (f"{BOWL}。", "copied"),
        (COMMON[0]["text"], "copied"),
        ("", "degenerate"),
        ("志野の茶碗" * 5, "degenerate"),
        (BOWL.encode().hex()[:42], "not translated back"),
        ("Quarterly bank profits", "drifted"),
    ],
)
def test_a_poor_back_translation_is_dropped(back, reason, returns, run, write, tmp_path):
    returns[BOWL] = back
    result = run("augment", write([*RARE, *COMMON]), "--out", tmp_path / "more.jsonl")
    assert f"Made 0 paraphrases (left out: 1 {reason})" in result.stderr


@pytest.mark.parametrize("from_file", [False, True])
def test_a_paraphrase_follows_its_source_and_is_never_evaluated(from_file, returns, taught, monkeypatch):
    monkeypatch.setattr(gate, "STOPPING", 0.3)
    monkeypatch.setattr(gate, "MIN_RESERVE", 1)
    monkeypatch.setattr("kenmei.api.MIN_RESERVE", 1)
    records = [*RARE, *COMMON]
    lines = kenmei.augment(records, rare=30)
    model = kenmei.train(lines if from_file else records, augment=not from_file, rare=30, fine_tune=True, epochs=1)
    [(learnt, held_out)] = taught
    real = {record["text"] for record in records}
    assert held_out < real - learnt
    assert learnt - real == {f"{text}です" for text in learnt & real}
    assert {example.text for example in model.model.examples} == real
    assert model.evaluate(lines) == model.evaluate(records)


def test_training_goes_on_without_a_translator_and_leaves_spans_alone(run, write, tmp_path, monkeypatch):
    monkeypatch.setenv("KENMEI_TRANSLATOR", str(tmp_path))
    file = write(record | {"spans": [[0, 2, "語"]]} for record in [*RARE, *COMMON[:3]])
    train = "train", file, "--model", tmp_path / "model", "--augment", "--fine-tune", "--epochs", 1
    assert "Trained without back-translation. Cannot load" in run(*train).stderr
    assert "Spans are not augmented" in run(*train, "--kind", "spans").stderr


def test_bad_input_is_named_and_nothing_is_written(m2m100, run, write, tmp_path, tiny):
    file, out = write(RARE), tmp_path / "more.jsonl"
    for options, message in [
        (("--out", file), "would be lost"),
        (("--out", out, "--translator", tiny.encoder), "--translator"),
        (("--out", out, "--translator", m2m100, "--pivots", "xx"), "no language 'xx'"),
        (("--out", out, "--language", "en"), "also a pivot"),
        (("--out", out, "--labels", "subjects"), "subjects"),
    ]:
        assert message in run("augment", file, *options, status=1).stderr
    assert not out.exists()
