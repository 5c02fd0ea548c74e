"""The status page and its buttons."""

import time

from flask import Blueprint, Response, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from kenmei.loop import triggers
from kenmei.loop.notices import describe
from kenmei.loop.status import project_status
from kenmei.server.words import words_for
from kenmei.service import Service
from kenmei.store import runs, versions


def blueprint(service: Service) -> Blueprint:
    routes = Blueprint("status", __name__)
    store, settings = service.store, service.settings

    @routes.app_template_filter("date")
    def date(seconds: float) -> str:
        return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))

    @routes.app_template_filter("percent")
    def percent(share: float | None) -> str:
        return "–" if share is None else f"{share:.0%}"

    @routes.get("/")
    def page() -> Response:
        connection = settings.connection()
        html = render_template(
            "status.html",
            projects=[project_status(store, settings, project) for project in store.projects()],
            label_studio=(settings.label_studio_browser_url or (connection.url if connection else "")).rstrip("/"),
            describe=describe,
            **words_for(request),
        )
        return Response(html.encode(errors="replace"), mimetype="text/html")

    @routes.post("/projects/<key>/<any(train, cancel, promote, rollback):action>")
    def act(key: str, action: str) -> ResponseReturnValue:
        key = (store.find(key) or abort(404, "There is no such project.")).key
        match action:
            case "train":
                triggers.ask(store, key)
                service.queue.announce(key)
            case "cancel":
                runs.cancel(store, key)
            case "promote":
                versions.promote(store, key, request.form.get("version", type=int))
            case "rollback":
                versions.roll_back(store, key, request.form.get("job"))
        return redirect(url_for(".page", lang=request.args.get("lang"), _anchor=f"project-{key}"), 303)

    return routes
