"""Where the networks run, and in which precision."""

import time
from functools import cache

import torch


@cache
def device() -> torch.device:
    torch.backends.cuda.enable_cudnn_sdp(False)  # it plans anew for every shape, and few batches share one
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@cache
def compute_dtype() -> torch.dtype:
    """Sixteen bits where the hardware computes in them natively."""
    if device().type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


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
