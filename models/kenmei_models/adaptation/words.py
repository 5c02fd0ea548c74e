"""The words that a tokenizer lacks, and how to give them to it.

They join the subword vocabulary. `add_tokens` would match them before a text is cut into words, so 京都 would
break 東京都.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from kenmei_models.errors import KenmeiError
from kenmei_models.text.normalize import normalize

MAX_PIECES = 10_000
MIN_UNKNOWN = 2  # a rarer word is spelt with its characters
MIN_SHATTERED = 10
SHATTERED = 3  # pieces
MAX_WORD = 30
INNER = "##"

Pieces = dict[str, list[int]]  # each new piece, with the ids that stood for it until now


def new_pieces(tokenizer: Any, texts: Sequence[str], *, shattered: bool = False) -> Pieces:
    """What the texts need. Tokenizers that fall back on bytes need nothing."""
    rust = getattr(tokenizer, "backend_tokenizer", None)
    kind = type(rust.model).__name__.lower() if rust else tokenizer.subword_tokenizer_type
    if shattered and kind != "wordpiece":
        raise KenmeiError("Only a WordPiece tokenizer can take whole words. Leave out --shattered.")
    if kind not in ("wordpiece", "unigram"):
        return {}

    def words(text: str) -> list[str]:
        if not rust:
            return tokenizer.word_tokenizer.tokenize(text)
        text = rust.normalizer.normalize_str(text) if rust.normalizer else text
        return [word for word, _ in rust.pre_tokenizer.pre_tokenize_str(text)] if rust.pre_tokenizer else [text]

    def split(word: str) -> list[int]:
        if rust:
            return [token.id for token in rust.model.tokenize(word)]
        return tokenizer.convert_tokens_to_ids(tokenizer.subword_tokenizer.tokenize(word))

    counts = Counter(word for text in texts for word in words(normalize(text)))
    known, unknown_id = tokenizer.get_vocab(), tokenizer.unk_token_id
    unknown = {word: count for word, count in counts.most_common() if unknown_id in split(word)}
    if kind == "unigram":
        characters = (one for word in unknown for one in word if one not in known and not one.isspace())
        found = {character: [unknown_id] for character in characters}
    else:
        found = dict(_unknown_pieces(unknown, known, unknown_id))
    if shattered:
        found |= _shattered({word: count for word, count in counts.most_common() if word not in unknown}, split)
    return dict(list(found.items())[:MAX_PIECES])


def _unknown_pieces(
    words: Mapping[str, int], known: Mapping[str, int], unknown_id: int
) -> Iterator[tuple[str, list[int]]]:
    """Neither kind of piece can alter a word that was known.

    A whole word is taken only if it has a character that no piece has, and the longest match falls on a single
    character only where nothing matched before.
    """
    alphabet = set("".join(known))
    for word, count in words.items():
        spelling = [word[0], *(INNER + character for character in word[1:])]
        ids = [known.get(piece, known.get(piece[-1], unknown_id)) for piece in spelling]
        if count >= MIN_UNKNOWN and len(word) <= MAX_WORD and not alphabet.issuperset(word):
            yield word, ids
        else:
            yield from ((piece, [old]) for piece, old in zip(spelling, ids, strict=True) if piece not in known)


def _shattered(words: Mapping[str, int], split: Callable[[str], list[int]]) -> Pieces:
    """Frequent words in many pieces, except those that begin another word, whose pieces they would change."""
    frequent = {word: split(word) for word, count in words.items() if count >= MIN_SHATTERED and word.isalpha()}
    wanted = {word: ids for word, ids in frequent.items() if len(ids) >= SHATTERED}
    beginnings = {word[:end] for word in words.keys() - wanted.keys() for end in range(len(word))}
    return {word: ids for word, ids in wanted.items() if word not in beginnings}


def save_extended(tokenizer: Any, pieces: Sequence[str], folder: Path) -> None:
    """The tokenizer's files, with the pieces numbered from `len(tokenizer)` on."""
    tokenizer.save_pretrained(folder)
    if not pieces:
        return
    known = tokenizer.get_vocab()
    every = [*sorted(known, key=known.get), *pieces]
    if (listing := folder / "vocab.txt").exists():
        listing.write_text("".join(f"{piece}\n" for piece in every), encoding="utf-8")
    if (file := folder / "tokenizer.json").exists():
        saved = json.loads(file.read_bytes())
        model = saved["model"]
        if model["type"] == "Unigram":
            rarest = min(score for _, score in model["vocab"])
            model["vocab"] += [[piece, rarest] for piece in every[len(model["vocab"]) :]]
        else:
            model["vocab"] = {piece: number for number, piece in enumerate(every)}
        file.write_text(json.dumps(saved, ensure_ascii=False), encoding="utf-8")
