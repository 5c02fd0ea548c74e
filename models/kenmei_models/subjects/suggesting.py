"""From ranked candidates to suggestions with their ticks and evidence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from kenmei_models.example import Evidence, Example, Suggestion
from kenmei_models.subjects.matches import Matches
from kenmei_models.subjects.reading import title
from kenmei_models.subjects.ticking import broader_class
from kenmei_models.subjects.vocabulary import Vocabulary

EVIDENCE_LENGTH = 40
EVIDENCE_WORDS = 3


@dataclass(frozen=True)
class Ranking:
    """The arrays are records by candidates, best first."""

    texts: Sequence[str]
    matches: Matches
    positions: np.ndarray
    probabilities: np.ndarray
    nearest_records: np.ndarray  # counted from one
    ticks: np.ndarray  # for each record, how many of the first are ticked
    unsure: np.ndarray  # the records that may get a broader class instead

    def suggestions(
        self, vocabulary: Vocabulary, examples: Sequence[Example], limit: int, min_confidence: float
    ) -> Iterator[list[Suggestion]]:
        """For each record `limit` suggestions, and any further ones that are ticked."""
        shown = slice(None if self.unsure.any() else max(limit, self.ticks.max()))
        words = self.matches.words(self.texts, self.positions[:, shown])
        scores = self.probabilities[:, shown].astype(float).round(4)
        columns = self.positions[:, shown].tolist(), scores.tolist(), self.nearest_records[:, shown].tolist()
        for row, (ticks, *parts) in enumerate(zip(self.ticks.tolist(), *columns, strict=True)):
            ranked, suggestions = list(zip(*parts, strict=True)), []
            if self.unsure[row] and (choice := self._broader(row, vocabulary, min_confidence)):
                nearest = next((one[2] for one in ranked if one[0] == choice[0]), 0)
                ranked, ticks = [(*choice, nearest), *(one for one in ranked if one[0] != choice[0])], 1
            for place, (position, score, nearest) in enumerate(ranked[: max(limit, ticks)]):
                evidence = _like(examples[nearest - 1].text) if nearest else ()
                if found := words.get((row, position)):
                    evidence = (*[Evidence("words", one) for one in found][:EVIDENCE_WORDS], *evidence)
                heading = vocabulary.headings[position]
                suggestions.append(Suggestion(heading.id, heading.label, score, place < ticks, evidence))
            yield suggestions

    def _broader(self, row: int, vocabulary: Vocabulary, min_confidence: float) -> tuple[int, float] | None:
        ids = [vocabulary.headings[position].id for position in self.positions[row].tolist()]
        choice = broader_class(
            dict(zip(ids, self.probabilities[row].tolist(), strict=True)), vocabulary, min_confidence
        )
        return choice and (vocabulary.position[choice[0]], round(choice[1], 4))


@lru_cache(maxsize=2**14)
def _like(text: str) -> tuple[Evidence, ...]:
    line = title(text)
    return (Evidence("record", line if len(line) <= EVIDENCE_LENGTH else f"{line[: EVIDENCE_LENGTH - 1]}…"),)
