"""Fine-tuned versions, and which one is live. Switching is one transaction; folders never change."""

import shutil
import time
from collections.abc import Sequence
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from kenmei.store.database import Store
from kenmei.store.tables import Project, Version
from kenmei_models.errors import KenmeiError

KEPT = 3  # folders of a job's retired versions, and as many of those that never went live


def history(db: Session, key: str) -> Sequence[Version]:
    """Newest first."""
    return db.scalars(select(Version).where(Version.project == key).order_by(Version.number.desc())).all()


def live(db: Session, key: str) -> dict[str, Version]:
    return {version.job: version for version in history(db, key) if version.state == "live"}


def make_live(db: Session, project: Project, version: Version, decision: str) -> None:
    if (current := live(db, project.key).get(version.job)) and current is not version:
        current.state = "retired"
    version.state, version.decision, version.live_at = "live", decision, time.time()
    project.change(everything=True)


def promote(store: Store, key: str, number: int | None = None) -> Version:
    """Makes a version live by hand: the newest, unless one is named."""
    with store.write(key) as (db, project):
        version = next((one for one in history(db, key) if number in (None, one.number)), None)
        if not (version and version.folder):
            raise KenmeiError("That version does not exist or was pruned. `kenmei status` lists the versions.")
        make_live(db, project, version, "hand")
        return version


def roll_back(store: Store, key: str, job: str | None = None) -> tuple[Version, Version | None]:
    """Withdraws the last promotion. Gives that version and the one restored; None means the fast lane alone."""
    with store.write(key) as (db, project):
        by_time = sorted(history(db, key), key=lambda version: -version.live_at)
        current = next((one for one in by_time if one.state == "live" and job in (None, one.job)), None)
        if not current:
            raise KenmeiError("No fine-tuned version is live, so there is nothing to roll back.")
        earlier = next(
            (one for one in by_time if one.job == current.job and one.state == "retired" and one.folder), None
        )
        current.state, current.decision = "withdrawn", "hand"
        if earlier:
            earlier.state = "live"
        project.change(everything=True)
        return current, earlier


def prune(store: Store, key: str, home: Path) -> None:
    """The records of old versions stay; their folders go."""
    with store.write(key) as (db, _):
        kinds: dict[tuple[str, bool], list[Version]] = {}
        for version in sorted(history(db, key), key=lambda one: -max(one.live_at, one.created_at)):
            if version.folder and version.state != "live":
                kinds.setdefault((version.job, version.state == "retired"), []).append(version)
        old = [version for versions in kinds.values() for version in versions[KEPT:]]
        folders = [home / version.folder for version in old]
        for version in old:
            version.folder = ""
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
