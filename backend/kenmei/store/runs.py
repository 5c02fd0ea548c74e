"""Fine-tuning runs. A project has at most one running and one waiting."""

import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from kenmei.store.database import Store
from kenmei.store.tables import Run

SILENCE = 30  # seconds without a heartbeat, after which a run's worker counts as dead
MAX_ATTEMPTS = 3


class Cancelled(Exception):
    """The run was cancelled, or another worker has taken it over."""


def recent(db: Session, key: str) -> Sequence[Run]:
    """Newest first."""
    return db.scalars(select(Run).where(Run.project == key).order_by(Run.number.desc()).limit(5)).all()


def is_claimable(runs: Sequence[Run]) -> bool:
    running = next((run for run in runs if run.state == "running"), None)
    return running.updated_at < time.time() - SILENCE if running else any(run.state == "queued" for run in runs)


def request(store: Store, key: str, reason: str) -> None:
    with store.write(key) as (db, _):
        runs = recent(db, key)
        if not any(run.state == "queued" for run in runs):
            db.add(Run(project=key, number=runs[0].number + 1 if runs else 1, reason=reason, updated_at=time.time()))


def claim(store: Store, key: str) -> Run | None:
    """The waiting run, or one whose worker died, which then starts again."""
    with store.write(key) as (db, _):
        if not is_claimable(runs := recent(db, key)):
            return None
        run = next(run for run in reversed(runs) if run.state in ("running", "queued"))
        run.attempts += 1
        run.started_at = run.updated_at = time.time()
        run.state = "running"
        if run.attempts > MAX_ATTEMPTS:
            run.state, run.message = "failed", "The worker died in each attempt. It may have run out of memory."
        return run if run.state == "running" else None


def owned(db: Session, run: Run) -> Run:
    """The stored row of a run that this worker still has."""
    stored = db.get_one(Run, (run.project, run.number))
    if (stored.state, stored.attempts) != ("running", run.attempts):
        raise Cancelled
    return stored


def update(store: Store, run: Run, **fields: Any) -> None:
    with store.write(run.project) as (db, _):
        stored = owned(db, run)
        for name, value in (fields | {"updated_at": time.time()}).items():
            setattr(stored, name, value)


def cancel(store: Store, key: str) -> int:
    with store.write(key) as (db, _):
        active = [run for run in recent(db, key) if run.state in ("queued", "running")]
        for run in active:
            run.state, run.updated_at = "cancelled", time.time()
        return len(active)
