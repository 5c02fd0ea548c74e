"""Combining teachers without accepted spans: each proposed span is a question with the answers yes and no."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from kenmei_models.ensemble.document import Document, teachers_of
from kenmei_models.example import Span
from kenmei_models.text.normalize import fingerprint

ROUNDS = 100


class Majority:
    """Among the teachers that read the document. A hash of the span breaks a tie."""

    def combine(self, documents: Sequence[Document]) -> list[list[Span]]:
        return [
            [
                replace(span, score=round(len(backers) / len(document.systems), 4))
                for span, backers in document.votes().items()
                if 2 * len(backers) + fingerprint(f"{span} {document.text[:100]}") % 2 > len(document.systems)
            ]
            for document in documents
        ]


@dataclass(frozen=True)
class DawidSkene:
    """A vote weighted by error rates that EM estimates from the teachers' agreement (Dawid and Skene, 1979)."""

    prior: float  # log odds that a proposed span is right
    evidence: dict[str, tuple[float, float]]  # the log odds that each teacher's no and yes add

    @classmethod
    def fit(cls, documents: Sequence[Document]) -> "DawidSkene":
        teachers = teachers_of(documents)
        rows = [
            [(name in document.systems and name not in backers, name in backers) for name in teachers]
            for document in documents
            for backers in document.votes().values()
        ]
        answers, times = np.unique(np.array(rows, float), axis=0, return_counts=True)  # patterns by teachers by two
        right = answers[..., 1].sum(axis=1) / answers.sum(axis=(1, 2))
        for _ in range(ROUNDS):
            counts = np.tensordot(np.stack([1 - right, right]) * times, answers, 1) + 1
            if_wrong, if_right = np.log(counts / counts.sum(axis=2, keepdims=True))
            prior, evidence = logit((right @ times + 1) / (times.sum() + 2)), if_right - if_wrong
            right = expit(prior + np.tensordot(answers, evidence, 2))
        return cls(float(prior), {name: (no, yes) for name, (no, yes) in zip(teachers, evidence.tolist(), strict=True)})

    def combine(self, documents: Sequence[Document]) -> list[list[Span]]:
        average: tuple[float, float] = tuple(
            np.mean(list(self.evidence.values()), axis=0)
        )  # stands in for a new teacher

        def odds(document: Document, backers: set[str]) -> float:
            return self.prior + sum(self.evidence.get(name, average)[name in backers] for name in document.systems)

        return [
            [
                replace(span, score=round(float(expit(value)), 4))
                for span, backers in document.votes().items()
                if (value := odds(document, backers)) > 0
            ]
            for document in documents
        ]
