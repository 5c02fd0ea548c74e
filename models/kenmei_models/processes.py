"""Spreading the work that needs no network over the cores."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from itertools import chain, islice
from typing import Any, TypeVar

from kenmei_models.encoder.device import on_gpu
from kenmei_models.errors import KenmeiError

Item = TypeVar("Item")
Done = TypeVar("Done")
CHUNK = 1024
MAX_PROCESSES = 14
AHEAD = 2  # jobs that wait for each process

_work: Callable[[Any], Any]  # in a forked process


def suitable_count() -> int:
    """Without a GPU, the networks leave too little else to do. Only Linux forks safely."""
    if not on_gpu() or sys.platform != "linux" or multiprocessing.current_process().daemon:
        return 0
    return min(len(os.sched_getaffinity(0)) - 1, MAX_PROCESSES)


def spread(work: Callable[[list[Item]], Done], items: Iterable[Item], processes: int) -> Iterator[Done]:
    """The work on each chunk, in forked processes if there are several. `work` must touch no network's weights."""
    items = iter(items)
    chunks = iter(lambda: list(islice(items, CHUNK)), [])
    first = list(islice(chunks, 2 if processes else 1))
    jobs = chain(first, chunks)
    if len(first) < 2:
        yield from map(work, jobs)
        return
    work(first[0][:1])  # builds what is built on first use, so that the processes inherit it
    waiting: deque[Future[Done]] = deque()
    with ProcessPoolExecutor(processes, multiprocessing.get_context("fork"), _begin, (work,)) as pool:
        try:
            for job in jobs:
                waiting.append(pool.submit(_do, job))
                if len(waiting) > AHEAD * processes:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
        except BrokenExecutor as error:
            raise KenmeiError("A process was killed, perhaps for lack of memory. Try --processes 0.") from error


def _begin(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    gc.freeze()  # collecting would copy the shared pages
    os.environ["TOKENIZERS_PARALLELISM"] = "false"  # its threads were not forked
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _do(job: Any) -> Any:
    return _work(job)
