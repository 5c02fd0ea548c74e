"""One run of the slow lane: a challenger for each job, and the gate's decision on it."""

import hashlib
import logging
import os
import secrets
import shutil
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path

import torch
from sqlalchemy import select
from sqlalchemy.exc import DBAPIError

from kenmei.adaptation import Paraphrases
from kenmei.labelstudio.client import LabelStudio, LabelStudioError
from kenmei.labelstudio.config import Job
from kenmei.loop.models import MAX_TEXT, start_of
from kenmei.loop.plan import Plan
from kenmei.loop.sync import reconcile
from kenmei.loop.triggers import ASKED
from kenmei.settings import Settings
from kenmei.store import runs, versions
from kenmei.store.annotations import answers
from kenmei.store.database import Store
from kenmei.store.tables import Run, Task, Version
from kenmei_models.adaptation.domain import Words, keep_adapted
from kenmei_models.encoder.frozen import Encoders
from kenmei_models.encoder.presets import Adapted
from kenmei_models.encoder.training import Budget
from kenmei_models.errors import KenmeiError
from kenmei_models.evaluation.gate import challenge, split
from kenmei_models.example import Example
from kenmei_models.model import TUNED, Model, new_model
from kenmei_models.storage import new_folder
from kenmei_models.text.normalize import fold

log = logging.getLogger(__name__)

HEARTBEAT = 2
RANDOM_WEIGHT = 3.0  # accepted suggestions favour the live model, least so on records served at random
ALL_THREADS = torch.get_num_threads()


def _hash(*given: object) -> str:
    return hashlib.blake2b(ascii(given).encode(), digest_size=8).hexdigest()


@contextmanager
def _removed_on_failure(folder: Path) -> Iterator[None]:
    try:
        yield
    except Exception:
        shutil.rmtree(folder)
        raise


class Retraining:
    def __init__(self, store: Store, settings: Settings, run: Run) -> None:
        self._store, self._settings, self._run, self._key = store, settings, run, run.project
        self._job, self._done = "", 0.0
        self._notes: list[str] = []  # on the current job, for the run's message
        self._over = threading.Event()

    def perform(self) -> None:
        # A run that nobody asked for leaves half of the processor alone.
        torch.set_num_threads(ALL_THREADS if self._run.reason == ASKED else max(1, ALL_THREADS // 2))
        threading.Thread(target=self._beat, daemon=True).start()
        try:
            self._train_all()
        finally:  # without its heartbeat, a run that broke off starts again
            self._over.set()
        versions.prune(self._store, self._key, self._settings.home)

    def _train_all(self) -> None:
        state, messages = "done", self._catch_up()
        with suppress(runs.Cancelled):
            runs.update(self._store, self._run, started_at=time.time())  # what it has just read is not new to it
            plan = Plan(self._settings, self._store.project(self._key))
            for job in plan.config.jobs:
                self._job, self._done, self._notes = job.name, 0.0, []
                try:
                    messages.append(f"{job.name}: {self._train(plan, job)}")
                except runs.Cancelled:
                    raise
                except Exception as error:
                    state = "failed"
                    messages.append(f"{job.name}: {error}")
                    if not isinstance(error, KenmeiError):
                        log.exception("A fine-tuning failed.")
                messages[-1] = "\n  ".join([messages[-1], *self._notes])
                log.info("Project %s, %s", plan.project.number, messages[-1])
            runs.update(self._store, self._run, state=state, progress=1, message="\n".join(messages))

    def _beat(self) -> None:
        while not self._over.wait(HEARTBEAT):
            try:
                with suppress(DBAPIError):
                    runs.update(self._store, self._run, job=self._job, progress=self._done)
            except runs.Cancelled:
                self._over.set()

    def _progress(self, done: float) -> None:
        self._done = done
        if self._over.is_set():
            raise runs.Cancelled

    def _catch_up(self) -> list[str]:
        try:
            if connection := self._settings.connection():
                reconcile(self._store, LabelStudio(connection), self._key)
        except LabelStudioError as error:
            return [f"Trained on the stored annotations. {error}"]
        return []

    def _adapted(self, plan: Plan, job: Job, model: Model, labelled: Sequence[Example]) -> tuple[Model, str | None]:
        """The model set to be fine-tuned from an encoder that knows the unlabelled tasks, and that encoder's recipe."""
        if job.kind != "spans" and model.options.method != "bert":
            self._notes.append("Not adapted: only spans and the method “bert” are fine-tuned from the encoder.")
            return model, None
        with self._store.read() as db:
            tasks = db.scalars(select(Task.data).where(Task.project == self._key, ~Task.deleted)).all()
        known, names = {fold(example.text) for example in labelled}, model.encoders.names
        texts = [text for text in map(job.text, tasks) if len(text) <= MAX_TEXT and fold(text) not in known]
        words: Words = "none" if job.kind == "spans" else "unknown"  # the span lanes must cut a text alike
        folder = self._settings.home / "adapted" / self._key / _hash(names.encoder, job.sources, words)
        budget = Budget(model.options.minutes, progress=self._progress)
        try:
            report = keep_adapted(names.encoder, texts, folder, budget, words)
        except KenmeiError as error:
            self._notes.append(f"Not adapted to the unlabelled tasks. {error}")
            return model, None
        before, after = report.held_out_loss
        self._notes.append(
            f"The encoder is adapted to {report.records} unlabelled tasks: "
            f"{len(report.added_words)} words added, held-out loss {before:.2f} → {after:.2f}."
        )
        encoders = Encoders(Adapted(names.encoder, names.embedder, str(folder)), model.encoders.cache)
        return replace(model, encoders=encoders), report.recipe

    def _train(self, plan: Plan, job: Job) -> str:
        with self._store.read() as db:
            standing, live = answers(db, self._key), versions.live(db, self._key).get(job.name)
            earlier = next((one for one in versions.history(db, self._key) if one.job == job.name), None)
        start, vocabulary, options = start_of(self._store, plan, job), plan.vocabulary(job), plan.settings.learning
        examples = start.examples(job, standing)
        model = new_model(job.kind, vocabulary, start.encoders, options)
        taught, reserve = split(examples)
        if not (examples and model.can_fine_tune(taught)):
            return "there are no annotations to learn from yet"
        model, recipe = self._adapted(plan, job, model, examples) if plan.settings.adapt else (model, None)
        server = self._settings
        given = sorted(map(ascii, examples)), vocabulary.headings, options, start.encoders.names, recipe
        translation = plan.settings.augment and (server.translator, server.language, server.pivots, plan.settings.rare)
        fingerprint = _hash(given, translation)
        if earlier and earlier.fingerprint == fingerprint and earlier.folder and earlier.state != "withdrawn":
            return f"nothing has changed since version {earlier.number}"
        model = start.with_version(model, None, self._settings.home)
        with suppress(KenmeiError):  # a live version that cannot be loaded is not serving either
            model = start.with_version(model, live, self._settings.home)
        at_random = {job.text(answer.data) for answer in standing if answer.at_random}
        extra = Paraphrases(server, plan.settings, model, examples, self._notes.append, self._progress)
        challenger, verdict = challenge(
            model,
            taught,
            reserve,
            progress=self._progress,
            extra=extra,
            weight=lambda e: RANDOM_WEIGHT if e.text in at_random else 1,
        )
        assert challenger.tuned
        folder = f"versions/{self._key}/{secrets.token_hex(6)}"
        with new_folder(self._settings.home / folder, {"kind": job.kind}) as new:
            challenger.tuned.save(new / TUNED)
        os.sync()  # the pointer must not reach the disk before the folder
        with _removed_on_failure(self._settings.home / folder), self._store.write(self._key) as (db, project):
            runs.owned(db, self._run)
            version = Version(
                project=self._key,
                number=max((one.number for one in versions.history(db, self._key)), default=0) + 1,
                job=job.name,
                folder=folder,
                created_at=time.time(),
                records=len(examples),
                fingerprint=_hash(given, False) if extra.failed else fingerprint,  # the next run tries again
                models=asdict(start.encoders.names),
                settings=options.model_dump(),
                verdict=asdict(verdict),
            )
            # A promotion or rollback by hand during the run has changed what the verdict was about.
            same_rival = getattr(versions.live(db, self._key).get(job.name), "number", None) == (live and live.number)
            db.add(version)
            if verdict.outcome == "better" and same_rival:
                versions.make_live(db, project, version, "gate")
        return f"version {version.number} {'is live' if version.state == 'live' else 'is held back'}; {verdict}"
