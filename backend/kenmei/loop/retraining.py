"""One run of the slow lane: a challenger for each job, and the gate's decision on it."""

import hashlib
import logging
import os
import secrets
import shutil
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import asdict

import torch
from sqlalchemy.exc import DBAPIError

from kenmei.labelstudio.client import LabelStudio, LabelStudioError
from kenmei.labelstudio.config import Job
from kenmei.loop.models import start_of
from kenmei.loop.plan import Plan
from kenmei.loop.sync import reconcile
from kenmei.loop.triggers import ASKED
from kenmei.settings import Settings
from kenmei.store import runs, versions
from kenmei.store.annotations import answers
from kenmei.store.database import Store
from kenmei.store.tables import Run, Version
from kenmei_models.errors import KenmeiError
from kenmei_models.evaluation.gate import challenge, split
from kenmei_models.model import TUNED, new_model
from kenmei_models.storage import new_folder

log = logging.getLogger(__name__)

HEARTBEAT = 2
RANDOM_WEIGHT = 3.0  # accepted suggestions favour the live model, least so on records served at random
ALL_THREADS = torch.get_num_threads()


class Retraining:
    def __init__(self, store: Store, settings: Settings, run: Run) -> None:
        self._store, self._settings, self._run, self._key = store, settings, run, run.project
        self._job, self._done = "", 0.0
        self._over = threading.Event()

    def perform(self) -> None:
        # A run that nobody asked for leaves half of the processor alone.
        torch.set_num_threads(ALL_THREADS if self._run.reason == ASKED else max(1, ALL_THREADS // 2))
        threading.Thread(target=self._beat, daemon=True).start()
        state, messages = "done", self._catch_up()
        with suppress(runs.Cancelled):
            runs.update(self._store, self._run, started_at=time.time())  # what it has just read is not new to it
            plan = Plan(self._settings, self._store.project(self._key))
            for job in plan.config.jobs:
                self._job, self._done = job.name, 0.0
                try:
                    messages.append(f"{job.name}: {self._train(plan, job)}")
                except runs.Cancelled:
                    raise
                except Exception as error:
                    state = "failed"
                    messages.append(f"{job.name}: {error}")
                    if not isinstance(error, KenmeiError):
                        log.exception("A fine-tuning failed.")
                log.info("Project %s, %s", plan.project.number, messages[-1])
            runs.update(self._store, self._run, state=state, progress=1, message="\n".join(messages))
        self._over.set()
        versions.prune(self._store, self._key, self._settings.home)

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
        given = sorted(map(ascii, examples)), vocabulary.headings, options, start.encoders.names
        fingerprint = hashlib.blake2b(ascii(given).encode(), digest_size=8).hexdigest()
        if earlier and earlier.fingerprint == fingerprint and earlier.folder and earlier.state != "withdrawn":
            return f"nothing has changed since version {earlier.number}"
        model = start.with_version(model, None, self._settings.home)
        with suppress(KenmeiError):  # a live version that cannot be loaded is not serving either
            model = start.with_version(model, live, self._settings.home)
        at_random = {job.text(answer.data) for answer in standing if answer.at_random}
        challenger, verdict = challenge(
            model,
            taught,
            reserve,
            progress=self._progress,
            weight=lambda e: RANDOM_WEIGHT if e.text in at_random else 1,
        )
        assert challenger.tuned
        folder = f"versions/{self._key}/{secrets.token_hex(6)}"
        with new_folder(self._settings.home / folder, {"kind": job.kind}) as new:
            challenger.tuned.save(new / TUNED)
        os.sync()  # the pointer must not reach the disk before the folder
        with ExitStack() as undo, self._store.write(self._key) as (db, project):
            undo.push(lambda failure, *_: failure and shutil.rmtree(self._settings.home / folder))
            runs.owned(db, self._run)
            version = Version(
                project=self._key,
                number=max((one.number for one in versions.history(db, self._key)), default=0) + 1,
                job=job.name,
                folder=folder,
                created_at=time.time(),
                records=len(examples),
                fingerprint=fingerprint,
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
