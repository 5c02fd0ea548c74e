"""Quality of subjects and classes with default settings, beside Annif.

python benchmarks/headings.py [--only NAME ...] [--fast] [--split dev]
"""

import argparse
import time
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from kenmei import runtime

runtime.prepare()

import kenmei  # noqa: E402
from kenmei.formats.records import read_records  # noqa: E402

DATA = Path(__file__).parents[2] / "shared" / "data"


@dataclass(frozen=True)
class Row:
    folder: str
    vocabulary: str
    records: int | None  # None means all
    measure: str
    target: float
    annif: float | None  # Annif 1.5, Bonsai and MLLM on segmented text, as recorded for the same split
    labels: str = "labels"
    text: str = "text"
    kind: str = "subjects"


SECTIONS, CLASSES = "ndc9-vocabulary/sections.tsv", "ndc9-vocabulary/vocabulary.tsv"
GND, BUILDINGS = "tib-core-gnd/vocabulary.tsv", "bunkazai-buildings"
ROWS = {
    "ndc-0": Row("nacsis-ndc", SECTIONS, 0, "ndcg@5", 0.45, None),
    "ndc-100": Row("nacsis-ndc", SECTIONS, 100, "ndcg@5", 0.47, 0.260),
    "ndc": Row("nacsis-ndc", SECTIONS, None, "ndcg@5", 0.58, 0.416),
    "ndc-fine": Row("nacsis-ndc", CLASSES, None, "ndcg@5", 0.40, 0.279, "labels_fine"),
    "gnd-0": Row("tib-core-gnd", GND, 0, "ndcg@5", 0.35, None),
    "gnd": Row("tib-core-gnd", GND, None, "ndcg@5", 0.47, 0.280),
    "use": Row(BUILDINGS, f"{BUILDINGS}/vocabulary.tsv", None, "p@1", 0.81, 0.727, "labels", "summary", "class"),
    "region": Row(BUILDINGS, f"{BUILDINGS}/vocabulary-region.tsv", None, "p@1", 0.28, 0.218, "region", "summary", "class"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--fast", action="store_true", help="without fine-tuning")
    parser.add_argument("--split", default="test")
    parser.add_argument("--records", type=int, help="train on this many instead")
    parser.add_argument("--set", nargs="+", default=[], metavar="NAME=VALUE", help="settings, such as method=bert")
    parser.add_argument("--data", type=Path, default=DATA)
    given = parser.parse_args()
    settings = {"preset": "multilingual"} | dict(setting.split("=") for setting in given.set)
    print("| set | records | measure | target | Annif | fast lane | with fine-tuning | calibration error | minutes |")
    print("|---" * 9 + "|")
    for name in given.only:
        row, start = ROWS[name], time.monotonic()
        count = row.records if given.records is None else given.records
        records = [one.fields for one in islice(read_records(given.data / row.folder / "train.jsonl.gz"), count)]
        fields = {"text": row.text, "labels": row.labels}
        options = {"vocabulary": given.data / row.vocabulary, "kind": row.kind, "fine_tune": False if given.fast else None}
        model = kenmei.train(records or None, **fields, **options, **settings)
        minutes = (time.monotonic() - start) / 60
        test = given.data / row.folder / f"{given.split}.jsonl.gz"
        fast = replace(model, model=replace(model.model, tuned=None)).evaluate(test, **fields)
        whole = model.evaluate(test, **fields) if model.model.tuned else None
        figures = row.target, row.annif, fast[row.measure], whole and whole[row.measure], (whole or fast)["calibration_error"]
        cells = " | ".join("–" if figure is None else f"{figure:.3f}" for figure in figures)
        print(f"| {name} | {len(records)} | {row.measure} | {cells} | {minutes:.0f} |", flush=True)


if __name__ == "__main__":
    main()
