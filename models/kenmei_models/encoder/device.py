"""Where the networks and the ranking run, and in which precision."""

import threading
import time
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar

import numpy as np
import torch

Item = TypeVar("Item")
Done = TypeVar("Done")

_starting = threading.Lock()


@cache
def device() -> torch.device:
    if not torch.cuda.is_available():
        return torch.device("cpu")
    torch.backends.cuda.enable_cudnn_sdp(False)  # it plans anew for every shape, and few batches share one
    with _starting:  # the library for linear algebra fails if two threads load it at once
        torch.linalg.cholesky_ex(torch.ones(1, 1, device="cuda"))
    return torch.device("cuda")


def on_gpu() -> bool:
    return device().type == "cuda"


def on_device(values: Any, dtype: type | None = None) -> torch.Tensor:
    """On a CPU, the tensor shares an array's memory."""
    return torch.from_numpy(np.asarray(values, dtype)).to(device(), non_blocking=True)


@cache
def compute_dtype() -> torch.dtype:
    """Sixteen bits where the hardware computes in them natively."""
    if on_gpu():
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


@cache
def cells() -> int:
    """The floats in one intermediate matrix: a hundredth of a GPU's memory, or what suits a CPU's caches."""
    return torch.cuda.get_device_properties(device()).total_memory // 400 if on_gpu() else 4_000_000


def fitting(work: Callable[[Sequence[Item]], Done], batch: Sequence[Item]) -> list[Done]:
    """The work on a batch, or on its halves if it does not fit in the GPU's memory."""
    try:
        return [work(batch)]
    except torch.OutOfMemoryError:
        if len(batch) == 1:
            raise
    return [*fitting(work, batch[: len(batch) // 2]), *fitting(work, batch[len(batch) // 2 :])]


@cache
def flops() -> float:
    """The measured speed of a matrix product of BERT's size."""
    left, right = (torch.ones(shape, device=device(), dtype=compute_dtype()) for shape in ((1024, 768), (768, 3072)))
    times = []
    for _ in range(5):
        start = time.perf_counter()
        (left @ right)[0, 0].item()
        times.append(time.perf_counter() - start)
    return 2 * 1024 * 768 * 3072 / min(times)
