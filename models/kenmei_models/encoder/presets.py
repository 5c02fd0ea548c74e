"""Which pretrained models to use."""

import logging
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

log = logging.getLogger(__name__)

Preset = Literal["japanese", "multilingual"]
TRANSLATOR = "facebook/m2m100_418M"  # in every preset


@dataclass(frozen=True)
class Pretrained:
    """Hub names or folders."""

    encoder: str  # reads tokens: spans and fine-tuning
    embedder: str  # turns a text into one vector: headings

    @property
    def tuned_from(self) -> str:
        return self.encoder


@dataclass(frozen=True)
class Adapted(Pretrained):
    """For one fine-tuning, which starts from an adapted encoder while the fast lane keeps the plain one."""

    folder: str

    @property
    def tuned_from(self) -> str:
        return self.folder


PRESETS: dict[Preset, Pretrained] = {
    "japanese": Pretrained("tohoku-nlp/bert-base-japanese-v3", "cl-nagoya/ruri-v3-30m"),
    "multilingual": Pretrained(
        "google-bert/bert-base-multilingual-cased", "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    ),
}


def choose(preset: Preset | None = None, encoder: str | None = None, embedder: str | None = None) -> Pretrained:
    """The models of a preset, less those named. Without a preset: Japanese, if it can be had."""
    if encoder and embedder:
        return Pretrained(encoder, embedder)
    models = PRESETS[preset or _default_preset()]
    return replace(models, encoder=encoder or models.encoder, embedder=embedder or models.embedder)


def _default_preset() -> Preset:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    japanese = PRESETS["japanese"]
    try:
        for name in (japanese.embedder, japanese.encoder):
            if not isinstance(try_to_load_from_cache(name, "config.json"), str):
                hf_hub_download(name, "config.json")
    except OSError:
        _announce_fallback()
        return "multilingual"
    return "japanese"


@cache
def _announce_fallback() -> None:
    log.warning("The model hub did not give the Japanese models, so the multilingual preset is used.")
