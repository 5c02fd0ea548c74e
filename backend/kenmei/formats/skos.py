"""Headings from SKOS, in Turtle or RDF/XML."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any, Self

from rdflib import RDF, Graph, Literal

from kenmei.formats import xml_files
from kenmei.formats.fields import unique
from kenmei.formats.source import Source
from kenmei_models.errors import KenmeiError
from kenmei_models.subjects.vocabulary import Heading

_SKOS = "http://www.w3.org/2004/02/skos/core#"
_XL = "http://www.w3.org/2008/05/skos-xl#"
_ROLES = {
    f"{_SKOS}prefLabel": "label",
    f"{_XL}prefLabel": "label",
    f"{_SKOS}altLabel": "other",
    f"{_SKOS}hiddenLabel": "other",
    f"{_XL}altLabel": "other",
    "http://jla.or.jp/vocab/ndcvocab#indexedTerm": "other",
    "http://www.w3.org/2000/01/rdf-schema#label": "caption",
    f"{_XL}literalForm": "form",
    "http://ndl.go.jp/dcndl/terms/transcription": "reading",
    f"{_SKOS}notation": "notation",
    f"{_SKOS}broader": "broader",
    f"{_SKOS}narrower": "narrower",
    "http://www.w3.org/2002/07/owl#deprecated": "deprecated",
    str(RDF.type): "type",
}
_KANA = ("ja-kana", "ja-hira", "ja-hrkt")
_BASE = "urn:kenmei:/"  # relative URIs must not depend on the working directory

logging.getLogger("rdflib.term").setLevel(logging.ERROR)  # it logs a traceback for each ill-typed date


class _Statements(Graph):
    """Keeps only the statements that matter, in file order. A full graph is far slower and larger."""

    def __init__(self) -> None:
        super().__init__()
        self.about: defaultdict[Any, defaultdict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))

    def add(self, triple: Any) -> Self:
        subject, predicate, value = triple
        if (role := _ROLES.get(str(predicate))) == "narrower":
            self.about[value]["under"].append(subject)
        elif role:
            self.about[subject][role].append(value)
        return self

    def literals(self, nodes: Iterable[Any]) -> list[Literal]:
        """A label is a literal, or a node that has one as its form."""
        forms = (form for node in nodes for form in ([node] if isinstance(node, Literal) else self.about[node]["form"]))
        return [form for form in forms if isinstance(form, Literal) and form.strip()]


def read_skos(source: Source) -> list[Heading]:
    graph = _parse(source)
    concepts = {node: names for node in list(graph.about) if (names := _preferred(graph, node))}
    notations = {node: str(min(graph.about[node]["notation"], key=str, default="")).strip() for node in concepts}
    users = Counter(notations.values())
    ids = {node: notation for node, notation in notations.items() if notation and users[notation] == 1}

    def id_of(node: Any) -> str:
        return ids.get(node) or str(node).removeprefix(_BASE).removeprefix("http://id.ndl.go.jp/auth/ndlsh/")

    headings = []
    for node, preferred in concepts.items():
        facts = graph.about[node]
        label = preferred[0].strip()
        names = [*graph.literals(facts["other"]), *preferred[1:], *graph.literals(facts["caption"])]
        readings = [reading for name in facts["label"] for reading in graph.about[name]["reading"]]
        readings += [name for name in preferred[1:] if _language(name) in _KANA]
        parents = sorted(facts["broader"] + facts["under"], key=lambda parent: parent not in concepts)
        headings.append(
            Heading(
                id_of(node),
                label,
                tuple(name for name in unique(n for n in names if n not in readings) if name != label),
                id_of(parents[0]) if parents else None,
                str(min(readings, key=lambda reading: reading.isascii(), default="")),
            )
        )
    return headings


def _preferred(graph: _Statements, node: Any) -> list[Literal]:
    """A concept's preferred labels, Japanese first. A scheme or a withdrawn concept has none."""
    facts = graph.about[node]
    types = set(map(str, facts["type"]))
    if f"{_SKOS}ConceptScheme" in types or any(str(flag) in ("true", "1") for flag in facts["deprecated"]):
        return []
    names = graph.literals(facts["label"] or (facts["caption"] if f"{_SKOS}Concept" in types else []))
    order = {"ja": 0, "ja-jp": 0, "": 1, "en": 2}
    return sorted(names, key=lambda name: order.get(_language(name), 3))


def _language(name: Literal) -> str:
    return (name.language or "").lower()


def _parse(source: Source) -> _Statements:
    graph = _Statements()
    if is_xml := source.kind() == "xml":
        source.check_fits()
        roots = list(xml_files.elements(source, "RDF"))
        data = xml_files.serialise(roots[-1]) if roots else ""
    else:
        data = source.document()
    try:
        if data:
            graph.parse(data=data, format="xml" if is_xml else "turtle", publicID=_BASE)
    except Exception as error:  # rdflib's parsers raise many kinds
        cause = " ".join(str(error).split())[:200]
        raise KenmeiError(f"{source.name} is not valid RDF ({cause}). Mend it, or download it again.") from None
    return graph
