"""A project on a running server, as Label Studio would drive it."""

import json
import time
from itertools import count
from pathlib import Path

import httpx

from kenmei.labelstudio import messages
from kenmei.labelstudio.layout import Control, write_config
from kenmei.projects.library import install_vocabulary
from kenmei.settings import Settings
from kenmei.store.annotations import put_listing
from kenmei.store.database import Store


class Project:
    """The first control's vocabulary is installed. A record's `labels` answer that control."""

    def __init__(self, http: httpx.Client, home: Path, number: int, controls: list[Control]) -> None:
        settings = Settings.load(home=home)
        self.http, self.key, self.store, self._main = http, str(number), Store(settings), controls[0].name
        self._editor = f"/editor/{self.store.instance.editor_key}/{number}"
        self.config, self._numbers = write_config(["text"], controls, f"http://127.0.0.1{self._editor}"), count(1)
        install_vocabulary(settings, self.store, controls[0].vocabulary, name := f"headings-{number}")
        self._parameters = json.dumps({"vocabulary": name} if controls[0].kind != "spans" else {})
        self.set_up()

    def _post(self, path: str, **body: object) -> dict:
        return self.http.post(path, json=body).raise_for_status().json()

    def get(self, path: str) -> None:
        self.http.get(f"{self._editor}/{path}").raise_for_status()

    def set_up(self) -> None:
        self._post("/setup", project=self.key, schema=self.config, extra_params=self._parameters)

    def send(self, action: str, **more: object) -> None:
        self._post("/webhook", action=action, project={"id": int(self.key), "label_config": self.config}, **more)

    def _ask(self, texts: list[str]) -> list:
        tasks = [{"id": next(self._numbers), "data": {"text": text}} for text in texts]
        return self._post("/predict", project=self.key, label_config=self.config, tasks=tasks)["results"]

    def predict(self, texts: list[str]) -> list[dict]:
        results = self._ask(texts)
        assert all(results)
        return results

    def answered(self, record: dict) -> tuple[dict, dict]:
        """A task and its annotation."""
        number = next(self._numbers)
        values = [("spans", "labels", one | {"labels": [one["label"]]}) for one in record.get("spans", ())]
        values += [(self._main, "choices", {"choices": record["labels"]})] if "labels" in record else []
        result = [{"from_name": name, "type": kind, "value": value} for name, kind, value in values]
        return {"id": number, "data": {"text": record["text"]}}, {"id": number, "result": result}

    def annotate(self, records: list[dict]) -> None:
        """All at once, as when the server reads a project, and waits until they are learnt."""
        tasks = [messages.Task(**task, annotations=[one]) for task, one in map(self.answered, records)]
        with self.store.write(self.key) as (db, project):
            put_listing(db, project, tasks, time.time())
            project.change(everything=True)
        while not self._ask(["準備"])[0]:
            pass

    def correct(self, record: dict) -> dict:
        """The record's prediction once its annotation has been learnt."""
        task, annotation = self.answered(record)
        self.send("ANNOTATION_CREATED", task=task, annotation=annotation)
        return self.predict([record["text"]])[0]
