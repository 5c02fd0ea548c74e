"""Events are only hints, so the store is reconciled with Label Studio through its API."""

import time
from collections.abc import Iterator

from kenmei.labelstudio import messages
from kenmei.labelstudio.client import LabelStudio, LabelStudioError
from kenmei.labelstudio.config import parse_config
from kenmei.labelstudio.uploads import with_uploads
from kenmei.loop.events import ensure_config
from kenmei.store import annotations
from kenmei.store.database import Store
from kenmei.store.tables import Task


def fetch_project(store: Store, client: LabelStudio, key: str) -> messages.Project:
    """Makes sure that the id still means this project, before anything is read from it or written to it."""
    remote = client.project(int(key.partition(".")[0]))
    if key not in (remote.key, str(remote.id)):
        raise LabelStudioError(
            f"Project {remote.id} at {client.url} is not the project that called kenmei. "
            "Set KENMEI_LABEL_STUDIO_URL to the Label Studio that has it.",
            404,
        )
    return remote


def reconcile(store: Store, client: LabelStudio, key: str) -> None:
    for _ in reconcile_pages(store, client, key):
        pass


def reconcile_pages(
    store: Store, client: LabelStudio, key: str, since: float | None = None
) -> Iterator[list[messages.Annotation]]:
    """All tasks, or those changed since a time on Label Studio's clock. Gives each page's unknown annotations."""
    remote = fetch_project(store, client, key)
    config = parse_config(ensure_config(store, key, remote.label_config).config)
    started_at = asked_at = time.time()
    listed: set[int] = set()
    for page in client.tasks(remote.id, since=since):
        page = [task.model_copy(update={"data": with_uploads(client, remote.id, config, task)}) for task in page]
        with store.write(key) as (db, project):
            missed = annotations.put_listing(db, project, page, asked_at)
        listed.update(task.id for task in page)
        yield missed
        asked_at = time.time()
    with store.write(key) as (db, project):
        project.title, project.synced_at = remote.title or "", time.time()
        if since is None:
            annotations.delete(db, project, Task, annotations.missing_tasks(db, key, listed, started_at))
        stored = annotations.count_tasks(db, key)
    if since is not None and stored != client.count_tasks(remote.id):  # a deletion leaves no trace to ask for
        yield from reconcile_pages(store, client, key)
