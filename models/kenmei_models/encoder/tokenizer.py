"""Token ids with offsets, for the Rust tokenizers and for MeCab's, which gives none."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from kenmei_models.errors import KenmeiError
from kenmei_models.text.normalize import align, normalize

Piece = tuple[int, int, int]  # id, start, end
WORDS_REMEMBERED = 100_000


@dataclass(frozen=True)
class Tokens:
    """Ids without special tokens, and their code point ranges in the text as given."""

    ids: list[int]
    offsets: list[tuple[int, int]]


class Tokenizer:
    def __init__(self, pretrained: Any) -> None:
        self._pretrained = pretrained
        self._lock = threading.Lock()
        self._pieces = lru_cache(WORDS_REMEMBERED)(self._cut)  # cutting a word in Python costs more than MeCab does
        self.pad_id: int = pretrained.pad_token_id or 0
        self.mask_id: int = pretrained.mask_token_id
        bare = pretrained("a", add_special_tokens=False)["input_ids"]
        framed = pretrained("a")["input_ids"]
        at = framed.index(bare[0])
        self.prefix: list[int] = framed[:at]
        self.suffix: list[int] = framed[at + len(bare) :]
        self._rust = getattr(pretrained, "backend_tokenizer", None)
        if self._rust:
            self._rust.no_padding()
            self._rust.no_truncation()
            self._rust.encode_special_tokens = True  # "[SEP]" in a record is text
        elif not hasattr(pretrained, "subword_tokenizer"):
            raise KenmeiError(
                f"{type(pretrained).__name__} gives no offsets. Use a model with tokenizer.json or a Japanese BERT."
            )

    def ids(self, texts: Sequence[str]) -> list[list[int]]:
        normal = [normalize(text) for text in texts]
        if self._rust:
            return [encoding.ids for encoding in self._rust.encode_batch_fast(normal, add_special_tokens=False)]
        return [[piece[0] for word in self._words(text) for piece in self._pieces(word)] for text in normal]

    def tokens(self, text: str) -> Tokens:
        aligned = align(text)
        pieces = self._rust_pieces(aligned.text) if self._rust else self._mecab_pieces(aligned.text)
        tokens = Tokens([], [])
        for token_id, start, end in pieces:
            # SentencePiece counts the space before a word as part of it, or makes that space a token.
            start = end - len(aligned.text[start:end].lstrip())
            if start < end:
                tokens.ids.append(token_id)
                tokens.offsets.append(aligned.source(start, end))
        return tokens

    def save(self, folder: Path) -> None:
        self._pretrained.save_pretrained(folder)

    def _rust_pieces(self, text: str) -> list[Piece]:
        encoding = self._pretrained.backend_tokenizer.encode(text, add_special_tokens=False)
        return [(token_id, *offsets) for token_id, offsets in zip(encoding.ids, encoding.offsets, strict=True)]

    def _words(self, text: str) -> list[str]:
        with self._lock:
            return self._pretrained.word_tokenizer.tokenize(text)

    def _cut(self, word: str) -> list[Piece]:
        """With offsets into the word."""
        pretrained, pieces, end = self._pretrained, [], 0
        for subword in pretrained.subword_tokenizer.tokenize(word):
            start = end
            whole = subword == pretrained.unk_token and pretrained.subword_tokenizer_type == "wordpiece"
            size = 1 if subword == pretrained.unk_token else len(subword.removeprefix("##"))
            end = len(word) if whole else min(start + size, len(word))
            pieces.append((pretrained.convert_tokens_to_ids(subword), start, end))
        return pieces

    def _mecab_pieces(self, text: str) -> list[Piece]:
        haystack = "".join(character.lower()[0] for character in text) if self._pretrained.do_lower_case else text
        pieces = []
        word_end = 0
        for word in self._words(text):
            found = haystack.find(word, word_end)
            if found >= 0:  # else it was changed by the word tokenizer's own normalisation
                pieces += [(token_id, found + start, found + end) for token_id, start, end in self._pieces(word)]
                word_end = found + len(word)
        return pieces
