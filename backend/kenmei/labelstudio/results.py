"""Between Label Studio's result items and headings or spans."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from kenmei.labelstudio.config import Job
from kenmei.labelstudio.messages import OWN_ID, Json
from kenmei_models.example import Example, Span, Suggestion
from kenmei_models.subjects.vocabulary import Vocabulary

_EVIDENCE_MARKS = {"words": "「{}」", "record": "≈ {}"}


def _values(result: Iterable[Json], name: str) -> Iterator[Json]:
    return (item["value"] for item in result if item.get("from_name") == name and isinstance(item.get("value"), dict))


def _strings(values: Any) -> list[str]:
    """The choices in a list, or the last step of each path in it."""
    ends = (
        [value[-1] if isinstance(value, list) and value else value for value in values]
        if isinstance(values, list)
        else []
    )
    return [str(end) for end in ends if isinstance(end, str | int)]


def ticked(result: Iterable[Json], name: str) -> list[str]:
    return [id_ for value in _values(result, name) for id_ in _strings(value.get("choices") or value.get("taxonomy"))]


def read_example(job: Job, data: Json, result: Sequence[Json]) -> Example:
    """A ticked candidate counts as a heading of its control. For a class it outranks the control's own answer."""
    text = job.text(data)
    if job.kind == "spans":
        return Example(text, spans=tuple(sorted(set(read_spans(job, len(text), result)))))
    own, candidates = ticked(result, job.name), ticked(result, job.candidates.name) if job.candidates else []
    labels = (candidates or own)[:1] if job.kind == "class" else sorted({*own, *candidates})
    return Example(text, tuple(labels))


def read_spans(job: Job, length: int, result: Iterable[Json]) -> Iterator[Span]:
    for value in _values(result, job.name):
        place = value["globalOffsets"] if isinstance(value.get("globalOffsets"), dict) else value
        start, end = place.get("start"), place.get("end")
        if isinstance(start, int) and isinstance(end, int) and 0 <= start < end <= length:
            yield from (Span(start, end, label) for label in _strings(value.get(job.type)) if label in job.choices)


def _item(job: Job, value: Json, score: float) -> Json:
    """The id follows from the value, so an unchanged suggestion is an unchanged item."""
    digest = hashlib.blake2b(ascii((job.name, value)).encode(), digest_size=5).hexdigest()
    names = {"from_name": job.name, "to_name": job.to_name, "type": job.type}
    return {"id": OWN_ID + digest, **names, "value": value, "score": round(score, 2)}


def can_tick(job: Job, vocabulary: Vocabulary, heading_id: str) -> bool:
    """A choice that the config lacks would be invisible, and yet be saved."""
    tree = vocabulary if job.remote else job.choices
    return heading_id in tree and not (job.leaves_only and tree.narrower(heading_id))


def heading_items(job: Job, vocabulary: Vocabulary, chosen: Sequence[Suggestion]) -> list[Json]:
    if not chosen:
        return []
    tree = vocabulary if job.remote else job.choices
    values = [[step.id for step in tree.path(one.id)] if job.nested else one.id for one in chosen]
    return [_item(job, {job.type: values}, min(one.score for one in chosen))]


def span_items(job: Job, text: str, spans: Iterable[Span]) -> list[Json]:
    items = []
    for span in spans:
        place: Json = {"start": span.start, "end": span.end}
        if job.sources[0].html:  # the editor fills in the paths, but only if their keys are there
            place = {"start": "", "end": "", "startOffset": 0, "endOffset": 0, "globalOffsets": place}
        if span.label in job.choices:
            items.append(_item(job, {**place, "text": text[span.start : span.end], job.type: [span.label]}, span.score))
    return items


def reasons(suggestion: Suggestion) -> str:
    marks = (_EVIDENCE_MARKS[evidence.kind].format(evidence.text) for evidence in suggestion.evidence)
    return " ".join([f"{suggestion.score:.0%}", *marks])


def option(vocabulary: Vocabulary, heading_id: str, hint: str = "") -> Json:
    """A choice for task data or the Taxonomy API."""
    return {"value": shown_name(vocabulary, heading_id), "alias": heading_id} | ({"hint": hint} if hint else {})


def shown_name(vocabulary: Vocabulary, heading_id: str) -> str:
    """The editor would read `$word` as a field of the task."""
    return vocabulary.caption(heading_id).replace("$", "＄")
