"""The server over HTTP: how soon a correction shows, and answer times before and during a fine-tuning.

python benchmarks/serving.py
"""

import time
from itertools import count

import httpx
import numpy as np
from common import BUILDINGS, DATA, new_home, print_row, records, serving

from kenmei.formats.vocabularies import read_vocabulary
from kenmei.labelstudio import messages
from kenmei.labelstudio.layout import Control, write_config
from kenmei.loop.events import ensure_config
from kenmei.settings import Settings
from kenmei.store import runs
from kenmei.store.annotations import put_listing
from kenmei.store.database import Store

ANNOTATIONS = 10_000
USES = read_vocabulary(DATA / BUILDINGS / "vocabulary.tsv")
CONFIG = write_config(["text"], [Control("use", "class", USES)], "")
PROJECT = {"id": 1, "label_config": CONFIG}
numbers = count(1)


def annotated(text: str, label: str) -> tuple[dict, dict]:
    number = next(numbers)
    result = [{"from_name": "use", "type": "choices", "value": {"choices": [label]}}]
    return {"id": number, "data": {"text": text}}, {"id": number, "result": result}


def measure(http: httpx.Client, store: Store) -> None:
    unseen = iter(records(BUILDINGS, "test"))

    def timed(path: str, body: dict | None = None) -> tuple[float, dict]:
        start = time.perf_counter()
        answer = http.request("POST" if body else "GET", path, json=body).raise_for_status().json()
        return time.perf_counter() - start, answer

    def predict(text: str) -> tuple[float, dict]:
        return timed("/predict", {"project": "1", "label_config": CONFIG, "tasks": [{"id": 0, "data": {"text": text}}]})

    def round_of_requests(state: str) -> None:
        times: dict[str, list[float]] = {}
        for _ in range(100):
            task, skip = annotated("飛ばす", "住宅")
            event = {
                "action": "ANNOTATION_CREATED",
                "project": PROJECT,
                "task": task,
                "annotation": skip | {"was_cancelled": True},
            }
            for path, body in (("/health", None), ("/setup", {"project": "1", "schema": CONFIG}), ("/webhook", event)):
                times.setdefault(path, []).append(timed(path, body)[0])
            times.setdefault("/predict", []).append(predict(next(unseen)["summary"])[0])
        for path, seconds in times.items():
            print_row(state, path, *(round(1000 * np.quantile(seconds, share)) for share in (0.5, 0.95, 1)))

    while not predict("木造")[1]["results"][0]:
        pass
    delays = []
    for text in (next(unseen)["summary"] for _ in range(10)):
        before = predict(text)[1]["results"][0]["result"][0]["value"]["choices"]
        task, annotation = annotated(text, label := next(heading.id for heading in USES if heading.id not in before))
        sent = timed(
            "/webhook", {"action": "ANNOTATION_CREATED", "project": PROJECT, "task": task, "annotation": annotation}
        )[0]
        waited, answer = predict(text)
        assert answer["results"][0]["result"][0]["value"]["choices"] == [label]
        delays.append(sent + waited)
    print(f"A correction shows after {np.median(delays):.1f} s, and at worst {max(delays):.1f} s.\n")
    print_row("state", "request", "median (ms)", "95th percentile", "worst", header=True)
    round_of_requests("idle")
    timed("/webhook", {"action": "START_TRAINING", "project": PROJECT})
    while True:
        with store.read() as db:
            if runs.recent(db, "1")[0].progress > 0:
                break
        time.sleep(1)
    round_of_requests("fine-tuning")


def main() -> None:
    with new_home() as home:
        store = Store(Settings.load(home=home))
        ensure_config(store, "1", CONFIG)
        known = (records(BUILDINGS, "train") + records(BUILDINGS, "dev"))[:ANNOTATIONS]
        tasks = [
            messages.Task(**task, annotations=[one])
            for task, one in (annotated(r["summary"], r["labels"][0]) for r in known)
        ]
        with store.write("1") as (db, project):
            put_listing(db, project, tasks, time.time())
        with serving(home) as (http, _, _):
            measure(http, store)


if __name__ == "__main__":
    main()
