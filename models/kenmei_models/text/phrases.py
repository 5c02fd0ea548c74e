"""Finding known phrases in a text, on word boundaries: 京都 is in 京都の but not in 東京都."""

import shlex
import sys
import threading
from collections.abc import Collection, Iterator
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
_INSIDE_LATIN_WORD = regex.compile(r"[\p{Latin}\p{Cyrillic}\p{Greek}]{2}|\d\d")
_tagging = threading.Lock()


class Word(NamedTuple):
    """Offsets point into the text as given."""

    start: int
    end: int
    key: str
    part_of_speech: str


@cache
def _tagger() -> fugashi.GenericTagger:
    """One for all threads, which take turns: a tagger never gives back its mapping of the dictionary."""
    dictionary = Path(unidic_lite.DICDIR)
    return fugashi.GenericTagger(shlex.join(["-d", str(dictionary), "-r", str(dictionary / "mecabrc")]))


@lru_cache(maxsize=2**16)
def phrase_key(phrase: str) -> str:
    """The form in which a phrase is looked up."""
    return fold(phrase).replace(" ", "")


@cached(LRUCache(WORDS_REMEMBERED, getsizeof=lambda found: len(found) + 1), lock=threading.Lock())
def words(text: str) -> list[Word]:
    aligned = align(text)
    with _tagging:
        nodes = [(node.surface, node.feature_raw) for node in _tagger()(aligned.text)]
    bounds: list[tuple[int, int, str]] = []
    end = 0
    for surface, feature in nodes:
        start = aligned.text.index(surface, end)
        end = start + len(surface)
        if bounds and _INSIDE_LATIN_WORD.match(aligned.text, start - 1):
            start = bounds.pop()[0]
        bounds.append((start, end, sys.intern(",".join(feature.split(",", 4)[:4]))))
    found = (Word(*aligned.source(start, end), phrase_key(aligned.text[start:end]), tag) for start, end, tag in bounds)
    return [word for word in found if word.key]


class Phrases:
    """Phrases to look for, by their keys."""

    def __init__(self, keys: Collection[str]) -> None:
        self._keys = keys
        self._beginnings = {key[:size] for key in keys for size in range(1, BEGINNING + 1)}

    def find(self, text: str) -> Iterator[tuple[int, int, str]]:
        """The start, end and key of every run of words that is one of them, in the order of starts and ends."""
        found = words(text)
        for first, word in enumerate(found):
            key = ""
            for last in found[first : first + MAX_WORDS]:
                key += last.key
                if key[:BEGINNING] not in self._beginnings:
                    break
                if key in self._keys:
                    yield word.start, last.end, key
