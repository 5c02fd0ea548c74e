"""Signals from accepted records: ridge regression on the records nearest to the one at hand."""

import numpy as np
from scipy import linalg, sparse

from kenmei_models.encoder.frozen import unit
from kenmei_models.subjects.reading import Reading, Signals
from kenmei_models.text.ngrams import NgramIndex

NEIGHBOURS = 96
LIKE_TITLE = 0.2  # less is chance
NGRAM_PENALTY = 0.5
MEANING_PENALTY = 0.7


class Neighbours:
    """A small regression is solved for each query. So there is nothing to train, and leaving a record out is free."""

    def __init__(self, records: Reading, labels: sparse.csr_array, origin: np.ndarray) -> None:
        self._labels = labels
        self._index = NgramIndex(records.ngrams)
        self._titled = np.flatnonzero(["\n" in text.strip() for text in records.texts])
        self._titles = NgramIndex(records.title_ngrams[self._titled])
        # With few records their own mean would erase what they have in common.
        self._origin = (records.vectors.sum(axis=0) + 20 * origin) / (len(records) + 20)
        self._vectors = unit(records.vectors - self._origin)
        self._frequency = labels.sum(axis=0)

    def signals(self, queries: Reading, own_rows: np.ndarray | None = None) -> Signals:
        """`own_rows` says which accepted record each query is, so that it is left out."""
        shape = (len(queries), self._labels.shape[1])
        by_ngram, by_meaning, votes, nearest_ngram, nearest_meaning = np.zeros((5, *shape), np.float32)
        like_title, echo, nearest = np.zeros((3, *shape), np.float32)
        frequency = np.tile(self._frequency, (len(queries), 1))
        weights = self._index.weigh(queries.ngrams)
        wordings = (weights @ self._index.postings).toarray()
        cosines = unit(queries.vectors - self._origin) @ self._vectors.T
        titles = np.zeros_like(cosines)  # only records with more than a title add something here
        titles[:, self._titled] = self._titles.similarities(queries.title_ngrams)
        if own_rows is not None:
            frequency -= self._labels[own_rows].toarray()
        places = np.zeros(weights.shape[1], np.int32)
        for row, (wording, meaning) in enumerate(zip(wordings, cosines, strict=True)):
            alike = np.flatnonzero(titles[row] > LIKE_TITLE)
            tops = _top(wording, NEIGHBOURS), _top(meaning, NEIGHBOURS // 2), alike[_top(titles[row, alike], 8)]
            near = np.unique(np.concatenate(tops))
            if own_rows is not None:
                near = near[near != own_rows[row]]
            if not len(near):
                continue
            owners, entries = _entries(self._labels, near)
            headings, columns = np.unique(self._labels.indices[entries], return_inverse=True)
            targets = np.zeros((len(near), len(headings)), np.float32)
            targets[owners, columns] = 1
            shared = _block(self._index.rows, near, weights.indices[slice(*weights.indptr[row : row + 2])], places)
            ngram_gram = shared @ shared.T  # n-grams outside the query count as each neighbour's own
            np.fill_diagonal(ngram_gram, 1)
            meaning_gram = _kernel(self._vectors[near] @ self._vectors[near].T)
            wording, meaning = wording[near], _kernel(meaning[near])
            by_ngram[row, headings] = _ridge(ngram_gram, wording, NGRAM_PENALTY) @ targets
            by_meaning[row, headings] = _ridge(meaning_gram, meaning, MEANING_PENALTY) @ targets
            votes[row, headings] = (np.maximum(wording + meaning, 0) / 2) ** 2 @ targets
            nearest_ngram[row, headings] = (wording[:, None] * targets).max(axis=0)
            nearest_meaning[row, headings] = (meaning[:, None] * targets).max(axis=0)
            kinship = np.maximum(titles[row, near] - LIKE_TITLE, 0)
            like_title[row, headings] = (kinship[:, None] * targets).max(axis=0)
            nearest[row, headings] = 1 + near[((1 + wording + meaning + kinship)[:, None] * targets).argmax(axis=0)]
            copies = wording**4  # a near copy speaks for the headings that it has, and against all others
            echo[row] = -copies.sum()
            echo[row, headings] += 2 * copies @ targets
            echo[row] *= (1 + copies.max() ** 4) / max(copies.sum(), 1)
        return {
            "ridge_ngram": by_ngram,
            "ridge_meaning": by_meaning,
            "votes": np.log1p(10 * votes),
            "nearest_ngram": nearest_ngram,
            "nearest_meaning": nearest_meaning,
            "frequency": np.log1p(frequency),
            "seen": np.minimum(frequency, 1),
            "like_title": like_title,
            "echo": echo,
            "nearest_record": nearest,  # counted from one, for evidence
        }


def _entries(matrix: sparse.csr_array, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each stored value of some rows, the place of its row among them, and its own place in the matrix."""
    starts = matrix.indptr[rows]
    counts = matrix.indptr[rows + 1] - starts
    offsets = np.repeat(starts - np.cumsum(counts) + counts, counts)
    return np.repeat(np.arange(len(rows)), counts), offsets + np.arange(len(offsets))


def _block(matrix: sparse.csr_array, rows: np.ndarray, columns: np.ndarray, places: np.ndarray) -> np.ndarray:
    """`matrix[rows][:, columns]`, which in SciPy takes time for every column. `places` is a row of zeros to work in."""
    owners, entries = _entries(matrix, rows)
    places[columns] = np.arange(1, len(columns) + 1)
    block = np.zeros((len(rows), len(columns) + 1), np.float32)
    block[owners, places[matrix.indices[entries]]] = matrix.data[entries]
    places[columns] = 0
    return block[:, 1:]


def _top(scores: np.ndarray, count: int) -> np.ndarray:
    return np.argpartition(-scores, count)[:count] if len(scores) > count else np.arange(len(scores))


def _kernel(cosines: np.ndarray) -> np.ndarray:
    return np.exp(2 * (cosines - 1))


def _ridge(gram: np.ndarray, similarities: np.ndarray, penalty: float) -> np.ndarray:
    return linalg.lapack.sposv(gram + penalty * np.eye(len(gram), dtype=np.float32), similarities)[1]
