"""Suggestions for tasks, in Label Studio's terms."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from kenmei.formats.records import Record
from kenmei.labelstudio import results
from kenmei.labelstudio.config import KNOWN, WHY, Config, Job
from kenmei.labelstudio.messages import Json
from kenmei.loop.learner import State
from kenmei.loop.models import MAX_TEXT
from kenmei.pages import Body
from kenmei_models.ensemble.model import Ensemble
from kenmei_models.example import Example, Span, Suggestion
from kenmei_models.order import heading_doubt, span_doubt
from kenmei_models.spans.memory import other_occurrences
from kenmei_models.spans.model import SpanModel
from kenmei_models.subjects.model import HeadingModel
from kenmei_models.subjects.vocabulary import Vocabulary
from kenmei_models.text.normalize import is_blank

log = logging.getLogger(__name__)

ENOUGH_TO_REPLACE_ENSEMBLE = 200


@dataclass
class Advice:
    result: list[Json] = field(default_factory=list)  # for the prediction
    data: Json = field(default_factory=dict)  # for kenmei's own keys in the task
    doubts: list[float] = field(default_factory=list)

    @property
    def certainty(self) -> float:
        return round(min(max(1 - sum(self.doubts) / len(self.doubts), 0), 1), 4)


def _readable(job: Job, data: Json) -> str | None:
    if sum(len(source.raw(data)) / (10 if source.html else 1) for source in job.sources) > MAX_TEXT:
        return None
    text = job.text(data)
    return None if len(text) > MAX_TEXT or is_blank(text) else text


def advise(state: State, tasks: Sequence[Json]) -> list[Advice | None]:
    """For each task's data. None where there is no text to read, or too much, or where reading it fails."""
    try:
        return _advise(state, tasks)
    except Exception:
        if len(tasks) > 1:
            return [advise(state, [task])[0] for task in tasks]
        log.exception("No suggestions could be made for a task.")
        return [None]


def _advise(state: State, tasks: Sequence[Json]) -> list[Advice | None]:
    advice = [Advice() for _ in tasks]
    for job in state.plan.config.jobs:
        if not (served := state.served.get(job.name)):
            continue
        readable = [
            (one, text, data) for one, data in zip(advice, tasks, strict=True) if (text := _readable(job, data))
        ]
        texts, model = [text for _, text, _ in readable], served.model
        if isinstance(model, HeadingModel):
            rankings = model.suggest(texts, state.plan.settings.candidates + 5)
            for (one, _, data), found in zip(readable, rankings, strict=True):
                if known := [id_ for id_ in _known(job, data).labels if id_ in model.vocabulary]:
                    others = [replace(other, selected=False) for other in found if other.id not in known]
                    found = [*(Suggestion(id_, id_, 1, True) for id_ in known), *others]
                _add_headings(one, state, job, model.vocabulary, found)
        else:
            lists = _spans(job, model, served.start.ensemble, texts, [data for _, _, data in readable])
            for (one, text, data), found_spans in zip(readable, lists, strict=True):
                spans = list(_known(job, data).spans) or found_spans
                one.result += results.span_items(job, text, spans)
                one.doubts.append(span_doubt(spans))
    return [one if one.doubts else None for one in advice]


def _known(job: Job, data: Json) -> Example:
    """The labels that a record came with outrank any suggestion."""
    items = data.get(KNOWN)
    if not isinstance(items, list):
        return Example("")
    return results.read_example(job, data, [item for item in items if isinstance(item, dict)])


def _spans(
    job: Job, model: SpanModel, ensemble: Ensemble | None, texts: list[str], tasks: list[Json]
) -> list[list[Span]]:
    """An ensemble answers for tasks that have teachers, and for all while the project has few annotations."""
    if not ensemble:
        return model.suggest(texts)
    source, few = job.sources[0], len(model.examples) < ENOUGH_TO_REPLACE_ENSEMBLE
    documents = [Body(source.raw(data), source.page(data)).document(Record("", data)) for data in tasks]
    combined = iter(ensemble.suggest([one for one in documents if one.systems or few]))
    own = iter(model.suggest([one.text for one in documents if not (one.systems or few)]))
    return [next(combined if one.systems or few else own) for one in documents]


def _add_headings(advice: Advice, state: State, job: Job, vocabulary: Vocabulary, found: list[Suggestion]) -> None:
    chosen = [one for one in found if one.selected and results.can_tick(job, vocabulary, one.id)][: job.most]
    advice.result += results.heading_items(job, vocabulary, chosen)
    advice.doubts.append(heading_doubt(found))
    if job.candidates:
        others = [one for one in found if one not in chosen][: state.plan.settings.candidates]
        advice.data[job.candidates.key] = [results.option(vocabulary, one.id, results.reasons(one)) for one in others]
    if state.plan.config.explains:
        lines = [f"{vocabulary.caption(one.id)} {results.reasons(one)}" for one in chosen]
        advice.data[WHY] = "\n".join(filter(None, [advice.data.get(WHY), *lines]))


def echo(config: Config, data: Json, marked: list[Json]) -> list[Json]:
    """For Auto-Annotation: the other occurrences of the values just marked."""
    items = []
    for job in config.jobs:
        if job.kind == "spans" and (text := _readable(job, data)):
            items += results.span_items(
                job, text, other_occurrences(text, list(results.read_spans(job, len(text), marked)))
            )
    return items
