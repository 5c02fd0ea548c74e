"""The accepted records of a job, read and indexed."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from kenmei_models.encoder.frozen import Encoders
from kenmei_models.example import Example
from kenmei_models.subjects.candidates import Candidates, Index, gather
from kenmei_models.subjects.examples import Neighbours
from kenmei_models.subjects.frequent import Frequent
from kenmei_models.subjects.reading import Reading, read

SAMPLE = 2000  # records that the fusion is fitted on
FOLDS = 5


class Accepted:
    def __init__(
        self, index: Index, examples: Sequence[Example], encoders: Encoders, before: "Accepted | None" = None
    ) -> None:
        """What `before` has read is not read again."""
        self.index = index
        self.examples = tuple(examples)
        self.records: Reading = _read(examples, encoders, before)
        self.labels = index.label_matrix([example.labels for example in examples])

    @cached_property
    def neighbours(self) -> Neighbours:
        return Neighbours(self.records, self.labels, self.index.meaning.origin)

    def fit_frequent(self, without: np.ndarray | None = None) -> Frequent:
        rows = np.setdiff1d(np.arange(len(self.examples)), [] if without is None else without)
        return Frequent.fit(self.records.ngrams[rows], self.labels[rows])

    def out_of_fold(self) -> tuple[Candidates, np.ndarray, int]:
        """A sample's candidates, each found without its own record; which are right; and how many labels it has."""
        count = len(self.examples)
        sample = np.random.default_rng(0).permutation(count)[:SAMPLE]
        parts = []
        for fold in np.array_split(sample, min(len(sample), -(-FOLDS * len(sample) // count))):
            frequent = self.fit_frequent(without=fold)
            for batch in self.index.batches(len(fold)):
                rows = fold[batch]
                parts.append(gather(self.index, self.neighbours, frequent, self.records.take(rows), own_rows=rows))
        candidates = Candidates.join(parts)
        return candidates, candidates.among(self.labels[sample]), self.labels[sample].nnz


def _read(examples: Sequence[Example], encoders: Encoders, before: Accepted | None) -> Reading:
    texts = [example.text for example in examples]
    if not before:
        return read(texts, encoders, keep=True)
    rows = {example.text: row for row, example in enumerate(before.examples)}
    new = [text for text in texts if text not in rows]
    rows |= {text: len(before.examples) + row for row, text in enumerate(new)}
    return (before.records + read(new, encoders, keep=True)).take([rows[text] for text in texts])
