"""Shinra's attribute extraction: JSON Lines of values that point into HTML and plain-text pages."""

import json
import logging
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from statistics import fmean
from typing import Any, Literal
from xml.sax.saxutils import quoteattr

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, ValidationError

from kenmei.formats.records import Record, read_records
from kenmei.formats.tasks import Task, flatten, is_task
from kenmei.labelstudio.config import parse_config
from kenmei.labelstudio.hypertext import Page, parse, strip_tags
from kenmei.labelstudio.results import span_items
from kenmei_models.errors import KenmeiError
from kenmei_models.evaluation.metrics import counts
from kenmei_models.example import Span

log = logging.getLogger(__name__)

Form = Literal["text", "html"]
FORMS: tuple[Form, ...] = ("text", "html")
_SUFFIXES = {"text": ".txt", "html": ".html"}
_EXACT = "exact_spans"  # in task data: spans of the HTML that the editor's offsets cannot express
_FULL_WIDTH = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}
_RENAMED = {
    ("1.1", "職業"): "地位職業",
    ("1.6.4.15", "閉館年"): "閉園年",
    ("1.6.6.0", "停車場名"): "停車場",
    ("1.6.4.2", "軍備"): "DEL",
}


class Position(BaseModel, frozen=True):
    line_id: NonNegativeInt
    offset: NonNegativeInt


class Offsets(BaseModel):
    start: Position
    end: Position
    text: str | None = None


class Value(BaseModel):
    """One line of a file: one occurrence of an attribute's value."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    page_id: str
    title: str | None = None
    ENE: str | None = None
    attribute: str = Field(min_length=1)
    html_offset: Offsets | None = None
    text_offset: Offsets | None = None

    def offsets(self, form: Form) -> Offsets | None:
        return self.html_offset if form == "html" else self.text_offset

    def line(self) -> str:
        return self.model_dump_json(exclude_none=True)


class _Article:
    """A page in the forms that there are of it. The plain text is the HTML without its markup."""

    def __init__(self, forms: dict[Form, str]) -> None:
        self.forms = forms
        if "text" not in forms:
            forms["text"] = strip_tags(forms["html"]).text
        self._lines = {form: [0, *accumulate(len(line) + 1 for line in forms[form].split("\n"))] for form in forms}

    @cached_property
    def _plain(self) -> Page:
        """Where the text file departs from the HTML, the parts that agree are matched line by line."""
        stripped, text = strip_tags(self.forms["html"]), self.forms["text"]
        if stripped.text == text:
            return stripped
        characters = [(character, len(self.forms["html"]), 0) for character in text]  # no range as yet
        ours = theirs = 0
        for line, other in zip(text.split("\n"), stripped.text.split("\n"), strict=False):
            for at, to, size in SequenceMatcher(None, line, other, autojunk=False).get_matching_blocks():
                for step in range(size):
                    source = stripped.source(theirs + to + step, theirs + to + step + 1)
                    characters[ours + at + step] = (line[at + step], *source)
            ours, theirs = ours + len(line) + 1, theirs + len(other) + 1
        return Page.of(characters)

    def convert(self, span: Span, given: Form, wanted: Form) -> Span | None:
        if given == wanted:
            return span
        start, end = (self._plain.source if wanted == "html" else self._plain.locate)(span.start, span.end)
        return replace(span, start=start, end=end) if start < end else None

    def cut(self, value: Value, form: Form) -> Span | None:
        """None if the value has no such offsets, or they are empty or off the page."""
        if not ((offsets := value.offsets(form)) and (lines := self._lines.get(form))):
            return None
        ends = (offsets.start, offsets.end)
        if any(at.line_id + 1 >= len(lines) or lines[at.line_id] + at.offset >= lines[at.line_id + 1] for at in ends):
            return None
        start, end = (lines[at.line_id] + at.offset for at in ends)
        return Span(start, end, value.attribute) if start < end else None

    def span(self, value: Value, form: Form) -> Span | None:
        given: Form = form if value.offsets(form) else "text" if form == "html" else "html"
        span = self.cut(value, given)
        return span and self.convert(span, given, form)

    def offsets(self, span: Span, given: Form, wanted: Form) -> Offsets | None:
        if wanted not in self.forms or not (moved := self.convert(span, given, wanted)):
            return None
        lines = self._lines[wanted]
        rows = ((at, bisect_right(lines, at) - 1) for at in (moved.start, moved.end))
        start, end = (Position(line_id=row, offset=at - lines[row]) for at, row in rows)
        return Offsets(start=start, end=end, text=self.forms[wanted][moved.start : moved.end])


class Pages:
    """The files `<page id>.html` and `<page id>.txt` in some folders, at any depth."""

    def __init__(self, *folders: Path) -> None:
        self.files: dict[str, dict[Form, Path]] = {}
        for folder in folders:
            found = [(form, file) for form in FORMS for file in sorted(folder.rglob(f"[0-9]*{_SUFFIXES[form]}"))]
            if not found:
                raise KenmeiError(f"{folder} holds no pages such as 123.html or 123.txt. Name the pages' folder.")
            for form, file in found:
                self.files.setdefault(file.stem, {})[form] = file

    def read(self, page_id: str) -> dict[Form, str]:
        """Line ends stay as they are, since offsets count them."""
        try:
            return {form: file.read_bytes().decode() for form, file in self.files.get(page_id, {}).items()}
        except (OSError, UnicodeError) as error:
            raise KenmeiError(f"Cannot read the page {page_id} as UTF-8 ({error}). Copy it again.") from None


def read_values(file: Path) -> list[Value]:
    values = []
    for record in read_records(file):
        try:
            values.append(Value.model_validate(record.fields))
        except ValidationError as error:
            fault = error.errors()[0]
            field = ".".join(map(str, fault["loc"]))
            raise KenmeiError(f"{record.where} is not a Shinra value. Mend {field}: {fault['msg']}.") from None
        if not any(map(values[-1].offsets, FORMS)):
            raise KenmeiError(f"{record.where} has no position. Give it text_offset or html_offset.")
    return values


def read_shinra(
    answers: Path | None, pages: Pages, results: Sequence[Path] = (), form: Form = "text"
) -> Iterator[Record]:
    """A record for each page. Its spans count code points of its `text` or of its `html`, markup included.

    A page that the answers do not mention is unlabelled, and one that a result does not mention was skipped.
    """
    accepted = read_values(answers) if answers else []
    systems = dict(zip(_names(results), map(read_values, results), strict=True))
    everything = [*accepted, *(value for values in systems.values() for value in values)]
    category = _category(accepted or everything, required=False)
    spelling = {_attribute(value.attribute, category): value.attribute for value in reversed(everything)}
    titles = {value.page_id: value.title for value in reversed(everything) if value.title}
    gold, said = _by_page(accepted), {name: _by_page(values) for name, values in systems.items()}
    if missing := sorted(gold.keys() - pages.files.keys()):
        raise KenmeiError(f"{answers} answers for the page {missing[0]}, which is missing. Name the pages' folder.")
    for page_id, files in sorted(pages.files.items()):
        article = _Article(pages.read(page_id))
        if form not in article.forms:
            raise KenmeiError(f"There is no {page_id}.html. Name the folder of the HTML pages, or read the text.")
        fields: dict[str, Any] = {"id": page_id, "title": titles.get(page_id), "category": category}
        fields[form] = article.forms[form]
        if page_id in gold:
            spans = [article.span(value, form) for value in gold[page_id]]
            if not all(spans):
                raise KenmeiError(
                    f"{answers}: a value of {gold[page_id][spans.index(None)].attribute} is not on the page {page_id}. "
                    "Name the folders of both the HTML and the text that were annotated."
                )
            fields["spans"] = _as_fields(filter(None, spans))
        if said:
            fields["systems"] = {}
        for name in (name for name in said if page_id in said[name]):
            spans = [article.span(value, form) for value in said[name][page_id]]
            if lost := spans.count(None):
                log.warning("%d values of %s are not on the page %s, and are left out.", lost, name, page_id)
            fields["systems"][name] = _as_fields(
                replace(span, label=spelling[_attribute(span.label, category)]) for span in spans if span
            )
        yield Record(page_id, fields, str(files.get(form) or files["html"]))


def to_values(record: Record, spans: Iterable[Span], pages: Pages | None = None) -> list[Value]:
    """With both kinds of offset, if the record or `pages` has the HTML."""
    form = _form(record)
    article = _Article((pages.read(record.id) if pages else {}) | {form: record.text([form])})
    return [
        Value(
            page_id=record.id,
            title=record.get("title"),
            ENE=record.get("category"),
            attribute=span.label,
            html_offset=article.offsets(span, form, "html"),
            text_offset=article.offsets(span, form, "text"),
        )
        for span in spans
    ]


def values_of(file: Path, found: Path | None, pages: Pages) -> Iterator[Value]:
    """The spans of records, or those that `found` has for them. A JSON file is Label Studio's export of `to_tasks`."""
    records: Iterable[Record] = read_records(file)
    if file.suffix.lower() == ".json" and file.read_bytes().lstrip().startswith(b"["):
        list(records)  # names the fault, if the file has one
        records = (
            from_task(one) if is_task(one) else Record(str(one.get("id")), one) for one in json.loads(file.read_bytes())
        )
    by_id = {one.id: one for one in read_records(found, required=["spans"])} if found else {}
    for record in records:
        if source := by_id.get(record.id) if found else record:
            yield from to_values(record, source.spans("spans", record.text([_form(record)])) or (), pages)


def to_tasks(records: Sequence[Record]) -> tuple[str, list[Task]]:
    """A labelling config, and tasks in which the answers are annotations and the systems are predictions."""
    form = _form(records[0]) if records else "text"
    sources = [_sources(record, form) for record in records]
    labels = sorted({span.label for source in sources for spans in source.values() for span in spans})
    control, shown = ("HyperTextLabels", "HyperText") if form == "html" else ("Labels", "Text")
    choices = "".join(f"    <Label value={quoteattr(label)}/>\n" for label in labels)
    config = (
        f'<View>\n  <{control} name="spans" toName="page">\n{choices}  </{control}>\n'
        f'  <{shown} name="page" value="${form}"/>\n</View>\n'
    )
    (job,) = parse_config(config).jobs
    tasks = []
    for record, source in zip(records, sources, strict=True):
        data: dict[str, Any] = {name: record.get(name) for name in ("id", "title", "category", form)} | {
            "id": record.id
        }
        page = _shown(data)
        task: Task = {"data": data, "annotations": [], "predictions": []}
        for name, spans in source.items():
            seen = {span: _moved(span, *page.locate(span.start, span.end)) for span in spans}
            items = span_items(job, page.text, dict.fromkeys(one for one in seen.values() if one.start < one.end))
            result = [{key: item[key] for key in ("from_name", "to_name", "type", "value")} for item in items]
            if name is None:
                task["annotations"].append({"result": result})
            else:
                task["predictions"].append({"model_version": name, "result": result})
            odd = {one for span, one in seen.items() if page.source(one.start, one.end) != (span.start, span.end)}
            if odd:
                data.setdefault(_EXACT, {})[name or ""] = _as_fields(span for span in spans if seen[span] in odd)
        tasks.append(task)
    return config, tasks


def from_task(task: Task) -> Record:
    """The inverse of `to_tasks`, for a task that Label Studio exported."""
    fields = {name: value for name, value in task["data"].items() if name != _EXACT}
    record = Record(str(fields.get("id", task.get("id"))), fields, f"task {task.get('id')}")
    page = _shown(fields)

    def restored(annotations: Any, source: str) -> list[dict[str, Any]] | None:
        marked = replace(record, fields=flatten({"data": {}, "annotations": annotations}, ["spans"]))
        if (spans := marked.spans("spans", page.text)) is None:
            return None
        exact = [Span(**span) for span in task["data"].get(_EXACT, {}).get(source, [])]
        seen = {span: _moved(span, *page.locate(span.start, span.end)) for span in exact}
        kept = [span for span, one in seen.items() if one in spans or one.start == one.end]
        return _as_fields(kept + [_moved(s, *page.source(s.start, s.end)) for s in spans if s not in seen.values()])

    if (accepted := restored(task.get("annotations"), "")) is not None:
        fields["spans"] = accepted
    for prediction in task.get("predictions") or []:
        if isinstance(prediction, dict):  # some exports give only the ids
            name = prediction.get("model_version") or "unnamed"
            fields.setdefault("systems", {})[name] = restored([prediction], name)
    return record


def score(answers: Sequence[Value], results: Sequence[Value], targets: Collection[str] | None = None) -> dict[str, Any]:
    """The official scores, `micro`, `macro` and `attributes`, for each kind of offset that the results have."""
    category = _category(answers, required=True)
    counted = {value.page_id for value in answers if targets is None or value.page_id in targets}
    attributes = sorted({_attribute(value.attribute, category) for value in answers})

    def places(values: Sequence[Value], form: Form) -> dict[str, set[object]]:
        found: dict[str, set[object]] = defaultdict(set)
        for value in values:
            if not (offsets := value.offsets(form)):
                raise KenmeiError(f"A value on the page {value.page_id} lacks {form}_offset. Give it on all or none.")
            if value.page_id in counted:
                found[_attribute(value.attribute, category)].add((value.page_id, offsets.start, offsets.end))
        return found

    scores = {}
    for form in (form for form in FORMS if any(value.offsets(form) for value in results or answers)):
        found, wanted = places(results, form), places(answers, form)
        rows = [counts(found[name], wanted[name]) for name in attributes]
        each = [_measures(*row) for row in rows]
        scores[str(form)] = {
            "micro": _measures(*map(sum, zip(*rows, strict=True))),
            "macro": {name: fmean(one[name] for one in each) for name in ("precision", "recall", "f1")},
            "attributes": dict(zip(attributes, each, strict=True)),
        }
    return scores


def misplaced(values: Iterable[Value], pages: Pages, form: Form) -> Iterator[Value]:
    """The values whose offsets do not cut their stated text out of the page."""
    for page_id, group in _by_page(values).items():
        article = _Article(pages.read(page_id) or {"text": ""})
        for value in group:
            if (offsets := value.offsets(form)) and offsets.text is not None:
                span = article.cut(value, form)
                if not span or article.forms[form][span.start : span.end] != offsets.text:
                    yield value


def _measures(right: int, found: int, wanted: int) -> dict[str, float]:
    shares = (right / found, right / wanted, 2 * right / (found + wanted)) if right else (0.0, 0.0, 0.0)
    names = ("precision", "recall", "f1", "tp", "predicted", "gold")
    return dict(zip(names, (*shares, right, found, wanted), strict=True))


def _category(values: Iterable[Value], *, required: bool) -> str | None:
    categories = sorted({value.ENE for value in values if value.ENE})
    if len(categories) > 1 or (required and not categories):
        raise KenmeiError(
            f"The values have {len(categories)} categories in ENE ({', '.join(categories) or 'none'}). "
            "Give the files of exactly one category."
        )
    return categories[0] if categories else None


def _attribute(name: str, category: str | None) -> str:
    """The name under which the scorer counts an attribute."""
    name = name.translate(_FULL_WIDTH)
    return _RENAMED.get((category or "", name), name)


def _names(results: Sequence[Path]) -> list[str]:
    """Systems go by their files' names or, if those repeat, by their folders'."""
    for names in ([file.name.split(".json")[0] for file in results], [file.resolve().parent.name for file in results]):
        if len(set(names)) == len(names):
            return names
    raise KenmeiError("Two result files cannot be told apart. Name each file, or each folder, after its system.")


def _by_page(values: Iterable[Value]) -> dict[str, list[Value]]:
    pages: dict[str, list[Value]] = {}
    for value in values:
        pages.setdefault(value.page_id, []).append(value)
    return pages


def _form(record: Record) -> Form:
    return "text" if record.get("html") is None else "html"


def _sources(record: Record, form: Form) -> dict[str | None, tuple[Span, ...]]:
    """The spans of each system and, under None, the accepted ones."""
    given = replace(record, fields=record.get("systems") or {})
    text = record.text([form])
    found = {None: record.spans("spans", text)} | {name: given.spans(name, text) for name in given.fields}
    return {name: spans for name, spans in found.items() if spans is not None}


def _shown(data: dict[str, Any]) -> Page:
    if isinstance(data.get("html"), str):
        return parse(data["html"])
    if isinstance(data.get("text"), str):
        return Page.of((character, at, at + 1) for at, character in enumerate(data["text"]))
    raise KenmeiError(f"The page {data.get('id')} has neither `html` nor `text`. Import Shinra pages with kenmei.")


def _moved(span: Span, start: int, end: int) -> Span:
    return Span(start, end, span.label)


def _as_fields(spans: Iterable[Span]) -> list[dict[str, Any]]:
    return [{"start": span.start, "end": span.end, "label": span.label} for span in sorted(set(spans))]
