import json
from pathlib import Path

import pytest
import torch
from transformers import AutoModelForMaskedLM, AutoTokenizer

import kenmei
from kenmei_models.adaptation import resuming

TEXTS = [f"東京都の蟇股と簓子を見る。桁行８ｍ、{number}番" for number in range(24)]


@pytest.mark.parametrize("family", ["mecab", "wordpiece", "sentencepiece"])
def test_unknown_words_are_added_and_plain_transformers_loads_the_folder(family, checkpoints, run, write, tmp_path):
    file, out = write({"text": text} for text in [*TEXTS, *TEXTS, " ", "稀な鼈"]), tmp_path / "adapted"
    arguments = "--out", out, "--encoder", checkpoints[family], "--epochs", 2, "--json"
    report = json.loads(run("adapt", file, *arguments).stdout)
    added = "".join(report["added_words"])
    assert set("蟇簓鼈") <= set(added)
    assert not set("８ｍ") & set(added)
    assert report["records"] == 25
    assert report["unknown_rate"][0] > report["unknown_rate"][1] == 0
    assert report["held_out_loss"][1] < report["held_out_loss"][0]
    old, new = AutoTokenizer.from_pretrained(checkpoints[family]), AutoTokenizer.from_pretrained(out)
    assert new("東京都と京都の茶碗")["input_ids"] == old("東京都と京都の茶碗")["input_ids"]
    inputs = new("蟇股と簓子", return_tensors="pt")["input_ids"]
    assert new.unk_token_id not in inputs
    network, loading = AutoModelForMaskedLM.from_pretrained(out, output_loading_info=True)
    assert not loading["missing_keys"]
    assert torch.isfinite(network(inputs).logits).all()
    assert {path.name for path in tmp_path.iterdir()} == {"adapted", "records.jsonl"}


def test_a_shattered_word_is_added_unless_it_would_change_another(checkpoints, tmp_path):
    texts = [f"gable roof {number}" for number in range(20)] + ["roofing"]
    report = kenmei.adapt(texts, tmp_path / "a", shattered=True, encoder=checkpoints["wordpiece"], epochs=1)
    assert report.added_words == ["gable"]
    with pytest.raises(kenmei.KenmeiError, match="WordPiece"):
        kenmei.adapt(texts, tmp_path / "b", shattered=True, encoder=checkpoints["sentencepiece"])


def test_a_span_model_takes_the_folder_as_its_encoder(run, write, tmp_path):
    file = write({"text": text, "spans": [[4, 6, "部材"]]} for text in TEXTS)
    assert "蟇" in run("adapt", file, "--out", tmp_path / "adapted", "--epochs", 1).stdout
    model = kenmei.train(file, kind="spans", encoder=str(tmp_path / "adapted"), fine_tune=True, epochs=1)
    assert [(span.start, span.end) for span in model.predict(TEXTS[:1])[0]] == [(4, 6)]


def test_an_interrupted_run_resumes_and_a_finished_one_is_not_repeated(tmp_path, monkeypatch):
    def interrupt(done):
        if done > 0.5:
            raise KeyboardInterrupt

    monkeypatch.setattr(resuming, "SAVE_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        kenmei.adapt(TEXTS, tmp_path / "adapted", epochs=2, progress=interrupt)
    assert not (tmp_path / "adapted").exists()
    shares = []
    report = kenmei.adapt(TEXTS, tmp_path / "adapted", epochs=2, progress=shares.append)
    assert min(shares) > 0.5
    assert kenmei.adapt(TEXTS, tmp_path / "adapted", epochs=2, progress=interrupt) == report


def test_bad_input_is_named_and_no_folder_is_overwritten(run, write, tmp_path, tiny):
    assert "at least 20" in run("adapt", write([{"text": "蔵"}] * 30), "--out", tmp_path / "a", status=1).stderr
    file = write({"text": text} for text in TEXTS)
    before = sorted(Path(tiny.encoder).iterdir())
    for taken in (tiny.encoder, file):
        assert "new or empty folder" in run("adapt", file, "--out", taken, status=1).stderr
    assert sorted(Path(tiny.encoder).iterdir()) == before
    assert "minutes" in run("adapt", file, "--out", tmp_path / "a", "--minutes", 0, status=1).stderr
