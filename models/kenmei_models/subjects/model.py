"""The subjects and class jobs: both lanes behind one interface."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar, Literal, TypeVar

import numpy as np
import safetensors.numpy
import safetensors.torch

from kenmei_models.encoder.device import fitting, on_device, on_gpu
from kenmei_models.encoder.frozen import Encoders
from kenmei_models.encoder.training import Budget, History
from kenmei_models.example import Example, Suggestion, distinct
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
from kenmei_models.subjects.matches import Matches
from kenmei_models.subjects.prior import BIAS, PRIOR
from kenmei_models.subjects.reading import Parsed, Reading, title
from kenmei_models.subjects.suggesting import Ranking
from kenmei_models.subjects.tuned import Method, estimate, fine_tune, lessons
from kenmei_models.subjects.vocabulary import Heading, Vocabulary

MIN_TO_CALIBRATE = 10
MIN_TO_BLEND = 20
RICH_NAMES = 5000
GROWTH = 0.1  # the share of the examples that may change before the slower parts are refitted

T = TypeVar("T")
_Parsed = tuple[Parsed, Matches, list[list[int]]]  # the last are the slow lane's tokens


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
        probabilities = model.fusion.fit(candidates.signals, right)(candidates.signals)[1].cpu().numpy()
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
        """`suggest` in flat memory. For a long input, other processes parse while this one runs the networks."""
        for parsed in spread(partial(self._parse, self.tuned), texts, processes):
            for ranking in self._gathered(self.tuned, parsed, max(CANDIDATES, limit), self._rank):
                yield from ranking.suggestions(self.vocabulary, self.examples, limit, self.options.min_confidence)

    def _parse(self, blend: Blend | None, texts: Sequence[str]) -> _Parsed:
        # A GPU computes a vector in less time than it takes to look one up.
        records = Parsed(texts, self.encoders.embedder.tokenizer if on_gpu() else None)
        return records, self.index.matcher.find(records.texts), blend.classifier.rows(texts) if blend else []

    def _gathered(
        self, blend: Blend | None, parsed: _Parsed, count: int, finish: Callable[[Reading, Matches, Candidates], T]
    ) -> Iterator[T]:
        """What `finish` makes of the candidates of each batch."""
        records, matches = parsed[0].read(self.encoders), parsed[1]
        scorer = blend.classifier.scorer(parsed[2], self.index) if blend else lambda rows: None
        sources = self.index, self.accepted.neighbours, self.frequent

        def work(rows: Sequence[int]) -> T:
            batch = records.take(rows), matches.take(rows)
            return finish(*batch, gather(*sources, *batch, count=count, tuned=scorer(rows)))

        for rows in self.index.batches(records, len(self.examples)):
            yield from fitting(work, rows)

    def _candidates(self, texts: Sequence[str], blend: Blend | None) -> Candidates:
        chunks = spread(partial(self._parse, blend), texts, processes=0)
        parts = (self._gathered(blend, chunk, CANDIDATES, lambda _, __, found: found) for chunk in chunks)
        return Candidates.join(list(chain.from_iterable(parts)))

    def _rank(self, records: Reading, matches: Matches, candidates: Candidates) -> Ranking:
        signals, options = candidates.signals, self.options
        scores, probabilities = self.fusion(signals)
        if self.tuned and options.alone:
            probabilities = signals["tuned"].exp()
        elif self.tuned:
            scores, probabilities = self.tuned.fusion(blend_signals(signals, scores))
        if self.kind == "class":
            whole = probabilities.shape[1] == len(self.vocabulary)  # then one of them is right
            probabilities /= probabilities.sum(dim=1, keepdim=True).clamp(min=1e-9 if whole else 1)
        probabilities, order = probabilities.sort(descending=True, stable=True)
        positions, nearest = (one.gather(1, order) for one in (candidates.positions, signals["nearest_record"]))
        ranked = positions.cpu().numpy(), probabilities.cpu().numpy(), nearest.cpu().numpy()
        related = np.diff(records.ngrams.indptr) > 0  # not blank
        if self.least_support is not None and not (options.all_related or options.alone):
            best = {name: signals[name].gather(1, order[:, :1])[:, 0] for name in strangers.SUPPORT}
            related &= strangers.support(best) >= self.least_support
        if self.kind == "class":
            sure = ranked[1][:, 0] >= options.min_confidence
            return Ranking(records.texts, matches, *ranked, ticks=(related & sure).astype(int), unsure=related & ~sure)
        ticks = related * (ranked[1] >= max(self.threshold, options.min_confidence)).sum(axis=1)
        return Ranking(records.texts, matches, *ranked, ticks=ticks, unsure=np.zeros_like(related))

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
                part = {name: values[on_device(rows)] for name, values in signals.items()}
                return new_fusion().fit(part, right[rows], deep=False) if rows.sum() >= MIN_TO_BLEND else new_fusion()

            odd = np.arange(len(reserve)) % 2 == 1
            scores = fitted(~odd)(signals)[0].where(on_device(odd[:, None]), fitted(odd)(signals)[0])
            blend = Blend(blend.classifier, fitted(odd | ~odd))
        hits = np.take_along_axis(right, np.argsort(-scores.cpu().numpy(), axis=1)[:, :5], axis=1)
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
