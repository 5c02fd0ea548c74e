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
        for task in tasks:
            task.claimed_until = time.time() + LEASE_SECONDS
    try:
        yield tasks
    finally:
        with store.write(key) as (db, _):
            ids = [task.id for task in tasks]
            db.execute(update(Task).where(Task.project == key, Task.id.in_(ids)).values(claimed_until=0))
