"""Tiny random checkpoints of the real architectures, so that most tests need no download."""

import os
import string
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]
DEMO = ROOT / "backend/kenmei/demo/data"
SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
SIZE = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("needs the shared data folder beside the checkout")
    return folder


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No test reads the user's settings or writes to their state."""
    for name in [name for name in os.environ if name.startswith("KENMEI_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("KENMEI_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def checkpoints(tmp_path_factory):
    """Folders by tokenizer: BERT with MeCab, BERT with WordPiece, ModernBERT with SentencePiece."""
    import tokenizers
    import torch
    import transformers as tf

    root = tmp_path_factory.mktemp("checkpoints")
    text = "".join(file.read_text(encoding="utf-8") for file in sorted(DEMO.iterdir()))
    characters = sorted(set(text + string.ascii_letters + string.digits + string.punctuation) - set(string.whitespace))
    pieces = [*SPECIAL, *characters, *(f"##{character}" for character in characters), "京都", "時代", "##ろう"]
    (root / "vocab.txt").write_text("\n".join(pieces), encoding="utf-8")
    unigram = tokenizers.Tokenizer(
        tokenizers.models.Unigram([(p, -1.0) for p in [*SPECIAL, "▁", *characters, "京都", "▁a"]], 1)
    )
    unigram.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    unigram.post_processor = tokenizers.processors.TemplateProcessing(
        "[CLS] $A [SEP]", None, [("[CLS]", 2), ("[SEP]", 3)]
    )
    specials = dict(zip(["pad_token", "unk_token", "cls_token", "sep_token", "mask_token"], SPECIAL, strict=True))
    bert = tf.BertConfig(vocab_size=len(pieces), max_position_embeddings=132, **SIZE)
    modern = tf.ModernBertConfig(
        vocab_size=len(pieces), pad_token_id=0, bos_token_id=2, eos_token_id=3, cls_token_id=2, sep_token_id=3, **SIZE
    )
    kinds = {
        "mecab": (
            tf.BertJapaneseTokenizer(
                str(root / "vocab.txt"), word_tokenizer_type="mecab", mecab_kwargs={"mecab_dic": "unidic_lite"}
            ),
            bert,
        ),
        "wordpiece": (tf.BertTokenizer(vocab={piece: i for i, piece in enumerate(pieces)}, do_lower_case=False), bert),
        "sentencepiece": (tf.PreTrainedTokenizerFast(tokenizer_object=unigram, **specials), modern),
    }
    for seed, (name, (tokenizer, config)) in enumerate(kinds.items()):
        torch.manual_seed(seed)
        tf.AutoModelForMaskedLM.from_config(config).save_pretrained(root / name)
        tokenizer.save_pretrained(root / name)
    return {name: str(root / name) for name in kinds}


@pytest.fixture(scope="session")
def tiny(checkpoints):
    """The shape of the Japanese preset."""
    from kenmei_models.encoder.presets import Pretrained

    return Pretrained(encoder=checkpoints["mecab"], embedder=checkpoints["sentencepiece"])


@pytest.fixture
def tiny_by_default(tiny, monkeypatch):
    monkeypatch.setenv("KENMEI_ENCODER", tiny.encoder)
    monkeypatch.setenv("KENMEI_EMBEDDER", tiny.embedder)
