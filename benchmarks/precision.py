"""What computing in sixteen bits costs in quality, on real weights. Run it on a CPU that has bf16.

python benchmarks/precision.py
"""

import tempfile
from unittest.mock import patch

import torch
from common import BUILDINGS, DATA, print_row, records

import kenmei
from kenmei_models.encoder import frozen

USES = {"vocabulary": DATA / BUILDINGS / "vocabulary.tsv", "kind": "class", "text": "summary"}


def score(folder: str, measure: str, **given) -> float:
    with tempfile.TemporaryDirectory() as home:
        model = kenmei.train(records(folder, "train")[:200], preset="multilingual", fine_tune=False, home=home, **given)
        return model.evaluate(records(folder, "test"))[measure]


if __name__ == "__main__":
    print_row("precision", "use, nDCG@5", "Wikipedia NER, F1", header=True)
    for dtype in (torch.bfloat16, torch.float32):
        with patch("kenmei_models.encoder.network.compute_dtype", return_value=dtype), patch.dict(frozen._networks):
            print_row(dtype, score(BUILDINGS, "ndcg@5", **USES), score("wikipedia-ner", "micro_f1", kind="spans"))
