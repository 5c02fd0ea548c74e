"""The engine in a process of its own: loading a model holds Python's lock for seconds at a time."""

import logging
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Client, Connection, Listener
from pathlib import Path
from typing import Any

from kenmei.labelstudio.messages import Json
from kenmei.service import Predictor

log = logging.getLogger(__name__)

GRACE = 5
THREADS = 64  # requests that wait for a model must leave room for /health


class RemoteEngine:
    """`socket` lies in a folder that only this user can enter."""

    def __init__(self, socket: Path) -> None:
        self._socket = str(socket)

    def predict(self, key: str, tasks: list[Any], marked: list[Json] | None, seconds: float) -> list[Json | None]:
        deadline = time.monotonic() + seconds
        slim = [{name: task.get(name) for name in ("id", "data")} if isinstance(task, dict) else None for task in tasks]
        while (left := deadline - time.monotonic()) > 0:
            try:
                with Client(self._socket) as connection:
                    connection.send((key, slim, marked, left))
                    with suppress(EOFError):
                        if connection.poll(left + GRACE):
                            return connection.recv()
                    break
            except RecursionError:
                break
            except OSError:  # it is starting
                time.sleep(0.1)
        return [None] * len(tasks)


def serve_engine(engine: Predictor, socket: Path) -> None:
    def answer(connection: Connection) -> None:
        try:
            with connection, suppress(OSError, EOFError):
                connection.send(engine.predict(*connection.recv()))
        except Exception:
            log.exception("A request for predictions failed.")

    socket.unlink(missing_ok=True)
    # The threads last, since torch sets up its helpers and buffers for each.
    with Listener(str(socket), backlog=128) as listener, ThreadPoolExecutor(THREADS) as threads:
        while True:
            threads.submit(answer, listener.accept())
