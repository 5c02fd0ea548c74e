"""The jobs that a labelling config asks for."""

import re
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, Literal

from lxml import etree

from kenmei.labelstudio import hypertext
from kenmei_models.errors import KenmeiError
from kenmei_models.example import Kind
from kenmei_models.subjects.vocabulary import Heading, Vocabulary

OWN_PREFIX = "kenmei_"
CANDIDATES = "candidates"
WHY = "kenmei_why"
HANDLE = "kenmei_task"
UNANSWERED = "kenmei_unanswered"  # controls that an imported annotation says nothing about
KNOWN = "kenmei_known"  # the labels that an open task came with, as result items
UPLOADS = "kenmei_uploads"  # the texts of uploaded files, by their addresses
RECORD_ID = "record_id"

_VARIABLE = re.compile(r"\$([\w\[\].{}]+)", re.ASCII)
_UNNAMED_COLUMN = "$undefined$"
_TEXT_TAGS = {"text", "hypertext", "header"}


def is_own_key(key: str) -> bool:
    """Whether a key of task data is kenmei's to write."""
    return key == CANDIDATES or key.endswith(f"_{CANDIDATES}") or key.startswith(OWN_PREFIX)


@dataclass(frozen=True)
class Source:
    """A tag that shows text."""

    template: str
    html: bool = False
    uploaded: bool = False  # the field holds the address of the text

    @property
    def keys(self) -> list[str]:
        return _VARIABLE.findall(self.template)

    def page(self, data: dict[str, Any]) -> hypertext.Page | None:
        return hypertext.parse(self.raw(data)) if self.html else None

    def raw(self, data: dict[str, Any]) -> str:
        if not self.uploaded:
            return self.filled(data)
        return str(texts.get(self.filled(data), "")) if isinstance(texts := data.get(UPLOADS), dict) else ""

    def filled(self, data: dict[str, Any]) -> str:
        """The template with the task's fields filled in, or nothing if they are all empty."""
        values = {name: _field(data, name) for name in self.keys}
        return _VARIABLE.sub(lambda found: values[found[1]], self.template) if any(values.values()) else ""

    def text(self, data: dict[str, Any]) -> str:
        return page.text if (page := self.page(data)) else self.raw(data)


def _field(data: dict[str, Any], path: str) -> str:
    value: Any = data
    for step in [path] if path in data else re.findall(r"\w+", path):
        steps = dict(zip(map(str, range(len(value))), value, strict=True)) if isinstance(value, list) else value
        value = steps.get(step, steps.get(_UNNAMED_COLUMN)) if isinstance(steps, dict) else None
    values = value if isinstance(value, list) else [value]
    return ",".join(str(one) for one in values if isinstance(one, str | int | float) and not isinstance(one, bool))


@dataclass(frozen=True)
class CandidateList:
    name: str
    to_name: str
    key: str


@dataclass(frozen=True)
class Job:
    name: str
    kind: Kind
    type: Literal["choices", "taxonomy", "labels", "hypertextlabels"]
    to_name: str
    sources: tuple[Source, ...]
    listed: tuple[Heading, ...]  # the choices or labels in the config
    nested: bool = False  # results hold paths
    remote: bool = False  # the choices come from an apiUrl
    leaves_only: bool = False
    most: int | None = None
    candidates: CandidateList | None = None

    @cached_property
    def choices(self) -> Vocabulary:
        return Vocabulary(self.listed)

    def text(self, data: dict[str, Any]) -> str:
        texts = [source.text(data) for source in self.sources]
        return texts[0] if self.kind == "spans" else "\n".join(text for text in texts if text.strip())

    def was_left_out(self, data: dict[str, Any]) -> bool:
        """Whether an empty answer only means that the imported record said nothing."""
        return self.name in str(data.get(UNANSWERED, "")).split()


@dataclass(frozen=True)
class Config:
    jobs: tuple[Job, ...]
    explains: bool  # it shows the reasons for suggestions

    @property
    def main(self) -> Job | None:
        """The job that a lone vocabulary belongs to."""
        headed = [job for job in self.jobs if job.kind != "spans"]
        return min(headed, key=lambda job: (not job.candidates, job.kind != "subjects"), default=None)

    def job(self, name: str) -> Job | None:
        return next((job for job in self.jobs if job.name == name), None)


@dataclass(frozen=True)
class _Tag:
    """Label Studio ignores the case of tags and attributes."""

    element: Any

    @property
    def type(self) -> str:
        return str(self.element.tag).lower()

    def __getitem__(self, name: str) -> str:
        return next((value for key, value in self.element.attrib.items() if key.lower() == name), "")

    def flag(self, name: str) -> bool:
        return self[name].lower() == "true"


@lru_cache(maxsize=32)
def parse_config(xml: str) -> Config:
    try:
        root = etree.fromstring(xml.strip().encode(), etree.XMLParser(resolve_entities=False, no_network=True))
    except (etree.XMLSyntaxError, UnicodeError) as error:
        raise KenmeiError(f"The labelling config is not well-formed XML: {error}") from error
    if root.getroottree().docinfo.doctype:  # type: ignore[union-attr]
        raise KenmeiError("The labelling config has a DOCTYPE. Remove it.")
    tags = [_Tag(element) for element in root.iter(etree.Element)]
    shown = [
        (tag, Source(tag["value"], tag.type == "hypertext", tag["valuetype"].lower() == "url"))
        for tag in tags
        if tag.type in _TEXT_TAGS
        and (variables := _VARIABLE.findall(tag["value"]))
        and not any(map(is_own_key, variables))
    ]
    controls = [tag for tag in tags if tag["name"] and tag["toname"] and not _is_conditional(tag)]
    jobs = {tag["name"]: job for tag in controls if shown and (job := _job(tag, shown))}
    for tag in controls:
        key = tag["value"].removeprefix("$")
        if shown and tag.type == "choices" and tag["value"].startswith("$") and is_own_key(key):
            owners = [job for job in jobs.values() if job.kind != "spans" and not job.candidates]
            alone = Job(tag["name"], "subjects", "choices", tag["toname"], _sources(shown), ())
            named = tag["name"].removesuffix(f"_{CANDIDATES}")
            owner = min(owners, key=lambda job: (job.name != named, job.kind != "subjects"), default=alone)
            jobs[owner.name] = replace(owner, candidates=CandidateList(tag["name"], tag["toname"], key))
    return Config(tuple(jobs.values()), any(tag["value"] == f"${WHY}" for tag in tags))


def _is_conditional(tag: _Tag) -> bool:
    """Controls for single regions, or that only some answers reveal, are left alone."""
    around = [tag, *map(_Tag, tag.element.iterancestors())]
    return tag.flag("perregion") or tag.flag("peritem") or any(t["visiblewhen"] or t.type == "repeater" for t in around)


def _sources(shown: list[tuple[_Tag, Source]]) -> tuple[Source, ...]:
    return tuple(dict.fromkeys(source for _, source in shown))


def _job(tag: _Tag, shown: list[tuple[_Tag, Source]]) -> Job | None:
    name, to_name, listed = tag["name"], tag["toname"], _listed(tag)
    if tag.type in ("labels", "hypertextlabels"):
        source = next((source for target, source in shown if target["name"] == to_name), None)
        type_: Any = tag.type
        return Job(name, "spans", type_, to_name, (source,), listed) if source and listed else None
    if tag.type == "choices" and listed:
        kind: Kind = "subjects" if tag["choice"].lower() == "multiple" else "class"
        return Job(name, kind, "choices", to_name, _sources(shown), listed, nested=tag.flag("allownested"))
    if tag.type == "taxonomy" and (listed or tag["apiurl"]) and not tag.flag("labeling"):
        most = int(tag["maxusages"]) if re.fullmatch(r"[1-9][0-9]{0,8}", tag["maxusages"]) else None
        kind = "class" if most == 1 else "subjects"
        remote, leaves_only = bool(tag["apiurl"]), tag.flag("leafsonly")
        return Job(name, kind, "taxonomy", to_name, _sources(shown), listed, True, remote, leaves_only, most)
    return None


def _listed(control: _Tag) -> tuple[Heading, ...]:
    """Results hold a choice's alias if it has one. A choice that stands in two branches is one heading."""
    headings: dict[str, Heading] = {}
    for tag in map(_Tag, control.element.iterdescendants(etree.Element)):
        if tag.type in ("choice", "label") and tag["value"] and not tag["value"].startswith("$"):
            parent = _Tag(tag.element.getparent())
            broader = (parent["alias"] or parent["value"]) if parent.type == "choice" else None
            heading_id = tag["alias"] or tag["value"]
            headings.setdefault(heading_id, Heading(heading_id, tag["value"], broader=broader))
    return tuple(headings.values())
