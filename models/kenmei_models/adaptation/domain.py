"""Domain adaptation: an encoder learns a collection's words and style from unlabelled texts."""

import hashlib
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from transformers import AutoTokenizer

from kenmei_models.adaptation.embeddings import grow
from kenmei_models.adaptation.masking import MAX_HELD_OUT, Masking
from kenmei_models.adaptation.resuming import train_resumably
from kenmei_models.adaptation.words import new_pieces, save_extended
from kenmei_models.encoder.network import Network
from kenmei_models.encoder.tokenizer import Tokenizer
from kenmei_models.encoder.training import Budget
from kenmei_models.errors import KenmeiError
from kenmei_models.storage import read_json, write_json
from kenmei_models.text.normalize import fingerprint, is_blank

MIN_TEXTS = 20
HELD_OUT = 0.05
RENEWAL = 0.25  # new texts, against those adapted to
REPORT = "adaptation.json"
TEXTS = "text-hashes.json"

Words = Literal["none", "unknown", "shattered"]  # which to add; the last includes the unknown ones


@dataclass(frozen=True)
class Adaptation:
    """What was done. The pairs are before and after."""

    encoder: str
    records: int
    added_words: list[str]
    unknown_rate: tuple[float, float]  # of all the texts' tokens
    held_out_loss: tuple[float, float]
    recipe: str  # a hash of all that was given


def adapt(encoder: str, texts: Iterable[str], folder: Path, budget: Budget, words: Words = "unknown") -> Adaptation:
    """Writes a Hugging Face folder. Models may rest on it, so it is never replaced; the same call gives its report."""
    corpus, folder = _distinct(texts), folder.resolve()
    if len(corpus) < MIN_TEXTS:
        raise KenmeiError(f"Adapting needs at least {MIN_TEXTS} different texts, and there are {len(corpus)}.")
    given = encoder, list(corpus), words, float(budget.minutes), budget.epochs, budget.rate, budget.seed
    recipe = hashlib.blake2b(ascii(given).encode(), digest_size=8).hexdigest()
    if (earlier := _report(folder)) and earlier.recipe == recipe:
        return earlier
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise KenmeiError(f"{folder} exists and holds something else. Name a new or empty folder.")
    network = Network.for_fine_tuning(encoder, masked=True)
    if network.tokenizer.mask_id is None:
        raise KenmeiError(f"{encoder!r} has no mask token. Name a masked language model, such as a BERT.")
    work = folder.with_name(f".{folder.name}.kenmei-unfinished")
    shutil.rmtree(draft := work / "encoder", ignore_errors=True)
    draft.mkdir(parents=True)

    ordered = list(corpus.values())
    unknown_before = _unknown_rate(network.tokenizer, ordered)
    added = [] if words == "none" else _add_words(network, ordered, draft, shattered=words == "shattered")
    held_out = min(round(HELD_OUT * len(ordered)), MAX_HELD_OUT)
    masking = Masking(network, ordered[held_out:], ordered[:held_out])
    loss_before = masking.held_out_loss()
    train_resumably(masking.course(budget.seed), budget, work / f"{recipe}.safetensors")
    masking.learner.merge()

    unknown = unknown_before, _unknown_rate(network.tokenizer, ordered)
    report = Adaptation(encoder, len(corpus), added, unknown, (loss_before, masking.held_out_loss()), recipe)
    network.save(draft)
    write_json(draft / REPORT, report)
    write_json(draft / TEXTS, list(corpus))
    draft.rename(folder)
    shutil.rmtree(work)
    return report


def keep_adapted(encoder: str, texts: Sequence[str], folder: Path, budget: Budget, words: Words) -> Adaptation:
    """For a folder that nothing rests on: adapts anew only once enough of the texts are new."""
    if earlier := _report(folder):
        new = _distinct(texts).keys() - read_json(folder / TEXTS, set[int])
        if len(new) < max(RENEWAL * earlier.records, MIN_TEXTS):
            return earlier
    shutil.rmtree(folder, ignore_errors=True)
    return adapt(encoder, texts, folder, budget, words)


def _distinct(texts: Iterable[str]) -> dict[int, str]:
    """In the order of their hashes, which is a shuffle that does not depend on the file's order."""
    return dict(sorted((fingerprint(text), text) for text in texts if not is_blank(text)))


def _report(folder: Path) -> Adaptation | None:
    try:
        return read_json(folder / REPORT, Adaptation)
    except (OSError, ValueError):
        return None


def _add_words(network: Network, texts: Sequence[str], folder: Path, *, shattered: bool) -> list[str]:
    old = network.tokenizer._pretrained
    if pieces := new_pieces(old, texts, shattered=shattered):
        save_extended(old, list(pieces), folder)
        network.tokenizer = Tokenizer(AutoTokenizer.from_pretrained(folder, trust_remote_code=False))
        grow(network, len(old), list(pieces.values()))
    return list(pieces)


def _unknown_rate(tokenizer: Tokenizer, texts: Sequence[str]) -> float:
    rows, unknown_id = tokenizer.ids(texts), tokenizer._pretrained.unk_token_id
    return sum(row.count(unknown_id) for row in rows) / max(sum(map(len, rows)), 1)
