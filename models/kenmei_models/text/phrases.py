"""Finding known phrases in a text, on word boundaries: 京都 is in 京都の but not in 東京都."""

import shlex
import threading
from collections.abc import Container, Iterator
from functools import lru_cache
from pathlib import Path

import fugashi
import regex
import unidic_lite

from kenmei_models.text.normalize import align, fold

MAX_WORDS = 12
_INSIDE_LATIN_WORD = regex.compile(r"[\p{Latin}\p{Cyrillic}\p{Greek}]{2}|\d\d")
_threads = threading.local()


def _tagger() -> fugashi.GenericTagger:
    """A tagger is not thread-safe, so each thread has its own."""
    if not hasattr(_threads, "tagger"):
        dictionary = Path(unidic_lite.DICDIR)
        _threads.tagger = fugashi.GenericTagger(shlex.join(["-d", str(dictionary), "-r", str(dictionary / "mecabrc")]))
    return _threads.tagger


@lru_cache(maxsize=2**16)
def phrase_key(phrase: str) -> str:
    """The form in which a phrase is looked up."""
    return fold(phrase).replace(" ", "")


def words(text: str) -> list[tuple[int, int, str]]:
    """The start, end and key of each word. Offsets point into `text`."""
    aligned = align(text)
    bounds: list[tuple[int, int]] = []
    end = 0
    for surface in [node.surface for node in _tagger()(aligned.text)]:
        start = aligned.text.index(surface, end)
        end = start + len(surface)
        if bounds and _INSIDE_LATIN_WORD.match(aligned.text, start - 1):
            start = bounds.pop()[0]
        bounds.append((start, end))
    keyed = ((*aligned.source(start, end), phrase_key(aligned.text[start:end])) for start, end in bounds)
    return [word for word in keyed if word[2]]


def find_phrases(text_words: list[tuple[int, int, str]], keys: Container[str]) -> Iterator[tuple[int, int, str]]:
    """The start, end and key of every run of words whose key is among `keys`."""
    for first, (start, _, _) in enumerate(text_words):
        key = ""
        for _, end, word in text_words[first : first + MAX_WORDS]:
            key += word
            if key in keys:
                yield start, end, key
