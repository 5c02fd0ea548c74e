"""A masked language model's word embeddings: growing them, and training only those that a collection uses."""

import math
from collections.abc import Sequence

import torch

from kenmei_models.encoder.device import device
from kenmei_models.encoder.network import Network


def _tables(network: Network) -> set[torch.Tensor]:
    """One if the input and the output are tied, and else two."""
    return {network.body.get_input_embeddings().weight, network.body.get_output_embeddings().weight}


@torch.no_grad()
def grow(network: Network, first: int, sources: Sequence[list[int]]) -> None:
    """New rows from `first` on. Each starts as the mean of its sources, so the network reads much as it did."""
    body = network.body
    body.resize_token_embeddings(max(first + len(sources), body.config.vocab_size), mean_resizing=False)
    for table in _tables(network):
        table.requires_grad_(False)
        for row, ids in enumerate(sources, first):
            table[row] = table[ids].mean(dim=0)
    if (bias := body.get_output_embeddings().bias) is not None:
        for row, ids in enumerate(sources, first):
            bias[row] = bias[ids].mean() - math.log(len(sources))  # together as likely as [UNK] was


class Shifted(torch.nn.Module):
    """A network with a learnt shift on some words (sorted ids). Updating the whole table would take most of a step."""

    def __init__(self, network: Network, words: Sequence[int]) -> None:
        super().__init__()
        self.network, self.words = network, torch.tensor(words, device=device())
        reading, writing = network.body.get_input_embeddings(), network.body.get_output_embeddings()
        self.shift = torch.nn.Parameter(torch.zeros(len(words), reading.embedding_dim, device=device()))
        self._hooks = reading.register_forward_hook(self._read), writing.register_forward_hook(self._write)

    def _read(self, _: torch.nn.Module, inputs: tuple[torch.Tensor], vectors: torch.Tensor) -> torch.Tensor:
        places = torch.searchsorted(self.words, inputs[0]).clamp(max=len(self.words) - 1)
        return vectors + self.shift[places] * (self.words[places] == inputs[0])[..., None]

    def _write(self, _: torch.nn.Module, inputs: tuple[torch.Tensor], logits: torch.Tensor) -> torch.Tensor:
        return logits.index_add(1, self.words, (inputs[0] @ self.shift.T).to(logits.dtype))

    @torch.no_grad()
    def merge(self) -> None:
        """Leaves an ordinary network, with the shifts in its table."""
        for hook in self._hooks:
            hook.remove()
        for table in _tables(self.network):
            table[self.words] += self.shift
