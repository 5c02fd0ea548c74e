"""Comparing texts by their character n-grams, weighted by TF-IDF."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from scipy import sparse

from kenmei_models.encoder.device import on_device, on_gpu
from kenmei_models.sparse import Rows
from kenmei_models.text.ngrams import BUCKETS

AT_ONCE = 64
Which = slice | torch.Tensor


class Queries:
    """The n-grams of a batch of texts. Each distinct one has a slot, and slot 0 stands for all others."""

    def __init__(self, counts: sparse.csr_array) -> None:
        self.counts = Rows.of(counts)
        self.lengths = np.diff(counts.indptr)
        self.distinct, slots = self.counts.columns.unique(return_inverse=True)
        self._slots, self._owners = slots + 1, self.counts.owners().long()

    def dense(self, values: torch.Tensor) -> torch.Tensor:
        """Slots by texts."""
        dense = values.new_zeros(len(self.distinct) + 1, len(self.counts))
        return dense.index_put_((self._slots, self._owners), values)

    @cached_property
    def slot_of(self) -> torch.Tensor:
        slots = torch.arange(1, len(self.distinct) + 1, dtype=torch.int32, device=self.distinct.device)
        return slots.new_zeros(BUCKETS).index_put_((self.distinct,), slots)

    @cached_property
    def place_in_text(self) -> torch.Tensor:
        """Texts by slots: which of the text's n-grams it is, counted from one, or 0."""
        places = torch.arange(1, len(self._slots) + 1, dtype=torch.int32, device=self._slots.device)
        table = places.new_zeros(len(self.counts), len(self.distinct) + 1)
        return table.index_put_((self._owners, self._slots), places - self.counts.bounds[self._owners])


class NgramIndex:
    """Texts to compare others with. Results are indexed texts by queries."""

    def __init__(self, counts: sparse.csr_array) -> None:
        frequency = np.bincount(counts.indices, minlength=BUCKETS).astype(np.float32)
        self._idf = on_device(1 + np.log(np.float32(1 + counts.shape[0]) / (1 + frequency)))
        self._rows = self._weigh(Rows.of(counts))
        self._postings = None if on_gpu() else self._rows.transposed(BUCKETS)
        self.mean_length = counts.nnz // max(counts.shape[0], 1)

    def _weigh(self, counts: Rows) -> Rows:
        return counts.weighed(self._idf.index_select(0, counts.columns))

    def cosines(self, queries: Queries, which: Which = slice(None)) -> torch.Tensor:
        return self._times(queries, queries.dense(self._weigh(queries.counts).values)[:, which], power=1)

    def similarities(self, counts: sparse.csr_array) -> np.ndarray:
        """The cosines of any number of texts, by indexed texts."""
        parts = (counts[start : start + AT_ONCE] for start in range(0, max(counts.shape[0], 1), AT_ONCE))
        return np.concatenate([self.cosines(Queries(part)).T.cpu().numpy() for part in parts])

    def contained(self, queries: Queries) -> torch.Tensor:
        """How much of each indexed text is in the query."""
        return self._times(queries, queries.dense(queries.counts.values.sign()), power=2)

    def _times(self, queries: Queries, dense: torch.Tensor, *, power: int) -> torch.Tensor:
        """A GPU goes through the whole index at once, and a CPU through the queries' n-grams only."""
        if self._postings is None:
            slots = queries.slot_of.index_select(0, self._rows.columns)
            values = self._rows.values if power == 1 else self._rows.values**power
            return replace(self._rows, columns=slots, values=values) @ dense.contiguous()
        postings = self._postings[queries.distinct.numpy()]
        postings.data **= power
        return torch.from_numpy(postings.T @ dense[1:].numpy())

    def overlaps(self, queries: Queries, first: int, near: torch.Tensor) -> torch.Tensor:
        """For each query from `first` on, the products of some indexed texts over that query's n-grams alone."""
        part = slice(first, first + len(near))
        places, width = queries.place_in_text[part], int(queries.lengths[part].max()) + 1
        owners, entries = self._rows.entries(near.flatten())
        lines = torch.arange(near.numel(), device=near.device)
        slots = (lines // near.shape[1] * places.shape[1]).index_select(0, owners)
        slots += queries.slot_of.index_select(0, self._rows.columns.index_select(0, entries))
        cells = owners.mul_(width).add_(places.flatten().index_select(0, slots))
        values = self._rows.values.index_select(0, entries)
        block = values.new_zeros(near.numel() * width).scatter_(0, cells, values).view(*near.shape, width)[..., 1:]
        return block @ block.mT
