"""Label Studio's exported tasks as plain records."""

from collections.abc import Iterable, Iterator
from typing import Any

from kenmei.formats.fields import IDS, find
from kenmei.labelstudio import hypertext
from kenmei.labelstudio.config import UNANSWERED

Task = dict[str, Any]
CANDIDATES = "_candidates"
_SPANS = ("labels", "hypertextlabels")


def is_task(item: Any) -> bool:
    return (
        isinstance(item, dict)
        and isinstance(item.get("data"), dict)
        and ("annotations" in item or item.keys() <= {"id", "data", "meta", "predictions"})
    )


def controls_of(tasks: Iterable[Task]) -> list[str]:
    """An empty answer leaves no trace in its own task, so the controls are gathered from all."""
    return list(dict.fromkeys(name for task in tasks for name, _ in _answers(_accepted(task) or {})))


def flatten(task: Task, controls: Iterable[str]) -> dict[str, Any]:
    """The task's data, and a field for each control if the task has an accepted annotation."""
    fields = dict(task["data"])
    if "id" in task and find(fields, *IDS) is None:
        fields = {"id": task["id"], **fields}
    html = fields.get(find(fields, "html") or "")
    page = hypertext.parse(html) if isinstance(html, str) else None
    if (annotation := _accepted(task)) is not None:
        left_out = str(fields.get(UNANSWERED, "")).split()
        fields |= {name: None if name in left_out else [] for name in controls}
        for name, values in _answers(annotation, page):
            before = fields[name] or []
            fields[name] = [*before, *(value for value in values if value not in before)]
    if systems := _systems(task, annotation, page):
        fields.setdefault("systems", systems)
    return fields


def _systems(task: Task, accepted: dict[str, Any] | None, page: hypertext.Page | None) -> dict[str, list[Any]]:
    """Teachers for an ensemble: the spans of other models, and of the annotations that are not the accepted one."""
    predictions = (one for one in task.get("predictions") or [] if isinstance(one, dict))
    sources = {str(one.get("model_version")): one for one in predictions}
    for one in task.get("annotations") or []:
        if one is not accepted and not (one.get("was_cancelled") or one.get("skipped")):
            user = one.get("completed_by")
            sources[f"annotator {user.get('id') if isinstance(user, dict) else user}"] = one
    return {
        name: [value for _, values in _answers(source, page) for value in values if isinstance(value, dict)]
        for name, source in sources.items()
        if not name.startswith("kenmei") and all(item.get("type") in _SPANS for item in source.get("result") or [])
    }


def _accepted(task: Task) -> dict[str, Any] | None:
    """The ground truth, else the latest. A skip is no answer."""
    answered = [one for one in task.get("annotations") or [] if not (one.get("was_cancelled") or one.get("skipped"))]
    return max(
        reversed(answered),
        key=lambda one: (bool(one.get("ground_truth")), one.get("updated_at") or one.get("created_at") or ""),
        default=None,
    )


def _answers(annotation: dict[str, Any], page: hypertext.Page | None = None) -> Iterator[tuple[str, list[Any]]]:
    """The editor counts a page's text, whereas a record's spans count its markup too."""
    for result in annotation.get("result") or []:
        kind, value = result.get("type"), result.get("value")
        if kind in ("choices", "taxonomy") and "start" not in value:  # with a start, it describes a span
            picks = [pick[-1] if isinstance(pick, list) else pick for pick in value[kind]]
            yield result["from_name"].removesuffix(CANDIDATES), picks
        elif kind in _SPANS and "start" in value:
            at = value.get("globalOffsets") or value
            start, end = at["start"], at["end"]
            if page and "globalOffsets" in value and 0 <= start < end <= len(page.text):
                start, end = page.source(start, end)
            yield str(result["from_name"]), [{"start": start, "end": end, "label": label} for label in value[kind]]
