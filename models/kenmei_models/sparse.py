"""Sparse matrices on the device."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import torch
from scipy import sparse
from torch.nn.functional import embedding_bag

from kenmei_models.encoder.device import on_device


@dataclass(frozen=True)
class Rows:
    """Compressed rows, as in SciPy."""

    bounds: torch.Tensor
    columns: torch.Tensor
    values: torch.Tensor

    @classmethod
    def of(cls, matrix: sparse.csr_array) -> "Rows":
        bounds = on_device(matrix.indptr, np.int32 if matrix.nnz < 2**31 else np.int64)
        return cls(bounds, on_device(matrix.indices, np.int32), on_device(matrix.data))

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def transposed(self, width: int) -> sparse.csr_array:
        parts = tuple(part.cpu().numpy() for part in (self.values, self.columns, self.bounds))
        return sparse.csr_array(parts, (len(self), width)).T.tocsr()

    def owners(self) -> torch.Tensor:
        """The row of each value."""
        return torch.repeat_interleave(self.bounds.diff(), output_size=len(self.values))

    def entries(self, rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """For each value of some rows, the place of its row among them, and its own place in the matrix."""
        starts = self.bounds[rows].long()
        counts = self.bounds[rows + 1] - starts
        owners = torch.repeat_interleave(counts)
        offsets = (starts - counts.cumsum(0) + counts).index_select(0, owners)
        return owners, offsets.add_(torch.arange(len(owners), device=rows.device))

    def weighed(self, importance: torch.Tensor) -> "Rows":
        """From counts to rows of length one, given the importance of each value."""
        values, owners = self.values.log().add_(1).mul_(importance), self.owners()
        lengths = values.new_zeros(len(self)).index_add_(0, owners, values.square()).sqrt().clamp(min=1e-9)
        return replace(self, values=values.div_(lengths.index_select(0, owners)))

    def __matmul__(self, dense: torch.Tensor) -> torch.Tensor:
        return embedding_bag(self.columns, dense, self.bounds[:-1], mode="sum", per_sample_weights=self.values)


def grouped(values: torch.Tensor, groups: torch.Tensor, count: int, how: Literal["sum", "amax"]) -> torch.Tensor:
    """Combines the rows of each group. A group without rows has zeros."""
    combined = values.new_zeros(count, values.shape[1])
    return combined.scatter_reduce_(0, groups[:, None].expand_as(values), values, how, include_self=how == "sum")


def top_columns(scores: torch.Tensor, count: int) -> torch.Tensor:
    """Where each row has its highest scores, in no order."""
    return scores.topk(min(count, scores.shape[1]), sorted=False).indices
