"""The Python calls `adapt` and `augment`, and the paraphrases that a fine-tuning learns from."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kenmei.dataset import Records, names, open_records
from kenmei.formats.fields import as_text
from kenmei.formats.records import Record
from kenmei.settings import ProjectDefaults, Settings
from kenmei_models.adaptation import domain
from kenmei_models.adaptation.paraphrases import BackTranslation
from kenmei_models.encoder.frozen import Encoders
from kenmei_models.encoder.presets import TRANSLATOR
from kenmei_models.encoder.training import Budget
from kenmei_models.errors import KenmeiError
from kenmei_models.example import Example
from kenmei_models.model import Model
from kenmei_models.text.normalize import fingerprint

log = logging.getLogger(__name__)

SOURCE = "paraphrase_of"  # the field that marks a paraphrase, and holds its source's text


def adapt(
    records: Records,
    out: str | os.PathLike[str],
    *,
    text: str | Sequence[str] | None = None,
    shattered: bool = False,
    encoding: str | None = None,
    progress: Callable[[float], None] = lambda done: None,
    **settings: Any,
) -> domain.Adaptation:
    """Writes an encoder that is adapted to the records' texts. `settings` are such as `encoder` and `minutes`."""
    server = Settings.load(**settings)
    fields, stream = open_records(records, names(text), encoding=encoding)
    texts = [record.text(fields) for record in stream if not is_paraphrase(record)]
    budget = Budget(server.minutes, server.epochs, rate=server.learning_rate, progress=progress)
    encoder = server.encoder or server.pretrained().encoder
    return domain.adapt(encoder, texts, Path(out), budget, "shattered" if shattered else "unknown")


def augment(
    records: Records,
    *,
    text: str | Sequence[str] | None = None,
    labels: str | None = None,
    encoding: str | None = None,
    progress: Callable[[float], None] = lambda done: None,
    **settings: Any,
) -> list[dict[str, Any]]:
    """The records as `id`, `text` and `labels`, each followed by its paraphrases. Earlier ones are made anew."""
    server, labels = Settings.load(**settings), labels or "labels"
    fields, stream = open_records(records, names(text), labels=[labels], encoding=encoding)
    read = [(one.id, one.text(fields), one.labels(labels)) for one in stream if not is_paraphrase(one)]
    examples = [Example(words, ids or ()) for _, words, ids in read]
    if not any(example.labels for example in examples):
        raise KenmeiError(f"No record has anything in {labels!r}. Name the field of the labels with --labels.")
    made = _back_translation(server, server, Encoders(server.pretrained(), server.cache)).augment(
        examples, [], progress
    )
    log.info("Made %s.", made)
    by_source: dict[Example, dict[str, str]] = {}
    for one in made.paraphrases:
        by_source.setdefault(one.source, {})[one.pivot] = one.text
    lines = []
    for (record_id, words, ids), example in zip(read, examples, strict=True):
        line: dict[str, Any] = {"id": record_id, "text": words, "labels": None if ids is None else list(ids)}
        lines.append(line)
        for pivot, paraphrase in by_source.pop(example, {}).items():
            lines.append(line | {"id": f"{record_id}#{pivot}", "text": paraphrase, SOURCE: words})
    return lines


def is_paraphrase(record: Record) -> bool:
    return bool(record.fields.get(SOURCE))


def set_apart(records: Iterable[Record], fields: Sequence[str], given: dict[int, list[str]]) -> Iterator[Record]:
    """The real records. The paraphrases that `augment` wrote go into `given`, by their source's fingerprint."""
    for record in records:
        if is_paraphrase(record):
            given.setdefault(fingerprint(as_text(record.fields[SOURCE])), []).append(record.text(fields))
        else:
            yield record


@dataclass
class Paraphrases:
    """The gate's `extra`. It is given the taught records alone, so a paraphrase follows its source."""

    server: Settings
    options: ProjectDefaults
    model: Model
    known: Sequence[Example]  # all records, of which no paraphrase may be a copy
    notify: Callable[[str], None]
    progress: Callable[[float], None] = lambda done: None
    given: Mapping[int, Sequence[str]] = field(default_factory=dict)  # from `set_apart`
    failed: bool = False

    def __call__(self, taught: Sequence[Example]) -> list[Example]:
        if self.model.kind == "spans":
            if self.options.augment:
                self.notify("Spans are not augmented, since a translation loses their offsets.")
            return []
        given = [Example(text, one.labels) for one in taught for text in self.given.get(fingerprint(one.text), ())]
        if given:
            self.notify(f"Learnt from {len(given)} of the file's paraphrases too.")
        if not self.options.augment or self.options.method == "fill-mask":
            return given
        translation = _back_translation(self.server, self.options, self.model.encoders)
        try:
            made = translation.augment(taught, [*self.known, *given], self.progress)
        except KenmeiError as error:
            self.failed = True
            self.notify(f"Trained without back-translation. {error}")
            return given
        self.notify(f"Back-translation gave {made}.")
        return [*given, *(Example(one.text, one.source.labels) for one in made.paraphrases)]


def _back_translation(server: Settings, options: ProjectDefaults, encoders: Encoders) -> BackTranslation:
    """The model and its languages are the server's to choose, never a project's."""
    pivots = list(dict.fromkeys(pivot.strip() for pivot in server.pivots.split(",")))
    return BackTranslation(
        server.translator or TRANSLATOR, server.language, pivots, options.rare, options.minutes, encoders
    )
