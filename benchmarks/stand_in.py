"""Japanese BERT-base with random weights and the MeCab tokenizer, for timing where the real one cannot be had.

python benchmarks/stand_in.py FOLDER [LAYERS WIDTH]
"""

import sys
from collections import Counter
from pathlib import Path

import torch
from common import BUILDINGS, records
from transformers import BertConfig, BertForMaskedLM, BertJapaneseTokenizer

SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
PIECES = 32_768
MIN_COUNT = 5  # a rarer word is cut into characters


def main(folder: Path, layers: int = 12, width: int = 768) -> None:
    def tokenizer(pieces: list[str]) -> BertJapaneseTokenizer:
        (file := folder / "vocab.txt").write_text("\n".join(pieces), encoding="utf-8")
        return BertJapaneseTokenizer(str(file), word_tokenizer_type="mecab", mecab_kwargs={"mecab_dic": "unidic_lite"})

    folder.mkdir(parents=True, exist_ok=True)
    cut = tokenizer(SPECIAL).word_tokenizer.tokenize
    texts = [one["text"] for name in (BUILDINGS, "nacsis-ndc") for one in records(name, "train")]
    words = Counter(word for text in texts for word in cut(text) if word.strip())
    characters = sorted(set("".join(words)))
    frequent = [word for word, count in words.most_common() if count >= MIN_COUNT and len(word) > 1]
    tokenizer([*SPECIAL, *characters, *(f"##{one}" for one in characters), *frequent][:PIECES]).save_pretrained(folder)
    torch.manual_seed(0)
    shape = {"num_hidden_layers": layers, "num_attention_heads": width // 64, "intermediate_size": 4 * width}
    BertForMaskedLM(BertConfig(vocab_size=PIECES, hidden_size=width, **shape)).save_pretrained(folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
