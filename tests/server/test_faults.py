"""No acknowledged annotation is lost, and the last good model goes on serving."""

import itertools
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import suppress

import httpx
import pytest

from backend import choices, ticks
from kenmei.settings import Settings
from kenmei.store.annotations import answers
from kenmei.store.database import Store
from looping import SUBJECTS_ONLY, annotate, command, status
from processes import KENMEI, descendants, free_port, serving, wait_for

pytestmark = pytest.mark.usefixtures("tiny_by_default")


def test_a_damaged_cache_is_begun_again(start, home):
    start().submit(1, "竹のもんどり", choices("subjects", "h2"))
    assert ticks(start().predict("竹のもんどり 2")[0]) == ["h2"]
    Settings.load().cache.write_bytes(b"damaged" * 1000)
    studio = start()
    studio.submit(2, "木の能面", choices("subjects", "h3"))
    assert ticks(studio.predict("木の能面 2")[0]) == ["h3"]
    assert not Settings.load().cache.read_bytes().startswith(b"damaged")


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_disk_that_takes_no_more_refuses_annotations_and_goes_on_serving(capfd):
    def allow(size):
        for pid in descendants(process.pid):
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    with capfd.disabled(), serving(free_port(), "--no-worker") as (process, studio):
        studio.set_up()
        studio.submit(1, "竹のもんどり", choices("subjects", "h2"))
        assert ticks(studio.predict("竹のもんどり 2")[0]) == ["h2"]
        allow(0)
        second = studio.event("ANNOTATION_CREATED", **studio.annotation(2, "木の能面", choices("subjects", "h3")))
        assert studio.post("/webhook", second)[0] == 503
        version, (prediction,) = studio.set_up(), studio.predict("竹のもんどり 3")
        assert (prediction["model_version"], ticks(prediction)) == (version, ["h2"])
        allow(resource.RLIM_INFINITY)
        studio.ok("/webhook", second)
        assert ticks(studio.predict("木の能面 2")[0]) == ["h3"]


@pytest.mark.parametrize("cached", [True, False])
def test_without_the_hub_a_cached_model_works_and_a_missing_one_is_named(tiny, tmp_path, cached):
    repository = tmp_path / "hub/models--library--embedder"
    if cached:
        shutil.copytree(tiny.embedder, repository / "snapshots" / ("0" * 40))
        (repository / "refs").mkdir()
        (repository / "refs/main").write_text("0" * 40)
    (tmp_path / "headings.txt").write_text("漁業\n音楽", encoding="utf-8")
    hub = {"HF_HUB_CACHE": str(tmp_path / "hub"), "HF_ENDPOINT": f"http://127.0.0.1:{free_port()}", "no_proxy": "*"}
    arguments = "train", "--vocabulary", "headings.txt", "--model", "model", "--embedder", "library/embedder"
    done = subprocess.run([*KENMEI, *arguments], cwd=tmp_path, env=os.environ | hub, capture_output=True, text=True)
    assert (done.returncode == 0, (tmp_path / "model").exists()) == (cached, cached)
    assert ("Cannot load the model 'library/embedder'" in done.stderr) != cached
    assert "Traceback" not in done.stderr


def test_kills_at_random_moments_lose_nothing(monkeypatch):
    """KILLS=50 makes it thorough."""
    monkeypatch.setenv("KENMEI_EPOCHS", "1")
    port, draw, numbers, acknowledged = free_port(), random.Random(0), itertools.count(1), set()
    for _ in range(int(os.environ.get("KILLS", 2))):
        with serving(port) as (process, studio), suppress(httpx.TransportError):
            studio.config = SUBJECTS_ONLY
            threading.Timer(draw.uniform(0.5, 15), os.killpg, (process.pid, signal.SIGKILL)).start()
            for number in numbers:
                annotate(studio, 1, number)
                acknowledged.add(number)
                if number % 20 == 0:
                    command("retrain", "--cancel") if draw.random() < 0.1 else studio.send("START_TRAINING")
                    if status()["versions"]:
                        command("promote")
                threading.Event().wait(0.1)
    with serving(port) as (process, studio):
        studio.config = SUBJECTS_ONLY
        assert ticks(wait_for(lambda: studio.predict("京都の漁網")[0])) == ["h2"]
    with Store(Settings.load()).read() as db:
        assert {answer.task for answer in answers(db, studio.key)} >= acknowledged
    assert status()["faults"].keys() <= {"token"}
