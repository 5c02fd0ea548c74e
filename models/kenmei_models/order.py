"""Active learning: which records would teach the most."""

from collections.abc import Sequence

import numpy as np

from kenmei_models.example import Span, Suggestion
from kenmei_models.text.ngrams import count_ngrams
from kenmei_models.text.similarity import NgramIndex

LINE = 10  # records lined up at a time, one of them at random
SHORTLIST = 8  # times the number wanted


def heading_doubt(suggestions: Sequence[Suggestion]) -> float:
    """Smallest margin: how narrow the gap is between the last heading in and the first one out."""
    scores = [*sorted((suggestion.score for suggestion in suggestions), reverse=True), 0.0, 0.0]
    last_in = max(sum(suggestion.selected for suggestion in suggestions), 1) - 1
    return 1 - (scores[last_in] - scores[last_in + 1])


def span_doubt(spans: Sequence[Span]) -> float:
    """The chance that a span is wrong. A text without any is neither sure nor promising."""
    return 1 - float(np.prod([span.score for span in spans])) if spans else 0.3


def line_up(doubts: np.ndarray, texts: Sequence[str], count: int) -> list[int]:
    """The places of doubtful records that are unlike each other, the most useful first."""
    shortlist = np.argsort(-doubts, kind="stable")[: SHORTLIST * count]
    ngrams = count_ngrams([texts[place][:1000] for place in shortlist])
    similarities = NgramIndex(ngrams).similarities(ngrams)
    worth = doubts[shortlist] + 1e-6
    chosen: list[int] = []
    for _ in range(min(count, len(shortlist))):
        chosen.append(int(worth.argmax()))
        worth = worth * (1 - similarities[chosen[-1]].clip(max=0.99) ** 2)
        worth[chosen] = -1
    return shortlist[chosen].tolist()
