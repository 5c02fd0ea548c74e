"""The routes that Label Studio calls."""

import json
from typing import Any

from flask import Blueprint, request

from kenmei.labelstudio.messages import Event, Json, Predict, Setup
from kenmei.service import Service
from kenmei_models.errors import KenmeiError


def _body() -> Any:
    try:
        return json.loads(request.get_data(cache=False), parse_constant=lambda _: None)
    except (ValueError, RecursionError) as error:
        reason = error.msg if isinstance(error, json.JSONDecodeError) else "it is not UTF-8, or is nested too deeply"
        raise KenmeiError(f"The request body is not JSON: {reason}.") from None


def blueprint(service: Service) -> Blueprint:
    routes = Blueprint("protocol", __name__)

    @routes.get("/health")
    def health() -> Json:
        return {"status": "UP", "model_class": "kenmei", "instance": service.store.instance.id}

    @routes.post("/setup")
    def setup() -> Json:
        return {"model_version": service.set_up(Setup.model_validate(_body()))}

    @routes.post("/predict")
    def predict() -> Json:
        return {"results": service.predict(Predict.model_validate(_body()))}

    @routes.post("/webhook")
    def webhook() -> Json:
        service.record(Event.model_validate(_body()))
        return {"status": "ok"}

    return routes
