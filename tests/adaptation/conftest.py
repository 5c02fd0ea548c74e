import json
from pathlib import Path

import pytest
from click.testing import CliRunner

import kenmei
from kenmei.cli import main
from kenmei_models.adaptation.translator import Translator


@pytest.fixture(autouse=True)
def _tiny(tiny_by_default):
    pass


@pytest.fixture
def run():
    def run(*arguments, status=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def write(tmp_path):
    def write(records):
        file = tmp_path / "records.jsonl"
        file.write_text("".join(json.dumps(record) + "\n" for record in records))
        return file

    return write


@pytest.fixture(scope="session")
def m2m100(tmp_path_factory):
    """Random weights, with the real tokenizer class."""
    import sentencepiece
    import torch
    import transformers as tf

    root = tmp_path_factory.mktemp("m2m100")
    corpus = Path(kenmei.__file__).parent / "demo/data/subjects.tsv"
    sentencepiece.SentencePieceTrainer.train(input=corpus, model_prefix=root / "sp", model_type="char", minloglevel=2)
    pieces = sentencepiece.SentencePieceProcessor(str(root / "sp.model"))
    names = dict.fromkeys(["<s>", "<pad>", "</s>", "<unk>", *map(pieces.id_to_piece, range(len(pieces)))])
    (root / "vocab.json").write_text(json.dumps({name: number for number, name in enumerate(names)}))
    tf.M2M100Tokenizer(str(root / "vocab.json"), str(root / "sp.model")).save_pretrained(root / "model")
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 16}
    sides = {f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sizes.items()}
    torch.manual_seed(0)
    config = tf.M2M100Config(vocab_size=len(names) + 108, d_model=16, **sides)
    tf.M2M100ForConditionalGeneration(config).save_pretrained(root / "model")
    return str(root / "model")


@pytest.fixture
def returns(m2m100, monkeypatch):
    """What comes back for a sentence, since random weights write nothing worth keeping. By default, です is added."""
    answers = {}

    def translate(self, sentences, source, target):
        if source == "ja":
            return [sentence.encode().hex() for sentence in sentences]
        return [answers.get(text := bytes.fromhex(one).decode(), f"{text}です") for one in sentences]

    monkeypatch.setenv("KENMEI_TRANSLATOR", m2m100)
    monkeypatch.setattr(Translator, "translate", translate)
    return answers
