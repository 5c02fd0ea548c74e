"""The accepted records of a job, read and indexed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from kenmei_models.encoder.device import fitting, on_device
from kenmei_models.encoder.frozen import Encoders
from kenmei_models.example import Example
from kenmei_models.subjects.candidates import Candidates, Index, gather
from kenmei_models.subjects.examples import Neighbours
from kenmei_models.subjects.frequent import Frequent
from kenmei_models.subjects.reading import Parsed, Reading

SAMPLE = 2000  # records that the fusion is fitted on
MAX_FREQUENT = 20_000  # the latest records, for the model of the frequent headings
FOLDS = 5
MAX_DOUBTS = 10
DOUBT_MARGIN = 0.7


@dataclass(frozen=True)
class Doubt:
    """An accepted record whose labels look wrong."""

    example: Example
    likelier: str
    score: float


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
        rows = np.setdiff1d(np.arange(len(self.examples)), [] if without is None else without)[-MAX_FREQUENT:]
        return Frequent.fit(self.records.ngrams[rows], self.labels[rows])

    def out_of_fold(self) -> tuple[np.ndarray, Candidates]:
        """A sample of the rows, and their candidates, each found without its own record."""
        count = len(self.examples)
        sample = np.random.default_rng(0).permutation(count)[:SAMPLE]
        parts = []
        for fold in np.array_split(sample, min(len(sample), -(-FOLDS * len(sample) // count))):
            find = partial(self._candidates, self.fit_frequent(without=fold))
            for batch in self.index.batches(self.records.take(fold), count):
                parts += fitting(find, fold[batch].tolist())
        return sample, Candidates.join(parts)

    def _candidates(self, frequent: Frequent, rows: Sequence[int]) -> Candidates:
        records = self.records.take(rows)
        matches = self.index.matcher.find(records.texts)
        return gather(self.index, self.neighbours, frequent, records, matches, own_rows=on_device(rows))

    def doubts(self, sample: np.ndarray, candidates: Candidates, probabilities: np.ndarray) -> tuple[Doubt, ...]:
        """Records for which all others point to a heading that they lack, and to none that they have."""
        right = candidates.among(self.labels[sample])
        own, other = (probabilities * right).max(axis=1), probabilities * ~right
        margins = other.max(axis=1) - own
        return tuple(
            Doubt(
                self.examples[sample[row]],
                self.index.vocabulary.headings[int(candidates.positions[row, other[row].argmax()])].id,
                round(float(other[row].max()), 2),
            )
            for row in np.argsort(-margins)[:MAX_DOUBTS]
            if margins[row] > DOUBT_MARGIN
        )


def _read(examples: Sequence[Example], encoders: Encoders, before: Accepted | None) -> Reading:
    texts = [example.text for example in examples]
    if not before:
        return Parsed(texts).read(encoders, keep=True)
    rows = {example.text: row for row, example in enumerate(before.examples)}
    new = [text for text in texts if text not in rows]
    rows |= {text: len(before.examples) + row for row, text in enumerate(new)}
    joined, order = before.records + Parsed(new).read(encoders, keep=True), [rows[text] for text in texts]
    return joined.take(order)
