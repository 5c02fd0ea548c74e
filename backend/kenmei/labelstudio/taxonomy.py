"""A vocabulary as the Taxonomy tag loads it, and searching it."""

import heapq
import threading
from collections.abc import Sequence

from cachetools import LRUCache, cached

from kenmei.labelstudio.messages import Json
from kenmei.labelstudio.results import option
from kenmei_models.subjects.vocabulary import Heading, Vocabulary
from kenmei_models.text.normalize import fold

MAX_NODES = 500  # under one heading; the search page reaches the rest
_TO_KATAKANA = {point: point + 0x60 for point in range(ord("ぁ"), ord("ゖ") + 1)} | {ord(" "): None}


def hint(heading: Heading) -> str:
    return "、".join(heading.alt_labels[:8])


def _node(vocabulary: Vocabulary, heading: Heading) -> Json:
    return option(vocabulary, heading.id, hint(heading)) | {"isLeaf": not vocabulary.narrower(heading.id)}


def branch(vocabulary: Vocabulary, heading_id: str) -> list[Json]:
    return [_node(vocabulary, heading) for heading in vocabulary.narrower(heading_id)[:MAX_NODES]]


def top(vocabulary: Vocabulary, wanted: Sequence[str]) -> list[Json]:
    """The top level, with the branches of the wanted headings loaded: an unloaded one would show as its raw id."""
    steps: dict[str | None, dict[Heading, None]] = {}
    for path in (vocabulary.path(heading_id) for heading_id in wanted if heading_id in vocabulary):
        for above, heading in zip([None, *(step.id for step in path)], path, strict=False):
            steps.setdefault(above, {})[heading] = None

    def level(above: str | None) -> list[Json]:
        headings = vocabulary.narrower(above)
        if len(headings) > MAX_NODES:
            headings = list(steps.get(above, {}) | dict.fromkeys(headings[:MAX_NODES]))
        return [_node(vocabulary, one) | ({"children": level(one.id)} if one.id in steps else {}) for one in headings]

    return level(None)


def _key(name: str) -> str:
    return fold(name).translate(_TO_KATAKANA)


@cached(LRUCache(8), key=id, lock=threading.Lock())
def _keys(vocabulary: Vocabulary) -> tuple[Vocabulary, list[str]]:
    """Each heading's names on lines of their own. The vocabulary is kept, so that its `id` stays its own."""
    names = ((one.label, one.id, one.reading, *one.names) for one in vocabulary)
    return vocabulary, ["".join(f"\n{_key(name)}" for name in group) + "\n" for group in names]


def search(vocabulary: Vocabulary, query: str, limit: int) -> list[Heading]:
    """By name, reading, synonym or id. Whole names come first, then beginnings, and short labels before long."""
    terms = [term for term in map(_key, query.split()) if term]
    whole = "".join(terms)
    found = [
        (
            not keys.startswith(f"\n{whole}\n"),
            f"\n{whole}\n" not in keys,
            f"\n{whole}" not in keys,
            len(heading.label),
            place,
        )
        for place, (heading, keys) in enumerate(zip(vocabulary, _keys(vocabulary)[1], strict=True))
        if terms and terms[0] in keys and all(term in keys for term in terms)
    ]
    return [vocabulary.headings[rank[-1]] for rank in heapq.nsmallest(limit, found)]
