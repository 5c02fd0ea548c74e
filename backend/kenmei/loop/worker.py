"""The worker. The queue only wakes it: what is due is derived from the store, so a lost message loses nothing."""

import logging
import os
import time

from huey import Huey, RedisHuey, SqliteHuey

from kenmei.loop import triggers
from kenmei.loop.plan import Plan
from kenmei.settings import Settings
from kenmei.store import runs
from kenmei.store.database import Store

log = logging.getLogger(__name__)

LOOK_SECONDS = 5  # between looks for runs that no message announced
TRIGGER_SECONDS = 60


class Queue:
    """Project keys, as plain bytes."""

    def __init__(self, settings: Settings) -> None:
        self._huey: Huey = (
            RedisHuey("kenmei", url=settings.redis_url.get_secret_value())
            if settings.redis_url
            else SqliteHuey("kenmei", filename=str(settings.home / "queue.sqlite"))
        )

    def announce(self, key: str) -> None:
        try:
            self._huey.storage.enqueue(key.encode())
        except Exception as error:
            log.warning("The queue failed (%s), so the run starts a few seconds later.", type(error).__name__)

    def take(self) -> str | None:
        message = self._huey.storage.dequeue()
        return bytes(message).decode() if message else None


class Worker:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._store = settings, Store(settings)
        self._queue = Queue(settings)

    def run_forever(self, *, refreshes: bool = False) -> None:
        os.nice(10)  # serving comes first
        if refreshes:
            from kenmei.loop.engine import Engine

            Engine(self._settings, serves=False)
        looked_at = checked_at = 0.0
        while True:
            try:
                if time.monotonic() > checked_at + TRIGGER_SECONDS:
                    checked_at = time.monotonic()
                    self.check_triggers()
                if time.monotonic() > looked_at + LOOK_SECONDS or self._queue.take():
                    looked_at = time.monotonic()
                    self.work()
                time.sleep(0.5)
            except Exception:
                log.exception("The worker met a fault, and goes on.")
                time.sleep(LOOK_SECONDS)

    def check_triggers(self) -> None:
        for project in self._store.projects():
            triggers.check(self._store, Plan(self._settings, project))

    def work(self) -> None:
        """Does the runs that are waiting."""
        for key, _, _ in self._store.revisions():
            with self._store.read() as db:
                waiting = runs.is_claimable(runs.recent(db, key))
            if waiting and (run := runs.claim(self._store, key)):
                from kenmei.loop.retraining import Retraining  # an idle worker stays small

                Retraining(self._store, self._settings, run).perform()
