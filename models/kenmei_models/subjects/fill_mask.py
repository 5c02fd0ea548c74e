"""The BSH paper's zero-shot method: the words that BERT puts in a prompt's gap, against each heading's words."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch

from kenmei_models.encoder.device import on_device
from kenmei_models.encoder.frozen import unit
from kenmei_models.encoder.network import Ids, Network, batches
from kenmei_models.storage import read_json, write_json
from kenmei_models.subjects.candidates import Index

PROMPT = ("以上の内容は", "に関するものである。")
WORDS = 5
MAX_TOKENS = 256
FILE = "fill-mask.json"


class FillMask:
    def __init__(self, encoder: str) -> None:
        self._name = encoder
        self._network = Network(encoder, masked=True)
        self._table = self._network.body.get_input_embeddings().weight.detach().float().cpu().numpy()

    def rows(self, texts: Sequence[str]) -> list[list[int]]:
        return self._network.tokenizer.ids(texts)

    @torch.no_grad()
    def _predicted(self, texts: Sequence[Ids]) -> np.ndarray:
        """The embeddings of the likeliest words, weighted by their probabilities."""
        network = self._network
        before, after = network.tokenizer.ids(PROMPT)
        prompt = [*before, network.tokenizer.mask_id, *after]
        room = min(MAX_TOKENS, network.max_tokens) - len(prompt)
        rows = [[*ids[:room], *prompt] for ids in texts]
        vectors = np.zeros((len(rows), self._table.shape[1]), np.float32)
        for batch in batches([len(row) for row in rows], 2048):
            gaps = [(line, len(rows[place]) - len(after) - 1) for line, place in enumerate(batch)]
            weights, words = network.fill([rows[place] for place in batch], gaps).softmax(dim=1).cpu().topk(WORDS)
            vectors[batch] = np.einsum("bw,bwd->bd", weights.numpy(), self._table[words.numpy()])
        return unit(vectors)

    def scorer(self, texts: Sequence[Ids], index: Index) -> Callable[[Sequence[int]], torch.Tensor]:
        labels = self._network.tokenizer.ids([heading.label for heading in index.vocabulary])
        headings, vectors = unit(np.array([self._table[ids].sum(axis=0) for ids in labels])), self._predicted(texts)

        def scores(rows: Sequence[int]) -> torch.Tensor:
            cosines = vectors[list(rows)] @ headings.T
            return on_device(cosines / (cosines.std(axis=1, keepdims=True) + 1e-6), np.float32).log_softmax(dim=1)

        return scores

    def save(self, folder: Path) -> None:
        folder.mkdir()
        write_json(folder / FILE, self._name)

    @classmethod
    def load(cls, folder: Path) -> "FillMask":
        return cls(read_json(folder / FILE, str))
