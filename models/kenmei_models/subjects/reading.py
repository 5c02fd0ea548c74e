"""Records as the signals take them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from kenmei_models.encoder.frozen import Encoders
from kenmei_models.text.ngrams import count_ngrams

MAX_CHARACTERS = 4000  # a record's subject is plain by then
MAX_TITLE = 300

Signals = dict[str, np.ndarray]  # each is records by headings


@dataclass(frozen=True)
class Reading:
    texts: Sequence[str]
    vectors: np.ndarray
    ngrams: sparse.csr_array

    def __len__(self) -> int:
        return len(self.texts)

    def take(self, rows: Sequence[int] | np.ndarray) -> "Reading":
        rows = np.asarray(rows, int)
        return Reading([self.texts[row] for row in rows], self.vectors[rows], self.ngrams[rows])

    def __add__(self, other: "Reading") -> "Reading":
        ngrams = sparse.vstack([self.ngrams, other.ngrams], format="csr")
        return Reading([*self.texts, *other.texts], np.concatenate([self.vectors, other.vectors]), ngrams)


def read(texts: Sequence[str], encoders: Encoders, *, keep: bool = False) -> Reading:
    texts = [text[:MAX_CHARACTERS] for text in texts]
    return Reading(texts, encoders.embed(texts, keep=keep), count_ngrams(texts))


def title(text: str) -> str:
    """A record's first line."""
    return text.lstrip().partition("\n")[0][:MAX_TITLE]
