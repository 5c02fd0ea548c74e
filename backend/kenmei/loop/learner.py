"""The fast lane of one project: keeps its models in step with the store."""

import logging
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from kenmei.labelstudio.config import Job
from kenmei.labelstudio.results import read_example
from kenmei.loop.models import Start, start_of
from kenmei.loop.notices import report
from kenmei.loop.plan import Plan
from kenmei.settings import Settings
from kenmei.store import versions
from kenmei.store.annotations import Answer, answers
from kenmei.store.database import Store
from kenmei.store.tables import Version
from kenmei_models.errors import KenmeiError
from kenmei_models.model import Model, new_model
from kenmei_models.subjects.model import HeadingModel
from kenmei_models.subjects.vocabulary import Vocabulary

log = logging.getLogger(__name__)

QUICK_NAMES = 5000  # with more names than this to embed, a draft serves meanwhile
QUICK_RECORDS = 300  # up to here, learning afresh takes no longer than a correction may
RETRY_SECONDS = 30


@dataclass(frozen=True)
class Served:
    model: Model
    start: Start
    vocabulary: Vocabulary
    version: int | None = None
    draft: bool = False


@dataclass(frozen=True)
class State:
    """All that suggestions are made from. It is replaced whole, so that readers need no lock."""

    plan: Plan
    served: dict[str, Served]
    answers: Sequence[Answer]
    faulty: bool = False

    @property
    def revision(self) -> int:
        return self.plan.project.revision


class Learner:
    def __init__(self, store: Store, settings: Settings, key: str, *, serves: bool) -> None:
        self._store, self._settings, self._key, self._serves = store, settings, key, serves
        self.state: State | None = None
        self.changed = threading.Condition()
        self._updated_at = 0.0
        self._refined: dict[str, tuple[Served, Model]] = {}

    def is_behind(self, revision: int) -> bool:
        state = self.state
        retry = time.monotonic() > self._updated_at + RETRY_SECONDS
        return not state or state.revision < revision or bool(self._refined) or (state.faulty and retry)

    def update(self) -> None:
        """Takes in every change. A job that fails keeps its last good model."""
        store, key = self._store, self._key
        plan = Plan(self._settings, store.project(key))
        with store.read() as db:
            standing, live = answers(db, key), versions.live(db, key)
        before = self.state.served if self.state else {}
        served: dict[str, Served] = {}
        faults: dict[str, str | None] = {"model": None, "version": None}
        for job in plan.config.jobs:
            old = before.get(job.name)
            try:
                served[job.name] = self._fit(plan, job, old, standing)
            except Exception as error:
                faults["model"] = _explain(error)
                served |= {job.name: old} if old and old.model.kind == job.kind else {}
                continue
            try:
                served[job.name] = self._switch(served[job.name], live.get(job.name))
            except KenmeiError as error:
                faults["version"], served[job.name] = str(error), self._switch(served[job.name], None)
        self._refined.clear()
        faults |= {"config": None if plan.config.jobs else "", "vocabulary": plan.missing_vocabulary()}
        changed = [topic for topic, detail in faults.items() if self._serves and report(store, key, topic, detail)]
        mended = "model" in changed and not faults["model"] and (not self.state or self.state.faulty)
        with self.changed:
            self.state, self._updated_at = State(plan, served, standing, bool(faults["model"])), time.monotonic()
            self.changed.notify_all()
        finished = any(old.draft and name in served and not served[name].draft for name, old in before.items())
        if self._serves and (mended or finished):  # so that Label Studio drops the poorer suggestions that it has
            with store.write(key) as (_, project):
                project.change(everything=True)

    def _fit(self, plan: Plan, job: Job, old: Served | None, standing: Sequence[Answer]) -> Served:
        start, vocabulary, options = start_of(self._store, plan, job), plan.vocabulary(job), plan.settings.learning
        if old and (old.start, old.model.kind, old.vocabulary) == (start, job.kind, vocabulary):
            served, afresh = old, False
            basis, refined = self._refined.get(job.name, (None, None))
            if basis and refined and (basis.start, basis.vocabulary, refined.kind) == (start, vocabulary, job.kind):
                served = replace(old, model=replace(refined, tuned=old.model.tuned), draft=False)  # type: ignore[arg-type]
        else:
            names = [name for heading in vocabulary for name in heading.names]
            draft = len(names) > QUICK_NAMES and start.encoders.count_new(names) > QUICK_NAMES
            model = new_model(job.kind, vocabulary, start.encoders, options, draft=draft)
            served, afresh = (
                Served(start.with_version(model, None, plan.server.home), start, vocabulary, draft=draft),
                not draft,
            )
        examples = start.examples(job, standing)
        model = replace(served.model, options=options).learn(examples, afresh=afresh)
        if model.stale and len(examples) <= QUICK_RECORDS:
            model = model.learn(examples, afresh=True)
        self._note_doubts(job, model, standing)
        return replace(served, model=model)

    def _switch(self, served: Served, version: Version | None) -> Served:
        number = version.number if version and not served.draft else None
        if number == served.version:
            return served
        model = served.start.with_version(served.model, version if number else None, self._settings.home)
        return replace(served, model=model, version=number)

    def _note_doubts(self, job: Job, model: Model, standing: Sequence[Answer]) -> None:
        doubts = {doubt.example: doubt for doubt in model.doubts} if isinstance(model, HeadingModel) else {}
        found = [
            {"task": answer.task, "likelier": doubt.likelier, "score": doubt.score}
            for answer in (standing if doubts else [])
            if (doubt := doubts.get(read_example(job, answer.data, answer.result)))
        ]
        self._store.note(self._key, f"doubts {job.name}", found or None)

    def refine(self) -> None:
        """The work that is too slow for `update`: embedding a large vocabulary, and refitting the fusion."""
        state = self.state
        for name, served in state.served.items() if state and not self._refined else []:
            model = served.model
            if served.draft:
                self._embed(name, served)
                model = new_model(model.kind, served.vocabulary, model.encoders, model.options)
            if served.draft or model.stale:
                self._refined[name] = served, model.learn(served.model.examples, afresh=True)
                return

    def _embed(self, job: str, served: Served) -> None:
        names = [name for heading in served.vocabulary for name in heading.names]
        for done in range(0, len(names), 2000):
            self._store.note(self._key, f"embedding {job}", done / len(names))
            served.start.encoders.embed(names[done : done + 2000], keep=True)
        self._store.note(self._key, f"embedding {job}", None)


def _explain(error: Exception) -> str:
    if isinstance(error, KenmeiError):
        return str(error)
    log.error("Learning failed.", exc_info=error)
    return f"Learning failed ({type(error).__name__}). The log has the details."
