import json
import logging
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from backend import CONFIG, choices, span, ticks, values
from kenmei.loop import learner
from kenmei.store.annotations import answers

TRAP = "湖で使われた竹のもんどり。返しが付く。"
SIMILAR = "川で使われた竹のもんどり。返しが付く。"


def test_suggests_before_any_annotation(studio):
    version = studio.set_up()
    [prediction] = studio.predict({"title": "沖縄の仮面", "text": "沖縄で使われた仮面。"})
    assert (ticks(prediction), ticks(prediction, "region")) == (["h3"], ["沖縄"])
    assert {item["from_name"] for item in prediction["result"]} == {"subjects", "region"}
    assert prediction["model_version"] == version
    assert 0 <= prediction["score"] <= 1


def test_a_correction_changes_similar_records_and_the_version(studio):
    version = studio.set_up()
    assert "h2" not in ticks(studio.predict(SIMILAR)[0])
    assert studio.set_up() == version
    studio.submit(1, TRAP, choices("subjects", "h2"))
    assert studio.set_up() != version
    assert ticks(studio.predict(SIMILAR)[0]) == ["h2"]


def test_updates_and_deletions_are_followed(studio):
    untaught = studio.predict(SIMILAR)[0]["result"]
    studio.submit(1, TRAP, choices("subjects", "h2"))
    studio.send("ANNOTATION_UPDATED", **studio.annotation(1, TRAP, choices("subjects", "h4")))
    assert ticks(studio.predict(SIMILAR)[0]) == ["h4"]
    studio.send("ANNOTATIONS_DELETED", annotations=[{"id": 1}])
    assert studio.predict(SIMILAR)[0]["result"] == untaught
    studio.submit(2, TRAP, choices("subjects", "h2"))
    studio.send("TASKS_DELETED", tasks=[{"id": 2}])
    assert studio.predict(SIMILAR)[0]["result"] == untaught


def test_unticking_everything_means_none(studio):
    assert ticks(studio.predict("仮面の写真を集めた本")[0]) == ["h3"]
    studio.submit(1, "仮面の写真を集めた本", choices("region", "京都"))
    assert ticks(studio.predict("仮面の写真を集めた本")[0]) == []


def test_skips_and_unreviewed_annotations_are_not_learnt_until_edited(studio):
    untaught = studio.predict(SIMILAR)[0]["result"]
    studio.submit(1, TRAP, choices("subjects", "h2"), was_cancelled=True)
    bulk = studio.annotation(2, TRAP, choices("subjects", "h2"), lead_time=None, parent_prediction=7)
    studio.send("ANNOTATIONS_CREATED", annotation=[bulk["annotation"]], task=[bulk["task"]])
    assert studio.predict(SIMILAR)[0]["result"] == untaught
    studio.send("ANNOTATION_UPDATED", **studio.annotation(2, TRAP, choices("subjects", "h2"), parent_prediction=7))
    assert ticks(studio.predict(SIMILAR)[0]) == ["h2"]


def test_ground_truth_outranks_a_later_annotation(studio):
    studio.submit(1, TRAP, choices("subjects", "h2"), ground_truth=True)
    studio.submit(2, TRAP, choices("subjects", "h4"), task=1)
    assert ticks(studio.predict(TRAP)[0]) == ["h2"]


def test_a_restart_loses_nothing(start):
    studio = start()
    studio.submit(1, TRAP, choices("subjects", "h2"))
    version, before = studio.set_up(), studio.predict(SIMILAR)
    studio = start()
    assert (studio.set_up(), studio.predict(SIMILAR)) == (version, before)


def test_a_ticked_candidate_counts_for_its_control(studio):
    studio.config = CONFIG.replace("<Rating", '<Choices name="candidates" toName="text" value="$candidates"/><Rating')
    studio.submit(1, TRAP, choices("candidates", "h2"))
    assert ticks(studio.predict(SIMILAR)[0]) == ["h2"]


def test_a_choice_that_left_the_config_is_not_suggested(studio):
    studio.submit(1, TRAP, choices("subjects", "h2", "h4"))
    studio.config = CONFIG.replace('<Choice value="漁業" alias="h2"/>', "")
    assert ticks(studio.predict(TRAP)[0]) == ["h4"]


def test_projects_are_kept_apart_even_when_an_id_is_used_again(studio):
    studio.submit(1, TRAP, choices("subjects", "h2"))
    studio.key = "1.1900000000"
    assert "h2" not in ticks(studio.predict(TRAP)[0])


def test_taxonomy_results_are_paths(studio):
    studio.config = """<View><Text name="text" value="$text"/><Taxonomy name="tree" toName="text" leafsOnly="true">
      <Choice value="芸能" alias="a"><Choice value="仮面" alias="a1"/></Choice><Choice value="漁業"/>
      </Taxonomy></View>"""
    assert values(studio.predict("仮面と芸能")[0], "tree") == [{"taxonomy": [["a", "a1"]]}]


@pytest.mark.parametrize("before", ["", "𠮷田の", "ｶﾞｲﾄﾞ、", "㈱", "一行目\r\n", "👩‍👩‍👧 ", "\0"])
def test_span_offsets_count_code_points(studio, before):
    for number, text in enumerate(["京都の茶碗", "これは京都で作られた", "昔の京都を描く"], 1):
        studio.submit(number, text, span(text, "京都"))
    text = f"{before}京都の扇"
    found = values(studio.predict(text)[0], "spans")
    assert {"start": len(before), "end": len(before) + 2, "text": "京都", "labels": ["地名"]} in found


def test_marking_a_value_suggests_its_other_occurrences(studio):
    text = "京都から東京都へ、また京都へ。"
    [prediction] = studio.predict(text, context={"result": [span(text, "京都")]})
    assert [(value["start"], value["end"]) for value in values(prediction, "spans")] == [(11, 13)]


def test_a_bad_task_does_not_spoil_its_batch(studio):
    empty = [{}, {"text": None}, {"text": " \n"}, {"text": {"a": 1}}, {"text": "あ" * 100_001}]
    odd = [{"text": 1984}, {"text": "仮\0面"}, {"text": "\ud800仮面"}, {"text": ["仮面", "舞"]}]
    *found, good = studio.predict(*empty, *odd, "仮面")
    assert found[: len(empty)] == [[]] * len(empty)
    assert all(one["result"] for one in found[len(empty) :])
    assert ticks(good) == ["h3"]
    body = {"project": studio.key, "tasks": [None, 5, {"data": None}, {"data": {"text": "仮面"}}]}
    assert [bool(one) for one in studio.ok("/predict", body)["results"]] == [False, False, False, True]


def test_no_prediction_is_stored_while_the_model_loads(start, monkeypatch):
    loaded, new_model = threading.Event(), learner.new_model
    monkeypatch.setattr(learner, "new_model", lambda *given, **named: loaded.wait() and new_model(*given, **named))
    studio = start(predict_seconds=0.5)
    try:
        assert studio.predict("仮面", "漁業") == [[], []]
        assert studio.http.get("/health").json["status"] == "UP"
    finally:
        loaded.set()


def test_a_model_that_cannot_load_is_named_in_the_status(start, tmp_path):
    studio = start(embedder=str(tmp_path))
    assert studio.predict("仮面") == [[]]
    assert "Cannot load the model" in studio.http.get("/").text


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("/predict", b"{", "not JSON"),
        ("/predict", b"\xff\xfe\xfd", "not JSON"),
        ("/predict", b"[" * 200_000, "nested too deeply"),
        ("/predict", b"[]", "malformed"),
        ("/predict", {"project": "1.1"}, "tasks"),
        ("/predict", {"project": "../1", "tasks": []}, "project"),
        ("/predict", {"project": "8.1", "tasks": [{}]}, "label_config"),
        ("/setup", {"project": "1.1"}, "schema"),
        ("/setup", {"project": "1.1", "schema": "<View>"}, "not well-formed"),
        ("/setup", {"project": "1.1", "schema": '<!DOCTYPE a [<!ENTITY b "c">]><View>&b;</View>'}, "DOCTYPE"),
        ("/setup", {"project": "1.1", "schema": CONFIG, "extra_params": "{"}, "must be JSON"),
        ("/setup", {"project": "1.1", "schema": CONFIG, "extra_params": {"vocabulary": "../x"}}, "vocabulary"),
        ("/setup", {"project": "1.1", "schema": CONFIG, "extra_params": {"encoder": "/etc"}}, "encoder"),
        ("/webhook", {"project": {"id": 1}}, "action"),
        ("/webhook", {"action": "ANNOTATION_CREATED", "project": {"id": 1}}, "annotation"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_malformed_request_names_its_cause(studio, path, body, cause):
    response = studio.http.post(path, data=body if isinstance(body, bytes) else json.dumps(body))
    assert response.status_code == 400
    assert cause in response.json["error"]


def test_recorded_bodies_are_handled_and_their_secrets_kept_nowhere(studio, shared, home, caplog):
    caplog.set_level(logging.DEBUG, "kenmei")
    wire = {file.stem: json.loads(file.read_bytes()) for file in (shared / "label-studio/wire").glob("*.json")}
    key = wire["setup"]["project"]
    studio.ok("/setup", wire.pop("setup"))
    for name in [name for name in wire if name.startswith("predict")]:
        body = wire.pop(name)
        assert [isinstance(one, dict) for one in studio.ok("/predict", body)["results"]] == [True] * len(body["tasks"])

    def accepted_after(*names):
        for name in names:
            studio.ok("/webhook", wire.pop(name))
        with studio.service.store.read() as db:
            return [answer.task for answer in answers(db, key)]

    assert accepted_after("tasks-created", "annotation-skipped", "annotations-created-from-predictions") == []
    assert accepted_after("annotation-created", "annotation-updated") == [1567]
    assert accepted_after(*list(wire)) == []
    assert "PLACEHOLDER" not in caplog.text
    assert not [file for file in home.rglob("*") if file.is_file() and b"PLACEHOLDER" in file.read_bytes()]


def test_concurrent_requests_get_their_own_answers(studio):
    texts = ["陶磁器", "漁業", "仮面", "音楽", "農業", None] * 3
    with ThreadPoolExecutor(len(texts)) as pool:
        answers = pool.map(lambda text: studio.predict(text)[0], texts)
    assert [answer and ticks(answer) for answer in answers] == [["h1"], ["h2"], ["h3"], ["h4"], ["h5"], []] * 3
