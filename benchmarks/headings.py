"""Quality of subjects and classes with default settings, beside Annif.

python benchmarks/headings.py [--only NAME ...] [--fast] [--split dev]
"""

import argparse
import time
from dataclasses import dataclass, replace

from common import BUILDINGS, CLASSES, DATA, GND, SECTIONS, print_row, records, settings_of

import kenmei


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


ROWS = {
    "ndc-0": Row("nacsis-ndc", SECTIONS, 0, "ndcg@5", 0.45, None),
    "ndc-100": Row("nacsis-ndc", SECTIONS, 100, "ndcg@5", 0.47, 0.260),
    "ndc": Row("nacsis-ndc", SECTIONS, None, "ndcg@5", 0.58, 0.416),
    "ndc-fine": Row("nacsis-ndc", CLASSES, None, "ndcg@5", 0.40, 0.279, "labels_fine"),
    "gnd-0": Row("tib-core-gnd", GND, 0, "ndcg@5", 0.35, None),
    "gnd": Row("tib-core-gnd", GND, None, "ndcg@5", 0.47, 0.280),
    "use": Row(BUILDINGS, f"{BUILDINGS}/vocabulary.tsv", None, "p@1", 0.81, 0.727, "labels", "summary", "class"),
    "region": Row(
        BUILDINGS, f"{BUILDINGS}/vocabulary-region.tsv", None, "p@1", 0.28, 0.218, "region", "summary", "class"
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--fast", action="store_true", help="without fine-tuning")
    parser.add_argument("--split", default="test")
    parser.add_argument("--records", type=int, help="train on this many instead")
    parser.add_argument("--set", nargs="+", default=[], metavar="NAME=VALUE", help="settings, such as method=bert")
    given = parser.parse_args()
    settings = settings_of(given.set)
    print_row(
        "set",
        "records",
        "measure",
        "target",
        "Annif",
        "fast lane",
        "fine-tuned",
        "calibration error",
        "minutes",
        header=True,
    )
    for name in given.only:
        row, start = ROWS[name], time.monotonic()
        taught = records(row.folder, "train")[: row.records if given.records is None else given.records]
        fields = {"text": row.text, "labels": row.labels}
        options = {"vocabulary": DATA / row.vocabulary, "kind": row.kind, "fine_tune": False if given.fast else None}
        model = kenmei.train(taught or None, **fields, **options, **settings)
        minutes = round((time.monotonic() - start) / 60)
        test = records(row.folder, given.split)
        fast = replace(model, model=replace(model.model, tuned=None)).evaluate(test, **fields)
        whole = model.evaluate(test, **fields) if model.model.tuned else None
        figures = fast[row.measure], whole and whole[row.measure], (whole or fast)["calibration_error"]
        print_row(name, len(taught), row.measure, row.target, row.annif, *figures, minutes)


if __name__ == "__main__":
    main()
