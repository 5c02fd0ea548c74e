"""Prometheus metrics: this server's answer times, and every project's state."""

import time
from collections.abc import Iterator

from flask import Blueprint, Response, g, request
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from kenmei.loop.status import project_status
from kenmei.service import Service

BUCKETS = (0.01, 0.05, 0.15, 0.5, 1, 3, 10, 30, 100)  # 1, 3 and 100 are Label Studio's limits


class Projects(Collector):
    def __init__(self, service: Service) -> None:
        self._store, self._settings = service.store, service.settings

    def collect(self) -> Iterator[GaugeMetricFamily]:
        tasks, accepted, training, faults = (
            GaugeMetricFamily(f"kenmei_{name}", meaning, labels=["project"])
            for name, meaning in {
                "tasks": "Tasks that kenmei knows.",
                "annotations": "Accepted annotations.",
                "training": "1 while a fine-tuning runs or waits.",
                "faults": "Faults that the status page names.",
            }.items()
        )
        version, acceptance = (
            GaugeMetricFamily(f"kenmei_{name}", meaning, labels=["project", "job"])
            for name, meaning in {
                "live_version": "The fine-tuned version that serves, or 0.",
                "acceptance": "The share of recent suggestions accepted unchanged.",
            }.items()
        )
        for project in self._store.projects():
            status, key = project_status(self._store, self._settings, project), project.key
            tasks.add_metric([key], status.tasks)
            accepted.add_metric([key], status.accepted)
            training.add_metric([key], status.active_run is not None)
            faults.add_metric([key], len(status.faults))
            for job in status.jobs:
                version.add_metric([key, job.name], job.live or 0)
                if job.acceptance is not None:
                    acceptance.add_metric([key, job.name], job.acceptance)
        yield from (tasks, accepted, training, faults, version, acceptance)


def blueprint(service: Service) -> Blueprint:
    routes, registry = Blueprint("metrics", __name__), CollectorRegistry()
    registry.register(Projects(service))
    seconds = Histogram(
        "kenmei_request_seconds", "Answer times.", ["route", "status"], registry=registry, buckets=BUCKETS
    )

    @routes.before_app_request
    def start() -> None:
        g.started_at = time.perf_counter()

    @routes.after_app_request
    def finish(response: Response) -> Response:
        if request.url_rule and "started_at" in g:  # a refused request never got that far
            seconds.labels(request.url_rule.rule, response.status_code).observe(time.perf_counter() - g.started_at)
        return response

    @routes.get("/metrics")
    def metrics() -> Response:
        return Response(generate_latest(registry), content_type=CONTENT_TYPE_LATEST)

    return routes
