"""CUDA graphs. Launching a network's kernels one by one takes longer than a small batch takes to compute."""

import threading

import torch
from torch.nn.functional import pad
from transformers import PreTrainedModel

GRAPH_TOKENS = 2048
LENGTH_STEP = 32
ARCHITECTURES = ("bert", "modernbert")  # known never to wait for the GPU in mid-pass, which cannot be recorded

_lock = threading.Lock()  # a process can record one graph at a time, and a network's graphs share their memory


class Graphs:
    """A recorded pass through a frozen body for each rounded shape of batch."""

    def __init__(self, body: PreTrainedModel) -> None:
        self._body, self._longest = body, body.config.max_position_embeddings
        self._pool = torch.cuda.graph_pool_handle()
        self._recorded: dict[torch.Size, tuple[torch.cuda.CUDAGraph, torch.Tensor, torch.Tensor]] = {}

    def __call__(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        rows, length = ids.shape
        more = min(-length % LENGTH_STEP, self._longest - length), 2 ** (rows - 1).bit_length() - rows
        padded = pad(torch.stack([ids, mask]), (0, more[0], 0, more[1]))
        with _lock:
            if padded.shape not in self._recorded:
                self._recorded[padded.shape] = self._record(padded)
            graph, inputs, outputs = self._recorded[padded.shape]
            inputs.copy_(padded)
            graph.replay()
            return outputs[:rows, :length].clone()

    def _record(self, inputs: torch.Tensor) -> tuple[torch.cuda.CUDAGraph, torch.Tensor, torch.Tensor]:
        self._body(*inputs)  # libraries set themselves up on a first pass
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, self._pool, capture_error_mode="thread_local"):
            outputs = self._body(*inputs)[0]
        return graph, inputs, outputs


def graphs_of(body: PreTrainedModel) -> Graphs | None:
    return Graphs(body) if body.device.type == "cuda" and body.config.model_type in ARCHITECTURES else None
