import json

import pytest
from click.testing import CliRunner

from kenmei.cli import main

pytestmark = pytest.mark.usefixtures("tiny_by_default")


def run(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_evaluate_gives_the_official_scores(shared):
    sample = shared / "data/shinra-sample"
    expected = json.loads((sample / "expected-scores.json").read_bytes())
    scores = json.loads(run("evaluate", sample / expected["result"], sample / expected["answer"], "--json"))
    assert scores["text"]["micro"] == pytest.approx(expected["all_pages"]["text"]["micro"])
    assert scores["html"]["macro"] == pytest.approx(expected["all_pages"]["html"]["macro"])


@pytest.mark.parametrize("options", [[], ["--html"], ["--html", "--config"]])
def test_answers_come_back_from_records_and_tasks(shared, tmp_path, options):
    sample = shared / "data/shinra-sample"
    answers, pages = sample / "Airport_Mini_Answer.json", ["--pages", sample]
    config = [tmp_path / "config.xml"] * ("--config" in options)
    run("shinra", "read", answers, *pages, "--out", tmp_path / "pages.json", *options, *config)
    run("shinra", "write", tmp_path / "pages.json", *pages, "--out", tmp_path / "back.json")
    scores = json.loads(run("evaluate", tmp_path / "back.json", answers, "--json"))
    assert scores["html" if options else "text"]["micro"]["f1"] == 1


def test_spans_of_a_page_point_into_its_markup(tmp_path):
    page = "<p>A &amp; <b>京都</b>の茶碗</p>"
    (tmp_path / "pages.jsonl").write_text(json.dumps({"html": page, "spans": [[14, 16, "地名"]]}))
    run("train", tmp_path / "pages.jsonl", "--kind", "spans", "--model", tmp_path / "model")
    [span] = json.loads(run("predict", tmp_path / "model", tmp_path / "pages.jsonl"))["spans"]
    assert page[span["start"] : span["end"]] == "京都"


def test_an_ensemble_learns_from_the_models_and_annotators_of_an_export(tmp_path):
    def marked(start, end, **more):
        value = {"start": start, "end": end, "labels": ["地名"]}
        return {"result": [{"from_name": "spans", "type": "labels", "value": value}], **more}

    tasks = [
        {
            "data": {"text": f"京都の茶碗 {number}"},
            "annotations": [marked(0, 2, ground_truth=True), marked(0, 2, completed_by=7)],
            "predictions": [marked(0, 2, model_version="good"), marked(3, 5, model_version="bad")],
        }
        for number in range(5)
    ]
    (tmp_path / "export.json").write_text(json.dumps(tasks))
    run("ensemble", tmp_path / "export.json", "--model", tmp_path / "model", "--epochs", 1)
    assert json.loads((tmp_path / "model/kenmei.json").read_bytes())["teachers"] == ["annotator 7", "bad", "good"]
    assert json.loads(run("evaluate", tmp_path / "model", tmp_path / "export.json", "--json"))["micro_f1"] == 1


def test_an_exported_page_is_learnt_at_the_places_that_the_editor_meant(tmp_path):
    page = "<p>A &amp; <b>京都</b>の茶碗</p>"
    value = {"start": "/p[1]", "end": "/p[1]", "globalOffsets": {"start": 4, "end": 6}, "hypertextlabels": ["地名"]}
    result = [{"from_name": "spans", "type": "hypertextlabels", "value": value}]
    (tmp_path / "export.json").write_text(json.dumps([{"data": {"html": page}, "annotations": [{"result": result}]}]))
    run("train", tmp_path / "export.json", "--kind", "spans", "--model", tmp_path / "model")
    [span] = json.loads(run("predict", tmp_path / "model", tmp_path / "export.json"))["spans"]
    assert page[span["start"] : span["end"]] == "京都"
