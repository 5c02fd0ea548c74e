"""Text as the models read it, and the way back to the text as given."""

import hashlib
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import accumulate

import regex

# NUL ends MeCab's input, a lone surrogate cannot be encoded, and normalising a pile of marks takes quadratic time.
_UNREADABLE = regex.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]|[\p{M}ﾞﾟ]{30,}")
_CHARACTER = regex.compile(r"\X")
_JOINS = regex.compile(r"[^\p{GCB=Other}\n]")
_INVISIBLE = regex.compile(r"\p{Default_Ignorable_Code_Point}")
_VARIANTS = str.maketrans("﨑髙𠮷〜‐−", "崎高吉~--")


_normal_character = lru_cache(2**14)(partial(unicodedata.normalize, "NFKC"))


def _clean(text: str) -> str:
    return _UNREADABLE.sub(lambda found: " " * len(found[0]), text)


def normalize(text: str) -> str:
    """NFKC, with a space for each character that a tokenizer cannot take."""
    return unicodedata.normalize("NFKC", _clean(text))


def fold(text: str) -> str:
    """The form for matching: also without case, variant glyphs and repeated white space."""
    return " ".join(_INVISIBLE.sub("", normalize(text)).casefold().translate(_VARIANTS).split())


def is_blank(text: str) -> bool:
    return not fold(text)


def fingerprint(text: str) -> int:
    """A stable hash that texts share when they differ only in form."""
    return int.from_bytes(hashlib.blake2b(fold(text).encode(), digest_size=7).digest())


@dataclass(frozen=True)
class Aligned:
    """A normalised text, with the source range of each of its code points."""

    text: str
    starts: Sequence[int]
    ends: Sequence[int]

    def source(self, start: int, end: int) -> tuple[int, int]:
        return self.starts[start], self.ends[end - 1]


def align(text: str) -> Aligned:
    """Normalise each character together with its marks, so that ｶﾞ and ㈱ map back whole."""
    clean = _clean(text)
    characters = _CHARACTER.findall(clean) if _JOINS.search(clean) else clean
    pieces = list(map(_normal_character, characters))
    normal = "".join(pieces)
    if len(normal) == len(characters) == len(text):  # as in most texts, nothing has moved
        return Aligned(normal, range(len(text)), range(1, len(text) + 1))
    bounds = list(accumulate(map(len, characters), initial=0))
    owners = [place for place, piece in enumerate(pieces) for _ in piece]
    return Aligned(normal, [bounds[place] for place in owners], [bounds[place + 1] for place in owners])
