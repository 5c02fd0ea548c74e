import csv
import io
import json
from pathlib import Path

import pytest
from click.testing import CliRunner

import kenmei
from kenmei.cli import main

DEMO = Path(kenmei.__file__).parent / "demo/data"
pytestmark = pytest.mark.usefixtures("tiny_by_default")
RECORDS, SUBJECTS = DEMO / "records.jsonl", DEMO / "subjects.tsv"


def run(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def write(file, *records):
    file.write_text("".join(json.dumps(record) + "\n" for record in records))
    return file


def test_a_zero_shot_model_predicts_in_the_agreed_form(tmp_path):
    run("train", "--model", tmp_path / "model", "--vocabulary", SUBJECTS)
    found = lines(run("predict", tmp_path / "model", RECORDS))
    assert [line["id"] for line in found] == [f"demo-{number:03}" for number in range(1, 201)]
    for line in found:
        scores = [suggestion["score"] for suggestion in line["suggestions"]]
        assert len(scores) >= 5
        assert scores == sorted(scores, reverse=True)
    best = found[0]["suggestions"][0]
    assert (best["id"], best["label"], best["selected"]) == ("s11", "陶磁器", True)
    assert {"kind": "words", "text": "茶碗"} in best["evidence"]


@pytest.mark.parametrize(
    "options",
    [
        ["--vocabulary", SUBJECTS, "--no-fine-tune"],
        ["--vocabulary", SUBJECTS, "--fine-tune", "--epochs", 1],
        ["--kind", "class", "--labels", "region", "--method", "bert", "--epochs", 1],
        ["--vocabulary", SUBJECTS, "--method", "fill-mask"],
        ["--kind", "spans", "--text", "summary", "--fine-tune", "--epochs", 1],
    ],
    ids=["fast", "anchored", "bert", "fill-mask", "spans"],
)
def test_a_saved_model_knows_its_records_wherever_it_is_moved(tmp_path, monkeypatch, options):
    run("train", RECORDS, "--model", tmp_path / "model", *options)
    assert (tmp_path / "model/tuned").exists() == ("--no-fine-tune" not in options)
    before = run("predict", tmp_path / "model", RECORDS).stdout
    monkeypatch.setenv("KENMEI_HOME", str(tmp_path / "elsewhere"))
    moved = (tmp_path / "model").rename(tmp_path / "moved")
    assert run("predict", moved, RECORDS).stdout == before
    report = json.loads(run("evaluate", moved, RECORDS, "--json").stdout)
    assert report["records"] == 40
    assert report["micro_f1"] > 0.8
    assert "micro_f1" in run("evaluate", moved, RECORDS).stdout


def test_the_command_line_and_python_agree(tmp_path):
    model = kenmei.train(RECORDS, vocabulary=SUBJECTS, fine_tune=False)
    model.save(tmp_path / "model")
    found = [line["suggestions"] for line in lines(run("predict", tmp_path / "model", RECORDS, "--limit", 5))]
    for printed, returned in zip(found, model.predict(RECORDS, limit=5), strict=True):
        assert [one["score"] for one in printed] == pytest.approx([one.score for one in returned], abs=0.01)


def test_a_spreadsheet_comes_back_with_its_suggestions(tmp_path):
    (tmp_path / "books.csv").write_bytes("管理番号;書名\r\n007;髙﨑の茶碗\r\n".encode("cp932"))
    run("train", "--model", tmp_path / "model", "--vocabulary", SUBJECTS, "--kind", "class")
    run("predict", tmp_path / "model", tmp_path / "books.csv", "--format", "csv", "--out", tmp_path / "out.csv")
    [row] = csv.DictReader(io.StringIO((tmp_path / "out.csv").read_text("utf-8-sig")))
    assert (row["管理番号"], row["書名"], row["kenmei_class"]) == ("007", "髙﨑の茶碗", "陶磁器")


@pytest.mark.parametrize(
    ("records", "options", "message"),
    [
        ([{"text": "a", "labels": ["x"]}], ["--text", "body"], "text, labels"),
        ([{"text": "a", "subject": ["x"]}], [], "text, subject"),
        ([{"text": "a", "labels": ["x", "y"]}], ["--kind", "class"], "line 1 has 2 labels"),
        ([{"text": "a", "spans": [{"start": 0, "end": 5, "label": "x"}]}], ["--kind", "spans"], "outside the text"),
        ([{"text": "a", "labels": []}], [], "no headings"),
        ([], [], "No record"),
    ],
)
def test_bad_records_get_a_message_and_no_model(tmp_path, records, options, message):
    result = run(
        "train", write(tmp_path / "records.jsonl", *records), "--model", tmp_path / "model", *options, status=1
    )
    assert message in result.stderr.replace("'", "")
    assert not (tmp_path / "model").exists()


def test_training_replaces_a_model_but_nothing_else(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert "not a kenmei model" in run("train", "--model", tmp_path, "--vocabulary", SUBJECTS, status=1).stderr
    run("train", "--model", tmp_path / "model", "--vocabulary", SUBJECTS)
    (tmp_path / "model/notes.txt").write_text("mine too")
    run("train", "--model", tmp_path / "model", "--vocabulary", DEMO / "regions.tsv")
    assert (tmp_path / "model/notes.txt").read_text() == "mine too"
    assert kenmei.load(tmp_path / "model").predict(["京都"])[0][0].id == "r1"


def test_any_damaged_file_of_a_model_is_reported(tmp_path):
    run("train", RECORDS, "--model", tmp_path / "model", "--vocabulary", SUBJECTS)
    for file in (tmp_path / "model").iterdir():
        whole = file.read_bytes()
        file.write_bytes(whole[: len(whole) // 2])
        assert "damaged" in run("predict", tmp_path / "model", RECORDS, status=1).stderr
        file.write_bytes(whole)
