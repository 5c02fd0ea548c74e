"""Holds every project's models, answers /predict, and runs the background work that needs those models."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Any

from kenmei.labelstudio.messages import Json
from kenmei.loop.advice import Advice, advise, echo
from kenmei.loop.learner import Learner, State
from kenmei.loop.merger import Merger
from kenmei.loop.plan import Plan
from kenmei.loop.pool import Pool
from kenmei.settings import Settings
from kenmei.store.annotations import remember_shown
from kenmei.store.database import Store

log = logging.getLogger(__name__)

TICK = 0.25
ACTIVE_DAYS = 30  # projects unused for longer load when they are asked for
PATIENCE = 10  # seconds to wait for the latest correction, when there is a model to answer with
CHUNK_TASKS = 256
CHUNK_CHARACTERS = 12_000
SHORT_TASK = 2000  # characters; a longer one would keep the other cataloguers waiting


class Engine:
    def __init__(self, settings: Settings, *, serves: bool = True) -> None:
        """One that serves no requests only helps to refresh open tasks."""
        self._settings, self._serves = settings, serves
        self._store = Store(settings)
        self._learners: dict[str, tuple[Learner, threading.Event]] = {}
        self._queues: dict[str, Merger[Json, Advice | None]] = {}
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self._threads: list[threading.Thread] = []
        self._repeat(self._watch, pause=2 * TICK)

    def close(self) -> None:
        self._stopped.set()
        for thread in self._threads:
            thread.join()

    def _repeat(self, step: Callable[[], object], *, pause: float) -> None:
        """Runs a step again and again in a thread. A step that gives True has more to do at once."""

        def run() -> None:
            while not self._stopped.is_set():
                try:
                    self._stopped.wait(0 if step() is True else pause)
                except Exception:
                    log.exception("Background work failed, and will be tried again.")
                    self._stopped.wait(10)

        self._threads.append(threading.Thread(target=run, daemon=True))
        self._threads[-1].start()

    def _watch(self) -> None:
        for key, revision, used_at in self._store.revisions():
            if key in self._learners or used_at > time.time() - ACTIVE_DAYS * 86_400:
                self._learner(key, revision)

    def _learner(self, key: str, revision: int) -> Learner:
        """The project's learner, which is woken if it is behind."""
        with self._lock:
            if key not in self._learners:
                learner, wake = Learner(self._store, self._settings, key, serves=self._serves), threading.Event()
                self._learners[key] = learner, wake

                def advise_all(tasks: list[Json]) -> list[Advice | None]:
                    assert learner.state
                    return advise(learner.state, tasks)

                self._queues[key] = Merger(advise_all)

                def follow() -> None:
                    if wake.wait(TICK):
                        wake.clear()
                        if learner.is_behind(self._store.project(key).revision):
                            learner.update()

                self._repeat(follow, pause=0)
                self._repeat(learner.refine, pause=2 * TICK)
                self._repeat(
                    Pool(self._store, self._settings, key, learner, may_keep=self._serves).step, pause=2 * TICK
                )
        learner, wake = self._learners[key]
        if learner.is_behind(revision):
            wake.set()
        return learner

    def predict(self, key: str, tasks: list[Any], marked: list[Json] | None, seconds: float) -> list[Json | None]:
        """A prediction for each task, or None where none can be made in time. `marked` comes from Auto-Annotation."""
        deadline = time.monotonic() + seconds
        project = self._store.project(key)
        data: list[Json] = [
            task["data"] if isinstance(task, dict) and isinstance(task.get("data"), dict) else {} for task in tasks
        ]
        if marked is not None:
            config = Plan(self._settings, project).config
            return [{"result": echo(config, one, marked), "score": 1.0} for one in data]
        learner = self._learner(key, project.revision)

        def reached(revision: int) -> Callable[[], bool]:
            return lambda: learner.state is not None and learner.state.revision >= revision

        with learner.changed:
            if not learner.changed.wait_for(reached(project.renewed), seconds):
                return [None] * len(tasks)
            learner.changed.wait_for(reached(project.revision), min(PATIENCE, (deadline - time.monotonic()) / 2))
        assert learner.state
        if len(data) == 1 and _size(learner.state, data[0]) <= SHORT_TASK:
            advice = [self._queues[key].answer(data[0])]
        else:
            advice = _advise_until(learner.state, data, deadline)
        if len(tasks) == 1 and advice[0]:
            remember_shown(self._store, key, tasks[0], advice[0].result)
        return [{"result": one.result, "score": one.certainty} if one else None for one in advice]


def _size(state: State, data: Json) -> int:
    sources = {source for job in state.plan.config.jobs for source in job.sources}
    return sum(len(source.raw(data)) for source in sources)


def _advise_until(state: State, data: list[Json], deadline: float) -> list[Advice | None]:
    """The shortest first, so that a few long texts cannot use up the time of many."""
    sizes = [_size(state, one) for one in data]
    waiting = sorted(range(len(data)), key=sizes.__getitem__, reverse=True)
    advice: list[Advice | None] = [None] * len(data)
    pace = 0.0  # seconds a character
    while waiting:
        chunk = [waiting.pop()]
        size = sizes[chunk[0]]
        while waiting and len(chunk) < CHUNK_TASKS and size + sizes[waiting[-1]] <= CHUNK_CHARACTERS:
            size += sizes[waiting[-1]]
            chunk.append(waiting.pop())
        start = time.monotonic()
        if start + pace * size > deadline:
            break
        for place, one in zip(chunk, advise(state, [data[place] for place in chunk]), strict=True):
            advice[place] = one
        pace = (time.monotonic() - start) / max(size, CHUNK_CHARACTERS)
    return advice
