"""Running the server on gunicorn."""

import logging
import socket
import tempfile
from pathlib import Path

from flask import Flask
from gunicorn.app.base import BaseApplication

from kenmei.server.access import is_loopback
from kenmei.server.app import create_app
from kenmei.server.child import keep_running
from kenmei.server.engine_link import THREADS, RemoteEngine
from kenmei.service import Service
from kenmei.settings import Settings
from kenmei.store.database import Store
from kenmei_models.errors import KenmeiError

log = logging.getLogger(__name__)


def check_free(host: str, port: int, option: str = "--port") -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise KenmeiError(
            f"Cannot listen on {host}:{port} ({error.strerror}). Choose another with {option}."
        ) from error


def serve(settings: Settings, *, worker: bool = True) -> None:
    host = settings.host.strip("[]")
    if not (is_loopback(host) or settings.secret):
        raise KenmeiError(
            f"On {host}, other machines could read your records and change your models. "
            "Set KENMEI_SECRET to a long random string, or leave --host at 127.0.0.1."
        )
    check_free(host, settings.port)
    Store(settings).engine.dispose()  # a fault in the database is told once, and plainly
    address = f"[{host}]:{settings.port}" if ":" in host else f"{host}:{settings.port}"

    class Server(BaseApplication):  # type: ignore[misc]
        def load_config(self) -> None:
            options = {
                "bind": address,
                "worker_class": "gthread",
                "threads": THREADS,
                "graceful_timeout": 3,
                "keepalive": 0,
                "loglevel": "warning",
                "control_socket_disable": True,
            }
            for name, value in options.items():
                self.cfg.set(name, value)

        def load(self) -> Flask:
            """After the fork."""
            self.private = tempfile.TemporaryDirectory(prefix="kenmei-")
            engine_socket = Path(self.private.name, "engine")
            app = create_app(Service(settings, RemoteEngine(engine_socket)))
            keep_running(settings, "engine", str(engine_socket))
            if worker:
                keep_running(settings, "worker")
            log.info("kenmei is at http://%s", address)
            return app

    Server().run()
