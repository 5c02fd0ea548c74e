"""The slow lane for spans: a fine-tuned token classifier that reads a text once for all labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from kenmei_models.encoder.device import device
from kenmei_models.encoder.network import Ids, Network
from kenmei_models.encoder.training import Budget, Course, History, train
from kenmei_models.encoder.windows import read_tokens, windows
from kenmei_models.evaluation.metrics import f1, span_counts
from kenmei_models.example import Example
from kenmei_models.spans.tags import START, Scheme
from kenmei_models.storage import read_json, write_json

EPOCHS = 8


@dataclass(frozen=True)
class Tagger:
    network: Network
    scheme: Scheme
    share: float = 0.5  # of its logits, against the fast lane's

    def logits(self, texts: Sequence[str]) -> list[np.ndarray]:
        return [rows.reshape(-1, len(self.scheme.labels), 2) for rows in read_tokens(self.network, texts)]

    def save(self, folder: Path) -> None:
        self.network.save(folder)
        write_json(folder / "tagger.json", [self.scheme.groups, self.share])

    @classmethod
    def load(cls, folder: Path) -> "Tagger":
        groups, share = read_json(folder / "tagger.json", tuple[tuple[tuple[str, ...], ...], float])
        return cls(Network.load(folder), Scheme(groups), share)


def fine_tune(
    encoder: str, examples: Sequence[Example], held_out: Sequence[Example], budget: Budget
) -> tuple[Tagger, History]:
    scheme = Scheme.of(examples)
    network = Network.for_fine_tuning(encoder)
    network.head = torch.nn.Linear(network.width, 2 * len(scheme.labels))
    network.head.bias.data = torch.tensor(START).repeat(len(scheme.labels))

    def loss(rows: Sequence[Ids], tags: Sequence[np.ndarray]) -> torch.Tensor:
        logits = torch.cat([output[: len(row)] for row, output in zip(rows, network(rows, pooled=False), strict=True)])
        wanted = torch.from_numpy(np.concatenate(tags)).to(device())
        first = torch.cat([torch.arange(len(row)) == 0 for row in rows]).to(device())
        return scheme.loss(logits.float().unflatten(1, (-1, 2)), wanted, first) / len(wanted)

    def score() -> float:
        found = Tagger(network, scheme).logits([example.text for example in held_out])
        offsets = [network.tokenizer.tokens(example.text).offsets for example in held_out]
        return f1(span_counts(map(scheme.decode, found, offsets), held_out))

    course = Course(network, tagged_windows(network, scheme, examples), loss, score, EPOCHS, 1e-4, 2e-3)
    history = train(course, budget)
    return Tagger(network.frozen(), scheme), history


def tagged_windows(network: Network, scheme: Scheme, examples: Sequence[Example]) -> list[tuple[Ids, np.ndarray]]:
    samples: list[tuple[Ids, np.ndarray]] = []
    for example in examples:
        tokens = network.tokenizer.tokens(example.text)
        tags = scheme.tags(tokens.offsets, example.spans)
        samples += [(tokens.ids[window.seen], tags[window.seen]) for window in windows(len(tokens.ids), network)]
    return samples
