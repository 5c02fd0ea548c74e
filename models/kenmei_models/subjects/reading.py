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
    title_vectors: np.ndarray
    ngrams: sparse.csr_array
    title_ngrams: sparse.csr_array

    def __len__(self) -> int:
        return len(self.texts)

    def take(self, rows: Sequence[int] | np.ndarray) -> "Reading":
        rows = np.asarray(rows, int)
        texts = [self.texts[row] for row in rows]
        return Reading(texts, self.vectors[rows], self.title_vectors[rows], self.ngrams[rows], self.title_ngrams[rows])

    def __add__(self, other: "Reading") -> "Reading":
        return Reading(
            [*self.texts, *other.texts],
            np.concatenate([self.vectors, other.vectors]),
            np.concatenate([self.title_vectors, other.title_vectors]),
            sparse.vstack([self.ngrams, other.ngrams], format="csr"),
            sparse.vstack([self.title_ngrams, other.title_ngrams], format="csr"),
        )


@dataclass(frozen=True)
class Encoded:
    """What the networks make of some records. All later work is the CPU's."""

    texts: Sequence[str]
    vectors: np.ndarray
    title_vectors: np.ndarray
    tuned: np.ndarray | None = None

    def take(self, rows: np.ndarray, tuned: np.ndarray | None) -> "Encoded":
        return Encoded([self.texts[row] for row in rows], self.vectors[rows], self.title_vectors[rows], tuned)

    def read(self) -> Reading:
        ngrams, titles = count_ngrams(self.texts), list(map(title, self.texts))
        title_ngrams = ngrams if titles == self.texts else count_ngrams(titles)
        return Reading(self.texts, self.vectors, self.title_vectors, ngrams, title_ngrams)


def encode(texts: Sequence[str], encoders: Encoders, *, keep: bool = False) -> Encoded:
    texts = [text[:MAX_CHARACTERS] for text in texts]
    vectors = encoders.embed([*texts, *map(title, texts)], keep=keep)
    return Encoded(texts, vectors[: len(texts)], vectors[len(texts) :])


def title(text: str) -> str:
    """A record's first line."""
    return text.lstrip().partition("\n")[0][:MAX_TITLE]
