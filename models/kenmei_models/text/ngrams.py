"""Hashed character n-grams."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from kenmei_models.text.normalize import fold

_BITS = 21
BUCKETS = 2**_BITS
_CJK_START = 0x2E80
_CHUNK = 2000


def count_ngrams(texts: Sequence[str]) -> sparse.csr_array:
    """One row a text: 1- to 3-grams of kana and kanji, 3- to 5-grams of alphabets."""
    chunks = [_count(texts[start : start + _CHUNK]) for start in range(0, len(texts), _CHUNK)]
    if len(chunks) == 1:
        return chunks[0]
    return sparse.vstack(chunks, format="csr") if chunks else sparse.csr_array((0, BUCKETS), dtype=np.float32)


def _count(texts: Sequence[str]) -> sparse.csr_array:
    padded = [f" {fold(text)} " for text in texts]
    points = np.frombuffer("".join(padded).encode("utf-32-le"), np.uint32).astype(np.uint64)
    owners = np.repeat(np.arange(len(texts), dtype=np.int32), [len(text) for text in padded])
    hashes = np.zeros(len(points), np.uint64)
    has_cjk = np.zeros(len(points), bool)
    rows, columns = [], []
    for size in range(1, 6):
        last = points[size - 1 :]
        count = len(last)
        hashes = (hashes[:count] + last) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
        has_cjk = has_cjk[:count] | (last >= _CJK_START)
        keep = np.where(has_cjk, size <= 3, size >= 3) & (owners[:count] == owners[size - 1 :])
        rows.append(owners[:count][keep])
        columns.append((hashes[keep] >> np.uint64(64 - _BITS)).astype(np.int32))
    row = np.concatenate(rows)
    return sparse.csr_array((np.ones(len(row), np.float32), (row, np.concatenate(columns))), (len(texts), BUCKETS))
