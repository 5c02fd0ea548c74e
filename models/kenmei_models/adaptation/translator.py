"""Machine translation on this machine, with M2M100, NLLB, Marian or T5."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForSeq2SeqLM

from kenmei_models.encoder.cache import VectorCache
from kenmei_models.encoder.device import compute_dtype, device, on_gpu
from kenmei_models.encoder.network import batches, identity, load_pretrained
from kenmei_models.errors import KenmeiError

MAX_TOKENS = 256  # of a sentence
LANGUAGES = {  # as T5 and NLLB call them; any other is passed on as it is
    "ja": ("Japanese", "jpn_Jpan"),
    "en": ("English", "eng_Latn"),
    "de": ("German", "deu_Latn"),
    "fr": ("French", "fra_Latn"),
    "es": ("Spanish", "spa_Latn"),
    "ro": ("Romanian", "ron_Latn"),
    "zh": ("Chinese", "zho_Hans"),
    "ko": ("Korean", "kor_Hang"),
}


class Translator:
    """`{source}` and `{target}` in the name stand for the languages, where a model serves one direction."""

    def __init__(self, name: str, directions: Sequence[tuple[str, str]], cache: VectorCache) -> None:
        names = {pair: name.replace("{source}", pair[0]).replace("{target}", pair[1]) for pair in directions}
        dtype = torch.float32 if compute_dtype() == torch.float16 else compute_dtype()  # T5 overflows in float16
        loaded = {one: load_pretrained(one, dtype, AutoModelForSeq2SeqLM) for one in dict.fromkeys(names.values())}
        if len(loaded) == 1 and loaded[names[directions[0]]][1].config.model_type == "marian":
            raise KenmeiError(f"{name!r} translates one way. Name a pair, such as opus-mt-{{source}}-{{target}}.")
        self._directions = {pair: _Direction(*loaded[one], *pair) for pair, one in names.items()}
        self._cache = cache

    def translate(self, sentences: Sequence[str], source: str, target: str) -> list[str]:
        """Each is translated once: the cache keeps its UTF-8 bytes as a vector."""
        direction = self._directions[source, target]

        def compute(new: list[str]) -> list[np.ndarray]:
            return [np.frombuffer(text.encode(), np.uint8) for text in direction.translate(new)]

        found = self._cache.get(f"{source} to {target} {direction.identity}", sentences, compute, keep=True)
        return [row.astype(np.uint8).tobytes().decode() for row in found]


class _Direction:
    """A model, and how its family is told the languages."""

    def __init__(self, tokenizer: Any, model: Any, source: str, target: str) -> None:
        self._tokenizer, self._model, self.identity = tokenizer, model.to(device()).eval(), identity(model)
        self._prompt, self._source, self._first = "", "", None
        names, codes = zip(
            *(LANGUAGES.get(language, (language, language)) for language in (source, target)), strict=True
        )
        if model.config.model_type == "m2m_100":  # NLLB too
            self._source, self._first = _code(tokenizer, source, codes[0])[0], _code(tokenizer, target, codes[1])[1]
        elif model.config.model_type.endswith("t5"):
            self._prompt = f"translate {names[0]} to {names[1]}: "
        elif model.config.model_type != "marian":
            raise KenmeiError(f"{model.name_or_path!r} is no translation model. Name an M2M100, NLLB, Marian or T5.")

    def translate(self, sentences: Sequence[str]) -> list[str]:
        if self._source:
            self._tokenizer.src_lang = self._source
        rows = self._tokenizer([self._prompt + one for one in sentences], truncation=True, max_length=MAX_TOKENS)[
            "input_ids"
        ]
        made: dict[int, str] = {}
        for batch in batches([len(row) for row in rows], 8192 if on_gpu() else 1024):
            inputs = self._tokenizer.pad({"input_ids": [rows[index] for index in batch]}, return_tensors="pt")
            outputs = self._model.generate(
                **inputs.to(device()),
                forced_bos_token_id=self._first,
                max_new_tokens=2 * len(rows[batch[-1]]) + 8,
                num_beams=1,
                do_sample=False,
            )
            made.update(zip(batch, self._tokenizer.batch_decode(outputs, skip_special_tokens=True), strict=True))
        return [made[index].strip() for index in range(len(rows))]


def _code(tokenizer: Any, short: str, long: str) -> tuple[str, int]:
    """The language's code and token in M2M100, or else in NLLB."""
    if short in getattr(tokenizer, "lang_code_to_id", ()):
        return short, tokenizer.lang_code_to_id[short]
    if "_" in long and (token := tokenizer.convert_tokens_to_ids(long)) != tokenizer.unk_token_id:
        return long, token
    raise KenmeiError(f"{tokenizer.name_or_path!r} has no language {short!r}. Use one of its codes, such as ja or en.")
