"""What Label Studio tells kenmei. It is stored before the answer goes out; the learning follows from the store."""

import json
import sys
import time
from contextlib import suppress
from typing import Any

from pydantic import ValidationError
from sqlalchemy.exc import OperationalError

from kenmei.labelstudio.config import parse_config
from kenmei.labelstudio.messages import OWN_ID, Event, Setup
from kenmei.loop import triggers
from kenmei.settings import ProjectSettings, Settings, explain
from kenmei.store import annotations
from kenmei.store.database import Store
from kenmei.store.tables import Annotation, Project, Task
from kenmei_models.errors import KenmeiError

EVENTS = [
    "ANNOTATION_CREATED",
    "ANNOTATION_UPDATED",
    "ANNOTATIONS_CREATED",
    "ANNOTATIONS_DELETED",
    "TASKS_DELETED",
    "PROJECT_UPDATED",
]
MAX_ROWS = 200  # of one bulk event; the API supplies the rest


def version_name(revision: int) -> str:
    """It changes whenever suggestions may, which makes Label Studio ask again."""
    return f"{OWN_ID}{revision}"


def _adopt(project: Project, config: str | None) -> None:
    if config and config != project.config:
        parse_config(config)
        project.config = config
        project.change(everything=True)


def ensure_config(store: Store, key: str, config: str | None) -> Project:
    if config:
        parse_config(config)
    project = store.ensure(key)
    if config and config != project.config:
        with store.write(project.key) as (_, project):
            _adopt(project, config)
    return project


def set_up(store: Store, setup: Setup) -> str:
    """Gives the model version. This runs for every task served, so it writes only when something is new."""
    settings = _project_settings(setup.extra_params)
    project = ensure_config(store, setup.project, setup.config)
    if settings != project.settings:
        with store.write(project.key) as (_, project):
            project.settings = settings
            project.change(everything=True)
    if project.announced != project.revision or project.seen_at < time.time() - 3600:
        # A failed /setup would disconnect the backend, so a full disk must not get in its way.
        with suppress(OperationalError):
            with store.write(project.key) as (_, current):
                current.announced, current.seen_at = current.revision, time.time()
            project = current
    return version_name(project.announced)


def _project_settings(extra_params: Any) -> dict[str, Any]:
    try:
        given = json.loads(extra_params.strip() or "{}") if isinstance(extra_params, str) else extra_params
        return ProjectSettings.model_validate(given or {}).model_dump(exclude_unset=True)
    except ValidationError as error:
        raise KenmeiError(f"The extra parameters are wrong. {explain(error)}") from None
    except ValueError as error:
        raise KenmeiError(f'The extra parameters must be JSON, such as {{"vocabulary": "bsh"}}: {error}') from None


def record(store: Store, event: Event) -> str:
    """Gives the project's key."""
    key = ensure_config(store, event.project.key, event.project.label_config).key
    with store.write(key) as (db, project):
        project.title = event.project.title or project.title
        if event.action != "START_TRAINING":  # that one does not come through the webhook
            project.event_at = time.time()
        match event.action:
            case "ANNOTATION_CREATED" | "ANNOTATION_UPDATED":
                if len(event.task) != 1 or len(event.annotation) != 1:
                    raise KenmeiError(
                        f"{event.action} needs an annotation and its task. Let the webhook send its payload."
                    )
                sent = event.annotation[0]
                reviewed = event.action == "ANNOTATION_UPDATED" or not sent.unreviewed
                annotations.put_annotation(
                    db, project, annotations.put_task(db, project, event.task[0]), sent, reviewed=reviewed
                )
            case "ANNOTATIONS_CREATED":
                tasks = {task.id: task for task in event.task}
                for sent in event.annotation[:MAX_ROWS]:
                    if sent.task in tasks:
                        annotations.put_annotation(
                            db, project, annotations.put_task(db, project, tasks[sent.task]), sent, reviewed=False
                        )
            case "ANNOTATIONS_DELETED":
                annotations.delete(db, project, Annotation, [one.id for one in event.annotations])
            case "TASKS_DELETED":
                annotations.delete(db, project, Task, [one.id for one in event.tasks])
    if event.action == "START_TRAINING":
        triggers.ask(store, key, on_every_annotation=event.project.min_annotations_to_start_training > 0)
    return key


if __name__ == "__main__":  # records the event on standard input
    record(Store(Settings.load()), Event.model_validate_json(sys.stdin.buffer.read()))
