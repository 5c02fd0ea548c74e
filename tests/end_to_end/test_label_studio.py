"""These tests share one demo, and run in this order."""

import csv
import io
import json
import random

import httpx
import pytest
from playwright.sync_api import expect

from processes import wait_for

DEMO = 1
BOWL, ROUND_TRAP, BOX_TRAP = 1, 2, 4


def test_a_record_opens_with_all_four_kinds_of_suggestion(demo, desk):
    wait_for(lambda: demo.task(DEMO, BOWL).data["candidates"])
    desk.open_task(DEMO, BOWL)
    expect(desk.subjects).to_have_text(["陶磁器"])
    expect(desk.ticked).to_contain_text(["日本"])
    expect(desk.unticked).to_have_count(8)
    expect(desk.spans).to_contain_text(["江戸時代", "京都"])
    expect(desk.page.locator(".why")).to_contain_text("「茶碗」")


def test_a_correction_changes_a_task_that_was_predicted_before(demo, desk):
    demo.wait_for_pool(DEMO)
    foreign = demo.api.call("POST", "/api/predictions/", {"task": BOX_TRAP, "result": [], "model_version": "other"})
    demo.api.call("PATCH", f"/api/tasks/{BOX_TRAP}/", {"data": demo.task(DEMO, BOX_TRAP).data | {"shelf": "B-12"}})
    desk.open_task(DEMO, BOX_TRAP)
    expect(desk.ticked).to_contain_text(["日本"])
    expect(desk.subjects.filter(has_text="漁業")).to_have_count(0)

    desk.open_task(DEMO, ROUND_TRAP)
    desk.clear_subjects()
    desk.choose_subject("漁業")
    desk.submit()

    wait_for(lambda: "漁業" in demo.task(DEMO, BOX_TRAP).data["kenmei_why"], 30)
    desk.open_task(DEMO, BOX_TRAP)
    expect(desk.subjects).to_have_text(["漁業"])
    expect(desk.page.locator(".why")).to_contain_text("もんどり（筒形）")
    task = demo.task(DEMO, BOX_TRAP)
    assert task.data["shelf"] == "B-12"
    assert sorted(one.model_version for one in task.predictions) == ["kenmei", "other"]
    assert foreign["id"] in [one.id for one in task.predictions]


def test_the_stream_serves_the_most_useful_record_first(demo, desk):
    def score(task):
        return next(one.score for one in task.predictions if one.model_version == "kenmei")

    first = min((task for task in demo.tasks(DEMO) if not task.annotations), key=score)
    desk.label_all_tasks(DEMO)
    assert desk.title == first.data["title"]
    expect(desk.ticked).to_have_count(1)
    desk.submit()
    expect(desk.page.locator(".desk .title")).not_to_have_text(first.data["title"])
    expect(desk.ticked).to_have_count(1)


def test_annotations_made_from_predictions_are_not_learnt(demo):
    before = demo.status(DEMO)
    selection = {"selectedItems": {"all": False, "included": [BOWL]}, "model_version": ["kenmei"]}
    demo.api.call("POST", "/api/dm/actions", selection, id="predictions_to_annotations", project=DEMO)
    assert demo.task(DEMO, BOWL).annotations
    assert len(demo.run("export", "--project", DEMO).splitlines()) == before["accepted"] == 42
    assert before["faults"] == {}


def test_own_records_with_a_large_vocabulary_and_a_personal_token(demo, desk, tmp_path):
    rows = [f"n{number}\t項目{number}\t\tg{number % 40}\t" for number in range(2000)]
    rows += [f"g{number}\t部門{number}\t\t\t" for number in range(40)]
    rows += ["tea\t茶道\t茶の湯\tg3\tサドウ", "kite\t凧\t\tg7\tタコ"]
    (tmp_path / "headings.tsv").write_text(
        "\n".join(["id\tlabel\talt_labels\tbroader\treading", *rows]), encoding="utf-8"
    )
    books = tmp_path / "books.csv"
    books.write_bytes("管理番号,書名,内容\r\n007,茶の湯入門,髙﨑の茶道教室の記録①\r\n".encode("cp932"))
    token = demo.api.call("POST", "/api/token/")["token"]
    project = demo.init(books, "--vocabulary", tmp_path / "headings.tsv", "--label-studio", demo.url, "--token", token)
    [task] = wait_for(lambda: [task for task in demo.tasks(project) if task.data["candidates"]], 120)
    desk.open_task(project, task.id)
    expect(desk.subjects).to_have_text(["茶道"])

    with desk.page.context.expect_page() as opened:
        desk.page.get_by_role("link", name="Find another heading").click()
    search = opened.value
    search.get_by_role("searchbox").fill("たこ")
    search.keyboard.press("Enter")
    search.get_by_role("button", name="Add to the task").click()
    expect(search.locator(".done")).to_contain_text("凧")
    search.close()
    desk.open_task(project, task.id)
    desk.unticked.filter(has_text="凧").click()
    desk.submit()

    books.write_bytes("管理番号,書名,内容\r\n007,茶の湯入門,改訂版\r\n008,凧の本,\r\n".encode("cp932"))
    assert demo.run("import", books, "--project", project).startswith("1 added, 1 updated")
    assert demo.run("import", books, "--project", project).startswith("0 added, 0 updated")
    [row] = csv.DictReader(io.StringIO(demo.run("export", "--project", project, "--format", "csv").lstrip("\ufeff")))
    assert (row["管理番号"], row["内容"], set(row["kenmei_subjects"].split("|"))) == ("007", "改訂版", {"茶道", "凧"})


@pytest.mark.parametrize(
    ("field", "page"),
    [
        ("text", "𠮷田家の㈱ｶﾞｲﾄﾞ👩‍👩‍👧\r\n{}で作られた。"),
        ("html", "<p>𠮷田 &amp; <b>ｶﾞｲﾄﾞ</b></p>\r\n<p>産地は<br>{}である。</p>"),
    ],
)
def test_spans_show_at_the_right_places(demo, desk, tmp_path, field, page):
    start = page.index("{}")
    known = [{field: page.format(place), "spans": [[start, start + 2, "地名"]]} for place in ("京都", "奈良", "長崎")]
    (tmp_path / "pages.json").write_text(json.dumps([*known, {field: page.format("金沢")}]))
    project = demo.init(tmp_path / "pages.json", "--kind", "spans", "--text", field)
    task = demo.tasks(project)[-1].id
    wait_for(lambda: demo.pushed(project, task, "spans"))
    desk.open_task(project, task)
    expect(desk.spans_in_frame if field == "html" else desk.spans).to_have_text(["金沢"])
    [item] = desk.submit()["result"]
    assert item["value"]["text"] == "金沢"


def test_an_uploaded_file_is_read_in_a_project_that_was_made_by_hand(demo):
    config = """<View><Text name="text" value="$text" valueType="url"/>
      <Choices name="kind" toName="text"><Choice value="漁業"/><Choice value="音楽"/></Choices></View>"""
    project = demo.api.call("POST", "/api/projects/", {"title": "uploads", "label_config": config})["id"]
    uploaded = httpx.post(
        f"{demo.url}/api/projects/{project}/import?commit_to_project=false",
        files={"file": ("記録 1.txt", "笛と太鼓の演奏。\r\n".encode())},
        headers={"Authorization": f"Token {demo.token}"},
        trust_env=False,
    ).json()
    whole = {"file_upload_ids": uploaded["file_upload_ids"], "files_as_tasks_list": False}
    demo.api.call("POST", f"/api/projects/{project}/reimport", whole)
    demo.api.call("POST", "/api/ml/", {"project": project, "url": demo.kenmei_url, "title": "kenmei"})
    [task] = demo.tasks(project)
    assert wait_for(lambda: demo.pushed(project, task.id, "kind")) == [{"choices": ["音楽"]}]


def test_the_gate_rejects_then_promotes_and_rollback_restores(demo, desk, tmp_path):
    """The class is the animal that is named first, which fine-tuning can learn and the fast lane hardly can."""
    draw, animals, filler = random.Random(0), ["dog", "cat", "fox"], ["red", "old", "big", "wet", "new", "shy"]

    def record(number):
        first, second = draw.sample(animals, 2)
        text = " ".join([draw.choice(filler), first, *draw.choices(filler, k=2), second, draw.choice(filler)])
        return {"id": number, "text": text, "labels": first if number < 500 else None}

    def trained(records):
        (tmp_path / "animals.json").write_text(json.dumps(records))
        project = demo.init(tmp_path / "animals.json", "--kind", "class")
        desk.start_training(project)
        return project, wait_for(lambda: demo.status(project)["versions"], 400, pause=3)[0]

    _, version = trained([record(number) | {"labels": draw.choice(animals)} for number in range(280)])
    assert version["state"] == "held"
    assert version["verdict"]["outcome"] in ("worse", "no different")

    project, version = trained([record(number) for number in range(505)])
    assert (version["state"], version["verdict"]["outcome"]) == ("live", "better")

    def pool():
        return [demo.pushed(project, task.id, "class") for task in open_tasks]

    open_tasks = demo.tasks(project)[-5:]
    wait_for(lambda: pool() == [[{"choices": [task.data["text"].split()[1]]}] for task in open_tasks])
    desk.page.goto(demo.kenmei_url)
    desk.page.get_by_role("button", name="Roll back").click()
    expect(desk.page.get_by_text("rolled back")).to_be_visible()
    assert demo.status(project)["jobs"][0]["live"] is None


def test_ctrl_c_stops_everything_and_the_work_is_kept(demo):
    password, projects = demo.password, demo.api.call("GET", "/api/projects/")["count"]
    assert demo.stop() == 0
    for url in (demo.url, demo.kenmei_url):
        with pytest.raises(httpx.ConnectError):
            httpx.get(f"{url}/health", trust_env=False)
    demo.start()
    assert (demo.password, demo.api.call("GET", "/api/projects/")["count"]) == (password, projects)
    assert demo.status(DEMO)["accepted"] == 42
