"""The slow lane for headings: a fine-tuned network whose scores join the fusion."""

import random
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal
from weakref import WeakKeyDictionary

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, logsigmoid, normalize

from kenmei_models.encoder.device import device, on_device
from kenmei_models.encoder.frozen import Encoders
from kenmei_models.encoder.network import Ids, Network
from kenmei_models.encoder.presets import Pretrained
from kenmei_models.encoder.training import Budget, Course, History, epoch_seconds, train
from kenmei_models.evaluation.metrics import ndcg
from kenmei_models.example import Example
from kenmei_models.storage import read_json, write_json
from kenmei_models.subjects.candidates import Index
from kenmei_models.subjects.reading import MAX_CHARACTERS

Method = Literal["anchored", "sigmoid", "softmax"]

MAX_TOKENS = 160
MAX_NAMES = 50_000
MAX_REPEATS = 3  # of the records, so that the names do not drown them
NEGATIVES = 8192  # headings that an anchored step compares with, beside the right ones
SHARPNESS = 20.0
FLOOR = -12.0
RATES = {"anchored": (1.5e-4, 5e-4), "sigmoid": (5e-5, 2e-3), "softmax": (5e-5, 2e-3)}  # of the body and the head
SAMPLES = 25_000  # about as many are seen in all, within 2 to 8 epochs


class Classifier(torch.nn.Module):
    """The papers' BERT: a linear layer on the pooled text, with a sigmoid for subjects or a softmax for a class.

    The anchored method tunes the embedder instead, and a heading's weights are the centroid of its names plus
    a learnt offset. So it learns from the vocabulary's synonyms too, and it can score headings that it never saw.
    """

    def __init__(self, network: Network, method: Method, ids: Sequence[str]) -> None:
        super().__init__()
        self.network, self.method, self.ids = network, method, list(ids)
        self._places: WeakKeyDictionary[Index, torch.Tensor] = WeakKeyDictionary()
        self.weights = torch.nn.Parameter(torch.zeros(len(ids), network.width, device=device()))
        self.bias = torch.nn.Parameter(torch.zeros(len(ids), device=device()))
        self.origin = torch.nn.Parameter(torch.zeros(network.width, device=device()))

    def rows(self, texts: Sequence[str]) -> list[list[int]]:
        limit = min(MAX_TOKENS, self.network.max_tokens)
        return [ids[:limit] for ids in self.network.tokenizer.ids([text[:MAX_CHARACTERS] for text in texts])]

    def logits(self, pooled: torch.Tensor, centroids: torch.Tensor, own: torch.Tensor) -> torch.Tensor:
        """For some headings, given their centroids and their places in `ids`, or -1."""
        known = own >= 0
        weights, bias = self.weights[own[known]], self.bias[own[known]]
        if self.method != "anchored":
            logits = pooled.new_full((len(pooled), len(own)), -torch.inf)
            return logits.index_copy(1, known.nonzero()[:, 0], (pooled @ weights.T + bias).float())
        vectors = SHARPNESS * normalize(normalize(pooled) - self.origin)
        return (vectors @ centroids.T).float().index_add(1, known.nonzero()[:, 0], (vectors @ weights.T + bias).float())

    def places(self, index: Index) -> torch.Tensor:
        """Each heading's place in `ids`, or -1. They are keyed by id, so a vocabulary may change."""
        if index not in self._places:
            own = {heading_id: place for place, heading_id in enumerate(self.ids)}
            self._places[index] = on_device([own.get(heading.id, -1) for heading in index.vocabulary])
        return self._places[index]

    def scorer(self, texts: Sequence[Ids], index: Index) -> Callable[[Sequence[int]], torch.Tensor]:
        """Reads all `rows`, and then gives the log probabilities of a few at a time: a vocabulary may be large."""
        pooled = self.network.pool(texts)

        @torch.no_grad()
        def scores(rows: Sequence[int]) -> torch.Tensor:
            logits = self.logits(pooled[on_device(rows)], index.meaning.centroids, self.places(index))
            return logsigmoid(logits) if self.method == "sigmoid" else logits.log_softmax(dim=1)

        return scores

    def save(self, folder: Path) -> None:
        self.network.save(folder)
        save_file(
            {name: weight.data for name, weight in self.named_parameters(recurse=False)},
            folder / "headings.safetensors",
        )
        write_json(folder / "headings.json", [self.method, self.ids])

    @classmethod
    def load(cls, folder: Path) -> "Classifier":
        classifier = cls(Network.load(folder), *read_json(folder / "headings.json", tuple[Method, list[str]]))
        classifier.load_state_dict(load_file(folder / "headings.safetensors"), strict=False)
        return classifier


def lessons(index: Index, examples: Sequence[Example], method: Method) -> list[Example]:
    """The records that have a heading, and for the anchored method the names of headings that have several."""
    vocabulary = index.vocabulary
    records = [Example(e.text, tuple(label for label in e.labels if label in vocabulary)) for e in examples]
    records = [record for record in records if record.labels or method == "sigmoid"]
    if method != "anchored":
        return records
    names = [Example(name, (heading.id,)) for heading in vocabulary if len(heading.names) > 1 for name in heading.names]
    names = random.Random(0).sample(names, min(len(names), MAX_NAMES))
    return [*records * min(max(len(names) // max(len(records), 1), 1), MAX_REPEATS), *names]


def estimate(encoders: Encoders, index: Index, method: Method, examples: Sequence[Example]) -> float:
    """Seconds an epoch."""
    network = encoders.embedder if method == "anchored" else encoders.encoder
    texts = [lesson.text[:MAX_CHARACTERS] for lesson in lessons(index, examples, method)]
    tokens = sum(min(len(ids), MAX_TOKENS) + 2 for ids in network.tokenizer.ids(texts))
    return epoch_seconds(tokens, network.width, network.layers)


def fine_tune(
    names: Pretrained,
    index: Index,
    method: Method,
    examples: Sequence[Example],
    held_out: Sequence[Example],
    budget: Budget,
) -> tuple[Classifier, History]:
    taught = lessons(index, examples, method)
    network = Network.for_fine_tuning(names.embedder if method == "anchored" else names.encoder)
    classifier = Classifier(network, method, sorted({label for lesson in taught for label in lesson.labels}))
    position = index.vocabulary.position
    places = classifier.places(index)
    centroids = index.meaning.centroids
    if method == "anchored":
        classifier.origin.data = torch.tensor(index.meaning.origin, device=device())
    if method == "sigmoid":
        classifier.bias.data -= np.log(len(classifier.ids))

    def loss(rows: Sequence[Ids], labels: Sequence[list[int]]) -> torch.Tensor:
        right = torch.tensor([label for row in labels for label in row], dtype=torch.long, device=device())
        others = (
            torch.randperm(len(places), device=device())[:NEGATIVES]
            if method == "anchored"
            else places.ge(0).nonzero()[:, 0]
        )
        compared = torch.cat([right, others]).unique()
        logits = classifier.logits(network(rows, pooled=True), centroids[compared], places[compared])
        owners = torch.repeat_interleave(torch.tensor([len(row) for row in labels], device=device()))
        wanted = torch.zeros_like(logits)
        wanted[owners, torch.searchsorted(compared, right)] = 1
        if method == "sigmoid":
            return binary_cross_entropy_with_logits(logits, wanted, reduction="sum") / len(rows)
        return cross_entropy(logits, wanted / wanted.sum(dim=1, keepdim=True))

    def score() -> float:
        if not held_out:
            return 0.0
        scores = classifier.scorer(classifier.rows([e.text for e in held_out]), index)(range(len(held_out)))
        ranked = scores.topk(min(5, scores.shape[1])).indices
        golds = [{position.get(label) for label in example.labels} for example in held_out]
        return float(np.mean(list(map(ndcg, ranked.tolist(), golds))))

    rows = classifier.rows([lesson.text for lesson in taught])
    samples = [(ids, [position[label] for label in lesson.labels]) for ids, lesson in zip(rows, taught, strict=True)]
    epochs = min(max(SAMPLES // len(samples), 2), 8)
    history = train(Course(classifier, samples, loss, score, epochs, *RATES[method]), budget)
    network.frozen()
    return classifier, history
