"""The span job: both lanes behind one interface."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from safetensors.torch import load_file, save_file

from kenmei_models.encoder.frozen import Encoders
from kenmei_models.encoder.training import Budget, History, epoch_seconds
from kenmei_models.evaluation.metrics import f1, span_counts
from kenmei_models.example import Example, Kind, Span, distinct
from kenmei_models.options import Options
from kenmei_models.spans.edges import without_particles
from kenmei_models.spans.head import Head, features
from kenmei_models.spans.memory import Memory
from kenmei_models.spans.tags import Offsets, Scheme
from kenmei_models.spans.tuned import Tagger, fine_tune

CHUNK = 256
Lanes = tuple[str, Offsets, np.ndarray, np.ndarray]  # a text, its tokens, and the logits of the fast and the slow lane


@dataclass(frozen=True)
class SpanModel:
    """Never changed in place: learning gives a new model, so the old one can serve meanwhile."""

    kind: ClassVar[Kind] = "spans"
    stale: ClassVar[bool] = False
    is_rich_in_names: ClassVar[bool] = False
    encoders: Encoders
    options: Options
    examples: tuple[Example, ...] = ()
    head: Head | None = None
    memory: Memory = field(default_factory=lambda: Memory([]))
    tuned: Tagger | None = None

    def learn(self, examples: Sequence[Example], *, afresh: bool = False) -> "SpanModel":
        """The fast lane, fitted to these examples and no others."""
        examples = distinct(examples)
        if examples == self.examples and not afresh:
            return self
        taught = any(example.spans for example in examples)
        head = Head.fit(self.encoders, examples, None if afresh else self.head) if taught else None
        return replace(self, examples=examples, head=head, memory=Memory(examples))

    def suggest(self, texts: Sequence[str]) -> list[list[Span]]:
        chunks = (self._lanes(texts[start : start + CHUNK]) for start in range(0, len(texts), CHUNK))
        share = 0 if not self.tuned else 1 if self.options.alone else self.tuned.share
        return [self._decode(lanes, share) for chunk in chunks for lanes in chunk]

    def _lanes(self, texts: Sequence[str]) -> list[Lanes]:
        if not self.head:
            return [(text, [], np.zeros((0, 0, 2)), np.zeros((0, 0, 2))) for text in texts]
        labels = self.head.scheme.labels
        slow_logits = self.tuned.logits(texts) if self.tuned else []
        result = []
        for row, (text, (offsets, tokens)) in enumerate(zip(texts, features(self.encoders, texts), strict=True)):
            fast = self.head.logits(tokens)
            slow = fast.copy()  # for labels that are newer than the fine-tuning
            if self.tuned:
                for column, label in enumerate(self.tuned.scheme.labels):
                    if label in labels:
                        slow[:, labels.index(label)] = slow_logits[row][:, column]
            bonus = self.memory.bonus(text, offsets, labels)
            result.append((text, offsets, fast + bonus, slow if self.options.alone else slow + bonus))
        return result

    def _decode(self, lanes: Lanes, share: float) -> list[Span]:
        text, offsets, fast, slow = lanes
        spans = self.head.scheme.decode((1 - share) * fast + share * slow, offsets) if self.head else []
        return without_particles(text, offsets, spans)

    def epoch_seconds(self, examples: Sequence[Example]) -> float:
        encoder = self.encoders.encoder
        tokens = sum(map(len, encoder.tokenizer.ids([example.text for example in examples])))
        return epoch_seconds(tokens, encoder.width, encoder.layers)

    def can_fine_tune(self, examples: Sequence[Example]) -> bool:
        return any(example.spans for example in examples)

    def fine_tune(
        self, examples: Sequence[Example], held_out: Sequence[Example], budget: Budget
    ) -> tuple[Tagger, History]:
        return fine_tune(self.encoders.names.tuned_from, examples, held_out, budget, self.options.method == "bert")

    def trial(self, tuned: Tagger | None, reserve: Sequence[Example]) -> tuple[Tagger | None, np.ndarray]:
        """The network with its share fitted to the reserve, and each record's counts with that share cross-fitted."""
        lanes = replace(self, tuned=tuned)._lanes([example.text for example in reserve])
        shares = (0.5, 0.75, 0.25, 1.0) if tuned else (0.0,)
        rows = {share: span_counts((self._decode(one, share) for one in lanes), reserve) for share in shares}
        odd = np.arange(len(reserve)) % 2 == 1
        for_odd, for_even = (max(shares, key=lambda share: f1(rows[share][half])) for half in (~odd, odd))
        best = max(shares, key=lambda share: f1(rows[share]))
        return tuned and replace(tuned, share=best), np.where(odd[:, None], rows[for_odd], rows[for_even])

    measure_name: ClassVar[str] = "span F1"
    measure = staticmethod(f1)
    load_tuned = staticmethod(Tagger.load)

    def write(self, folder: Path) -> dict[str, Any]:
        """Writes the fast lane's arrays, and gives the rest for the manifest."""
        if self.head:
            arrays = {"weights": self.head.weights.contiguous(), "bias": self.head.bias}
            save_file(arrays, folder / "head.safetensors")
        return {"groups": self.head.scheme.groups if self.head else []}

    @classmethod
    def read(
        cls, folder: Path, state: dict[str, Any], encoders: Encoders, options: Options, examples: Sequence[Example]
    ) -> "SpanModel":
        scheme = Scheme(tuple(map(tuple, state["groups"])))
        head = Head(scheme, **load_file(folder / "head.safetensors")) if scheme.labels else None
        return cls(encoders, options, tuple(examples), head, Memory(examples))
