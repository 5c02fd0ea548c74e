"""Records into tasks. Labels that records already have become annotations."""

import hashlib
import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kenmei.dataset import heading_ids
from kenmei.formats.fields import IDS, as_text, find, listed
from kenmei.formats.fields import key as field_key
from kenmei.formats.records import Record
from kenmei.labelstudio import results
from kenmei.labelstudio.client import LabelStudio
from kenmei.labelstudio.config import HANDLE, KNOWN, RECORD_ID, UNANSWERED, WHY, Job, is_own_key
from kenmei.labelstudio.messages import Json, Task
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
    """All are made and checked before any is sent. A partly labelled record stays open, with its labels ticked."""
    if not plan.config.jobs:
        raise KenmeiError("The project's labelling config has no control that kenmei knows.")
    texts = text_columns(plan)
    label_columns = {job.name: plan.settings.columns.get(job.name, job.name) for job in plan.config.jobs}
    used = {field_key(name) for name in (*texts.values(), *label_columns.values(), "id")}
    own: Json = {job.candidates.key: [] for job in plan.config.jobs if job.candidates} | (
        {WHY: ""} if plan.config.explains else {}
    )
    places: dict[str, str] = {}
    copies: Counter[str] = Counter()
    unknown: Counter[str] = Counter()
    main = plan.config.main or plan.config.jobs[0]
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
        result = [item for answer in answers.values() if answer for item in answer.items]
        lacking = {name: answer.unknown for name, answer in answers.items() if answer and answer.unknown}
        unknown.update(id_ for ids in lacking.values() for id_ in ids)
        data |= {label_columns[name]: record.get(label_columns[name]) for name in lacking}
        task: Json = {"data": data}
        if result and (lacking or not answers[main.name]):
            data[KNOWN] = result
        elif result:
            # Label Studio would take it for ground truth, which outranks every later annotation.
            task["annotations"] = [{"result": result, "ground_truth": False}]
            if unanswered := [name for name, answer in answers.items() if not answer]:
                data[UNANSWERED] = " ".join(unanswered)
        tasks.append(task)
    if unknown:
        log.warning("Records with headings that the project lacks are left open: %s.", listed(unknown))
    if blank := sum(all(is_blank(task["data"][key]) for key in texts) for task in tasks):
        log.warning("%d records have no text, and will get no suggestions.", blank)
    return tasks


def _digest(value: object) -> str:
    return hashlib.blake2b(ascii(value).encode(), digest_size=8).hexdigest()


class Given(NamedTuple):
    """What a record says about a job."""

    items: list[Json]
    unknown: list[str]  # headings that the project lacks


def _answer(plan: Plan, job: Job, record: Record, column: str, data: Json) -> Given | None:
    unknown = []
    if job.kind == "spans":
        body = Body(job.sources[0].raw(data), job.sources[0].page(data))
        if (spans := body.spans(record, column)) is None:
            return None
        if strange := next((span.label for span in spans if span.label not in job.choices), None):
            raise KenmeiError(
                f"{record.where}: {strange!r} is not a label of “{job.name}”. "
                "Add it to the project's config, or correct the record."
            )
        items = results.span_items(job, body.text, spans)
    else:
        vocabulary = plan.vocabulary(job)
        if (ids := heading_ids(record, column, job.kind, vocabulary)) is None:
            return None
        unknown = [id_ for id_ in ids if id_ not in (vocabulary if job.remote else job.choices)]
        chosen = [Suggestion(id_, id_, 1, True) for id_ in ids if id_ not in unknown]
        items = results.heading_items(job, vocabulary, chosen)
    unscored = [{name: value for name, value in item.items() if name != "score"} for item in items]
    return Given([item | {"origin": "manual"} for item in unscored], unknown)


def send_tasks(client: LabelStudio, number: int, tasks: Sequence[Json]) -> Imported:
    """A known record id updates its task's data. Its annotations stay as they are."""
    known = _by_record(client, number)
    new = [task for task in tasks if task["data"][RECORD_ID] not in known]
    stored = 0
    for start in range(0, len(new), BATCH):
        reply = client.call("POST", f"/api/projects/{number}/import", new[start : start + BATCH])
        stored += reply.get("annotation_count", 0)
    # When its SQLite database is busy, Label Studio repeats an import without the annotations, and reports success.
    if stored < sum("annotations" in task for task in new):
        log.info("Label Studio dropped some annotations, so they are sent again one by one.")
        _update_all(client, number, new, _by_record(client, number))
    updated = _update_all(client, number, tasks, known)
    return Imported(len(new), updated, len(tasks) - len(new) - updated)


def _by_record(client: LabelStudio, number: int) -> dict[str, Task]:
    """Tasks that Label Studio imported itself are known by their id field."""
    tasks = (task for page in client.tasks(number) for task in page)
    return {as_text(task.data[name]).strip(): task for task in tasks if (name := find(task.data, RECORD_ID, *IDS))}


def _update_all(client: LabelStudio, number: int, tasks: Sequence[Json], known: dict[str, Task]) -> int:
    pairs = ((task, known.get(task["data"][RECORD_ID])) for task in tasks)
    return sum(_update(client, number, task, old) for task, old in pairs if old)


def _update(client: LabelStudio, number: int, task: Json, old: Task) -> bool:
    labels = () if old.annotations else (KNOWN, UNANSWERED)
    given = {key: value for key, value in task["data"].items() if key in labels or not is_own_key(key)}
    if changes := {key: value for key, value in given.items() if old.data.get(key) != value}:
        merge_data(client, number, old.id, changes, even_annotated=True)
        if any("start" in item.get("value", ()) for one in old.annotations for item in one.result):
            log.warning("Task %d has changed under its spans. Check that they are still in place.", old.id)
    if annotate := "annotations" in task and not old.annotations:
        client.call("POST", f"/api/tasks/{old.id}/annotations/", task["annotations"][0])
    return bool(changes) or annotate
