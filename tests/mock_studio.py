"""A stand-in for the part of Label Studio's API that keeps a project's open tasks fresh."""

import json
import logging
import threading
import time
from contextlib import contextmanager

from flask import Flask, request
from werkzeug.serving import make_server

from backend import CREATED

STAMP = CREATED.isoformat()


class MockStudio:
    """One project, whose tasks are numbered from 1."""

    def __init__(self, config, records, pause=0):
        self.config, self.pause = config, pause
        self.tasks = [
            {"id": number, "updated_at": STAMP, "annotations": [], "predictions": [], **record}
            for number, record in enumerate(records, 1)
        ]
        self.listed = self.recounted = 0
        self.files, self.asked_for, self.predicted, self.senders = {}, [], 0, set()

    def _list(self):
        filters = json.loads(request.args.get("query", "{}")).get("filters", {"conjunction": "or", "items": []})
        values = [one["value"] for one in filters["items"]]
        if filters["conjunction"] == "or":
            found = [self.tasks[number - 1] for number in values]
        elif filters["items"][-1]["type"] == "Datetime":  # users change nothing here
            found = []
        else:
            found = self.tasks[values[0] : values[0] + int(request.args["page_size"])]
            self.listed += len(found)
        return {"tasks": found, "total": len(self.tasks)}

    def _add(self, predictions):
        time.sleep(self.pause * len(predictions))
        for one in predictions:
            self.tasks[one["task"] - 1]["predictions"].append(one | {"id": one["task"]})
        self.predicted += len(predictions)
        self.senders.add(request.headers["Authorization"])
        return {"created": len(predictions)}

    def _import(self):
        self.recounted += len(self.tasks)
        return self._add(request.json)

    def _file(self, path):
        self.asked_for.append(path)
        return self.files.get(path) or ("", 500)

    @contextmanager
    def running(self):
        project = {"id": 1, "title": "蔵書", "created_at": STAMP, "sampling": "Uniform"}
        routes = {
            "GET /api/projects/1/": lambda: project | {"label_config": self.config},
            "GET /api/ml/": lambda: [{"title": "kenmei", "model_version": "kenmei-1"}],
            "GET /api/tasks/": self._list,
            "PATCH /api/tasks/<int:n>/": lambda n: self.tasks[n - 1].update(request.json) or {},
            "PATCH /api/predictions/<int:n>/": lambda n: self.tasks[n - 1]["predictions"][0].update(request.json) or {},
            "POST /api/predictions/": lambda: self._add([request.json]),
            "POST /api/projects/1/import/predictions": self._import,
            "GET /<path:path>": self._file,
        }
        app = Flask(__name__)
        for route, view in routes.items():
            method, rule = route.split()
            app.add_url_rule(rule, route, view, methods=[method])
        logging.getLogger("werkzeug").setLevel(logging.WARNING)
        server = make_server("127.0.0.1", 0, app, threaded=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.port}"
        finally:
            server.shutdown()
