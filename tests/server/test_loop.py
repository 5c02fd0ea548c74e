import time

import pytest
from click.testing import CliRunner

from backend import choices
from kenmei.cli import main
from kenmei.loop import retraining, triggers
from kenmei.loop.worker import Worker
from kenmei.store import runs
from kenmei_models.evaluation import gate
from kenmei_models.evaluation.verdict import Verdict
from looping import SUBJECTS_ONLY, annotate, command, status, train


@pytest.fixture
def studio(start):
    studio = start(epochs=1)
    studio.config = SUBJECTS_ONLY
    return studio


def test_start_training_tunes_every_job_and_holds_back_what_it_cannot_judge(start):
    studio = start(epochs=1)
    annotate(studio, 12)
    before = studio.predict("京都の茶碗")
    studio.send("START_TRAINING")
    train(studio)
    found = status()
    assert [run["state"] for run in found["runs"]] == ["done"]
    assert {(one["job"], one["state"], one["verdict"]["outcome"]) for one in found["versions"]} == {
        (job, "held", "too few") for job in ("subjects", "region", "spans")
    }
    assert studio.predict("京都の茶碗") == before
    assert "too few" in command("status")


def test_promotion_and_rollback_switch_what_is_served(studio):
    scores = []
    for first in (1, 13):
        annotate(studio, 12, first)
        train(studio)
    for action in (["status"], ["promote", "1"], ["promote"], ["rollback"], ["rollback"]):
        command(*action)
        scores.append(tuple(studio.predict(text)[0]["score"] for text in ("茶碗", "漁網", "奈良の笛", "京都 7")))
    assert len(set(scores)) == 3
    assert scores == scores[::-1]
    assert CliRunner().invoke(main, ["rollback"]).exit_code == 1


@pytest.mark.parametrize(("outcome", "live"), [("better", 1), ("no different", None), ("worse", None)])
def test_only_a_better_challenger_goes_live(studio, monkeypatch, outcome, live):
    verdict = Verdict(outcome, "nDCG@5", 40, 0.5, 0.6, 0.9)
    monkeypatch.setattr(retraining, "challenge", lambda *given, **named: (gate.challenge(*given, **named)[0], verdict))
    annotate(studio, 12)
    train(studio)
    assert status()["jobs"][0]["live"] == live


def test_old_versions_are_pruned_and_unchanged_data_makes_none(studio, home):
    for first in (1, 4, 7, 10, 13, 13):
        annotate(studio, 3, first)
        train(studio)
    assert [bool(version["folder"]) for version in status()["versions"]] == [True] * 3 + [False] * 2
    assert len(list(home.glob("versions/*/*"))) == 3


def test_a_damaged_version_leaves_the_fast_lane_serving(studio, home):
    annotate(studio, 12)
    train(studio)
    fast = studio.predict("茶碗")[0]["result"]
    next(home.glob("versions/*/*/tuned/model.safetensors")).write_bytes(b"damaged")
    command("promote")
    assert studio.predict("茶碗")[0]["result"] == fast
    assert "version" in status()["faults"]


def test_a_run_whose_worker_died_starts_again(studio, monkeypatch):
    annotate(studio, 12)
    studio.send("START_TRAINING")
    runs.claim(studio.service.store, studio.key)
    Worker(studio.service.settings).work()
    assert status()["versions"] == []
    monkeypatch.setattr(runs, "SILENCE", 0)
    Worker(studio.service.settings).work()
    assert [(run["state"], run["attempts"]) for run in status()["runs"]] == [("done", 2)]


def test_a_cancelled_run_leaves_no_version(studio, monkeypatch, home):
    def cancel_then_train(*given, **named):
        assert studio.http.post(f"/projects/{studio.key}/cancel").status_code == 303
        return gate.challenge(*given, **named)

    monkeypatch.setattr(retraining, "challenge", cancel_then_train)
    annotate(studio, 12)
    train(studio)
    assert ([run["state"] for run in status()["runs"]], status()["versions"]) == (["cancelled"], [])
    assert not list(home.glob("versions/*/*"))


def test_growth_then_the_schedule_start_a_run_once_a_burst_is_over(studio, monkeypatch):
    for name, value in {"MIN_RECORDS": 8, "MIN_NEW": 8, "MIN_NEW_ON_SCHEDULE": 2}.items():
        monkeypatch.setattr(triggers, name, value)
    worker, clock = Worker(studio.service.settings), time.time

    def reasons_after(seconds):
        with monkeypatch.context() as later:
            later.setattr(time, "time", lambda: clock() + seconds)
            worker.check_triggers()
            worker.check_triggers()
        return [run["reason"] for run in status()["runs"]]

    annotate(studio, 8)
    assert (reasons_after(0), reasons_after(200)) == ([], ["growth"])
    command("retrain", "--cancel")
    annotate(studio, 2, 9)
    assert (reasons_after(200), reasons_after(8 * 86_400)) == (["growth"], ["schedule", "growth"])


def test_a_drop_in_acceptance_starts_a_run(studio, monkeypatch):
    for name, value in {"MIN_RECORDS": 1, "WINDOW": 3, "QUIET_SECONDS": 0}.items():
        monkeypatch.setattr(triggers, name, value)
    for number in range(6):
        shown = studio.predict(f"h1 {number}", first=9000 + number)[0]["result"]
        studio.submit(
            number, f"h1 {number}", *(shown if number < 3 else [choices("subjects", "h3")]), task=9000 + number
        )
    Worker(studio.service.settings).check_triggers()
    assert [run["reason"] for run in status()["runs"]] == ["drop"]


@pytest.mark.parametrize(("language", "words"), [("en", "Most corrected"), ("ja", "修正の多い項目")])
def test_the_status_page_shows_corrections_and_keeps_text_as_text(studio, language, words):
    studio.config = SUBJECTS_ONLY.replace('"h2"', '"&lt;script&gt;" alias="h2"')
    studio.predict("h1")
    studio.submit(1, "h1", choices("subjects", "h2"), task=9000)
    page = studio.http.get("/", headers={"Accept-Language": language}).text
    assert words in page
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert "KENMEI_LABEL_STUDIO_TOKEN" in page


def test_a_rollback_to_a_damaged_version_leaves_the_fast_lane_serving(studio, home):
    for first in (1, 13):
        annotate(studio, 12, first)
        train(studio)
    fast = studio.predict("茶碗")[0]["score"]
    for number in "12":
        command("promote", number)
    assert studio.predict("茶碗")[0]["score"] != fast
    (home / status()["versions"][-1]["folder"] / "tuned/model.safetensors").write_bytes(b"damaged")
    command("rollback")
    assert studio.predict("茶碗")[0]["score"] == fast
