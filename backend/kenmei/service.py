"""What an ML backend does, whichever server calls it."""

from typing import Any, Protocol

from kenmei.labelstudio.messages import Event, Json, Predict, Setup
from kenmei.loop import events
from kenmei.loop.worker import Queue
from kenmei.settings import Settings
from kenmei.store.database import Store
from kenmei_models.errors import KenmeiError


class Predictor(Protocol):
    def predict(self, key: str, tasks: list[Any], marked: list[Json] | None, seconds: float) -> list[Json | None]: ...


class Service:
    def __init__(self, settings: Settings, predictor: Predictor) -> None:
        self.settings = settings
        self.store = Store(settings)
        self.queue = Queue(settings)
        self._predictor = predictor

    def set_up(self, setup: Setup) -> str:
        return events.set_up(self.store, setup)

    def predict(self, request: Predict) -> list[Json | list[Json]]:
        """An entry for each task. `[]` stores nothing in Label Studio, whereas an empty prediction would stick."""
        if not (request.label_config or self.store.find(request.project)):
            raise KenmeiError("This project is new to kenmei, so the request needs its label_config.")
        project = events.ensure_config(self.store, request.project, request.label_config)
        context = request.params and request.params.context
        marked = context.result if context else None
        predictions = self._predictor.predict(project.key, request.tasks, marked, self.settings.predict_seconds)
        version = events.version_name(project.announced)
        return [{**prediction, "model_version": version} if prediction else [] for prediction in predictions]

    def record(self, event: Event) -> None:
        key = events.record(self.store, event)
        if event.action == "START_TRAINING":
            self.queue.announce(key)
