"""The student of Pre-Distillation Ensemble (Nakayama, Kurita, Kobayashi and Sekine)."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from safetensors.torch import load_file, save_file

from kenmei_models.encoder.device import device, on_device
from kenmei_models.encoder.frozen import Encoders
from kenmei_models.encoder.network import Ids, Network
from kenmei_models.encoder.training import Budget, Course, train
from kenmei_models.encoder.windows import read_tokens, windows
from kenmei_models.ensemble.document import Document, teachers_of
from kenmei_models.errors import KenmeiError
from kenmei_models.evaluation.metrics import f1, span_counts
from kenmei_models.example import Example, Span, set_aside
from kenmei_models.spans.tags import START, Offsets, Scheme
from kenmei_models.storage import read_json, write_json

WIDTH = 256
DROPOUT = 0.2
EPOCHS = (8, 100)  # the fewer the windows, the more epochs
SAMPLES_SEEN = 3000
RATE = 5e-5
HEAD_RATE = 2e-3
HELD_OUT = 0.1
MIN_HELD_OUT = 20  # spans; fewer cannot tell one epoch from another
SILENCE = -1e3  # the logit of a label that takes no part


class _Target(NamedTuple):
    tags: np.ndarray
    skipped: np.ndarray
    vectors: np.ndarray | None  # of the frozen encoder


class Student(torch.nn.Module):
    """An encoder, the shared teachers' embedding layer, and an output layer that each phase replaces."""

    scheme: Scheme
    output: torch.nn.Linear

    def __init__(self, encoders: Encoders, network: Network | None = None) -> None:
        """Without a network of its own it reads the cached vectors of the frozen encoder."""
        super().__init__()
        self.encoders = encoders
        self.network = network
        width = self._reader.width
        self.shared = torch.nn.Sequential(
            torch.nn.LayerNorm(width, elementwise_affine=False),
            torch.nn.Dropout(DROPOUT),
            torch.nn.Linear(width, WIDTH),
            torch.nn.GELU(),
        )

    @classmethod
    def new(cls, encoders: Encoders, tuned_share: float, seed: int) -> "Student":
        """`tuned_share` of the encoder's layers, from the top, learn with it."""
        network = Network(encoders.names.encoder, trainable=True) if tuned_share else None
        if network and tuned_share < 1:
            layers = next(module for module in network.body.modules() if isinstance(module, torch.nn.ModuleList))
            network.requires_grad_(False)
            layers[-max(1, round(tuned_share * len(layers))) :].requires_grad_(True)
        torch.manual_seed(seed)
        return cls(encoders, network)

    @property
    def _reader(self) -> Network:
        return self.network or self.encoders.encoder

    def distil(self, documents: Sequence[Document], budget: Budget) -> None:
        """Learn every teacher's tags. Each has labels of its own, so the teacher-wise layers lie side by side."""
        own = {
            teacher: [
                [replace(span, label=f"{number}:{span.label}") for span in document.systems.get(teacher, ())]
                for document in documents
            ]
            for number, teacher in enumerate(teachers_of(documents))
        }
        schemes = {teacher: Scheme.of(Example("", spans=tuple(row)) for row in rows) for teacher, rows in own.items()}
        lessons = [
            Example(
                document.text,
                labels=tuple(label for teacher in document.systems for label in schemes[teacher].labels),
                spans=tuple(span for rows in own.values() for span in rows[row]),
            )
            for row, document in enumerate(documents)
        ]
        self._teach(Scheme(tuple(group for scheme in schemes.values() for group in scheme.groups)), lessons, budget)

    def learn(self, examples: Sequence[Example], budget: Budget) -> None:
        """Learn one set of spans: after `distil`, this is the ensemble phase."""
        scheme = Scheme.of(examples)
        self._teach(scheme, [replace(example, labels=tuple(scheme.labels)) for example in examples], budget)

    def offsets(self, text: str) -> Offsets:
        return self._reader.tokenizer.tokens(text).offsets

    def vectors(self, texts: Sequence[str], *, keep: bool = False) -> list[np.ndarray]:
        if not self.network:
            return self.encoders.token_vectors(texts, keep=keep)
        return [vectors.reshape(-1, self.network.width) for vectors in read_tokens(self.network, texts)]

    def forward(self, vectors: torch.Tensor) -> torch.Tensor:
        return self.output(self.shared(vectors)).float().unflatten(1, (-1, 2))

    def logits(self, texts: Sequence[str]) -> list[np.ndarray]:
        with torch.no_grad():
            return [self(_tensor([vectors]).float()).cpu().numpy() for vectors in self.vectors(texts)]

    def suggest(self, texts: Sequence[str]) -> list[list[Span]]:
        return list(map(self.scheme.decode, self.logits(texts), map(self.offsets, texts)))

    def save(self, folder: Path) -> None:
        write_json(folder / "labels.json", self.scheme.groups)
        weights = {name: weight for name, weight in self.state_dict().items() if not name.startswith("network.")}
        save_file(weights, folder / "student.safetensors")
        if self.network:
            self.network.save(folder / "encoder")

    @classmethod
    def load(cls, folder: Path, encoders: Encoders, *, tuned: bool) -> "Student":
        student = cls(encoders, Network.load(folder / "encoder") if tuned else None)
        student._answer_in(Scheme(read_json(folder / "labels.json", tuple[tuple[str, ...], ...])))
        student.load_state_dict(load_file(folder / "student.safetensors"), strict=not tuned)
        return student.to(device()).eval()

    def _answer_in(self, scheme: Scheme) -> None:
        self.scheme = scheme
        self.output = torch.nn.Linear(WIDTH, 2 * len(scheme.labels))
        self.output.weight.data.zero_()
        self.output.bias.data = torch.tensor(START).repeat(len(scheme.labels))

    def _teach(self, scheme: Scheme, lessons: Sequence[Example], budget: Budget) -> None:
        """A lesson's `labels` are those that it speaks for: it says nothing of a teacher that skipped it."""
        if not scheme.labels:
            raise KenmeiError("The systems agree on no span, so there is nothing to learn. Label some records.")
        self._answer_in(scheme)
        taught, held_out = set_aside(lessons, HELD_OUT, "ensemble")
        if min(sum(len(lesson.spans) for lesson in side) for side in (taught, held_out)) < MIN_HELD_OUT:
            taught, held_out = list(lessons), []

        def score() -> float:
            found = self.suggest([lesson.text for lesson in held_out])
            asked = (
                [s for s in spans if s.label in lesson.labels] for spans, lesson in zip(found, held_out, strict=True)
            )
            return f1(span_counts(asked, held_out))

        samples = self._samples(taught)
        epochs = int(np.clip(SAMPLES_SEEN // len(samples), *EPOCHS))
        train(Course(self, samples, self._loss, score, epochs, RATE, HEAD_RATE), budget)

    def _samples(self, lessons: Sequence[Example]) -> list[tuple[Ids, _Target]]:
        texts = [lesson.text for lesson in lessons]
        frozen = [] if self.network else self.vectors(texts, keep=True)
        samples: list[tuple[Ids, _Target]] = []
        for row, lesson in enumerate(lessons):
            tokens = self._reader.tokenizer.tokens(lesson.text)
            tags = self.scheme.tags(tokens.offsets, lesson.spans)
            skipped = np.broadcast_to([label not in lesson.labels for label in self.scheme.labels], tags.shape)
            for seen, _ in windows(len(tags), self._reader):
                target = _Target(tags[seen], skipped[seen], frozen[row][seen] if frozen else None)
                samples.append((tokens.ids[seen], target))
        return samples

    def _loss(self, rows: Sequence[Ids], targets: Sequence[_Target]) -> torch.Tensor:
        tags, skipped, frozen = zip(*targets, strict=True)
        if self.network:
            padded = self.network(rows, pooled=False)
            vectors = torch.cat([output[: len(row)] for row, output in zip(rows, padded, strict=True)])
        else:
            vectors = _tensor(frozen).float()
        logits = self(vectors).masked_fill(_tensor(skipped)[..., None], SILENCE)
        first = _tensor([np.arange(len(row)) == 0 for row in rows])
        return self.scheme.loss(logits, _tensor(tags), first) / len(first)


def _tensor(arrays: Sequence[np.ndarray]) -> torch.Tensor:
    return on_device(np.concatenate(arrays))
