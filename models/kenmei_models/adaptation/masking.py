"""Masked-language-model training as a course for the training loop."""

import random
from collections.abc import Sequence

import torch
from torch.nn.functional import cross_entropy

from kenmei_models.adaptation.embeddings import Shifted
from kenmei_models.encoder.device import device
from kenmei_models.encoder.network import Ids, Network, batches
from kenmei_models.encoder.training import Course
from kenmei_models.encoder.windows import windows

HIDDEN = 0.15
MASKED, REPLACED = 0.8, 0.1  # of the hidden tokens; the rest stay as they are
EPOCHS = 10
RATES = 5e-5, 3e-4  # of the body and the word embeddings
MAX_HELD_OUT = 200  # windows


class Masking:
    def __init__(self, network: Network, taught: Sequence[str], held_out: Sequence[str]) -> None:
        self._network = network
        self._taught, self._held_out = self._rows(taught), self._rows(held_out)[:MAX_HELD_OUT]
        self._words = sorted({token for row in self._taught for token in row})
        self.learner = Shifted(network, self._words)

    def course(self, seed: int) -> Course[None]:
        chance = random.Random(seed)
        return Course(
            self.learner,
            [(row, None) for row in self._taught],
            lambda rows, _: self._losses(rows, chance).mean(),
            lambda: -self.held_out_loss(),
            EPOCHS,
            *RATES,
        )

    @torch.no_grad()
    def held_out_loss(self) -> float:
        """In nats a hidden token. The same tokens are hidden every time."""
        chance, rows = random.Random(0), self._held_out
        groups = ([rows[index] for index in batch] for batch in batches([len(row) for row in rows], 2048))
        return torch.cat([self._losses(group, chance) for group in groups]).mean().item()

    def _rows(self, texts: Sequence[str]) -> list[Ids]:
        all_ids = self._network.tokenizer.ids(texts)
        return [ids[window.seen] for ids in all_ids for window in windows(len(ids), self._network)]

    def _losses(self, rows: Sequence[Ids], chance: random.Random) -> torch.Tensor:
        gaps = [
            (line, place)
            for line, row in enumerate(rows)
            for place in chance.sample(range(len(row)), max(1, round(HIDDEN * len(row))))
        ]
        shown = [list(row) for row in rows]
        for line, place in gaps:
            if (draw := chance.random()) < MASKED:
                shown[line][place] = self._network.tokenizer.mask_id
            elif draw < MASKED + REPLACED:
                shown[line][place] = chance.choice(self._words)
        wanted = torch.tensor([rows[line][place] for line, place in gaps], device=device())
        return cross_entropy(self._network.fill(shown, gaps), wanted, reduction="none")
