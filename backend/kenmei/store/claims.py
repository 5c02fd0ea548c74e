"""Open tasks, and the claims that keep two processes from refreshing the same one."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sqlalchemy import ColumnElement, and_, exists, select, update

from kenmei.store.database import LEASE_SECONDS, Store
from kenmei.store.tables import Annotation, Task


def is_open(key: str) -> ColumnElement[bool]:
    annotated = exists().where(Annotation.project == Task.project, Annotation.task == Task.id, ~Annotation.deleted)
    return and_(Task.project == key, ~Task.deleted, Task.updated_at > 0, ~annotated)


@contextmanager
def claimed(store: Store, key: str, wanted: ColumnElement[bool], most: int) -> Iterator[Sequence[Task]]:
    """The last of the wanted open tasks that nobody has. The claim of a process that died runs out."""
    free = select(Task).where(is_open(key), wanted, Task.claimed_until < time.time())
    with store.write(key) as (db, _):
        tasks = db.scalars(free.order_by(Task.id.desc()).limit(most)).all()
        _extend(tasks)
    try:
        yield tasks
    finally:
        with store.write(key) as (db, _):
            db.execute(update(Task).where(_held(key, tasks)).values(claimed_until=0))


def still_claimed(store: Store, key: str, tasks: Sequence[Task]) -> set[int]:
    """After slow work: renews the claims that nobody has taken over, and gives their ids."""
    with store.write(key) as (db, _):
        held = db.scalars(select(Task).where(_held(key, tasks))).all()
        _extend([*held, *tasks])
    return {task.id for task in held}


def _extend(tasks: Sequence[Task]) -> None:
    until = time.time() + LEASE_SECONDS
    for task in tasks:
        task.claimed_until = until


def _held(key: str, tasks: Sequence[Task]) -> ColumnElement[bool]:
    """A claim's end tells it from another's."""
    ends = {task.claimed_until for task in tasks}
    return and_(Task.project == key, Task.id.in_([task.id for task in tasks]), Task.claimed_until.in_(ends))
