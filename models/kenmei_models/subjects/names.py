"""Signals from the vocabulary alone: how a record resembles each heading's names."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import regex
from scipy import sparse

from kenmei_models.encoder.frozen import unit
from kenmei_models.subjects.background import BACKGROUND
from kenmei_models.subjects.reading import MAX_CHARACTERS, Reading, Signals, title
from kenmei_models.subjects.vocabulary import SUBDIVISION, Vocabulary
from kenmei_models.text.ngrams import NgramIndex, count_ngrams
from kenmei_models.text.phrases import find_phrases, phrase_key, words

_QUALIFIER = regex.compile(r"[（(［\[<][^）)］\]>]*[）)］\]>]")


class Names:
    """The names of all headings in one list, heading after heading."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        groups = [heading.names for heading in vocabulary]
        self.texts = [name for group in groups for name in group]
        self.counts = np.array([len(group) for group in groups])
        self.owners = np.repeat(np.arange(len(groups)), self.counts)
        ones = np.ones(len(self.texts), np.float32)
        self.traits = {
            "name_count": np.log(self.counts, dtype=np.float32),
            "label_length": np.log(
                [len(group[0].encode(errors="replace")) / 12 + 0.1 for group in groups], dtype=np.float32
            ),
            "qualified": np.array([bool(_QUALIFIER.search(group[0])) for group in groups], np.float32),
        }
        self.membership = sparse.csr_array((ones, (self.owners, np.arange(len(ones)))), (len(groups), len(ones)))

    def best(self, scores: np.ndarray) -> np.ndarray:
        """From records by names to records by headings."""
        return self._by_heading(np.maximum, scores)

    def total(self, scores: np.ndarray) -> np.ndarray:
        return self._by_heading(np.add, scores)

    def _by_heading(self, operation: np.ufunc, scores: np.ndarray) -> np.ndarray:
        if len(self.texts) == len(self.counts):
            return scores
        return operation.reduceat(scores, np.cumsum(self.counts) - self.counts, axis=1)


class Meaning:
    """Similarity by sentence embedding, in standard deviations, since cosines differ in range between encoders."""

    def __init__(self, names: Names, vectors: np.ndarray) -> None:
        """`vectors` are those of the background, and then of the names if they have been embedded."""
        self._names = names
        self.origin = vectors.mean(axis=0)
        vectors = self.centre(vectors)
        self._covariance = np.cov(vectors.T).astype(np.float32)
        self._vectors = vectors[len(BACKGROUND) :]
        if not len(self._vectors):
            self._vectors = np.zeros((len(names.texts), len(self.origin)), np.float32)
        self.centroids = unit(names.membership @ self._vectors)

    def centre(self, vectors: np.ndarray) -> np.ndarray:
        return unit(vectors - self.origin)

    def _standardise(self, vectors: np.ndarray) -> np.ndarray:
        """Scaled so that their products with the names have a variance of one."""
        vectors = self.centre(vectors)
        return vectors / np.sqrt(((vectors @ self._covariance) * vectors).sum(axis=1, keepdims=True) + 1e-9)

    def signals(self, records: Reading) -> Signals:
        vectors = self._standardise(records.vectors)
        titled = np.flatnonzero((records.title_vectors != records.vectors).any(axis=1))
        similarities = np.vstack([vectors, self._standardise(records.title_vectors[titled])]) @ self._vectors.T
        nearest, nearest_title = np.split(self._names.best(similarities), [len(records)])
        by_title = nearest.copy()
        by_title[titled] = nearest_title
        return {
            "meaning_nearest": nearest,
            "meaning_mass": np.log(self._names.total(np.exp(np.minimum(similarities[: len(records)], 30)))),
            "meaning_centroid": vectors @ self.centroids.T,
            "meaning_title": by_title,
        }


class Wording:
    """Similarity by character n-grams, and names that occur whole in the record."""

    def __init__(self, names: Names) -> None:
        self._names = names
        self._bare = [_QUALIFIER.sub("", name).replace(SUBDIVISION, " ").strip() or name for name in names.texts]
        self._index = NgramIndex(count_ngrams(self._bare))
        self._shares = self._index.rows.power(2).T.tocsr()
        self._headings = NgramIndex(names.membership @ count_ngrams(names.texts))

    @cached_property
    def _by_key(self) -> dict[str, list[int]]:
        found: dict[str, dict[int, None]] = {}
        for name, owner in zip(self._bare, self._names.owners.tolist(), strict=True):
            found.setdefault(phrase_key(name), {})[owner] = None
        return {key: list(owners) for key, owners in found.items()}

    def matches(self, text: str) -> Iterator[tuple[int, int, list[int]]]:
        """The start and end of each name in the text, and the headings that bear it."""
        return ((start, end, self._by_key[key]) for start, end, key in find_phrases(words(text), self._by_key))

    def matched_words(self, text: str) -> dict[int, list[str]]:
        """For each heading, its names as they stand in the text."""
        found: dict[int, dict[str, None]] = {}
        for start, end, owners in self.matches(text[:MAX_CHARACTERS]):
            for owner in owners:
                found.setdefault(owner, {})[text[start:end]] = None
        return {owner: list(names) for owner, names in found.items()}

    def signals(self, records: Reading) -> Signals:
        titles = records.title_ngrams
        best = self._names.best
        return {
            "ngram_nearest": best(self._index.similarities(records.ngrams)),
            "ngram_centroid": np.sqrt(self._headings.similarities(records.ngrams)),
            "ngram_title": best(self._index.similarities(titles)),
            "contained": best((records.ngrams.sign() @ self._shares).toarray()) ** 2,
            "contained_title": best((titles.sign() @ self._shares).toarray()) ** 2,
            **self._match_signals(records),
        }

    def _match_signals(self, records: Reading) -> Signals:
        found, longest, in_title, count, size = np.zeros((5, len(records), len(self._names.counts)), np.float32)
        for row, text in enumerate(records.texts):
            title_length = len(title(text))
            reach = 0
            for start, end, owners in sorted(self.matches(text), key=lambda match: (match[0], -match[1])):
                weight = len(owners) ** -0.5  # a name that many headings share says little
                length = min(len(text[start:end].encode(errors="replace")), 24) / 24
                count[row, owners] += weight
                for signal, value in (
                    (found, weight),
                    (longest, weight * (end > reach)),
                    (size, weight * length),
                    (in_title, weight * (start < title_length) * min((end - start) / title_length, 1) ** 0.5),
                ):
                    signal[row, owners] = np.maximum(signal[row, owners], value)
                reach = max(reach, end)
        return {
            "match": found,
            "match_longest": longest,
            "match_title": in_title,
            "match_count": np.log1p(count),
            "match_length": size,
        }
