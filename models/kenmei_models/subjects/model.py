"""The subjects and class jobs: both lanes behind one interface."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
import safetensors.numpy
import safetensors.torch

from kenmei_models.encoder.frozen import Encoders
from kenmei_models.encoder.training import Budget, History
from kenmei_models.example import Evidence, Example, Suggestion, distinct
from kenmei_models.options import Options
from kenmei_models.processes import spread
from kenmei_models.storage import read_json, write_json
from kenmei_models.subjects import strangers, ticking
from kenmei_models.subjects.accepted import Accepted, Doubt
from kenmei_models.subjects.background import BACKGROUND
from kenmei_models.subjects.blend import Blend, blend_signals, new_fusion
from kenmei_models.subjects.candidates import CANDIDATES, Candidates, Index, gather
from kenmei_models.subjects.fill_mask import FillMask
from kenmei_models.subjects.frequent import Frequent
from kenmei_models.subjects.fusion import Fusion
from kenmei_models.subjects.prior import BIAS, PRIOR
from kenmei_models.subjects.reading import Encoded, encode, title
from kenmei_models.subjects.tuned import Method, estimate, fine_tune, lessons
from kenmei_models.subjects.vocabulary import Heading, Vocabulary
from kenmei_models.text.normalize import is_blank

MIN_TO_CALIBRATE = 10
MIN_TO_BLEND = 20
RICH_NAMES = 5000
GROWTH = 0.1  # the share of the examples that may change before the slower parts are refitted
CHUNK = 2048
EVIDENCE_LENGTH = 40


def _shortened(text: str) -> str:
    return text if len(text) <= EVIDENCE_LENGTH else f"{text[: EVIDENCE_LENGTH - 1]}…"


@dataclass(frozen=True)
class HeadingModel:
    """Never changed in place: learning gives a new model, so the old one can serve meanwhile."""

    kind: Literal["subjects", "class"]
    encoders: Encoders
    options: Options
    accepted: Accepted
    frequent: Frequent
    fusion: Fusion = field(default_factory=lambda: Fusion(PRIOR, BIAS))
    threshold: float = ticking.DEFAULT_THRESHOLD
    least_support: float | None = None
    calibrated_on: frozenset[Example] = frozenset()
    tuned: Blend | None = None
    doubts: tuple[Doubt, ...] = ()

    @classmethod
    def new(
        cls, kind: Literal["subjects", "class"], index: Index, encoders: Encoders, options: Options
    ) -> "HeadingModel":
        accepted = Accepted(index, [], encoders)
        return cls(kind, encoders, options, accepted, accepted.fit_frequent())

    @property
    def index(self) -> Index:
        return self.accepted.index

    @property
    def vocabulary(self) -> Vocabulary:
        return self.index.vocabulary

    @property
    def examples(self) -> tuple[Example, ...]:
        return self.accepted.examples

    @property
    def stale(self) -> bool:
        """Whether enough has changed to be worth learning afresh."""
        return len(self.calibrated_on ^ set(self.examples)) > GROWTH * len(self.calibrated_on)

    def learn(self, examples: Sequence[Example], *, afresh: bool = False) -> "HeadingModel":
        """The fast lane, fitted to these examples and no others. The fusion is kept unless `afresh`."""
        examples = distinct(self._usable(examples))
        if examples == self.examples and not afresh:
            return self
        accepted = Accepted(self.index, examples, self.encoders, self.accepted)
        only_added = set(self.examples) <= set(examples)
        keep = only_added and not afresh and len(examples) > 1000
        model = replace(self, accepted=accepted, frequent=self.frequent if keep else accepted.fit_frequent())
        if not afresh:
            return model
        model = replace(model, fusion=Fusion(PRIOR, BIAS), least_support=None, calibrated_on=frozenset(examples))
        if len(examples) < MIN_TO_CALIBRATE:
            return replace(model, threshold=ticking.DEFAULT_THRESHOLD, doubts=())
        sample, candidates = accepted.out_of_fold()
        labels = accepted.labels[sample]
        right = candidates.among(labels)
        probabilities = model.fusion.fit(candidates.signals, right)(candidates.signals)[1]
        threshold = ticking.learn_threshold(probabilities, right, labels.nnz)
        if self.kind == "subjects" and strangers.needs_guard(accepted):
            background = model._candidates(BACKGROUND, None), self.encoders.embed(BACKGROUND)
            least = strangers.least_support(candidates, right, accepted.records.vectors, *background)
            model = replace(model, least_support=least)
        return replace(model, threshold=threshold, doubts=accepted.doubts(sample, candidates, probabilities))

    def _usable(self, examples: Sequence[Example]) -> list[Example]:
        """No subjects means "none", but no class, or only withdrawn headings, means "unknown"."""
        known = [(e, tuple(label for label in e.labels if label in self.vocabulary)) for e in examples]
        return [Example(e.text, labels) for e, labels in known if labels or (self.kind == "subjects" and not e.labels)]

    def suggest(self, texts: Sequence[str], limit: int = 10) -> list[list[Suggestion]]:
        """Best first: `limit` suggestions, and any further ones that are selected."""
        return list(self.stream(texts, limit, processes=0))

    def stream(self, texts: Iterable[str], limit: int, processes: int) -> Iterator[list[Suggestion]]:
        """`suggest` in flat memory. For a long input, other processes rank while this one runs the networks."""
        texts = iter(texts)
        chunks = iter(lambda: list(islice(texts, CHUNK)), [])
        first = next(chunks, [])
        batches = (batch for chunk in chain([first], chunks) for batch in self._encode(chunk, self.tuned))
        ranked = spread(lambda batch: self._rank(batch, limit), batches, processes if len(first) == CHUNK else 0)
        return chain.from_iterable(ranked)

    def _encode(self, texts: Sequence[str], blend: Blend | None) -> Iterator[Encoded]:
        if texts:
            records = encode(texts, self.encoders)
            scorer = blend.classifier.scorer(texts, self.index) if blend else lambda rows: None
            yield from (records.take(rows, scorer(rows)) for rows in self.index.batches(len(texts)))

    def _gather(self, batch: Encoded, count: int = CANDIDATES) -> Candidates:
        return gather(self.index, self.accepted.neighbours, self.frequent, batch.read(), count=count, tuned=batch.tuned)

    def _candidates(self, texts: Sequence[str], blend: Blend | None) -> Candidates:
        return Candidates.join(list(map(self._gather, self._encode(texts, blend))))

    def _rank(self, batch: Encoded, limit: int) -> list[list[Suggestion]]:
        candidates = self._gather(batch, max(CANDIDATES, limit))
        scores, probabilities = self.fusion(candidates.signals)
        if self.tuned and self.options.alone:
            probabilities = np.exp(candidates.signals["tuned"])
        elif self.tuned:
            scores, probabilities = self.tuned.fusion(blend_signals(candidates.signals, scores))
        if self.kind == "class":
            whole = probabilities.shape[1] == len(self.vocabulary)  # then one of them is right
            probabilities /= np.maximum(probabilities.sum(axis=1, keepdims=True), 1e-9 if whole else 1)
        return [self._explain(text, candidates, row, probabilities[row], limit) for row, text in enumerate(batch.texts)]

    def _explain(
        self, text: str, candidates: Candidates, row: int, probabilities: np.ndarray, limit: int
    ) -> list[Suggestion]:
        order = np.argsort(-probabilities, kind="stable").tolist()
        positions = candidates.positions[row].tolist()
        headings = self.vocabulary.headings
        ids = [headings[positions[column]].id for column in order]
        scores = dict(zip(ids, probabilities[order].tolist(), strict=True))
        if is_blank(text) or self._is_stranger(candidates, row, order[0]):
            selected = {}
        elif self.kind == "class":
            choice = ticking.choose_class(scores, self.vocabulary, self.options.min_confidence)
            selected = dict([choice] if choice else [])
        else:
            threshold = max(self.threshold, self.options.min_confidence)
            selected = {heading_id: score for heading_id, score in scores.items() if score >= threshold}
        shown = selected | {heading_id: scores[heading_id] for heading_id in ids[:limit] if heading_id not in selected}
        columns = dict(zip(ids, order, strict=True))
        words = self.index.wording.matched_words(text)
        suggestions = []
        for heading_id, score in list(shown.items())[: max(limit, len(selected))]:
            evidence = [Evidence("words", found) for found in words.get(self.vocabulary.position[heading_id], [])[:3]]
            if heading_id in columns and (
                nearest := int(candidates.signals["nearest_record"][row, columns[heading_id]])
            ):
                evidence.append(Evidence("record", _shortened(title(self.examples[nearest - 1].text))))
            label = self.vocabulary[heading_id].label
            suggestions.append(Suggestion(heading_id, label, round(score, 4), heading_id in selected, tuple(evidence)))
        return suggestions

    def _is_stranger(self, candidates: Candidates, row: int, best: int) -> bool:
        if self.least_support is None or self.options.all_related or self.options.alone:
            return False
        signals = {name: candidates.signals[name][row, best] for name in strangers.SUPPORT}
        return bool(strangers.support(signals) < self.least_support)

    @property
    def _method(self) -> Method:
        if self.options.method == "anchored":
            return "anchored"
        return "softmax" if self.kind == "class" else "sigmoid"

    def epoch_seconds(self, examples: Sequence[Example]) -> float:
        return estimate(self.encoders, self.index, self._method, self._usable(examples))

    @property
    def is_rich_in_names(self) -> bool:
        """Whether the vocabulary's synonyms are enough to fine-tune on."""
        return len(self.index.names.texts) >= max(RICH_NAMES, 2 * len(self.vocabulary))

    def can_fine_tune(self, examples: Sequence[Example]) -> bool:
        if self.options.method == "fill-mask":
            return True
        return any(lesson.labels for lesson in lessons(self.index, self._usable(examples), self._method))

    def fine_tune(
        self, examples: Sequence[Example], held_out: Sequence[Example], budget: Budget
    ) -> tuple[Blend, History]:
        if self.options.method == "fill-mask":
            return Blend(FillMask(self.encoders.names.encoder), new_fusion()), History((), 0)
        usable = self._usable(examples), self._usable(held_out)
        names = replace(self.encoders.names, encoder=self.encoders.names.tuned_from)
        classifier, history = fine_tune(names, self.index, self._method, *usable, budget)
        return Blend(classifier, new_fusion()), history

    def trial(self, blend: Blend | None, reserve: Sequence[Example]) -> tuple[Blend | None, np.ndarray]:
        """The network with its weights fitted to the reserve, and each record's nDCG@5 with them cross-fitted."""
        labels = self.index.label_matrix([example.labels for example in reserve])
        candidates = self._candidates([example.text for example in reserve], blend)
        right = candidates.among(labels)
        scores = self.fusion(candidates.signals)[0]
        if blend:
            signals = blend_signals(candidates.signals, scores)

            def fitted(rows: np.ndarray) -> Fusion:
                part = {name: values[rows] for name, values in signals.items()}
                return new_fusion().fit(part, right[rows], deep=False) if rows.sum() >= MIN_TO_BLEND else new_fusion()

            odd = np.arange(len(reserve)) % 2 == 1
            scores = np.where(odd[:, None], fitted(~odd)(signals)[0], fitted(odd)(signals)[0])
            blend = Blend(blend.classifier, fitted(odd | ~odd))
        hits = np.take_along_axis(right, np.argsort(-scores, axis=1)[:, :5], axis=1)
        discounts = 1 / np.log2(np.arange(2, 7))
        wanted = np.diff(labels.indptr).clip(max=5)
        gains = hits @ discounts[: hits.shape[1]] / np.cumsum(discounts)[wanted - 1]
        return blend, np.stack([gains, wanted > 0], axis=1)

    measure_name: ClassVar[str] = "nDCG@5"
    load_tuned = staticmethod(Blend.load)

    @staticmethod
    def measure(rows: np.ndarray) -> float:
        gain, records = rows.sum(axis=0)
        return float(gain / records) if records else 0.0

    def write(self, folder: Path) -> dict[str, Any]:
        """Writes the fast lane's files, and gives the rest for the manifest."""
        write_json(folder / "vocabulary.json", self.vocabulary.headings)
        records = self.accepted.records.texts
        self.encoders.write_vectors(folder, [*self.index.embedded, *records, *map(title, records)])
        safetensors.torch.save_file(self.fusion.state_dict(), folder / "fusion.safetensors")
        arrays = {name: np.ascontiguousarray(array) for name, array in asdict(self.frequent).items()}
        safetensors.numpy.save_file(arrays, folder / "frequent.safetensors")
        return {"threshold": self.threshold, "least_support": self.least_support}

    @classmethod
    def read(
        cls, folder: Path, state: dict[str, Any], encoders: Encoders, options: Options, examples: Sequence[Example]
    ) -> "HeadingModel":
        encoders = encoders.with_vectors(folder)
        index = Index(Vocabulary(read_json(folder / "vocabulary.json", list[Heading])), encoders)
        fusion = Fusion(PRIOR, BIAS)
        fusion.load_state_dict(safetensors.torch.load_file(folder / "fusion.safetensors"))
        frequent = Frequent(**safetensors.numpy.load_file(folder / "frequent.safetensors"))
        accepted = Accepted(index, examples, encoders)
        return cls(
            state["kind"],
            encoders,
            options,
            accepted,
            frequent,
            fusion,
            state["threshold"],
            state["least_support"],
            frozenset(examples),
        )
