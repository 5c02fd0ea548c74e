"""The Python API: training on files or dictionaries, and suggesting. The command line calls this too."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import islice, tee
from pathlib import Path
from typing import Any, get_args

from kenmei.adaptation import Paraphrases, is_paraphrase, set_apart
from kenmei.dataset import Columns, Records, names, open_records
from kenmei.formats.records import Record
from kenmei.formats.result import Result
from kenmei.formats.vocabularies import read_vocabulary
from kenmei.pages import Body
from kenmei.settings import Settings
from kenmei_models.encoder.frozen import Encoders
from kenmei_models.ensemble.document import gold as accepted
from kenmei_models.ensemble.model import Ensemble
from kenmei_models.errors import KenmeiError
from kenmei_models.evaluation import gate
from kenmei_models.evaluation.report import DEPTHS, Report, heading_report, span_report
from kenmei_models.evaluation.verdict import MIN_RESERVE
from kenmei_models.example import Example, Kind, Span, Suggestion
from kenmei_models.model import Model, load_model, new_model, save_model
from kenmei_models.processes import suitable_count
from kenmei_models.storage import open_folder
from kenmei_models.subjects import roll_up
from kenmei_models.subjects.model import HeadingModel
from kenmei_models.subjects.vocabulary import Heading, Vocabulary
from kenmei_models.text.normalize import fingerprint

log = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]
Fields = str | Sequence[str] | None
CHUNK = 2048


@dataclass(frozen=True)
class Cataloguer:
    """A trained model of one job. Records are a file's path, or a list of texts or of dictionaries."""

    model: Model | Ensemble
    columns: Columns

    @property
    def vocabulary(self) -> Vocabulary:
        return self.model.vocabulary if isinstance(self.model, HeadingModel) else Vocabulary()

    def predict(
        self, records: Records, *, text: Fields = None, limit: int = 10, processes: int | None = None
    ) -> list[Sequence[Suggestion] | Sequence[Span]]:
        """For each record its suggestions, best first, or its spans."""
        results = self.results(records, text=text, limit=limit, processes=processes)
        return [result.spans["spans"] if result.spans else result.headings[self.model.kind] for result in results]

    def results(
        self,
        records: Records,
        *,
        text: Fields = None,
        limit: int = 10,
        processes: int | None = None,
        encoding: str | None = None,
    ) -> Iterator[Result]:
        """Like `predict`, but one by one and together with the records."""
        fields, stream = self._open(records, text, encoding=encoding)
        if isinstance(self.model, HeadingModel):
            ahead, behind = tee((record, Body.of(record, fields)) for record in stream)
            processes = suitable_count() if processes is None else processes
            suggestions = self.model.stream((body.text for _, body in ahead), limit, processes)
            for found, (record, body) in zip(suggestions, behind, strict=True):
                yield Result(record, headings={self.model.kind: found}, text=body.given)
            return
        while chunk := list(islice(stream, CHUNK)):
            bodies = [Body.of(record, fields) for record in chunk]
            if isinstance(self.model, Ensemble):
                lists = self.model.suggest(list(map(Body.document, bodies, chunk)))
            else:
                lists = self.model.suggest([body.text for body in bodies])
            for record, body, spans in zip(chunk, bodies, lists, strict=True):
                yield Result(record, spans={"spans": body.as_given(spans)}, text=body.given)

    def examples(
        self, records: Records, *, text: Fields = None, labels: str | None = None, encoding: str | None = None
    ) -> list[Example]:
        """The labelled records, as the model reads them."""
        kind = self.model.kind if isinstance(self.model, HeadingModel) else "spans"
        return _examples(*self._labelled(records, text, labels, encoding), kind, self.vocabulary)

    def _open(self, records: Records, text: Fields, **reading: Any) -> tuple[list[str], Iterator[Record]]:
        spans = not isinstance(self.model, HeadingModel)
        return open_records(records, names(text), prefer=self.columns.text, spans=spans, **reading)

    def _labelled(
        self, records: Records, text: Fields = None, labels: str | None = None, encoding: str | None = None
    ) -> tuple[Iterator[Record], Columns]:
        labels = labels or self.columns.labels
        fields, stream = self._open(records, text, labels=[labels], encoding=encoding)
        return stream, replace(self.columns, text=fields, labels=labels)

    def evaluate(self, records: Records, **reading: Any) -> Report:
        """`reading` is as for `examples`."""
        if isinstance(self.model, Ensemble):
            stream, columns = self._labelled(records, **reading)
            documents = (Body.of(record, columns.text).document(record, columns.labels) for record in stream)
            judged = [document for document in documents if document.spans is not None]
            return span_report(self.model.suggest(judged), accepted(judged))
        gold = self.examples(records, **reading)
        texts = [example.text for example in gold]
        if isinstance(self.model, HeadingModel):
            return heading_report(self.model.suggest(texts, max(DEPTHS)), gold, self.model.examples)
        return span_report(self.model.suggest(texts), gold)

    def save(self, folder: PathLike) -> None:
        if isinstance(self.model, Ensemble):
            return self.model.save(Path(folder), asdict(self.columns))
        return save_model(self.model, Path(folder), asdict(self.columns))


def load(folder: PathLike, **settings: Any) -> Cataloguer:
    """A model that `Cataloguer.save` or `kenmei train` wrote. `min_confidence` may be changed here."""
    server = Settings.load(**settings)
    with open_folder(Path(folder)) as manifest:
        if manifest["kind"] == Ensemble.kind:
            return Cataloguer(Ensemble.load(Path(folder), server.cache), Columns(**manifest["notes"]))
    model, notes = load_model(Path(folder), server.cache)
    changed = server.learning.model_dump(include=server.model_fields_set & {"min_confidence"})
    return Cataloguer(replace(model, options=model.options.model_copy(update=changed)), Columns(**notes))


def train(
    records: Records | None = None,
    *,
    vocabulary: PathLike | Sequence[str] | Vocabulary | None = None,
    kind: Kind = "subjects",
    text: Fields = None,
    labels: str | None = None,
    dev: Records | None = None,
    fine_tune: bool | None = None,
    level: int | None = None,
    prefix: int | None = None,
    encoding: str | None = None,
    progress: Callable[[float], None] = lambda done: None,
    **settings: Any,
) -> Cataloguer:
    """Without records, a zero-shot model. `settings` are those of docs/settings.md, such as `preset`."""
    if kind not in get_args(Kind):
        raise KenmeiError(f"{kind!r} is not a kind. Use one of: {', '.join(get_args(Kind))}.")
    if records is None and (kind == "spans" or vocabulary is None):
        raise KenmeiError("There is nothing to learn from. Give labelled records or, except for spans, a vocabulary.")
    server, headings = Settings.load(**settings), _vocabulary(vocabulary, encoding)
    columns = Columns(names(text), labels or ("spans" if kind == "spans" else "labels"))
    sets: list[list[Example]] = [[], []]
    paraphrases: dict[int, list[str]] = {}
    for examples, source in zip(sets, (records, dev), strict=True):
        if source is not None:
            fields, stream = open_records(
                source, columns.text, labels=[columns.labels], encoding=encoding, spans=kind == "spans"
            )
            columns = replace(columns, text=fields)
            examples += _examples(set_apart(stream, fields, paraphrases), columns, kind, headings)
    headings = _including(headings, [label for example in sets[0] for label in example.labels])
    if level or prefix:
        cut = None if level else prefix
        targets = roll_up.to_level(headings, level) if level else roll_up.to_prefix(headings, prefix or 0)
        headings, columns = roll_up.roll_up(headings, targets), replace(columns, rolled_up=targets, prefix=cut)
        sets = [
            [replace(e, labels=tuple({targets.get(id_, id_[:cut]): 0 for id_ in e.labels})) for e in one]
            for one in sets
        ]
    if kind == "spans" and not any(example.spans for example in sets[0]):
        raise KenmeiError(f"No record has a span in {columns.labels!r}, so there is nothing to learn.")
    log.info("Learning %s from %d records%s.", kind, len(sets[0]), f" and {len(headings)} headings" * bool(headings))
    model = new_model(kind, headings, Encoders(server.pretrained(), server.cache), server.learning)
    model = model.learn(sets[0], afresh=True)
    if fine_tune is not False:
        extra = Paraphrases(server, server, model, [*sets[0], *sets[1]], log.info, given=paraphrases)
        model = _tuned(model, sets[1], bool(fine_tune), progress, extra)
    if (server.augment or paraphrases) and not model.tuned:
        log.info("Paraphrases serve a fine-tuned network only, and this model has none.")
    return Cataloguer(model, columns)


def _tuned(
    model: Model, dev: list[Example], forced: bool, progress: Callable[[float], None], extra: Paraphrases
) -> Model:
    """With no live version to protect, the network is kept unless it measures worse."""
    taught, reserve = gate.split(model.examples)
    if dev or len(reserve) < MIN_RESERVE:
        known = {fingerprint(example.text) for example in model.examples}
        taught, reserve = list(model.examples), [example for example in dev if fingerprint(example.text) not in known]
    if reason := gate.reason_against(model, taught, len(reserve), forced=forced):
        log.info("No fine-tuning: %s.", reason)
        return model
    log.info("Fine-tuning, for at most %g minutes.", model.options.minutes)
    challenger, verdict = gate.challenge(model, taught, reserve, progress=progress, extra=extra)
    keep = verdict.outcome != "worse" or model.options.alone
    log.info("The fine-tuned network is %s; %s.", "kept" if keep else "dropped", verdict)
    return challenger if keep else model


def _examples(records: Iterator[Record], columns: Columns, kind: Kind, vocabulary: Vocabulary) -> list[Example]:
    read = [columns.example(record, kind, vocabulary) for record in records if not is_paraphrase(record)]
    examples = [example for example in read if example]
    if not examples:
        raise KenmeiError(f"No record has anything in {columns.labels!r}. Name the field of the labels with --labels.")
    if len(examples) < len(read):
        log.info(
            "%d of %d records have nothing in %r and are left out.",
            len(read) - len(examples),
            len(read),
            columns.labels,
        )
    return examples


def _vocabulary(given: PathLike | Sequence[str] | Vocabulary | None, encoding: str | None) -> Vocabulary:
    if isinstance(given, str | os.PathLike):
        return read_vocabulary(Path(given), encoding=encoding)
    return (
        given if isinstance(given, Vocabulary) else Vocabulary(Heading(one, one) for one in dict.fromkeys(given or ()))
    )


def _including(vocabulary: Vocabulary, labels: list[str]) -> Vocabulary:
    whole = vocabulary.including(labels)
    if vocabulary and (new := whole.headings[len(vocabulary) :]):
        log.info("%d labels are not in the vocabulary and become headings, such as %r.", len(new), new[0].id)
    return whole
