"""Large vocabularies in the editor: the Taxonomy tag's apiUrl, and a search page. The browser calls these."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from flask import Blueprint, Response, abort, jsonify, render_template, request
from sqlalchemy import select

from kenmei.labelstudio import taxonomy
from kenmei.labelstudio.client import LabelStudio
from kenmei.labelstudio.config import Job
from kenmei.labelstudio.results import ticked
from kenmei.labelstudio.task_data import add_options, aliases
from kenmei.loop.plan import Plan
from kenmei.loop.sync import fetch_project
from kenmei.server.access import is_loopback, same_secret
from kenmei.server.words import words_for
from kenmei.service import Service
from kenmei.settings import LABEL_STUDIO
from kenmei.store.tables import Annotation, Task
from kenmei_models.errors import KenmeiError
from kenmei_models.subjects.vocabulary import Vocabulary

MAX_PICKS = 20
MAX_FOUND = 50


@dataclass(frozen=True)
class Subject:
    """What a request is about."""

    key: str
    job: Job
    vocabulary: Vocabulary
    task: Task | None


def blueprint(service: Service) -> Blueprint:
    routes = Blueprint("editor", __name__, url_prefix="/editor/<editor_key>/<int(max=999999999):number>/<control>")
    store, settings = service.store, service.settings

    def subject(editor_key: str, number: int, control: str) -> Subject:
        if not same_secret(editor_key, store.instance.editor_key):
            abort(403, "This address belongs to another kenmei. Copy the new one from `kenmei vocabulary`.")
        project = store.find(str(number)) or abort(404, "kenmei is not a model of this project.")
        plan = Plan(settings, project)
        job = plan.config.job(control) or abort(404, f"The labelling config has no control named {control}.")
        with store.read() as db:
            query = select(Task).where(
                Task.project == project.key, Task.handle == request.args.get("task", "?"), ~Task.deleted
            )
            return Subject(project.key, job, plan.vocabulary(job), db.scalars(query).first())

    @routes.after_request
    def admit_label_studio(response: Response) -> Response:
        connection = settings.connection()
        allowed = (
            settings.label_studio_browser_url,
            connection.url if connection else settings.label_studio_url or LABEL_STUDIO,
        )
        if request.origin and any(url and _same_site(url, request.origin) for url in allowed):
            response.access_control_allow_origin = request.origin
        response.headers.update({"Vary": "Origin", "Cache-Control": "no-store"})
        return response

    @routes.get("/tree")
    def tree(**place: Any) -> Response:
        about = subject(**place)
        if path := request.args.getlist("path"):
            return jsonify(items=taxonomy.branch(about.vocabulary, path[-1]) if path[-1] in about.vocabulary else [])
        wanted: list[str] = []
        if task := about.task:
            with store.read() as db:
                saved = db.scalars(
                    select(Annotation.result).where(Annotation.project == about.key, Annotation.task == task.id)
                )
                wanted = [
                    one for result in (*saved, task.shown or [], task.pushed) for one in ticked(result, about.job.name)
                ]
            wanted += [*task.picks, *aliases(about.job.candidates and task.data.get(about.job.candidates.key))]
        return jsonify(items=taxonomy.top(about.vocabulary, wanted))

    @routes.route("/search", methods=["GET", "POST"])
    def search(**place: Any) -> str:
        about = subject(**place)
        picked = request.form.get("heading", "")
        if request.method == "POST":
            if not about.task or picked not in about.vocabulary:
                abort(404, "That task or heading is unknown. Open the search from the task again.")
            pick(about, about.task, picked)
        query = request.args.get("q", "")[:200]
        found = taxonomy.search(about.vocabulary, query, MAX_FOUND)
        return render_template(
            "search.html", about=about, query=query, found=found, picked=picked, **words_for(request)
        )

    def pick(about: Subject, task: Task, heading_id: str) -> None:
        with store.write(about.key) as (db, _):
            row = db.get_one(Task, (about.key, task.id))
            row.picks = list(dict.fromkeys([heading_id, *row.picks]))[:MAX_PICKS]
        if about.job.candidates:
            if not (connection := settings.connection()):
                raise KenmeiError("Adding a candidate needs Label Studio's API. Set KENMEI_LABEL_STUDIO_TOKEN.")
            client = LabelStudio(connection)
            number = fetch_project(store, client, about.key).id
            add_options(client, number, task.id, about.job.candidates.key, about.vocabulary, [heading_id])

    return routes


def _same_site(url: str, origin: str) -> bool:
    """localhost and 127.0.0.1 are one machine."""

    def site(address: str) -> tuple[str, str]:
        scheme, netloc = urlsplit(address)[:2]
        host, _, port = netloc.rpartition(":")
        return scheme, f"loopback:{port}" if is_loopback(host) else netloc.lower()

    return site(url) == site(origin)
