"""What the benchmarks share. Import it first: it sets up threads before NumPy and torch load."""

import os
import random
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

from kenmei import runtime

runtime.prepare()

DATA = Path(__file__).parents[2] / "shared" / "data"
SECTIONS, CLASSES = "ndc9-vocabulary/sections.tsv", "ndc9-vocabulary/vocabulary.tsv"
KENMEI = sys.executable, "-m", "kenmei"
GND, BUILDINGS = "tib-core-gnd/vocabulary.tsv", "bunkazai-buildings"


def seconds(work, *arguments) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def settle(server: subprocess.Popen) -> None:
    """Waits until a server has finished its background work."""
    family = [psutil.Process(server.pid), *psutil.Process(server.pid).children(recursive=True)]
    while sum(process.cpu_percent(0.5) for process in family) > 25:
        pass


def records(folder: str, split: str) -> list[dict]:
    from kenmei.formats.records import read_records

    return [record.fields for record in read_records(DATA / folder / f"{split}.jsonl.gz")]


def spliced(texts: list[str], count: int) -> list[str]:
    """Distinct texts: the real ones, and if they are too few, the first half of one with the second of another."""
    made, draw = dict.fromkeys(texts[:count]), random.Random(0)
    while len(made) < count:
        one, other = draw.sample(texts, 2)
        made[one[: len(one) // 2] + other[len(other) // 2 :]] = None
    return list(made)


@contextmanager
def new_home() -> Iterator[Path]:
    """Empty but for the cache of kept vectors: those of vocabularies and accepted records."""
    from kenmei.settings import Settings

    (cache := Settings.load().cache.parent).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as home:
        Path(home, "cache").symlink_to(cache)
        yield Path(home)


@contextmanager
def listening(*arguments: object, **variables: str) -> Iterator[tuple[httpx.Client, subprocess.Popen, float]]:
    """Runs Python with a free port as its last argument. Gives a client, the process and the seconds to /health."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    http = httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=100)
    command, start = [sys.executable, *map(str, arguments), str(port)], time.monotonic()
    with subprocess.Popen(command, env=os.environ | variables, stdout=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with suppress(httpx.ConnectError):
                    http.get("/health")
                    break
                time.sleep(0.02)
            yield http, server, time.monotonic() - start
        finally:
            server.terminate()


def serving(home: Path, **variables: str):
    arguments = "-m", "kenmei", "serve", "--preset", "multilingual", "--port"
    return listening(*arguments, KENMEI_HOME=str(home), KENMEI_AUTO_TRAIN="false", **variables)


def gigabytes(server: subprocess.Popen) -> float:
    """The memory of a process and all below it."""
    family = [psutil.Process(server.pid), *psutil.Process(server.pid).children(recursive=True)]
    return sum(process.memory_info().rss for process in family) / 2**30


def settings_of(assignments: list[str]) -> dict[str, str]:
    return {"preset": "multilingual"} | dict(assignment.split("=") for assignment in assignments)


def spread(scores: list[float]) -> str:
    return f"{statistics.mean(scores):.3f} ± {statistics.pstdev(scores):.3f}"


def print_row(*cells: object, header: bool = False) -> None:
    shown = ("–" if cell is None else f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(shown)} |" + f"\n{'|---' * len(cells)}|" * header, flush=True)
