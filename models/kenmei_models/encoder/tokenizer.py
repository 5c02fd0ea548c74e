"""Token ids with offsets, for the Rust tokenizers and for MeCab's, which gives none."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kenmei_models.errors import KenmeiError
from kenmei_models.text.normalize import align, normalize

Piece = tuple[int, int, int]  # id, start, end


@dataclass(frozen=True)
class Tokens:
    """Ids without special tokens, and their code point ranges in the text as given."""

    ids: list[int]
    offsets: list[tuple[int, int]]


class Tokenizer:
    def __init__(self, pretrained: Any) -> None:
        self._pretrained = pretrained
        self._lock = threading.Lock()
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
        return [[piece[0] for piece in self._mecab_pieces(text)] for text in normal]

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

    def _mecab_pieces(self, text: str) -> list[Piece]:
        pretrained = self._pretrained
        with self._lock:
            words = pretrained.word_tokenizer.tokenize(text)
        haystack = "".join(character.lower()[0] for character in text) if pretrained.do_lower_case else text
        pieces = []
        word_end = 0
        for word in words:
            found = haystack.find(word, word_end)
            if found < 0:  # changed by the word tokenizer's own normalisation
                continue
            end, word_end = found, found + len(word)
            for subword in pretrained.subword_tokenizer.tokenize(word):
                start = end
                whole = subword == pretrained.unk_token and pretrained.subword_tokenizer_type == "wordpiece"
                size = 1 if subword == pretrained.unk_token else len(subword.removeprefix("##"))
                end = word_end if whole else min(start + size, word_end)
                pieces.append((pretrained.convert_tokens_to_ids(subword), start, end))
        return pieces
