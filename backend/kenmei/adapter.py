"""kenmei as a model of `label-studio-ml`, for those who run their backends with that package.

from label_studio_ml.api import init_app
from kenmei.adapter import KenmeiModel

app = init_app(model_class=KenmeiModel)
"""

import subprocess
import sys
import threading
from functools import cache
from typing import Any

from label_studio_ml import api
from label_studio_ml.model import LabelStudioMLBase

from kenmei.labelstudio.messages import Event, Predict, Setup
from kenmei.loop import events
from kenmei.loop.engine import Engine
from kenmei.server.child import keep_running
from kenmei.service import Service
from kenmei.settings import Settings

_starting = threading.Lock()


@cache
def _start() -> Service:
    settings = Settings.load()
    keep_running(settings, "worker")
    return Service(settings, Engine(settings))


def _service() -> Service:
    """One for the process: the package may build a model object for every request."""
    with _starting:
        return _start()


def _number(project: Any) -> str:
    """Release 2 names a project by its id alone in events, so the id is the key everywhere."""
    return str(project).partition(".")[0]


def _event(action: str, data: Any) -> Event:
    return Event.model_validate({**data, "action": action, "project": {**data["project"], "created_at": None}})


class KenmeiModel(LabelStudioMLBase):  # type: ignore[misc]
    TRAIN_EVENTS = (*events.EVENTS, "START_TRAINING")

    def setup(self) -> None:
        """Release 2 calls this from the constructor."""
        if self.project_id and self.label_config:
            body = {"project": _number(self.project_id), "schema": self.label_config, "extra_params": self.extra_params}
            self.set("model_version", _service().set_up(Setup.model_validate(body)))

    def predict(self, tasks: list[Any], context: Any = None, **_: Any) -> list[Any]:
        project = getattr(self, "project_id", None) or (tasks and tasks[0]["project"]) or 0
        body = {
            "project": _number(project),
            "label_config": self.label_config,
            "tasks": tasks,
            "params": {"context": context},
        }
        predictions = _service().predict(Predict.model_validate(body))
        for prediction in filter(None, predictions):
            assert isinstance(prediction, dict)
            del prediction["model_version"]  # the package names the version in /setup, and Label Studio then uses that
        return predictions

    def fit(self, *given: Any, event: str | None = None, data: Any = None, **_: Any) -> dict[str, Any]:
        """Release 2 passes the event and its data by position, and release 1 by name."""
        if event:  # in a fork, which must not use its parent's database connections
            body = _event(event, data).model_dump_json()
            subprocess.run([sys.executable, "-P", "-m", events.__name__], input=body.encode(), check=True)
        elif len(given) == 2:
            _service().record(_event(*given))
        return {"status": "ok"}


api.TRAIN_EVENTS = KenmeiModel.TRAIN_EVENTS  # release 2 filters by this list, and its own lacks the deletions
