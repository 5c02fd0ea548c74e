"""Changing some keys of a task's data. A PATCH replaces all of it, so the task is read again just before."""

from collections.abc import Sequence
from typing import Any

from kenmei.labelstudio.client import LabelStudio
from kenmei.labelstudio.messages import Json
from kenmei.labelstudio.results import option
from kenmei_models.subjects.vocabulary import Vocabulary


def merge_data(client: LabelStudio, project: int, task_id: int, changes: Json, *, even_annotated: bool = False) -> Json:
    """Gives the data as it now stands, or nothing if the task is gone."""
    for task in client.tasks_by_id(project, [task_id]):
        if (task.annotations and not even_annotated) or task.data | changes == task.data:
            return task.data
        client.call("PATCH", f"/api/tasks/{task_id}/", {"data": task.data | changes})
        return task.data | changes
    return {}


def add_options(
    client: LabelStudio, project: int, task_id: int, key: str, vocabulary: Vocabulary, ids: Sequence[str]
) -> None:
    """Puts headings on a task's list of candidates, unless they are there."""
    for task in client.tasks_by_id(project, [task_id]):
        if not set(aliases(task.data.get(key))).issuperset(ids):
            merge_data(
                client, project, task_id, {key: with_options(task.data.get(key), vocabulary, ids)}, even_annotated=True
            )


def _options(listed: Any) -> list[Json]:
    return [one for one in listed if isinstance(one, dict)] if isinstance(listed, list) else []


def aliases(listed: Any) -> list[str]:
    return [str(one.get("alias", one.get("value"))) for one in _options(listed)]


def with_options(listed: Any, vocabulary: Vocabulary, ids: Sequence[str]) -> list[Json]:
    first = [option(vocabulary, heading_id) for heading_id in ids if heading_id in vocabulary]
    return [*first, *(one for one in _options(listed) if one.get("alias") not in ids)]
