"""The server over HTTP: how soon a correction shows, and answer times before and during a fine-tuning.

python benchmarks/serving.py
"""

import time
from functools import partial

import numpy as np
from common import BUILDINGS, DATA, new_home, print_row, records, seconds, serving, settle
from projects import Project

from kenmei.formats.vocabularies import read_vocabulary
from kenmei.labelstudio.layout import Control
from kenmei.store import runs

ANNOTATIONS = 10_000
USES = read_vocabulary(DATA / BUILDINGS / "vocabulary.tsv")
unseen = (one["summary"] for one in records(BUILDINGS, "test"))


def correction(project: Project) -> float:
    before = project.predict([text := next(unseen)])[0]["result"][0]["value"]["choices"]
    labels, start = [next(heading.id for heading in USES if heading.id not in before)], time.perf_counter()
    assert project.correct({"text": text, "labels": labels})["result"][0]["value"]["choices"] == labels
    return time.perf_counter() - start


def round_of_requests(project: Project, state: str) -> None:
    times: dict[str, list[float]] = {}
    for _ in range(100):
        task, skip = project.answered({"text": "飛ばす"})
        for path, request in {
            "/health": partial(project.http.get, "/health"),
            "/setup": project.set_up,
            "/webhook": partial(
                project.send, "ANNOTATION_CREATED", task=task, annotation=skip | {"was_cancelled": True}
            ),
            "/predict": partial(project.predict, [next(unseen)]),
        }.items():
            times.setdefault(path, []).append(seconds(request))
    for path, took in times.items():
        print_row(state, path, *(round(1000 * np.quantile(took, share)) for share in (0.5, 0.95, 1)))


def is_training(project: Project) -> bool:
    with project.store.read() as db:
        return runs.recent(db, project.key)[0].progress > 0


def main() -> None:
    known = (records(BUILDINGS, "train") + records(BUILDINGS, "dev"))[:ANNOTATIONS]
    with new_home() as home, serving(home) as (http, server, _):
        project = Project(http, home, 1, [Control("use", "class", USES)])
        project.annotate([{"text": one["summary"], "labels": one["labels"]} for one in known])
        settle(server)
        delays = [correction(project) for _ in range(10)]
        print(f"A correction shows after {np.median(delays):.1f} s, and at worst {max(delays):.1f} s.\n")
        print_row("state", "request", "median (ms)", "95th percentile", "worst", header=True)
        round_of_requests(project, "idle")
        project.send("START_TRAINING")
        while not is_training(project):
            time.sleep(1)
        round_of_requests(project, "fine-tuning")


if __name__ == "__main__":
    main()
