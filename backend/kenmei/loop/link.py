"""A project's standing connection to Label Studio: reconciles at intervals, and names what is set up wrongly."""

import time
from collections.abc import Iterator

from kenmei.labelstudio.client import LabelStudio, LabelStudioError
from kenmei.labelstudio.messages import OWN_ID
from kenmei.loop.notices import report
from kenmei.loop.sync import fetch_project, reconcile_pages
from kenmei.settings import Connection, Settings
from kenmei.store.database import Store

BUSY_INTERVAL, QUIET_INTERVAL, FULL_INTERVAL = 5, 60, 6 * 3600
BUSY_SECONDS = 600
UNCERTAINTY = "Uncertainty sampling"


class Link:
    client: LabelStudio
    version: str  # of the predictions that kenmei pushes; Label Studio orders by those named as the backend is

    def __init__(self, store: Store, settings: Settings, key: str, *, may_keep: bool) -> None:
        self._store, self._settings, self.key, self._may_keep = store, settings, key, may_keep
        self.keeps = False  # whether this process has the project's lease
        self.number = int(key.partition(".")[0])
        self._connection: Connection | None = None
        self._config = ""
        self._unfinished: Iterator[None] | None = None
        self._usable = False
        self._since: float | None = None
        self._due_at = self._full_at = self._checked_at = self.synced_at = 0.0
        self._event_at = 0.0

    def refresh(self) -> bool:
        """Tells whether the API can be used."""
        if time.time() < self._due_at:
            return self._usable
        self._usable, self._due_at = False, time.time() + BUSY_INTERVAL
        connection = self._settings.connection()
        if self._may_keep:
            report(self._store, self.key, "token", None if connection else "")
        if not connection:
            return False
        self.keeps = self._may_keep and self._store.keep(self.key)
        project = self._store.project(self.key)
        busy = time.time() < max(project.event_at, project.seen_at) + BUSY_SECONDS
        if (connection, project.config) != (self._connection, self._config):  # a new config may ask for uploads
            self.client, self._connection, self._config = LabelStudio(connection), connection, project.config
            self._unfinished, self._full_at, self._checked_at = None, 0, 0
        if self.keeps and (busy or self._unfinished or time.time() > self.synced_at + QUIET_INTERVAL):
            self._read_on()
        if time.time() > self._checked_at + QUIET_INTERVAL:
            self._check_order()
        if self.keeps:
            report(self._store, self.key, "api", None)
        self._usable, self._due_at = True, time.time() + BUSY_INTERVAL
        return True

    def fail(self, error: LabelStudioError) -> None:
        if self._may_keep:
            report(self._store, self.key, "api", str(error))
        self._usable, self._due_at = (
            False,
            time.time() + (QUIET_INTERVAL if error.status in (401, 403, 404) else BUSY_INTERVAL),
        )
        self.synced_at = 0

    def _read_on(self) -> None:
        """A large project is read a few seconds at a time, so that its first tasks need not wait for its last."""
        pages, self._unfinished = self._unfinished or self._reconcile(), None
        until = time.time() + BUSY_INTERVAL
        if any(time.time() > until for _ in pages):
            self._unfinished = pages
        self.synced_at = time.time()

    def _reconcile(self) -> Iterator[None]:
        full = time.time() > self._full_at + FULL_INTERVAL
        started_at, missed = time.time(), []
        for unknown in reconcile_pages(self._store, self.client, self.key, None if full else self._since):
            missed += unknown
            yield
        self._since = started_at + self.client.clock_offset - 3
        self._full_at = started_at if full else self._full_at
        event_at = self._store.project(self.key).event_at
        made_here = [
            one.updated_at.timestamp() - self.client.clock_offset for one in missed if one.lead_time is not None
        ]
        if not full and any(event_at < at - 5 for at in made_here):
            report(self._store, self.key, "webhook", "")
        elif event_at > self._event_at:
            report(self._store, self.key, "webhook", None)
        self._event_at = event_at

    def _check_order(self) -> None:
        backends = self.client.call("GET", "/api/ml/", project=self.number)
        ours = next((one for one in backends if str(one.get("model_version")).startswith(OWN_ID)), None)
        if not ours:
            raise LabelStudioError("kenmei is no longer a model of this project. Add it under Settings > Model.")
        self.version = ours["title"] or "kenmei"
        remote, project = fetch_project(self._store, self.client, self.key), self._store.project(self.key)
        wanted = self._settings.for_project(project.settings).order == "useful"
        if self.keeps and wanted and not project.ordered:  # once, so that a later choice of the user's stands
            if remote.sampling == "Sequential sampling":
                self.client.call("PATCH", f"/api/projects/{self.number}/", {"sampling": UNCERTAINTY})
            with self._store.write(self.key) as (_, project):
                project.ordered = True
        random = remote.sampling == UNCERTAINTY and remote.model_version != self.version
        report(self._store, self.key, "order", self.version if random else None)
        self._checked_at = time.time()
