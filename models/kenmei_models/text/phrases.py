"""Finding known phrases in a text, on word boundaries: 京都 is in 京都の but not in 東京都."""

import shlex
import sys
import threading
from collections.abc import Collection, Iterable, Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import fugashi
import regex
import unidic_lite
from cachetools import LRUCache, cached

from kenmei_models.text.normalize import align, fold

MAX_WORDS = 12
BEGINNING = 4  # characters, by which most runs of words are ruled out
WORDS_REMEMBERED = 600_000
_ALPHABETIC = regex.compile(r"[\p{Latin}\p{Cyrillic}\p{Greek}]{2,}|\d{2,}")
_tagging = threading.Lock()


class Word(NamedTuple):
    """Offsets point into the text as given."""

    start: int
    end: int
    part_of_speech: str


@cache
def _tagger() -> fugashi.GenericTagger:
    """One for all threads, which take turns: a tagger never gives back its mapping of the dictionary."""
    dictionary = Path(unidic_lite.DICDIR)
    return fugashi.GenericTagger(shlex.join(["-Owakati", "-d", str(dictionary), "-r", str(dictionary / "mecabrc")]))


@lru_cache(maxsize=2**16)
def phrase_key(phrase: str) -> str:
    """The form in which a phrase is looked up."""
    return fold(phrase).replace(" ", "")


def _cut(text: str, surfaces: Iterable[str]) -> list[tuple[int, int, str, int]]:
    """The start, end, key and last morpheme of each word. MeCab may cut a word of an alphabet, or a number."""
    inside = {place for run in _ALPHABETIC.finditer(text) for place in range(run.start() + 1, run.end())}
    found: list[tuple[int, int, str, int]] = []
    end = 0
    for morpheme, surface in enumerate(surfaces):
        start = text.index(surface, end)
        end = start + len(surface)
        if start in inside and found:
            start = found.pop()[0]
        if key := phrase_key(text[start:end]):
            found.append((start, end, key, morpheme))
    return found


@cached(LRUCache(WORDS_REMEMBERED, getsizeof=lambda found: len(found) + 1), lock=threading.Lock())
def words(text: str) -> list[Word]:
    aligned = align(text)
    with _tagging:
        nodes = [(node.surface, node.feature_raw) for node in _tagger()(aligned.text)]
    return [
        Word(*aligned.source(start, end), sys.intern(",".join(nodes[morpheme][1].split(",", 4)[:4])))
        for start, end, _, morpheme in _cut(aligned.text, (surface for surface, _ in nodes))
    ]


class Phrases:
    """Phrases to look for, by their keys."""

    def __init__(self, keys: Collection[str]) -> None:
        self._keys = keys
        self._beginnings = {key[:size] for key in keys for size in range(1, BEGINNING + 1)}

    def find(self, text: str) -> Iterator[tuple[int, int, str]]:
        """The start, end and key of every run of words that is one of them, in the order of starts and ends."""
        aligned = align(text)
        with _tagging:
            surfaces = _tagger().parse(aligned.text).split(" ")
        found = _cut(aligned.text, surfaces)
        for first in [place for place, word in enumerate(found) if word[2][:BEGINNING] in self._beginnings]:
            key = ""
            for _, end, more, _ in found[first : first + MAX_WORDS]:
                key += more
                if key[:BEGINNING] not in self._beginnings:
                    break
                if key in self._keys:
                    yield *aligned.source(found[first][0], end), key
