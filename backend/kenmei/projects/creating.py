"""A new project in Label Studio, with kenmei connected."""

import json
import re
from collections.abc import Sequence

import httpx

from kenmei.formats.records import Record
from kenmei.labelstudio.client import LabelStudio, LabelStudioError
from kenmei.labelstudio.config import RECORD_ID, is_own_key
from kenmei.labelstudio.layout import Control, write_config
from kenmei.labelstudio.messages import Json
from kenmei.loop.events import EVENTS
from kenmei.loop.link import UNCERTAINTY
from kenmei.loop.plan import Plan
from kenmei.pages import is_html
from kenmei.projects.importing import send_tasks, to_tasks
from kenmei.projects.library import install_model, install_vocabulary
from kenmei.projects.wishes import Wanted
from kenmei.settings import Settings
from kenmei.store.database import Store
from kenmei.store.tables import Project
from kenmei_models.errors import KenmeiError

TITLE = "kenmei"


def create_project(
    settings: Settings,
    client: LabelStudio,
    title: str,
    records: Sequence[Record],
    text: Sequence[str],
    jobs: Sequence[Wanted],
) -> int:
    """Gives the project's id. If anything fails, no project is left behind."""
    store = Store(settings)
    _check_server(settings, store)
    controls = [Control(job.name, job.kind, job.vocabulary) for job in jobs]
    keys = _text_keys(text, [job.name for job in jobs])
    extra: Json = {
        "vocabulary": {
            one.name: install_vocabulary(settings, store, one.vocabulary) for one in controls if one.kind != "spans"
        },
        "model": {job.name: install_model(settings, job.model) for job in jobs if job.model},
        "columns": keys | {job.name: job.column for job in jobs},
        "preset": settings.preset,
    }
    extra = {name: value for name, value in extra.items() if value}

    def config(number: int) -> str:
        return write_config(list(keys), controls, editor_url(settings, store, number), html=is_html(text[-1:]))

    tasks = to_tasks(Plan(settings, Project(key="0", number=0, seen_at=0, config=config(0), settings=extra)), records)
    sampling = {"sampling": UNCERTAINTY} if settings.order == "useful" else {}
    body = {"title": title[:50].ljust(3, "_"), "label_config": config(0), **sampling}
    number: int = client.call("POST", "/api/projects/", body)["id"]
    try:
        if config(number) != config(0):
            client.call("PATCH", f"/api/projects/{number}/", {"label_config": config(number)})
        _connect(settings, client, number, extra)
        send_tasks(client, number, tasks)
    except BaseException:
        client.call("DELETE", f"/api/projects/{number}/")
        raise
    return number


def editor_url(settings: Settings, store: Store, number: int | str) -> str:
    return f"{(settings.browser_url or settings.own_url).rstrip('/')}/editor/{store.instance.editor_key}/{number}"


def _check_server(settings: Settings, store: Store) -> None:
    url = settings.own_url
    if not re.search(r"[.:]|^localhost$", httpx.URL(url).host):
        raise KenmeiError(f"Label Studio sends no events to {url}: its host has no dot. Use one like kenmei.internal.")
    try:
        instance = httpx.get(f"{url}/health", timeout=10, trust_env=False).json()["instance"]
    except (httpx.HTTPError, ValueError, KeyError, TypeError) as error:
        raise KenmeiError(
            f"kenmei does not answer at {url}. Start `kenmei serve`, or give its address with --url."
        ) from error
    if instance != store.instance.id:
        raise KenmeiError(
            f"The kenmei at {url} keeps its state elsewhere. Run this command with that server's KENMEI_HOME."
        )


def _text_keys(columns: Sequence[str], taken: Sequence[str]) -> dict[str, str]:
    """The editor reads only ASCII letters, digits and _ as a field's name."""
    keys = {}
    for place, column in enumerate(columns, 1):
        usable = (
            re.fullmatch(r"[A-Za-z]\w*", column, re.ASCII)
            and not is_own_key(column)
            and column not in (*taken, RECORD_ID)
        )
        keys[column if usable else f"text_{place}"] = column
    return keys


def _connect(settings: Settings, client: LabelStudio, number: int, extra: Json) -> None:
    secret = settings.secret.get_secret_value() if settings.secret else None
    body: Json = {"project": number, "url": settings.own_url, "title": TITLE, "is_interactive": True}
    body["extra_params"] = json.dumps(extra, ensure_ascii=False)
    if secret:
        body |= {"auth_method": "BASIC_AUTH", "basic_auth_user": TITLE, "basic_auth_pass": secret}
    try:
        client.call("POST", "/api/ml/", body)
    except LabelStudioError as error:
        advice = (
            "For a local backend, start Label Studio with ML_BLOCK_LOCAL_IP=false and SSRF_PROTECTION_ENABLED=false."
            if error.status == 403
            else "Check that it can reach that address (--url), and that KENMEI_SECRET here is the server's."
        )
        raise KenmeiError(f"Label Studio could not connect to {settings.own_url}. {advice} ({error})") from error
    # Label Studio's own webhook carries no password, and repeats every imported task.
    for hook in client.call("GET", "/api/webhooks/", project=number):
        headers = {"Authorization": f"Bearer {secret}"} if secret else {}
        client.call(
            "PATCH",
            f"/api/webhooks/{hook['id']}/",
            {"headers": headers, "send_for_all_actions": False, "actions": EVENTS},
        )
