"""Multilingual tokenizers have pieces such as ズの, so a span of whole tokens may take a particle with it."""

from collections.abc import Sequence
from dataclasses import replace

from kenmei_models.example import Span
from kenmei_models.spans.tags import Offsets
from kenmei_models.text.phrases import words

PARTICLES = ("助詞", "助動詞")


def without_particles(text: str, offsets: Offsets, spans: Sequence[Span]) -> list[Span]:
    """A particle is cut off only where it shares its token, so that the tagger had no choice."""
    particles = {word.end: word.start for word in words(text) if word.part_of_speech.startswith(PARTICLES)}
    token_starts = {start for start, _ in offsets}

    def trimmed(span: Span) -> Span:
        end = span.end
        while (start := particles.get(end, 0)) > span.start and start not in token_starts:
            end = start
        return replace(span, end=end)

    return list({(one.start, one.end, one.label): one for one in map(trimmed, spans)}.values())
