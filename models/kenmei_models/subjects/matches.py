"""Names of headings that stand whole in a record."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from kenmei_models.encoder.device import on_device
from kenmei_models.sparse import grouped
from kenmei_models.subjects.names import Names
from kenmei_models.subjects.reading import Signals, title
from kenmei_models.text.phrases import Phrases, phrase_key

_STRENGTHS = ("match", "match_longest", "match_length", "match_title")


@dataclass(frozen=True)
class Matches:
    """A line for each name in a record and each heading that bears it, in the order of the records."""

    rows: np.ndarray
    headings: np.ndarray
    places: np.ndarray  # start and end
    strengths: np.ndarray

    def take(self, rows: Sequence[int]) -> "Matches":
        """Those of some consecutive records."""
        lines = slice(*np.searchsorted(self.rows, (rows[0], rows[-1] + 1)))
        return Matches(self.rows[lines] - rows[0], self.headings[lines], self.places[lines], self.strengths[lines])

    def signals(self, headings: int, records: int) -> Signals:
        cells, strengths = on_device(self.headings * records + self.rows), on_device(self.strengths)
        best = strengths.new_zeros(len(_STRENGTHS), headings * records)
        best.scatter_reduce_(1, cells.expand(len(best), -1), strengths.T, "amax")
        count = grouped(strengths[:, :1], cells, headings * records, "sum").view(headings, records)
        return dict(zip(_STRENGTHS, best.view(-1, headings, records), strict=True), match_count=torch.log1p(count))

    def words(self, texts: Sequence[str], shown: np.ndarray) -> dict[tuple[int, int], dict[str, None]]:
        """By record and heading, the names as they stand in the text. `shown` has each record's headings."""
        lines = np.isin(self.headings * len(shown) + self.rows, shown * len(shown) + np.arange(len(shown))[:, None])
        columns = self.rows[lines], self.headings[lines], *self.places[lines].T
        found: dict[tuple[int, int], dict[str, None]] = {}
        for row, heading, start, end in zip(*(column.tolist() for column in columns), strict=True):
            found.setdefault((row, heading), {})[texts[row][start:end]] = None
        return found


class Matcher:
    def __init__(self, names: Names) -> None:
        owners: dict[str, dict[int, None]] = {}
        for name, owner in zip(names.bare, names.owners.tolist(), strict=True):
            owners.setdefault(phrase_key(name), {})[owner] = None
        self._owners = {key: tuple(found) for key, found in owners.items()}
        self._phrases = Phrases(self._owners)

    def find(self, texts: Sequence[str]) -> Matches:
        headings: list[int] = []
        lines = []
        for row, text in enumerate(texts):
            title_length, reach = len(title(text)), 0
            found = list(self._phrases.find(text))
            furthest = {start: end for start, end, _ in found}
            for start, end, key in found:
                is_longest = end == furthest[start] > reach
                reach = end if is_longest else reach
                length = min(len(text[start:end].encode(errors="replace")), 24) / 24
                of_title = min((end - start) / title_length, 1) ** 0.5 if start < title_length else 0
                lines.append((len(self._owners[key]), row, start, end, 1, is_longest, length, of_title))
                headings += self._owners[key]
        table = np.array(lines, float).reshape(-1, 8)
        table = table.repeat(table[:, 0].astype(int), axis=0)
        strengths = (table[:, 4:] / np.sqrt(table[:, :1])).astype(np.float32)  # a name that many share says little
        return Matches(table[:, 1].astype(int), np.array(headings, int), table[:, 2:4].astype(np.int32), strengths)
