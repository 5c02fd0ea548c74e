"""Records into a project and out again, with a stand-in for Label Studio's import API."""

import csv
import io
import json

import pytest

import kenmei
from backend import ticks
from kenmei.formats.records import Record
from kenmei.labelstudio.messages import Task
from kenmei.projects.access import open_project
from kenmei.projects.importing import Imported, send_tasks, to_tasks
from kenmei.projects.wishes import Wishes
from kenmei.settings import Connection, Settings
from looping import command


class Api:
    def __init__(self, *stored, busy=False):
        self.stored, self.busy = [{"annotations": [], **task} for task in stored], busy

    def tasks(self, project):
        return [self.tasks_by_id(project, range(len(self.stored)))]

    def tasks_by_id(self, project, ids):
        def numbered(task):
            return task | {"annotations": [{"id": 1, **one} for one in task["annotations"]]}

        return [Task(id=number, **numbered(self.stored[number])) for number in ids]

    def call(self, method, path, body):
        if path.endswith("/import"):
            new = [{"annotations": [], **task} | ({"annotations": []} if self.busy else {}) for task in body]
            self.stored += new
            return {"annotation_count": sum(len(task["annotations"]) for task in new)}
        task = self.stored[int(path.split("/")[3])]
        return task.update(body) if method == "PATCH" else task["annotations"].append(body)


@pytest.fixture
def tasks_of(studio):
    studio.set_up()
    return lambda *records: to_tasks(open_project(None)[1], [Record(one["id"], one) for one in records])


def test_annotations_that_label_studio_drops_are_sent_again(tasks_of):
    api = Api(busy=True)
    tasks = tasks_of({"id": "a", "text": "茶碗", "subjects": "h1"}, {"id": "b", "text": "漁網"})
    assert send_tasks(api, 1, tasks) == Imported(added=2)
    assert [[one["ground_truth"] for one in task["annotations"]] for task in api.stored] == [[False], []]


def test_a_task_that_label_studio_imported_is_known_by_its_id(tasks_of):
    api = Api({"data": {"id": 7, "text": "茶碗"}})
    assert send_tasks(api, 1, tasks_of({"id": "7", "text": "茶碗", "subjects": "h1"})) == Imported(updated=1)
    assert api.stored[0]["data"]["kenmei_unanswered"] == "region spans"


def test_a_partly_labelled_record_stays_open_with_its_labels_ticked(studio, tasks_of, caplog):
    tasks = tasks_of(
        {"id": "a", "text": "京都の仮面", "region": "沖縄"},
        {"id": "b", "text": "京都の仮面", "subjects": ["漁業", "電子書籍"]},
    )
    assert not any("annotations" in task for task in tasks)
    assert (tasks[1]["data"]["subjects"], "電子書籍" in caplog.text) == (["漁業", "電子書籍"], True)
    shown = studio.predict(*(task["data"] for task in tasks))
    assert [(ticks(one), ticks(one, "region")) for one in shown] == [(["h3"], ["沖縄"]), (["h2"], ["京都"])]


def test_export_keeps_the_columns_and_leaves_blank_what_nobody_answered(studio, tasks_of):
    studio.set_up(json.dumps({"columns": {"subjects": "labels"}}))
    [task] = tasks_of({"id": "a", "資料番号": "007", "subjects": "私の欄", "text": "茶碗", "labels": "h1"})
    body = studio.annotation(1, "", *task["annotations"][0]["result"])
    studio.send("ANNOTATION_CREATED", annotation=body["annotation"], task=body["task"] | {"data": task["data"]})
    [row] = csv.DictReader(io.StringIO(command("export", "--format", "csv").lstrip("\ufeff")))
    assert [row[name] for name in ("id", "資料番号", "subjects", "kenmei_subjects")] == ["a", "007", "私の欄", "陶磁器"]
    assert (row["kenmei_region"], row["kenmei_spans_offsets"]) == ("", "")
    assert json.loads(command("export"))["region"] is None


def test_a_trained_model_goes_to_the_job_that_has_its_headings(tiny_by_default, tmp_path):
    kenmei.train(vocabulary=["住宅", "学校"], kind="class").save(tmp_path / "model")
    for name, content in {"uses": "住宅\n学校", "regions": "日本\n韓国", "records.jsonl": '{"text": "校舎"}'}.items():
        (tmp_path / name).write_text(content, encoding="utf-8")
    for uses in (tmp_path / "uses", None):
        given = {"kind": "class", "regions": tmp_path / "regions", "models": [tmp_path / "model"]}
        jobs = Wishes(tmp_path / "records.jsonl", uses, **given).read()[2]
        assert [(job.name, bool(job.model)) for job in jobs] == [("class", True), ("region", False)]


def test_a_new_token_goes_to_the_saved_label_studio():
    Settings.load().save_connection(Connection(url="https://studio.example", token="old"))
    assert Settings.load(label_studio_token="new").connection() == Connection(url="https://studio.example", token="new")
