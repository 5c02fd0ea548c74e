"""Signals from the vocabulary alone: how a record resembles each heading's names."""

import numpy as np
import regex
import torch
from scipy import sparse
from torch.nn.functional import normalize

from kenmei_models.encoder.device import on_device
from kenmei_models.sparse import grouped
from kenmei_models.subjects.background import BACKGROUND
from kenmei_models.subjects.reading import Batch, Signals
from kenmei_models.subjects.vocabulary import SUBDIVISION, Vocabulary
from kenmei_models.text.ngrams import count_ngrams
from kenmei_models.text.similarity import NgramIndex

_QUALIFIER = regex.compile(r"[（(［\[<][^）)］\]>]*[）)］\]>]")


class Names:
    """The names of all headings in one list, heading after heading."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        groups = [heading.names for heading in vocabulary]
        self.texts = [name for group in groups for name in group]
        self.bare = [_QUALIFIER.sub("", name).replace(SUBDIVISION, " ").strip() or name for name in self.texts]
        self.counts = np.array([len(group) for group in groups])
        self.owners = np.repeat(np.arange(len(groups)), self.counts)
        self._owners = on_device(self.owners)
        traits = {
            "name_count": np.log(self.counts),
            "label_length": np.log([len(group[0].encode(errors="replace")) / 12 + 0.1 for group in groups]),
            "qualified": [bool(_QUALIFIER.search(group[0])) for group in groups],
        }
        self.traits = {name: on_device(values, np.float32)[:, None] for name, values in traits.items()}

    def best(self, scores: torch.Tensor) -> torch.Tensor:
        """From a row for each name to a row for each heading."""
        return scores if len(scores) == len(self.counts) else grouped(scores, self._owners, len(self.counts), "amax")

    def total(self, scores: torch.Tensor) -> torch.Tensor:
        return scores if len(scores) == len(self.counts) else grouped(scores, self._owners, len(self.counts), "sum")


class Meaning:
    """Similarity by sentence embedding, in standard deviations, since cosines differ in range between encoders."""

    def __init__(self, names: Names, vectors: np.ndarray) -> None:
        """`vectors` are those of the background, and then of the names if they have been embedded."""
        self._names = names
        self.origin = vectors.mean(axis=0)
        self._origin = on_device(self.origin)
        centred = normalize(on_device(vectors) - self._origin, eps=1e-6)
        self._covariance = centred.T.cov()
        self._vectors = centred[len(BACKGROUND) :]
        if not len(self._vectors):
            self._vectors = centred.new_zeros(len(names.texts), len(self.origin))
        self.centroids = normalize(names.total(self._vectors), eps=1e-6)

    def signals(self, batch: Batch) -> Signals:
        vectors = normalize(batch.vectors - self._origin, eps=1e-6)
        # Scaled so that their products with the names have a variance of one.
        vectors /= (((vectors @ self._covariance) * vectors).sum(dim=1, keepdim=True) + 1e-9).sqrt()
        similarities = self._vectors @ vectors.T
        nearest = self._names.best(similarities)
        return {
            "meaning_nearest": nearest[:, batch.records],
            "meaning_mass": self._names.total(similarities[:, batch.records].clamp(max=30).exp_()).log_(),
            "meaning_centroid": self.centroids @ vectors[batch.records].T,
            "meaning_title": nearest[:, batch.titles],
        }


class Wording:
    """Similarity by character n-grams."""

    def __init__(self, names: Names) -> None:
        self._names = names
        self._index = NgramIndex(count_ngrams(names.bare))
        ones = np.ones(len(names.texts), np.float32)
        membership = sparse.csr_array((ones, (names.owners, np.arange(len(ones)))))
        self._headings = NgramIndex(membership @ count_ngrams(names.texts))

    def signals(self, batch: Batch) -> Signals:
        nearest = self._names.best(self._index.cosines(batch.ngrams))
        contained = self._names.best(self._index.contained(batch.ngrams)).square_()
        return {
            "ngram_nearest": nearest[:, batch.records],
            "ngram_centroid": self._headings.cosines(batch.ngrams, batch.records).sqrt_(),
            "ngram_title": nearest[:, batch.titles],
            "contained": contained[:, batch.records],
            "contained_title": contained[:, batch.titles],
        }
