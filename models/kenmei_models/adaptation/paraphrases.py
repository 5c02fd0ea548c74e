"""Back-translation: more records for the headings that have few."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import regex

from kenmei_models.adaptation.faults import drifted, letters, wording_fault
from kenmei_models.adaptation.translator import Translator
from kenmei_models.encoder.device import on_gpu
from kenmei_models.encoder.frozen import Encoders
from kenmei_models.errors import KenmeiError
from kenmei_models.example import Example, distinct
from kenmei_models.text.normalize import normalize

MAX_CHARACTERS = 1000  # about as far as fine-tuning reads
UNSPACED = ("ja", "jpn", "zh", "zho")
_SENTENCE_END = regex.compile(r"(?<=[。!?])(?![」』)!?\"])\s*|(?<=\p{Ll}{3}\.)\s+(?=\p{Lu})")

Lines = list[list[str]]  # a text's sentences, line by line


@dataclass(frozen=True)
class Paraphrase:
    source: Example
    text: str
    pivot: str


@dataclass(frozen=True)
class Augmentation:
    paraphrases: list[Paraphrase]
    dropped: Counter[str]  # by reason

    def __str__(self) -> str:
        reasons = ", ".join(f"{count} {reason}" for reason, count in self.dropped.most_common())
        return f"{len(self.paraphrases)} paraphrases" + f" (left out: {reasons})" * bool(reasons)


@dataclass(frozen=True)
class BackTranslation:
    translator: str
    language: str
    pivots: Sequence[str]
    rare: int  # a heading with fewer records is augmented
    minutes: float
    encoders: Encoders

    def augment(
        self, examples: Sequence[Example], others: Sequence[Example], progress: Callable[[float], None]
    ) -> Augmentation:
        """The rarest headings come first, until the minutes are up. No paraphrase repeats one of `others`."""
        if self.language in self.pivots:
            raise KenmeiError(f"The records' language {self.language!r} is also a pivot. Name another with --pivots.")
        result, chosen = Augmentation([], Counter()), _of_rare_headings(distinct(examples), self.rare)
        if not chosen:
            return result
        directions = [pair for pivot in self.pivots for pair in ((self.language, pivot), (pivot, self.language))]
        try:
            translator = Translator(self.translator, directions, self.encoders.cache)
        except KenmeiError as error:
            raise KenmeiError(f"{error} --translator or KENMEI_TRANSLATOR names the translation model.") from error
        known = {letters(example.text) for example in (*examples, *others)}
        size, deadline = 256 if on_gpu() else 64, time.monotonic() + 60 * self.minutes
        for start in range(0, len(chosen), size):
            if start and time.monotonic() > deadline:
                result.dropped["for lack of time"] = (len(chosen) - start) * len(self.pivots)
                break
            for pivot in self.pivots:
                for paraphrase, fault in self._round_trips(translator, chosen[start : start + size], pivot, known):
                    if fault:
                        result.dropped[fault] += 1
                    else:
                        result.paraphrases.append(paraphrase)
                        known.add(letters(paraphrase.text))
            progress(min((start + size) / len(chosen), 1))
        return result

    def _round_trips(
        self, translator: Translator, examples: Sequence[Example], pivot: str, known: set[str]
    ) -> Iterator[tuple[Paraphrase, str | None]]:
        texts = [_lines(example.text) for example in examples]
        sentences = [sentence for lines in texts for line in lines for sentence in line]
        there = translator.translate(sentences, self.language, pivot)
        back = translator.translate(there, pivot, self.language)
        sources, abroad, returned = (self._joined(texts, iter(one)) for one in (sentences, there, back))
        drifts = drifted(self.encoders, sources, returned)
        for example, source, middle, text, drift in zip(examples, sources, abroad, returned, drifts, strict=True):
            fault = wording_fault(source, middle, text, known) or ("drifted" if drift else None)
            yield Paraphrase(example, text, pivot), fault

    def _joined(self, shapes: Sequence[Lines], sentences: Iterator[str]) -> list[str]:
        space = "" if self.language.split("_")[0] in UNSPACED else " "
        return ["\n".join(space.join([next(sentences) for _ in line]) for line in lines) for lines in shapes]


def _of_rare_headings(examples: Sequence[Example], rare: int) -> list[Example]:
    counts = Counter(label for example in examples for label in example.labels)
    rarity = {example: min(counts[label] for label in example.labels) for example in examples if example.labels}
    return sorted((example for example in rarity if rarity[example] < rare), key=rarity.__getitem__)


def _lines(text: str) -> Lines:
    """The sentences that begin within the first characters. Line breaks are kept, since the title is a line."""
    lines: Lines = []
    length = 0
    for line in normalize(text).splitlines():
        lines.append([])
        for sentence in filter(None, map(str.strip, _SENTENCE_END.split(line))):
            if length < MAX_CHARACTERS:
                lines[-1].append(sentence)
            length += len(sentence)
    return [line for line in lines if line]
