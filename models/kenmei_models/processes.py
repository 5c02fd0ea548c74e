"""Spreading the work that needs no network over the cores."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from itertools import islice
from typing import Any, TypeVar

import torch

from kenmei_models.encoder.device import device
from kenmei_models.errors import KenmeiError

Job = TypeVar("Job")
Done = TypeVar("Done")
MAX_PROCESSES = 14
AHEAD = 2  # jobs that wait for each process

_work: Callable[[Any], Any]  # in a forked process


def suitable_count() -> int:
    """The networks need one core beside a GPU, and most of the cores without one. Only Linux forks safely."""
    if sys.platform != "linux" or multiprocessing.current_process().daemon:
        return 0
    cores = len(os.sched_getaffinity(0))
    return min(cores - 1 if device().type == "cuda" else cores // 4, MAX_PROCESSES)


def spread(work: Callable[[Job], Done], jobs: Iterator[Job], processes: int) -> Iterator[Done]:
    """Like `map`, in forked processes that share this one's memory. `work` must not touch the GPU."""
    # The first job builds what is built on first use, so that the processes inherit it.
    yield from map(work, islice(jobs, 1 if processes else None))
    if not processes:
        return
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
    torch.set_num_threads(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _do(job: Any) -> Any:
    return _work(job)
