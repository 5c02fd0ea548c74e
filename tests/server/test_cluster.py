"""Two servers and two workers on PostgreSQL and Redis."""

import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from backend import choices, ticks
from looping import SUBJECTS_ONLY, annotate, command, status
from mock_studio import MockStudio
from processes import KENMEI, free_port, serving, wait_for

POSTGRES = next(Path("/usr/lib/postgresql").glob("*/bin"), None)
pytestmark = pytest.mark.skipif(not (POSTGRES and shutil.which("redis-server")), reason="needs PostgreSQL and Redis")


@contextmanager
def running(*command, **options):
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.send_signal(2 if "user" in options else 15)  # PostgreSQL's fast shutdown is SIGINT


@pytest.fixture
def cluster(tiny_by_default, monkeypatch):
    postgres, redis = free_port(), free_port()
    with tempfile.TemporaryDirectory() as data, ExitStack() as stack:
        owner = {"user": "postgres" if os.geteuid() == 0 else None, "cwd": data}  # it refuses to run as root
        if owner["user"]:
            shutil.chown(data, owner["user"])
        subprocess.run(
            [POSTGRES / "initdb", "-NU", "kenmei", "-E", "UTF8", data], check=True, capture_output=True, **owner
        )
        stack.enter_context(running(POSTGRES / "postgres", "-D", data, "-p", postgres, "-k", data, **owner))
        stack.enter_context(running("redis-server", "--bind", "127.0.0.1", "--port", redis, "--save", ""))
        wait_for(lambda: not subprocess.call([POSTGRES / "pg_isready", "-qh", "127.0.0.1", "-p", str(postgres)]))
        monkeypatch.setenv("KENMEI_DATABASE_URL", f"postgresql+psycopg://kenmei@127.0.0.1:{postgres}/postgres")
        monkeypatch.setenv("KENMEI_REDIS_URL", f"redis://127.0.0.1:{redis}")
        yield stack


def test_servers_share_annotations_and_a_second_worker_finishes_the_run(cluster, tmp_path, monkeypatch):
    monkeypatch.setenv("KENMEI_EPOCHS", "1")
    one, other = (cluster.enter_context(serving(free_port(), "--no-worker"))[1] for _ in range(2))
    one.config = other.config = SUBJECTS_ONLY
    annotate(one, 12)
    one.submit(13, "竹の\0もんどり", choices("subjects", "h2"))
    assert ticks(other.predict("竹のもんどり")[0]) == ["h2"]
    before = other.predict("茶碗")[0]["score"]

    first = cluster.enter_context(running(*KENMEI, "worker"))
    for server in (one, other):
        server.send("START_TRAINING")
    wait_for(lambda: status()["runs"][-1]["state"] == "running")
    cluster.enter_context(running(*KENMEI, "worker"))
    first.kill()
    wait_for(lambda: status()["runs"][0]["state"] == "done", 120)
    assert (status()["runs"][-1]["attempts"], len(status()["versions"])) == (2, 1)

    command("promote")
    assert one.predict("茶碗")[0]["score"] == other.predict("茶碗")[0]["score"] != before
    command("backup", str(tmp_path / "backup"))
    monkeypatch.delenv("KENMEI_DATABASE_URL")
    monkeypatch.setenv("KENMEI_HOME", str(tmp_path / "backup"))
    assert (status()["accepted"], status()["jobs"][0]["live"]) == (13, 1)


def test_a_refresh_is_split_between_workers_and_no_task_is_predicted_twice(cluster, monkeypatch):
    mock = MockStudio(SUBJECTS_ONLY, [{"data": {"text": f"漁網 {number}"}} for number in range(4000)], pause=0.03)
    monkeypatch.setenv("KENMEI_LABEL_STUDIO_URL", cluster.enter_context(mock.running()))
    monkeypatch.setenv("KENMEI_LABEL_STUDIO_TOKEN", "server")
    studio = cluster.enter_context(serving(free_port(), "--no-worker"))[1]
    for name in ("first", "second"):
        cluster.enter_context(running(*KENMEI, "worker", env=os.environ | {"KENMEI_LABEL_STUDIO_TOKEN": name}))
    studio.config = SUBJECTS_ONLY
    studio.set_up()
    wait_for(lambda: len(mock.senders) == 3, 120)
    mock.pause = 0
    wait_for(lambda: all(task["predictions"] for task in mock.tasks), 120)
    assert mock.predicted == len(mock.tasks)
