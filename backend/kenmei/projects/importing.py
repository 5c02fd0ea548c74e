"""Records into tasks. Labels that records already have become annotations."""

import hashlib
import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from kenmei.dataset import heading_ids
from kenmei.formats.fields import key as field_key
from kenmei.formats.records import Record
from kenmei.labelstudio import results
from kenmei.labelstudio.client import LabelStudio
from kenmei.labelstudio.config import HANDLE, RECORD_ID, UNANSWERED, WHY, Job, is_own_key
from kenmei.labelstudio.messages import Json
from kenmei.labelstudio.task_data import merge_data
from kenmei.loop.plan import Plan
from kenmei.pages import Body
from kenmei_models.errors import KenmeiError
from kenmei_models.example import Suggestion
from kenmei_models.text.normalize import is_blank

log = logging.getLogger(__name__)

BATCH = 500


@dataclass(frozen=True)
class Imported:
    added: int = 0
    updated: int = 0
    unchanged: int = 0


def text_columns(plan: Plan) -> dict[str, str]:
    """For each key that the config shows as text, the column that it comes from."""
    keys = (key for job in plan.config.jobs for source in job.sources for key in source.keys)
    return {key: plan.settings.columns.get(key, key) for key in keys}


def to_tasks(plan: Plan, records: Iterable[Record]) -> list[Json]:
    """All are made and checked before any is sent."""
    texts = text_columns(plan)
    label_columns = {job.name: plan.settings.columns.get(job.name, job.name) for job in plan.config.jobs}
    used = {field_key(name) for name in (*texts.values(), *label_columns.values(), "id")}
    own: Json = {job.candidates.key: [] for job in plan.config.jobs if job.candidates} | (
        {WHY: ""} if plan.config.explains else {}
    )
    places: dict[str, str] = {}
    copies: Counter[str] = Counter()
    tasks = []
    for record in records:
        data = {
            name: value for name, value in record.fields.items() if field_key(name) not in used and not is_own_key(name)
        }
        data |= {key: record.text([column]).replace("\0", " ") for key, column in texts.items()}
        record_id = record.id
        if not record.has_id:  # so that importing a file twice adds nothing
            copies[digest := _digest(sorted(data.items()))] += 1
            record_id = f"{digest}-{copies[digest]}"
        if record_id in places:
            raise KenmeiError(
                f"{record.where} has the id {record_id!r}, as {places[record_id]} has. Give each record its own."
            )
        places[record_id] = record.where
        data |= {RECORD_ID: record_id, HANDLE: _digest(record_id), **own}
        answers = {job.name: _answer(plan, job, record, label_columns[job.name], data) for job in plan.config.jobs}
        task: Json = {"data": data}
        if any(answers.values()):
            task["annotations"] = [{"result": [item for items in answers.values() for item in items or []]}]
            if unanswered := [name for name, items in answers.items() if items is None]:
                data[UNANSWERED] = " ".join(unanswered)
        tasks.append(task)
    if blank := sum(all(is_blank(task["data"][key]) for key in texts) for task in tasks):
        log.warning("%d records have no text, and will get no suggestions.", blank)
    return tasks


def _digest(value: object) -> str:
    return hashlib.blake2b(ascii(value).encode(), digest_size=8).hexdigest()


def _answer(plan: Plan, job: Job, record: Record, column: str, data: Json) -> list[Json] | None:
    """None if the record says nothing about the job."""
    if job.kind == "spans":
        body = Body(job.sources[0].raw(data), job.sources[0].page(data))
        spans = body.spans(record, column)
        if spans is None:
            return None
        _require_known(record, job, [span.label for span in spans if span.label not in job.choices])
        items = results.span_items(job, body.text, spans)
    else:
        vocabulary = plan.vocabulary(job)
        if (ids := heading_ids(record, column, job.kind, vocabulary)) is None:
            return None
        _require_known(record, job, [id_ for id_ in ids if id_ not in (vocabulary if job.remote else job.choices)])
        items = results.heading_items(job, vocabulary, [Suggestion(id_, id_, 1, True) for id_ in ids])
    return [{name: value for name, value in item.items() if name != "score"} | {"origin": "manual"} for item in items]


def _require_known(record: Record, job: Job, unknown: Sequence[str]) -> None:
    if unknown:
        raise KenmeiError(
            f"{record.where}: {unknown[0]!r} is not a choice of “{job.name}”. "
            "Add it to the project's config or vocabulary, or correct the record."
        )


def send_tasks(client: LabelStudio, number: int, tasks: Sequence[Json]) -> Imported:
    """A known record id updates its task's data. Its annotations stay as they are."""
    known = {
        task.data.get(RECORD_ID): task
        for page in client.tasks(number)
        for task in page
        if isinstance(task.data.get(RECORD_ID), str)
    }
    new = [task for task in tasks if task["data"][RECORD_ID] not in known]
    for start in range(0, len(new), BATCH):
        client.call("POST", f"/api/projects/{number}/import", new[start : start + BATCH])
    updated = 0
    for task in tasks:
        if old := known.get(task["data"][RECORD_ID]):
            changes = {
                key: value for key, value in task["data"].items() if not is_own_key(key) and old.data.get(key) != value
            }
            if changes:
                merge_data(client, number, old.id, changes, even_annotated=True)
                updated += 1
                if any("start" in item.get("value", ()) for one in old.annotations for item in one.result):
                    log.warning("Task %d has changed under its spans. Check that they are still in place.", old.id)
            if "annotations" in task and not old.annotations:
                client.call("POST", f"/api/tasks/{old.id}/annotations/", task["annotations"][0])
    return Imported(len(new), updated, len(tasks) - len(new) - updated)
