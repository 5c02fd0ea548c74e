"""Signals from accepted records: ridge regression on the records nearest to the one at hand."""

import numpy as np
import torch
from scipy import sparse
from torch.linalg import cholesky_ex, solve_triangular
from torch.nn.functional import embedding, normalize, pad

from kenmei_models.encoder.device import cells, on_device
from kenmei_models.sparse import Rows, top_columns
from kenmei_models.subjects.reading import Batch, Reading, Signals
from kenmei_models.text.similarity import NgramIndex

NEIGHBOURS = 96, 48, 8  # by wording, by meaning and by title
LIKE_TITLE = 0.2  # less is chance
TIE_BREAK = 1e-4  # of records that are equally alike in wording, meaning picks
PENALTIES = 0.5, 0.7  # by wording and by meaning
SUMMED = "ridge_ngram", "ridge_meaning", "votes", "echo"
BEST = "nearest_ngram", "nearest_meaning", "like_title"


class Neighbours:
    """A small regression is solved for each query. So there is nothing to train, and leaving a record out is free."""

    def __init__(self, records: Reading, labels: sparse.csr_array, origin: np.ndarray) -> None:
        self._labels = Rows.of(labels)
        self._index = NgramIndex(records.ngrams)
        titled = np.flatnonzero(["\n" in text.strip() for text in records.texts])
        self._titled = on_device(titled)
        self._titles = NgramIndex(records.title_ngrams[titled]) if len(titled) else None
        # With few records their own mean would erase what they have in common.
        self._origin = on_device((records.vectors.sum(axis=0) + 20 * origin) / (len(records) + 20))
        self._vectors = on_device(records.vectors) - self._origin
        normalize(self._vectors, out=self._vectors)
        self._frequency = on_device(labels.sum(axis=0))[:, None]
        self._penalties = on_device(PENALTIES, np.float32)[:, None, None]

    def signals(self, batch: Batch, own_rows: torch.Tensor | None = None) -> Signals:
        """`own_rows` says which accepted record each query is, so that it is left out."""
        frequency = self._frequency
        if not len(self._labels):  # then all are zero
            return dict.fromkeys((*SUMMED, *BEST, "frequency", "seen"), frequency) | {
                "nearest_record": frequency.long()
            }
        if own_rows is not None:
            owners, entries = self._labels.entries(own_rows)
            frequency = frequency.repeat(1, batch.size)
            frequency[self._labels.columns[entries], owners] -= 1
        near, real, wording, meaning, kinship = self._near(batch, own_rows)
        by_ngram, by_meaning = self._weights(batch, near, real, torch.stack([wording, meaning]))
        copies = wording**4  # a near copy speaks for the headings that it has, and against all others
        closeness = real + wording + meaning + kinship

        # Each neighbour hands its values on to its headings.
        owners, entries = self._labels.entries(near.flatten())
        targets = self._labels.columns[entries].long() * batch.size + owners // near.shape[1]

        def handed_on(how: str, *values: torch.Tensor) -> torch.Tensor:
            totals = wording.new_zeros(len(values), len(frequency) * batch.size)
            totals.scatter_reduce_(1, targets.expand(len(values), -1), torch.stack(values).flatten(1)[:, owners], how)
            return totals.view(len(values), -1, batch.size)

        sums = handed_on("sum", by_ngram, by_meaning, ((wording + meaning) / 2) ** 2, copies)
        best = handed_on("amax", wording, meaning, kinship, closeness)
        is_closest = closeness.flatten()[owners] == best[3].flatten()[targets]
        numbers = ((near + 1) * real.long()).flatten()[owners] * is_closest
        nearest = numbers.new_zeros(best[3].numel()).scatter_reduce_(0, targets, numbers, "amax")
        all_copies, best_copy = copies.sum(dim=1), copies.amax(dim=1)
        sums[2].mul_(10).log1p_()
        sums[3].mul_(2).sub_(all_copies).mul_((1 + best_copy**4) / all_copies.clamp(min=1))
        return {
            **dict(zip(SUMMED, sums, strict=True)),
            **dict(zip(BEST, best[:3], strict=True)),
            "frequency": frequency.log1p(),
            "seen": frequency.clamp(max=1),
            "nearest_record": nearest.view(-1, batch.size),  # counted from one, for evidence
        }

    def _near(self, batch: Batch, own_rows: torch.Tensor | None) -> tuple[torch.Tensor, ...]:
        """Records by neighbours: their rows, which of them are not mere padding, and three similarities."""
        wordings = self._index.cosines(batch.ngrams, batch.records).T
        cosines = normalize(batch.vectors[batch.records] - self._origin) @ self._vectors.T
        tops = [
            top_columns(torch.add(wordings, cosines, alpha=TIE_BREAK), NEIGHBOURS[0]),
            top_columns(cosines, NEIGHBOURS[1]),
        ]
        titles = torch.zeros_like(cosines)
        if self._titles:  # only records with more than a title add something here
            titles[:, self._titled] = (self._titles.cosines(batch.ngrams, batch.titles).T - LIKE_TITLE).clamp(min=0)
            top = top_columns(torch.add(titles, cosines, alpha=TIE_BREAK), NEIGHBOURS[2])
            tops.append(top.where(titles.gather(1, top) > 0, tops[0][:, :1]))
        near = torch.cat(tops, dim=1).sort().values
        real = near != pad(near, (1, 0), value=-1)[:, :-1]
        if own_rows is not None:
            real &= near != own_rows[:, None]
        order = real.byte().argsort(descending=True, stable=True)[:, : int(real.sum(dim=1).max())]
        near, real = near.gather(1, order), real.gather(1, order).float()
        similarities = wordings.gather(1, near), _kernel(cosines.gather(1, near)), titles.gather(1, near)
        return near, real, *(values * real for values in similarities)

    def _weights(self, batch: Batch, near: torch.Tensor, real: torch.Tensor, alike: torch.Tensor) -> torch.Tensor:
        """Each neighbour's weight in the two regressions."""
        width = max(int(batch.ngrams.lengths.max()), self._index.mean_length, self._vectors.shape[1])
        step = max(cells() // (4 * sum(NEIGHBOURS) * width), 1)
        weights = torch.empty_like(alike)
        for first in range(0, batch.size, step):
            part = slice(first, first + step)
            vectors = embedding(near[part], self._vectors)
            grams = torch.stack([self._index.overlaps(batch.ngrams, first, near[part]), _kernel(vectors @ vectors.mT)])
            grams *= real[part, :, None] * real[part, None, :]
            grams.diagonal(dim1=2, dim2=3)[:] = 1 + self._penalties  # n-grams outside the query count as a record's own
            lower = cholesky_ex(grams).L
            halfway = solve_triangular(lower, alike[:, part, :, None], upper=False)
            weights[:, part] = solve_triangular(lower.mT, halfway, upper=True)[..., 0]
        return weights


def _kernel(cosines: torch.Tensor) -> torch.Tensor:
    return cosines.sub(1).mul_(2).exp_()
