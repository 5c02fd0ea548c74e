import shutil

import pytest
from click.testing import CliRunner

from kenmei.cli import main
from looping import SUBJECTS_ONLY, annotate, command, status, train


def test_a_backup_restores_annotations_and_the_live_version(start, tmp_path, monkeypatch):
    studio = start(epochs=1)
    studio.config = SUBJECTS_ONLY
    annotate(studio, 12)
    train(studio)
    command("promote")
    served, before, instance = studio.predict("茶碗"), status(), studio.http.get("/health").json["instance"]
    command("backup", str(tmp_path / "backup"))

    monkeypatch.setenv("KENMEI_HOME", str(tmp_path / "new"))
    command("restore", str(tmp_path / "backup"))
    studio = start()
    shutil.rmtree(tmp_path / "home")
    studio.config = SUBJECTS_ONLY
    assert (studio.predict("茶碗"), studio.http.get("/health").json["instance"]) == (served, instance)
    assert status() == before


@pytest.mark.parametrize(
    ("action", "folder", "cause"),
    [("backup", "backup", "exists"), ("restore", "backup", "has projects already"), ("restore", ".", "not a backup")],
)
def test_nothing_is_overwritten(studio, tmp_path, action, folder, cause):
    annotate(studio, 2)
    command("backup", str(tmp_path / "backup"))
    annotate(studio, 1, 3)
    assert cause in CliRunner().invoke(main, [action, str(tmp_path / folder)]).stderr
    assert status()["accepted"] == 3
