"""Values that were accepted before."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from kenmei_models.example import Example, Span
from kenmei_models.spans.tags import Offsets, covered
from kenmei_models.text.phrases import Phrases, phrase_key

STRENGTH = 6.0


class Memory:
    """For each value and label, the share of the records holding the value in which it was accepted."""

    def __init__(self, examples: Sequence[Example]) -> None:
        accepted: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for example in examples:
            for key, label in {(phrase_key(example.text[s.start : s.end]), s.label) for s in example.spans}:
                accepted[key][label] += 1
        self._phrases = Phrases(set(accepted))
        held = Counter(key for example in examples for key in {key for *_, key in self._phrases.find(example.text)})
        # How often a value that is accepted in one record is accepted in another. It is low for
        # attributes that depend on the context, and it stands in where a value's own records are few.
        again: defaultdict[str, float] = defaultdict(float)
        chances: Counter[str] = Counter()
        for key, labels in accepted.items():
            for label, count in labels.items():
                others = max(held[key], count) - 1
                again[label] += (count - 1) / max(others, 1)
                chances[label] += others > 0
        self._trust = {
            key: {
                label: (count - 1 + (again[label] + 2.7) / (chances[label] + 3)) / max(held[key], count)
                for label, count in labels.items()
            }
            for key, labels in accepted.items()
        }

    def bonus(self, text: str, offsets: Offsets, labels: Sequence[str]) -> np.ndarray:
        """To add to the logits. A value inside a longer one gets nothing."""
        bonus = np.zeros((len(offsets), len(labels), 2), np.float32)
        reach = 0
        for start, end, key in sorted(self._phrases.find(text), key=lambda found: (found[0], -found[1])):
            if end > reach and (tokens := covered(offsets, start, end)):
                for label, trust in self._trust[key].items():
                    column = labels.index(label)
                    bonus[tokens.start, column, 0] = bonus[tokens.start + 1 : tokens.stop, column, 1] = trust**2
            reach = max(reach, end)
        return STRENGTH * bonus


def other_occurrences(text: str, spans: Sequence[Span]) -> list[Span]:
    """Where else the values stand as whole words. A value that was marked within a word counts anywhere."""
    found = set()
    standing = list(Phrases({phrase_key(text[span.start : span.end]) for span in spans}).find(text))
    for span in spans:
        wanted = phrase_key(value := text[span.start : span.end])
        places = [(start, end) for start, end, key in standing if key == wanted]
        if (span.start, span.end) not in places and value.strip():
            places = [match.span() for match in re.finditer(re.escape(value), text)]
        found |= {Span(start, end, span.label) for start, end in places}
    return sorted(found - set(spans))
