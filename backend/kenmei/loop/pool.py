"""Keeps the open tasks' predictions, candidates and order fresh, the most useful first.

The server that keeps the project sets the order and works from the front. Other servers and workers take the tail.
"""

import secrets
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sqlalchemy import ColumnElement, func, select

from kenmei.labelstudio.client import LabelStudioError
from kenmei.loop.advice import advise
from kenmei.loop.learner import Learner, State
from kenmei.loop.link import BUSY_INTERVAL, Link
from kenmei.loop.push import push, restore_ticked
from kenmei.settings import Settings
from kenmei.store.claims import claimed, is_open, still_claimed
from kenmei.store.database import Store
from kenmei.store.tables import LINED_UP, Json, Task
from kenmei_models.order import LINE, SHORTLIST, line_up
from kenmei_models.text.ngrams import count_ngrams
from kenmei_models.text.similarity import NgramIndex

HEAD = 300  # the next tasks in the labelling order get candidates,
TABLE_HEAD = 100  # and so do the first in the table
SIMILAR = 12  # tasks refreshed at once for each correction
SEARCHED = 30_000
CHUNK, BULK_CHUNK = 8, 64
FIRST_CHUNK = 320  # of unpredicted tasks, so that a bulk import pays in all but the largest projects
IDLE_SECONDS = 20
DRIFT = 0.1  # the tail is refreshed once this share of the annotations is new to it


class Open(NamedTuple):
    id: int
    scored: int
    score: float
    pushed_at: float
    claimed_until: float


def _outdated(state: State) -> int:
    """A task that was scored before this revision is due, wherever it stands."""
    return max(state.plan.project.renewed, state.revision - max(5, int(DRIFT * len(state.answers))), 0)


class Pool:
    def __init__(self, store: Store, settings: Settings, key: str, learner: Learner, *, may_keep: bool) -> None:
        self._store, self._key, self._learner = store, key, learner
        self._link = Link(store, settings, key, may_keep=may_keep)
        self._planned: tuple[State, float] | None = None
        self._queue: list[int] = []
        self._head: set[int] = set()
        self._unpredicted: set[int] = set()
        self._furnished: dict[int, int] = {}  # the revision of each task's candidates
        self._urgent: set[int] = set()
        self._answered: dict[int, float] = {}
        self._index: tuple[list[int], NgramIndex] | None = None
        self._changed_at = self._help_at = 0.0

    def step(self) -> bool:
        """One chunk of work. Tells whether there is more."""
        try:
            return self._link.refresh() and self._work()
        except LabelStudioError as error:
            self._link.fail(error)
            return False

    def _work(self) -> bool:
        state = self._learner.state
        if not (state and state.served):
            return False
        if not self._link.keeps:
            return self._help(state)
        if (
            not self._planned
            or self._planned[0] is not state
            or (not self._queue and self._planned[1] < self._link.synced_at)
        ):
            self._plan(state)
        if not self._queue:
            return False
        front = self._queue[0]
        size = CHUNK if front in self._head else FIRST_CHUNK if front in self._unpredicted else BULK_CHUNK
        chunk, self._queue = self._queue[:size], self._queue[size:]
        start = time.monotonic()
        still_due = Task.id.in_(self._head.intersection(chunk)) | (Task.scored < _outdated(state))
        tasks = self._refresh(state, Task.id.in_(chunk) & still_due, self._head, size)
        self._furnished |= {task.id: state.revision for task in tasks if task.id in self._head}
        if not self._queue:
            self._plan(state)
        elif not self._urgent.issuperset(chunk) and all(task.scored >= 0 for task in tasks):
            time.sleep(min(time.monotonic() - start, 2))  # what can wait leaves the machine half free
        self._urgent -= set(chunk)
        return True

    def _help(self, state: State) -> bool:
        if time.monotonic() < self._help_at or state.faulty or any(one.draft for one in state.served.values()):
            return False
        more = bool(self._refresh(state, (Task.scored < _outdated(state)) & (Task.score >= LINED_UP), set()))
        self._help_at = 0 if more else time.monotonic() + BUSY_INTERVAL
        return more

    def _refresh(
        self, state: State, wanted: ColumnElement[bool], head: set[int], most: int = BULK_CHUNK
    ) -> Sequence[Task]:
        with claimed(self._store, self._key, wanted, most) as tasks:
            advice = advise(state, [task.data for task in tasks])
            held = still_claimed(self._store, self._key, tasks)
            pairs = [(task, one) for task, one in zip(tasks, advice, strict=True) if task.id in held]
            push(self._store, self._link, state, pairs, head)
        return tasks

    def _tasks(self, ids: Sequence[int]) -> Sequence[Task]:
        with self._store.read() as db:
            return db.scalars(select(Task).where(Task.project == self._key, Task.id.in_(ids), ~Task.deleted)).all()

    def _open(self) -> list[Open]:
        """In the labelling order."""
        query = select(Task.id, Task.scored, Task.score, Task.pushed_at, Task.claimed_until).where(is_open(self._key))
        with self._store.read() as db:
            return [Open(*row) for row in db.execute(query.order_by(Task.score, Task.id))]

    def _plan(self, state: State) -> None:
        """Queues what is due: tasks like the latest corrections, the line, unpredicted tasks, the head, the tail."""
        tasks = self._open()
        if state.plan.settings.order == "useful" and self._line_up(state, tasks):
            tasks = self._open()
        by_id = sorted(task.id for task in tasks)
        fresh = [answer for answer in state.answers[-50:] if self._answered.get(answer.task) != answer.received_at]
        if self._planned and fresh:
            self._changed_at = time.monotonic()
            self._urgent |= set(self._similar(state, by_id, [answer.data for answer in fresh[-5:]]))
            restore_ticked(self._link, state, fresh)
        self._answered = {answer.task: answer.received_at for answer in state.answers[-50:]}
        self._urgent = (self._urgent | {task.id for task in tasks if task.score < LINED_UP}) & set(by_id)
        self._head = {task.id for task in tasks[:HEAD]} | set(by_id[:TABLE_HEAD]) | self._urgent
        self._unpredicted = {task.id for task in tasks if task.scored < 0}
        idle = time.monotonic() > self._changed_at + IDLE_SECONDS
        outdated, now = _outdated(state), time.time()

        def urgency(task: Open) -> int | None:
            whole = min(task.scored, self._furnished.get(task.id, -1))
            behind = whole < state.revision
            if task.id in self._urgent and behind:
                return 0
            if task.scored < 0:
                return 1 if task.id in self._head else 3
            if task.id in self._head and (whole < outdated or (idle and behind)):
                return 2
            return 4 if task.scored < outdated else None

        due = [
            (rank, task.scored if rank == 4 else 0, place, task.id)
            for place, task in enumerate(tasks)
            if task.claimed_until < now and (rank := urgency(task)) is not None
        ]
        self._queue = [task_id for *_, task_id in sorted(due)[: max(2000, len(tasks) // 10)]]
        self._planned = state, time.time()

    def _texts(self, state: State, data: Sequence[Json]) -> list[str]:
        job = state.plan.config.main or state.plan.config.jobs[0]
        return [" ".join(source.raw(one)[:300] for source in job.sources) for one in data]

    def _similar(self, state: State, open_ids: list[int], corrected: Sequence[Json]) -> list[int]:
        wanted = open_ids[:SEARCHED]
        if not self._index or len(set(wanted).difference(self._index[0])) > len(wanted) // 100:
            tasks = [
                task for start in range(0, len(wanted), 1000) for task in self._tasks(wanted[start : start + 1000])
            ]
            self._index = (
                [task.id for task in tasks],
                NgramIndex(count_ngrams(self._texts(state, [task.data for task in tasks]))),
            )
        ids, index = self._index
        similarities = index.similarities(count_ngrams(self._texts(state, corrected))) * np.isin(ids, open_ids)
        return [ids[place] for row in similarities for place in np.argsort(-row)[:SIMILAR]]

    def _line_up(self, state: State, tasks: list[Open]) -> bool:
        """Gives the lowest scores to a varied few of the most doubtful tasks, once the last few are nearly done."""
        tasks = [task for task in tasks if task.pushed_at or task.scored < 0]  # the others have no text to read
        waiting = [task for task in tasks if task.score >= LINED_UP and task.scored >= 0]
        lined = sum(task.score < LINED_UP for task in tasks)
        if lined > 2 or not waiting or len(waiting) + lined < min(len(tasks), HEAD):
            return False
        shortlist = self._tasks([task.id for task in waiting[: SHORTLIST * LINE]])
        doubts = np.array([1 - task.score for task in shortlist])
        chosen = [
            shortlist[place].id for place in line_up(doubts, self._texts(state, [t.data for t in shortlist]), LINE - 1)
        ]
        at_random = secrets.choice(waiting).id  # what is accepted of these tells the true quality
        chosen.insert(secrets.randbelow(len(chosen) + 1), at_random)
        with self._store.write(self._key) as (db, _):
            last = db.scalar(select(func.max(Task.score)).where(Task.project == self._key, Task.score < LINED_UP)) or 0
            for place, task_id in enumerate(dict.fromkeys(chosen), 1):
                task = db.get_one(Task, (self._key, task_id))
                task.score, task.scored, task.at_random = last + place * 1e-8, -1, task_id == at_random
        return True
