"""When the slow lane starts."""

import time
from collections.abc import Sequence

from kenmei.loop.agreement import acceptance, compare
from kenmei.loop.plan import Plan
from kenmei.store import runs
from kenmei.store.annotations import Answer, answers
from kenmei.store.database import Store

ASKED = "asked"
MIN_RECORDS = 250  # with fewer, the reserve is too small for the gate to promote anything
MIN_NEW, GROWTH = 100, 0.25
WINDOW, DROP = 50, 0.2
MIN_NEW_ON_SCHEDULE = 20
QUIET_SECONDS = 120  # a burst of annotations makes one run


def ask(store: Store, key: str, *, on_every_annotation: bool = False) -> None:
    """Start Training. A project can be set to send it with every annotation; it then counts once an hour."""
    with store.read() as db:
        earlier = runs.recent(db, key)
    if not (on_every_annotation and earlier and earlier[0].updated_at > time.time() - 3600):
        runs.request(store, key, ASKED)


def check(store: Store, plan: Plan) -> None:
    """Requests a run if one is due."""
    with store.read() as db:
        earlier = runs.recent(db, plan.project.key)
        if not plan.settings.auto_train or any(run.state in ("queued", "running") for run in earlier):
            return
        standing = answers(db, plan.project.key)
    last_at = max((run.started_at or run.updated_at for run in earlier), default=0)
    if reason := _reason(plan, standing, last_at):
        runs.request(store, plan.project.key, reason)


def _reason(plan: Plan, standing: Sequence[Answer], last_at: float) -> str | None:
    now = time.time()
    new = sum(answer.received_at > last_at for answer in standing)
    if len(standing) < MIN_RECORDS or max(answer.received_at for answer in standing) > now - QUIET_SECONDS:
        return None
    if new >= max(MIN_NEW, GROWTH * (len(standing) - new)):
        return "growth"
    for job in plan.config.jobs if new >= WINDOW else []:
        seen = compare(job, standing[-4 * WINDOW :])
        if len(seen) >= 2 * WINDOW and (acceptance(seen[-WINDOW:]) or 0) < (acceptance(seen[:-WINDOW]) or 0) - DROP:
            return "drop"
    return (
        "schedule" if new >= MIN_NEW_ON_SCHEDULE and last_at < now - plan.settings.train_every_days * 86_400 else None
    )
