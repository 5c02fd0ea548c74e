"""How a command finds its project and its Label Studio."""

import logging
from typing import Any

from kenmei.labelstudio.client import LabelStudio, LabelStudioError
from kenmei.loop.plan import Plan
from kenmei.loop.sync import reconcile
from kenmei.settings import Settings
from kenmei.store.database import Store
from kenmei_models.errors import KenmeiError

log = logging.getLogger(__name__)


def connect(settings: Settings, *, remember: bool = False) -> LabelStudio:
    """`remember` saves a connection that works, for the server and for later commands."""
    if not (connection := settings.connection()):
        raise KenmeiError("Give Label Studio's token (Account & Settings) with --token or KENMEI_LABEL_STUDIO_TOKEN.")
    client = LabelStudio(connection)
    client.call("GET", "/api/current-user/whoami")
    if remember:
        settings.save_connection(connection)
    return client


def open_project(name: str | None, *, reconciled: bool = False, **given: Any) -> tuple[Store, Plan]:
    """The named project, or the only one."""
    settings = Settings.load(**given)
    store = Store(settings)
    projects = store.projects()
    project = store.find(name) if name else projects[0] if len(projects) == 1 else None
    if not project:
        known = ", ".join(f"{one.number} ({one.title})" for one in projects) or f"there is none in {settings.home}"
        raise KenmeiError(f"Name a project that uses kenmei with --project: {known}.")
    if reconciled and settings.connection():
        try:
            reconcile(store, connect(settings), project.key)
        except LabelStudioError as error:
            log.warning("Using the stored annotations, which may lack the latest. %s", error)
    return store, Plan(settings, store.project(project.key))
