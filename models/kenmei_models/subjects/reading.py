"""Records as the signals take them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse

from kenmei_models.encoder.device import on_device
from kenmei_models.encoder.frozen import Encoders
from kenmei_models.encoder.tokenizer import Tokenizer
from kenmei_models.text.ngrams import count_ngrams
from kenmei_models.text.similarity import Queries

MAX_CHARACTERS = 4000  # a record's subject is plain by then
MAX_TITLE = 300

Signals = dict[str, torch.Tensor]  # each is headings by records, or broadcasts to that


def title(text: str) -> str:
    """A record's first line."""
    return text.lstrip().partition("\n")[0][:MAX_TITLE]


def _titled(texts: Sequence[str]) -> tuple[list[int], np.ndarray]:
    """The records that are more than a title, and each record's title among the records followed by those titles."""
    titled = [row for row, text in enumerate(texts) if title(text) != text]
    titles = np.arange(len(texts))
    titles[titled] = np.arange(len(texts), len(texts) + len(titled))
    return titled, titles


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
        if np.array_equal(rows, np.arange(len(self))):
            return self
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


class Parsed:
    """What is made of records before any network runs. With a tokenizer, their vectors bypass the cache."""

    def __init__(self, texts: Sequence[str], tokenizer: Tokenizer | None = None) -> None:
        self.texts = [text[:MAX_CHARACTERS] for text in texts]
        titled, self._titles = _titled(self.texts)
        self._passages = [*self.texts, *(title(self.texts[row]) for row in titled)]
        self._ids = tokenizer and tokenizer.ids(self._passages)
        ngrams = count_ngrams(self._passages)
        self._ngrams = (ngrams[: len(texts)], ngrams[self._titles]) if titled else (ngrams, ngrams)

    def read(self, encoders: Encoders, *, keep: bool = False) -> Reading:
        vectors = encoders.embed_ids(self._ids) if self._ids else encoders.embed(self._passages, keep=keep)
        titles = vectors if len(vectors) == len(self.texts) else vectors[self._titles]
        return Reading(self.texts, vectors[: len(self.texts)], titles, *self._ngrams)


class Batch:
    """Some records on the device, followed by those of their titles that are not the whole record."""

    def __init__(self, records: Reading) -> None:
        titled, titles = _titled(records.texts)
        self.size = len(records)
        self.records = slice(self.size)
        self.titles = on_device(titles) if titled else self.records
        vectors, ngrams = records.vectors, records.ngrams
        if titled:
            vectors = np.concatenate([vectors, records.title_vectors[titled]])
            ngrams = sparse.vstack([ngrams, records.title_ngrams[titled]], format="csr")
        self.vectors, self.ngrams = on_device(vectors), Queries(ngrams)
