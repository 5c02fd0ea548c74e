"""Writing to Label Studio. Only kenmei's own predictions and its own keys in task data are touched."""

import re
import time
from collections.abc import Container, Sequence

from kenmei.labelstudio import results
from kenmei.labelstudio.client import LabelStudioError
from kenmei.labelstudio.config import WHY
from kenmei.labelstudio.messages import Json
from kenmei.labelstudio.task_data import add_options, aliases, merge_data, with_options
from kenmei.loop.advice import Advice
from kenmei.loop.learner import State
from kenmei.loop.link import Link
from kenmei.store.annotations import Answer, count_tasks
from kenmei.store.database import Store
from kenmei.store.tables import LINED_UP, Task

SCORE_TOLERANCE = 0.1
LEADING = 3  # candidates that must be on a task's list for it to stand
# After a bulk import, Label Studio recounts the whole project: this many tasks in the time of one single prediction.
RECOUNTED = 100


def push(
    store: Store, link: Link, state: State, advised: Sequence[tuple[Task, Advice | None]], head: Container[int]
) -> None:
    """Predictions are changed in place: deleting one would fail the Submit of an editor that shows it."""
    changed: dict[int, Json] = {}
    for task, one in advised:
        if one:
            score = task.score if task.score < LINED_UP else round(LINED_UP + (1 - LINED_UP) * one.certainty, 4)
            if task.scored < 0 or _ids(task.pushed) != _ids(one.result) or abs(score - task.score) > SCORE_TOLERANCE:
                changed[task.id] = {"result": one.result, "score": score, "model_version": link.version}
    new = []
    for remote in link.client.tasks_by_id(link.number, list(changed)):
        own = [prediction for prediction in remote.predictions if prediction.model_version == link.version]
        if remote.annotations:
            del changed[remote.id]
        elif own:
            link.client.call("PATCH", f"/api/predictions/{own[0].id}/", changed[remote.id])
        else:
            new.append({"task": remote.id, **changed[remote.id]})
    if new:
        _create(store, link, new)
    patched = {}
    for task, one in advised:
        if one and task.id in head and _is_outdated(task.data, data := with_picks(state, one.data, task.picks)):
            patched[task.id] = merge_data(link.client, link.number, task.id, data)
    with store.write(link.key) as (db, _):
        for task in (pair[0] for pair in advised):
            row = db.get_one(Task, (link.key, task.id))
            if (row.score, row.data) != (task.score, task.data):  # it was lined up or edited meanwhile
                row.scored = -1
                continue
            row.scored, row.data = state.revision, patched.get(task.id) or row.data
            if prediction := changed.get(task.id):
                row.pushed, row.score, row.pushed_at = prediction["result"], prediction["score"], time.time()


def _create(store: Store, link: Link, predictions: list[Json]) -> None:
    with store.read() as db:
        in_bulk = len(predictions) * RECOUNTED >= count_tasks(db, link.key)
    if in_bulk:
        answer = link.client.call("POST", f"/api/projects/{link.number}/import/predictions", predictions)
        if answer["created"] < len(predictions):
            raise LabelStudioError("Label Studio dropped some predictions as invalid. Check the labelling config.")
    else:
        for prediction in predictions:
            link.client.call("POST", "/api/predictions/", prediction)


def _ids(result: Sequence[Json]) -> list[str]:
    return [item["id"] for item in result]


def _is_outdated(data: Json, new: Json) -> bool:
    """Slight changes in scores and order are not worth a request."""

    def headings(text: object) -> list[str]:
        return [re.split(r" \d+%", line)[0] for line in str(text or "").splitlines()]

    def outdated(key: str) -> bool:
        if key == WHY:
            return headings(data.get(key)) != headings(new[key])
        listed, wanted = aliases(data.get(key)), aliases(new[key])
        return not (set(wanted[:LEADING]) <= set(listed) and set(listed[:LEADING]) <= set(wanted))

    return any(map(outdated, new))


def with_picks(state: State, data: Json, picks: Sequence[str]) -> Json:
    """Headings picked on the search page stay at the top of the candidates."""
    for job in state.plan.config.jobs:
        if job.candidates and job.candidates.key in data:
            listed = with_options(data[job.candidates.key], state.plan.vocabulary(job), picks)
            data = data | {job.candidates.key: listed}
    return data


def restore_ticked(link: Link, state: State, answers: Sequence[Answer]) -> None:
    """A list may be replaced while its task is open. A ticked candidate that it lacks would then be invisible."""
    for job in state.plan.config.jobs:
        for answer in answers if job.candidates else []:
            assert job.candidates
            key, ticked = job.candidates.key, results.ticked(answer.result, job.candidates.name)
            if ticked:
                add_options(link.client, link.number, answer.task, key, state.plan.vocabulary(job), ticked)
