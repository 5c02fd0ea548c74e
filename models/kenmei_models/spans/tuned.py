"""The slow lane for spans: a fine-tuned token classifier."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from kenmei_models.encoder.device import device, on_device
from kenmei_models.encoder.network import Ids, Network
from kenmei_models.encoder.training import Budget, Course, History, train
from kenmei_models.encoder.windows import read_tokens, windows
from kenmei_models.evaluation.metrics import f1, span_counts
from kenmei_models.example import Example
from kenmei_models.spans.tags import START, Scheme
from kenmei_models.storage import read_json, write_json

EPOCHS = 8
MAX_PROMPT = 16  # tokens

Sample = tuple[Ids, np.ndarray]  # the tags are those of the last tokens


@dataclass(frozen=True)
class Tagger:
    """Reads a text once for all labels or, if `prompted` as in the paper, once after each label's name."""

    network: Network
    scheme: Scheme
    prompted: bool
    share: float = 0.5  # of its logits, against the fast lane's

    def logits(self, texts: Sequence[str]) -> list[np.ndarray]:
        prompts = _prompts(self.network, self.scheme) if self.prompted else [[]]
        readings = zip(*(read_tokens(self.network, texts, prompt) for prompt in prompts), strict=True)
        return [np.hstack(outputs).reshape(-1, len(self.scheme.labels), 2) for outputs in readings]

    def save(self, folder: Path) -> None:
        self.network.save(folder)
        write_json(folder / "tagger.json", [self.scheme.groups, self.prompted, self.share])

    @classmethod
    def load(cls, folder: Path) -> "Tagger":
        groups, prompted, share = read_json(folder / "tagger.json", tuple[tuple[tuple[str, ...], ...], bool, float])
        return cls(Network.load(folder), Scheme(groups), prompted, share)


def fine_tune(
    encoder: str, examples: Sequence[Example], held_out: Sequence[Example], budget: Budget, prompted: bool
) -> tuple[Tagger, History]:
    network = Network.for_fine_tuning(encoder)
    tagger = Tagger(network, Scheme.of(examples), prompted)
    scheme = Scheme((("the prompt's",),)) if prompted else tagger.scheme
    network.head = torch.nn.Linear(network.width, 2 * len(scheme.labels))
    network.head.bias.data = torch.tensor(START).repeat(len(scheme.labels))

    def loss(rows: Sequence[Ids], tags: Sequence[np.ndarray]) -> torch.Tensor:
        outputs = zip(rows, tags, network(rows, pooled=False), strict=True)
        logits = torch.cat([output[len(row) - len(tagged) : len(row)] for row, tagged, output in outputs])
        wanted = on_device(np.concatenate(tags))
        first = torch.cat([torch.arange(len(tagged)) == 0 for tagged in tags]).to(device())
        return scheme.loss(logits.float().unflatten(1, (-1, 2)), wanted, first) / len(wanted)

    def score() -> float:
        found = tagger.logits([example.text for example in held_out])
        offsets = [network.tokenizer.tokens(example.text).offsets for example in held_out]
        return f1(span_counts(map(tagger.scheme.decode, found, offsets), held_out))

    samples = (_prompted_windows if prompted else _windows)(network, tagger.scheme, examples)
    history = train(Course(network, samples, loss, score, EPOCHS, 1e-4, 2e-3), budget)
    network.frozen()
    return tagger, history


def _windows(network: Network, scheme: Scheme, examples: Sequence[Example], prompt: Ids = ()) -> list[Sample]:
    samples: list[Sample] = []
    for example in examples:
        tokens = network.tokenizer.tokens(example.text)
        tags = scheme.tags(tokens.offsets, example.spans)
        cuts = windows(len(tokens.ids), network, prompt)
        samples += [([*prompt, *tokens.ids[window.seen]], tags[window.seen]) for window in cuts]
    return samples


def _prompted_windows(network: Network, scheme: Scheme, examples: Sequence[Example]) -> list[Sample]:
    """For each label, the windows that hold it and as many that do not: nearly all of them lack it."""
    samples: list[Sample] = []
    for label, prompt in zip(scheme.labels, _prompts(network, scheme), strict=True):
        own = _windows(network, Scheme(((label,),)), examples, prompt)
        holding, lacking = ([one for one in own if one[1].any() == holds] for holds in (True, False))
        samples += [*holding, *random.Random(label).sample(lacking, min(len(lacking), len(holding)))]
    return samples


def _prompts(network: Network, scheme: Scheme) -> list[list[int]]:
    return [[*ids[:MAX_PROMPT], *network.tokenizer.suffix] for ids in network.tokenizer.ids(scheme.labels)]
