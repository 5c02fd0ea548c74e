"""How far cataloguers agreed with the suggestions that they were shown."""

from collections.abc import Sequence
from dataclasses import dataclass

from kenmei.labelstudio.config import Job
from kenmei.labelstudio.results import read_example
from kenmei.store.annotations import Answer
from kenmei.store.tables import Json


@dataclass(frozen=True)
class Comparison:
    answer: Answer
    place: int  # among all accepted annotations
    added: set[str]
    removed: set[str]
    unchanged: bool


def compare(job: Job, answers: Sequence[Answer]) -> list[Comparison]:
    """For the annotations that were made from a suggestion, oldest first."""

    def values(answer: Answer, result: list[Json]) -> set[tuple[str, int, int]]:
        example = read_example(job, answer.data, result)
        return {(label, 0, 0) for label in example.labels} | {(s.label, s.start, s.end) for s in example.spans}

    comparisons = []
    for place, answer in enumerate(answers, 1):
        if answer.suggested is not None:
            shown, accepted = values(answer, answer.suggested), values(answer, answer.result)
            added, removed = ({value[0] for value in side} for side in (accepted - shown, shown - accepted))
            comparisons.append(Comparison(answer, place, added, removed, shown == accepted))
    return comparisons


def acceptance(comparisons: Sequence[Comparison]) -> float | None:
    """The share accepted unchanged."""
    return sum(one.unchanged for one in comparisons) / len(comparisons) if comparisons else None
