"""Runs Label Studio and kenmei side by side until Ctrl-C."""

import logging
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx
from pydantic import SecretStr
from sqlalchemy import select

from kenmei.demo import label_studio
from kenmei.labelstudio.client import LabelStudio
from kenmei.projects.creating import create_project
from kenmei.projects.wishes import Wishes
from kenmei.server.launch import check_free
from kenmei.settings import Connection, Settings
from kenmei.store.database import Store
from kenmei.store.tables import LINED_UP, Note, Task
from kenmei_models.errors import KenmeiError

log = logging.getLogger(__name__)

DATA = Path(__file__).with_name("data")
TITLE = "kenmei demo (model-written records)"


def run_demo(settings: Settings, port: int, environment: Path | None) -> None:
    folder, url = settings.home / "demo", f"http://127.0.0.1:{port}"
    check_free("127.0.0.1", port, "--label-studio-port")
    check_free("127.0.0.1", settings.port)
    store = Store(settings)
    login = label_studio.Login.kept_in(folder / "login.json")
    connection = Connection(url=url, token=SecretStr(login.token))
    saved = settings.connection()
    if not saved or saved.token == connection.token:  # so that `kenmei init` adds projects to this Label Studio
        settings.save_connection(connection)
    program = label_studio.install(environment or folder / "label-studio")
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        log.info("Starting Label Studio and kenmei.")
        output = stack.enter_context((folder / "label-studio.log").open("wb"))
        arguments, variables = label_studio.command(program, folder / "data", port, login)
        studio = stack.enter_context(_running(arguments, env=variables, stdout=output, stderr=output, cwd=folder))
        ours = {"LABEL_STUDIO_URL": url, "LABEL_STUDIO_TOKEN": login.token, "PRESET": settings.preset or ""}
        variables = os.environ | {f"KENMEI_{name}": value for name, value in ours.items()}
        serve = [sys.executable, "-P", "-m", "kenmei", "serve", "--host", "127.0.0.1", "--port", str(settings.port)]
        server = stack.enter_context(_running(serve, env=variables))

        def wait_until(condition: Callable[[], bool]) -> None:
            while not condition():
                if studio.poll() is not None:
                    raise KenmeiError(f"Label Studio stopped. See {output.name}.")
                if server.poll() is not None:
                    raise KenmeiError("kenmei's server stopped. See the messages above.")
                time.sleep(0.3)

        wait_until(lambda: _is_up(url) and _is_up(settings.own_url))
        client = LabelStudio(connection)
        if not (number := _find_project(client)):
            log.info("Making the demo project and its first suggestions.")
            records, fields, jobs = Wishes(
                DATA / "records.jsonl", DATA / "subjects.tsv", regions=DATA / "regions.tsv"
            ).read()
            number = create_project(settings, client, TITLE, records, fields, jobs)
            key = client.project(number).key
            wait_until(lambda: _is_ready(store, key))
        print(
            f"\nThe demo is ready. Its records and labels are model-written.\n\n"
            f"  Label Studio  {url}/projects/{number}/data\n"
            f"  Email         {login.user}\n"
            f"  Password      {login.password}\n"
            f"  Status        {settings.own_url}/\n\n"
            f"Ctrl-C stops it all. Your work is kept in {settings.home}.",
            flush=True,
        )
        wait_until(lambda: False)


@contextmanager
def _running(arguments: list[str], **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    process = subprocess.Popen(arguments, stdin=subprocess.DEVNULL, **options)
    try:
        yield process
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
            process.wait(10)
        process.kill()


def _is_up(url: str) -> bool:
    with suppress(httpx.HTTPError):
        return httpx.get(f"{url}/health", trust_env=False).is_success
    return False


def _find_project(client: LabelStudio) -> int | None:
    """The first project of this Label Studio, whatever it has been renamed to."""
    projects = client.call("GET", "/api/projects/", ordering="id", page_size=1)["results"]
    return projects[0]["id"] if projects else None


def _is_ready(store: Store, key: str) -> bool:
    """Whether the first tasks have their suggestions, or the server has told why they cannot."""
    with store.read() as db:
        scored = db.scalars(select(Task.scored).where(Task.project == key, Task.score < LINED_UP)).all()
        return any(db.get(Note, (key, fault)) for fault in ("api", "model")) or (bool(scored) and min(scored) >= 0)
