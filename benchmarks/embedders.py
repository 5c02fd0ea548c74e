"""Whether the fast lane's fixed weights suit another embedder: the English TIB records, and the headings in use.

python benchmarks/embedders.py
"""

from common import DATA, GND, print_row, records

import kenmei
from kenmei.formats.vocabularies import read_vocabulary
from kenmei_models.encoder.presets import PRESETS
from kenmei_models.subjects.vocabulary import Vocabulary

EMBEDDERS = PRESETS["multilingual"].embedder, "intfloat/e5-small-v2"


def main() -> None:
    train, test = ([r for r in records("tib-core-gnd", split) if r["language"] == "en"] for split in ("train", "test"))
    used = {label for one in (*train, *test) for label in one["labels"]}
    vocabulary = Vocabulary(heading for heading in read_vocabulary(DATA / GND) if heading.id in used)
    print(f"{len(vocabulary)} headings, {len(test)} test records.")
    print_row("embedder", "records", "nDCG@5", "micro F1", "calibration error", header=True)
    for embedder in EMBEDDERS:
        for count in (0, 400):
            options = {"preset": "multilingual", "embedder": embedder, "fine_tune": False}
            report = kenmei.train(train[:count] or None, vocabulary=vocabulary, **options).evaluate(test)
            print_row(embedder, count, report["ndcg@5"], report["micro_f1"], report["calibration_error"])


if __name__ == "__main__":
    main()
