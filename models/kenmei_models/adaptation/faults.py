"""Why a back-translation is not worth learning from."""

from collections.abc import Container, Sequence

import numpy as np

from kenmei_models.encoder.frozen import Encoders
from kenmei_models.subjects.background import BACKGROUND
from kenmei_models.text.normalize import fold

MAX_STRETCH = 2
MIN_VARIETY = 0.7  # of the source's: a model that loops repeats its n-grams
MIN_CLOSENESS = 2 / 3  # where unrelated texts are 0 and the source is 1, whatever the embedder's range


def letters(text: str) -> str:
    """Texts that differ only in case, spacing or punctuation are copies."""
    return "".join(filter(str.isalnum, fold(text)))


def wording_fault(source: str, abroad: str, back: str, known: Container[str]) -> str | None:
    """`abroad` is the text in the pivot language, and `known` has the `letters` of the texts that exist."""
    source, abroad, back = map(letters, (source, abroad, back))
    if not len(source) / MAX_STRETCH <= len(back) <= len(source) * MAX_STRETCH or not back:
        return "degenerate"
    if back == source or back in known:
        return "copied"
    if len(_trigrams(back)) / len(back) < MIN_VARIETY * len(_trigrams(source)) / len(source):
        return "degenerate"
    if len(_trigrams(back) & _trigrams(abroad)) > len(_trigrams(back) & _trigrams(source)):
        return "not translated back"
    return None


def drifted(encoders: Encoders, sources: Sequence[str], paraphrases: Sequence[str]) -> np.ndarray:
    before, after = encoders.embed(sources), encoders.embed(paraphrases)
    unrelated = np.median(before @ encoders.embed(BACKGROUND).T, axis=1)
    return (before * after).sum(axis=1) - unrelated < MIN_CLOSENESS * (1 - unrelated)


def _trigrams(text: str) -> set[str]:
    return {text[start : start + 3] for start in range(len(text))}
