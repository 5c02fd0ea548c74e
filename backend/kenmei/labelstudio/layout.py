"""Writes a labelling config: the record on the left, the answers on the right."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from lxml import etree
from lxml.builder import E

from kenmei.labelstudio.config import CANDIDATES, HANDLE, WHY
from kenmei.labelstudio.results import shown_name
from kenmei.labelstudio.taxonomy import hint
from kenmei_models.example import Kind
from kenmei_models.subjects.vocabulary import Heading, Vocabulary

MAX_CHOICES = 30  # more become a tree with a search box
MAX_LISTED = 1500  # more are served by kenmei
MAX_DEPTH = 12
TITLES = {"subjects": "件名 Subjects", "class": "分類 Class", "region": "地域 Region"}
COLOURS = ("#2b7bba", "#d9822b", "#3a9a5c", "#c2455d", "#8a63c2", "#1f9fa3", "#a8882a", "#7a8699")
STYLE = """
.desk { display: flex; flex-wrap: wrap; gap: 8px 32px; align-items: flex-start; }
.record { flex: 3 1 340px; min-width: 0; }
.answers { flex: 2 1 320px; min-width: 0; }
.title * { font-size: 20px; font-weight: 600; line-height: 1.5; margin-bottom: 8px; }
.why * { font-size: 13px; line-height: 1.7; }
.record * { line-height: 1.8; }
.caption * { margin: 14px 0 4px !important; font-size: 14px !important; opacity: .85; }
"""
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Control:
    name: str
    kind: Kind
    vocabulary: Vocabulary

    @property
    def is_remote(self) -> bool:
        deep = any(
            len(self.vocabulary.path(heading.id)) > MAX_DEPTH for heading in self.vocabulary.headings[:MAX_LISTED]
        )
        return self.kind != "spans" and (len(self.vocabulary) > MAX_LISTED or deep)


def write_config(text_keys: Sequence[str], controls: Sequence[Control], editor_url: str, *, html: bool = False) -> str:
    """Spans are marked in the last text. `editor_url` is where browsers reach this project's vocabularies."""
    *titles, body = text_keys
    headed = [control for control in controls if control.kind != "spans"]
    record = E.View(
        *(
            E.View(E.Text(name=key, value=f"${key}"), className="title" if key == titles[0] else "field")
            for key in titles
        ),
        *(_labels(control, body, html) for control in controls if control.kind == "spans"),
        (E.HyperText if html else E.Text)(name=body, value=f"${body}"),
        className="record",
    )
    answers = E.View(className="answers")
    for control in headed:
        url = f"{editor_url}/{control.name}"
        answers.extend([_header(TITLES.get(control.name, control.name)), _headings(control, body, url)])
        if control is headed[0]:
            answers.append(_header("候補 Candidates"))
            answers.append(
                E.Choices(
                    name=f"{control.name}_{CANDIDATES}",
                    toName=body,
                    value=f"${CANDIDATES}",
                    choice=_choice(control),
                    showInline="true",
                )
            )
        if control.is_remote:
            link = f'<a href="{url}/search?task=${HANDLE}" target="_blank">ほかの件名を探す Find another heading</a>'
            answers.append(
                E.HyperText(name=f"kenmei_search_{control.name}", value=link, inline="true", clickableLinks="true")
            )
    if headed:
        record.extend([_header("根拠 Why"), E.View(E.Text(name=WHY, value=f"${WHY}"), className="why")])
    desk = E.View(record, *([answers] if headed else []), className="desk")
    return etree.tostring(E.View(E.Style(STYLE), desk), encoding="unicode", pretty_print=True)


def _header(text: str) -> etree._Element:
    return E.View(E.Header(value=text, size="5"), className="caption")


def _choice(control: Control) -> str:
    return "single-radio" if control.kind == "class" else "multiple"


def _attributes(vocabulary: Vocabulary, heading: Heading) -> dict[str, str]:
    value = _NOT_XML.sub(" ", shown_name(vocabulary, heading.id))
    optional = {"alias": "" if heading.id == value else heading.id, "hint": _NOT_XML.sub(" ", hint(heading))}
    return {"value": value} | {name: text for name, text in optional.items() if text}


def _labels(control: Control, body: str, html: bool) -> etree._Element:
    labels = (
        E.Label(_attributes(control.vocabulary, heading), background=COLOURS[place % len(COLOURS)])
        for place, heading in enumerate(control.vocabulary)
    )
    return (E.HyperTextLabels if html else E.Labels)(*labels, name=control.name, toName=body)


def _headings(control: Control, body: str, url: str) -> etree._Element:
    vocabulary, names = control.vocabulary, {"name": control.name, "toName": body}

    def tree(above: str | None) -> list[etree._Element]:
        return [E.Choice(_attributes(vocabulary, one), *tree(one.id)) for one in vocabulary.narrower(above)]

    if len(vocabulary) <= MAX_CHOICES:
        choices = (E.Choice(_attributes(vocabulary, heading)) for heading in vocabulary)
        return E.Choices(names, *choices, choice=_choice(control), showInline="true")
    names |= {"minWidth": "300px", "placeholder": "選ぶ Choose"} | (
        {"maxUsages": "1"} if control.kind == "class" else {}
    )
    return (
        E.Taxonomy(names, apiUrl=f"{url}/tree?task=${HANDLE}") if control.is_remote else E.Taxonomy(names, *tree(None))
    )
