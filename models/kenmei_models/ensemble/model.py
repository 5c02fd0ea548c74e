"""Every way of combining teachers, behind one interface."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any, ClassVar, Literal, get_args

from kenmei_models.encoder.cache import VectorCache
from kenmei_models.encoder.device import on_gpu
from kenmei_models.encoder.frozen import Encoders
from kenmei_models.encoder.presets import Pretrained
from kenmei_models.encoder.training import Budget
from kenmei_models.ensemble.document import Document, gold, teachers_of
from kenmei_models.ensemble.stacker import Stacker
from kenmei_models.ensemble.student import Student
from kenmei_models.ensemble.voting import DawidSkene, Majority
from kenmei_models.errors import KenmeiError
from kenmei_models.evaluation.metrics import f1, span_counts
from kenmei_models.example import Example, Span
from kenmei_models.options import Options
from kenmei_models.spans.tags import covered
from kenmei_models.storage import new_folder, open_folder, read_json, write_json

log = logging.getLogger(__name__)

Method = Literal["stack", "pde", "majority", "dawid-skene", "distillation", "bert"]
Combiner = Stacker | DawidSkene | Majority
CHUNK = 64
MIN_ACCEPTED = 30  # spans; with fewer, learning does no better than the majority
SUSPECT_F1 = 0.9
FROZEN_CHARACTERS = 2_000_000  # of unlabelled text, whose vectors are held in memory
TUNED_CHARACTERS = 20_000_000


@dataclass(frozen=True)
class Ensemble:
    """The combiner answers for documents that have teachers, and the student for the rest."""

    kind: ClassVar[str] = "ensemble"
    method: Method
    options: Options
    teachers: list[str]
    student: Student
    combiner: Combiner | None = None

    @property
    def encoders(self) -> Encoders:
        return self.student.encoders

    def suggest(self, documents: Sequence[Document]) -> list[list[Span]]:
        _check_spans(documents)
        chunks = (documents[start : start + CHUNK] for start in range(0, len(documents), CHUNK))
        return [spans for chunk in chunks for spans in self._suggest(chunk)]

    def _suggest(self, documents: Sequence[Document]) -> list[list[Span]]:
        if self.combiner:
            combined = iter(self.combiner.combine([document for document in documents if document.systems]))
            alone = iter(self.student.suggest([document.text for document in documents if not document.systems]))
            return [next(combined if document.systems else alone) for document in documents]
        found = self.student.suggest([document.text for document in documents])
        return list(map(self._filter, found, documents)) if self.method == "pde" else found

    def _filter(self, spans: list[Span], document: Document) -> list[Span]:
        """The spans that some teacher proposed. They are compared as tokens, and keep the teachers' offsets."""
        if not document.systems:
            return spans
        offsets = self.student.offsets(document.text)
        by_votes = sorted(document.votes().items(), key=lambda vote: len(vote[1]))
        proposed = {(covered(offsets, span.start, span.end), span.label): span for span, _ in by_votes}
        return [
            Span(same.start, same.end, span.label, span.score)
            for span in spans
            if (same := proposed.get((covered(offsets, span.start, span.end), span.label)))
        ]

    def save(self, folder: Path, notes: dict[str, Any]) -> None:
        """`notes` go into the manifest as they are."""
        manifest = {"kind": self.kind, "models": self.encoders.names, "options": self.options, "notes": notes}
        own = {"method": self.method, "teachers": self.teachers, "tuned": self.student.network is not None}
        with new_folder(folder, manifest | own) as new:
            self.student.save(new)
            if isinstance(self.combiner, Stacker):
                self.combiner.save(new)
            elif isinstance(self.combiner, DawidSkene):
                write_json(new / "votes.json", self.combiner)

    @classmethod
    def load(cls, folder: Path, cache: Path | VectorCache | None = None) -> "Ensemble":
        with open_folder(folder) as manifest:
            if manifest["kind"] != cls.kind:
                raise KenmeiError(f"{folder} is a {manifest['kind']} model. `kenmei ensemble` makes an ensemble.")
            encoders = Encoders(Pretrained(**manifest["models"]), cache)
            combiner: Combiner | None = None
            match manifest["method"]:
                case "stack":
                    combiner = Stacker.load(folder, encoders)
                case "dawid-skene":
                    combiner = read_json(folder / "votes.json", DawidSkene)
                case "majority":
                    combiner = Majority()
            student = Student.load(folder, encoders, tuned=manifest["tuned"])
            return cls(manifest["method"], Options(**manifest["options"]), manifest["teachers"], student, combiner)


def train_ensemble(
    documents: Sequence[Document],
    encoders: Encoders,
    options: Options,
    method: Method | None = None,
    *,
    tuned_share: float | None = None,
    seed: int = 0,
    progress: Callable[[float], None] = lambda done: None,
) -> Ensemble:
    """Without a method: the best that the documents allow.

    `tuned_share` is the share of the encoder's layers that the student tunes: by default all on a GPU, none on a CPU.
    """
    documents = [document for document in documents if encoders.encoder.tokenizer.tokens(document.text).ids]
    judged = [document for document in documents if document.systems and document.spans is not None]
    method = method or _default(documents, judged)
    tuned_share = float(on_gpu()) if tuned_share is None else tuned_share
    _check(documents, judged, method, tuned_share)
    corpus = _corpus(documents, TUNED_CHARACTERS if tuned_share else FROZEN_CHARACTERS)
    student = Student.new(encoders, tuned_share, seed)

    def budget(start: float, share: float) -> Budget:
        minutes, rate = options.minutes * share, options.learning_rate
        return Budget(minutes, options.epochs, seed, rate=rate, progress=lambda done: progress(start + share * done))

    combiner: Combiner | None = None
    if method == "stack":
        combiner = Stacker.fit(judged, encoders)
    if method in ("stack", "pde"):
        student.distil(corpus, budget(0, 0.6))
        student.learn(gold(documents), budget(0.6, 0.4))
    elif method == "bert":
        student.learn(gold(documents), budget(0, 1))
    else:
        vote = DawidSkene.fit(documents) if method == "dawid-skene" else Majority()
        agreed = zip(corpus, vote.combine(corpus), strict=True)
        student.learn([Example(document.text, spans=tuple(spans)) for document, spans in agreed], budget(0, 1))
        combiner = None if method == "distillation" else vote
    if student.network:
        student.network.frozen()
    return Ensemble(method, options, teachers_of(documents), student, combiner)


def _corpus(documents: Sequence[Document], characters: int) -> list[Document]:
    """What the student distils: the labelled documents that teachers read, and as many others as fit."""
    read = [document for document in documents if document.systems]
    sizes = accumulate(len(document.text) * (document.spans is None) for document in read)
    fitting = zip(read, [0, *sizes], strict=False)
    return [document for document, before in fitting if before < characters or document.spans is not None]


def _default(documents: Sequence[Document], judged: Sequence[Document]) -> Method:
    if _accepted(judged) >= MIN_ACCEPTED and _proposes(judged) and not _has_memorised(judged):
        return "stack"
    return "pde" if _accepted(documents) >= MIN_ACCEPTED else "majority"


def _accepted(documents: Sequence[Document]) -> int:
    return sum(len(document.spans or ()) for document in documents)


def _proposes(documents: Sequence[Document]) -> bool:
    return any(spans for document in documents for spans in document.systems.values())


def _has_memorised(judged: Sequence[Document]) -> bool:
    """The stacker trusts a teacher as far as it is right here, which misleads if it was trained on these spans."""
    for teacher in teachers_of(judged):
        read = [document for document in judged if teacher in document.systems]
        if (reached := f1(span_counts((document.systems[teacher] for document in read), gold(read)))) > SUSPECT_F1:
            log.info("%s has F1 %.2f on the labelled records, so it may have learnt from them.", teacher, reached)
            return True
    return False


def _check(documents: Sequence[Document], judged: Sequence[Document], method: Method, tuned_share: float) -> None:
    _check_spans(documents)
    if method not in get_args(Method):
        raise KenmeiError(f"{method!r} is not an ensemble method. Choose from {', '.join(get_args(Method))}.")
    if not 0 <= tuned_share <= 1:
        raise KenmeiError(f"The share of the encoder to tune is {tuned_share}. Give a number from 0 to 1.")
    if method != "bert" and not _proposes(documents):
        raise KenmeiError("No system proposes a span. Give the records a `systems` field, or name result files.")
    if method in ("stack", "pde", "bert") and not _accepted(documents):
        raise KenmeiError(f"The method {method} needs accepted spans. Label some records, or use majority.")
    if method == "stack" and not (_accepted(judged) and _proposes(judged)):
        raise KenmeiError("The method stack needs the systems' spans on labelled records. Add them, or use pde.")


def _check_spans(documents: Sequence[Document]) -> None:
    for document in documents:
        for source, spans in [*document.systems.items(), ("the accepted spans", document.spans or ())]:
            for span in spans:
                if not 0 <= span.start < span.end <= len(document.text):
                    raise KenmeiError(
                        f"The span {span.start} to {span.end} of {source} is empty or outside the text "
                        f"{document.text[:30]!r}. Count code points of the same text, from 0."
                    )
