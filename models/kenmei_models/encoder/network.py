"""A transformer with its tokenizer, and the one batching path."""

import hashlib
import logging
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModel, AutoModelForMaskedLM, AutoTokenizer
from transformers.utils import logging as transformers_logging

from kenmei_models.encoder.device import compute_dtype, device, fitting, on_device, on_gpu
from kenmei_models.encoder.graphs import GRAPH_TOKENS, graphs_of
from kenmei_models.encoder.tokenizer import Tokenizer
from kenmei_models.errors import KenmeiError

log = logging.getLogger(__name__)
transformers_logging.set_verbosity_error()
transformers_logging.disable_progress_bar()

Ids = Sequence[int]
BATCH_TOKENS = {"cpu": 2048, "cuda": 32_768}
FIXED_ON_CPU = 1 / 3
HEAD_FILE = "head.safetensors"


class Network(torch.nn.Module):
    """Maps token ids to one vector a token, through a linear head if it has been given one."""

    def __init__(self, name: str, *, depth: float = 1.0, trainable: bool = False, masked: bool = False) -> None:
        super().__init__()
        dtype = torch.float32 if trainable else compute_dtype()
        tokenizer, self.body = load_pretrained(name, dtype, AutoModelForMaskedLM if masked else AutoModel)
        self.tokenizer = Tokenizer(tokenizer)
        self.head: torch.nn.Module = torch.nn.Identity()
        config = self.body.config
        self.width: int = config.hidden_size
        self.max_tokens: int = min(config.max_position_embeddings, 512) - 4  # special tokens and RoBERTa's offset
        self.layers: int = config.num_hidden_layers
        if depth < 1:
            del self._stack[max(1, round(depth * self.layers)) :]
        # The word embeddings are most of the weights, and updating them would take most of a step on a CPU.
        self.body.get_input_embeddings().requires_grad_(False)
        if not on_gpu() and (trainable or dtype == torch.bfloat16):
            self.body.set_attn_implementation("eager")  # the fused kernel is slower at these lengths
        self.to(device()).eval()
        self._graphs = None if trainable else graphs_of(self.body)

    @property
    def _stack(self) -> torch.nn.ModuleList:
        return next(module for module in self.body.modules() if isinstance(module, torch.nn.ModuleList))

    @classmethod
    def for_fine_tuning(cls, name: str, *, masked: bool = False) -> "Network":
        """On a CPU, a step takes half as long without dropout and with the lowest layers left as they are."""
        network = cls(name, trainable=True, masked=masked)
        if not on_gpu():
            network.body.requires_grad_(False)
            network._stack[round(FIXED_ON_CPU * network.layers) :].requires_grad_(True)
            for module in network.body.modules():
                if isinstance(module, torch.nn.Dropout):
                    module.p = 0
        return network

    @cached_property
    def identity(self) -> str:
        return identity(self)

    def _inputs(self, rows: Sequence[Ids]) -> dict[str, torch.Tensor]:
        prefix, suffix = self.tokenizer.prefix, self.tokenizer.suffix
        lengths = np.array([len(prefix) + len(row) + len(suffix) for row in rows])
        filled = np.arange(lengths.max()) < lengths[:, None]
        ids = np.full(filled.shape, self.tokenizer.pad_id)
        ids[filled] = np.fromiter(chain.from_iterable(part for row in rows for part in (prefix, row, suffix)), int)
        both = on_device(np.stack([ids, filled]))
        return {"input_ids": both[0], "attention_mask": both[1]}

    def forward(self, rows: Sequence[Ids], *, pooled: bool) -> torch.Tensor:
        """Outputs for each row, or for each of its tokens, padded to the longest row."""
        inputs = self._inputs(rows)
        mask = inputs["attention_mask"]
        if self._graphs and mask.numel() <= GRAPH_TOKENS and torch.is_inference_mode_enabled():
            hidden = self._graphs(inputs["input_ids"], mask)
        else:
            hidden = self.body(**inputs)[0]
        if pooled:
            return self.head((hidden * mask[..., None].bool()).sum(1, dtype=torch.float32) / mask.sum(1, keepdim=True))
        return self.head(hidden[:, len(self.tokenizer.prefix) : hidden.shape[1] - len(self.tokenizer.suffix)].float())

    def fill(self, rows: Sequence[Ids], gaps: Sequence[tuple[int, int]]) -> torch.Tensor:
        """For a network loaded as `masked`: logits over its words, for each gap's row and token."""
        lines, tokens = torch.tensor(gaps, device=device()).T

        def only_gaps(_: torch.nn.Module, inputs: tuple[torch.Tensor]) -> torch.Tensor:
            return inputs[0][lines, tokens + len(self.tokenizer.prefix)]

        # Scoring every word at every token would cost more than the rest of the network.
        with self.body.get_output_embeddings().register_forward_pre_hook(only_gaps):
            return self.body(**self._inputs(rows))[0].float()

    def read(self, rows: Sequence[Ids]) -> list[np.ndarray]:
        """The outputs for each token of any number of rows."""
        outputs = {
            place: output[: len(rows[place])]
            for places, padded in self._run(rows, lambda batch: self(batch, pooled=False).float().cpu())
            for place, output in zip(places, padded.numpy(), strict=True)
        }
        return [outputs[place] for place in range(len(rows))]

    def pool(self, rows: Sequence[Ids]) -> torch.Tensor:
        """The output for each of any number of rows. A GPU works on one batch while the next is put together."""
        parts = self._run(rows, lambda batch: self(batch, pooled=True))
        order = np.argsort([place for places, _ in parts for place in places])
        return torch.cat([outputs for _, outputs in parts])[on_device(order)]

    @torch.inference_mode()
    def _run(
        self, rows: Sequence[Ids], work: Callable[[list[Ids]], torch.Tensor]
    ) -> list[tuple[Sequence[int], torch.Tensor]]:
        """In batches of similar length, each with the places of its rows."""
        return [
            part
            for batch in batches([len(row) for row in rows], BATCH_TOKENS[device().type])
            for part in fitting(lambda places: (places, work([rows[place] for place in places])), batch)
        ]

    def frozen(self) -> "Network":
        """After training: the same network in the precision that it is served in."""
        self._graphs = graphs_of(self.body.to(compute_dtype()))
        return self.requires_grad_(False).eval()

    def save(self, folder: Path) -> None:
        """An ordinary Hugging Face folder, with the head in a file of its own."""
        self.body.save_pretrained(folder)
        self.tokenizer.save(folder)
        if isinstance(self.head, torch.nn.Linear):
            save_file(self.head.state_dict(), folder / HEAD_FILE)

    @classmethod
    def load(cls, folder: Path) -> "Network":
        network = cls(str(folder))
        if (folder / HEAD_FILE).exists():
            weights = load_file(folder / HEAD_FILE)
            outputs, inputs = weights["weight"].shape
            network.head = torch.nn.Linear(inputs, outputs, device=device())
            network.head.load_state_dict(weights)
        return network


def batches(lengths: Sequence[int], tokens: int) -> Iterator[list[int]]:
    """Indices in order of length, in groups that hold at most `tokens` once padded."""
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) + 1) * (lengths[index] + 2) > tokens:
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch


def identity(module: torch.nn.Module) -> str:
    """Changes with the weights, whatever the folder or hub name."""
    digest = hashlib.blake2b(digest_size=8)
    for name, parameter in module.named_parameters():
        if "pooler" not in name:  # it is not used, and is drawn at random where a checkpoint lacks it
            digest.update(parameter.detach().flatten()[:64].float().cpu().numpy().tobytes())
    return digest.hexdigest()


def load_pretrained(name: str, dtype: torch.dtype, auto_class: Any) -> tuple[Any, Any]:
    """A model that is on this machine is used as it is, so it never changes by itself and needs no network."""
    loaders: list[Callable[..., Any]] = [
        lambda **where: AutoTokenizer.from_pretrained(name, trust_remote_code=False, **where),
        # On a GPU, transformers would fetch kernels from the hub and run them.
        lambda **where: auto_class.from_pretrained(
            name, dtype=dtype, trust_remote_code=False, use_kernels=False, **where
        ),
    ]
    try:
        try:
            body, tokenizer = (load(local_files_only=True) for load in reversed(loaders))
        except OSError:
            if not Path(name).exists():
                log.info("Downloading %s. This happens once.", name)
            tokenizer, body = (load() for load in loaders)
    except (OSError, ValueError) as error:
        raise KenmeiError(
            f"Cannot load the model {name!r}: {str(error).splitlines()[0]} "
            "Check the name and the connection to the model hub, or choose another preset."
        ) from error
    return tokenizer, body
