"""Tasks and annotations. Events may come twice or out of order, so the later change wins and deletions are kept."""

import time
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from pydantic import ValidationError
from sqlalchemy import func, select
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from kenmei.labelstudio import messages
from kenmei.labelstudio.config import HANDLE, UPLOADS, is_own_key
from kenmei.store.database import Store
from kenmei.store.tables import Annotation, Json, Project, Task


@dataclass(frozen=True)
class Answer:
    """The annotation that stands for a task."""

    task: int
    data: Json
    result: list[Json]
    suggested: list[Json] | None
    received_at: float
    at_random: bool


def answers(db: Session, key: str) -> list[Answer]:
    """Oldest first. Of a task's annotations ground truth wins, and else the latest."""
    rows = db.execute(
        select(
            Task.id,
            Task.data,
            Annotation.result,
            Annotation.suggested,
            Annotation.received_at,
            Task.at_random,
            Annotation.ground_truth,
        )
        .join(Task, (Task.project == Annotation.project) & (Task.id == Annotation.task))
        .where(Annotation.project == key, Annotation.accepted, ~Annotation.deleted, ~Task.deleted)
        .order_by(Annotation.updated_at, Annotation.id)
    )
    standing: dict[int, tuple[bool, Answer]] = {}
    for task, data, result, suggested, received_at, at_random, ground_truth in rows:
        answer = Answer(task, data, result, suggested, received_at, at_random)
        if answer.task not in standing or ground_truth >= standing[answer.task][0]:
            standing.pop(answer.task, None)
            standing[answer.task] = ground_truth, answer
    return [answer for _, answer in standing.values()]


def _record(data: Json) -> Json:
    return {key: value for key, value in data.items() if key == UPLOADS or not is_own_key(key)}


def _handle(data: Json) -> str:
    """A project that `kenmei init` did not make names its tasks by their id field."""
    return ascii(str(data.get(HANDLE, data.get("id", ""))))[1:-1][:100]


def put_task(db: Session, project: Project, sent: messages.Task) -> Task:
    task = db.get(Task, (project.key, sent.id)) or Task(project=project.key, id=sent.id)
    db.add(task)
    if sent.updated_at.timestamp() >= task.updated_at and not task.deleted:
        if task.data and _record(task.data) != _record(sent.data):
            task.scored = -1
            project.change()
        task.data, task.handle = sent.data, _handle(sent.data)
        task.updated_at, task.received_at = sent.updated_at.timestamp(), time.time()
    return task


def put_annotation(db: Session, project: Project, task: Task, sent: messages.Annotation, *, reviewed: bool) -> bool:
    """Tells whether the annotation is new."""
    known = db.get(Annotation, (project.key, sent.id))
    row = known or Annotation(project=project.key, id=sent.id)
    db.add(row)
    if not known and sent.lead_time is not None:
        row.suggested = task.shown if task.shown is not None else task.pushed if task.scored >= 0 else None
    updated_at = sent.updated_at.timestamp()
    if row.deleted or updated_at < row.updated_at:
        return False
    # Without an edit, what was once known to be unreviewed stays so.
    accepted = reviewed and not sent.was_cancelled and (row.accepted or updated_at > row.updated_at)
    now = task.id, sent.result, accepted, sent.ground_truth, updated_at
    if now != (row.task, row.result, row.accepted, row.ground_truth, row.updated_at):
        if accepted or row.accepted:
            project.change()
        row.task, row.result, row.accepted, row.ground_truth, row.updated_at = now
        row.received_at = time.time()
    return not known


def delete(db: Session, project: Project, table: type[Task] | type[Annotation], ids: Iterable[int]) -> None:
    for row_id in ids:
        row = db.get(table, (project.key, row_id)) or table(project=project.key, id=row_id)
        assert isinstance(row, Task | Annotation)
        db.add(row)
        if not row.deleted:
            row.deleted, row.received_at = True, time.time()
            project.change()


def put_listing(
    db: Session, project: Project, tasks: Sequence[messages.Task], asked_at: float
) -> list[messages.Annotation]:
    """Tasks as the API gave them. They outrank what arrived before they were asked for. Gives the new annotations."""
    ids = [task.id for task in tasks]
    # Held in variables, these rows also spare a query for each task.
    known_tasks = db.scalars(select(Task).where(Task.project == project.key, Task.id.in_(ids))).all()
    known = db.scalars(select(Annotation).where(Annotation.project == project.key, Annotation.task.in_(ids))).all()
    listed = {annotation.id for task in tasks for annotation in task.annotations}
    rows: list[Task | Annotation] = [*known_tasks, *known]
    for row in rows:
        gone = isinstance(row, Annotation) and row.id not in listed
        if row.received_at < asked_at and row.deleted != gone:
            row.deleted, row.received_at = gone, time.time()
            project.change()
    new = []
    with db.no_autoflush:
        for sent in tasks:
            task = put_task(db, project, sent)
            if task.pushed and not sent.predictions and task.pushed_at < asked_at:  # someone deleted them
                task.scored = -1
            new += [
                one for one in sent.annotations if put_annotation(db, project, task, one, reviewed=not one.unreviewed)
            ]
    return new


def remember_shown(store: Store, key: str, task: Json, result: list[Json]) -> None:
    """What the cataloguer is about to see, to tell later how much of it was accepted."""
    with suppress(ValidationError, DBAPIError), store.write(key) as (db, _):
        sent = messages.Stamped.model_validate(task)
        row = db.get(Task, (key, sent.id)) or Task(project=key, id=sent.id, received_at=time.time())
        row.shown, row.handle = result, _handle(task["data"])
        db.add(row)


def count_tasks(db: Session, key: str) -> int:
    return db.scalar(select(func.count()).where(Task.project == key, ~Task.deleted)) or 0


def missing_tasks(db: Session, key: str, listed: Collection[int], asked_at: float) -> list[int]:
    stored = db.scalars(select(Task.id).where(Task.project == key, ~Task.deleted, Task.received_at < asked_at))
    return [task_id for task_id in stored if task_id not in listed]
