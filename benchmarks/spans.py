"""Exact-match micro F1 of spans, and the time to predict them.

python benchmarks/spans.py [--only NAME ...] [--set NAME=VALUE ...]
"""

import argparse
import tempfile
import time

from common import print_row, records, settings_of

import kenmei

ROWS = {  # the set, how many of its records, and what is given to `train`
    "ner-200": ("wikipedia-ner", 200, {"fine_tune": False}),
    "ner": ("wikipedia-ner", None, {"fine_tune": True}),
    "jacred": ("jacred-attributes", None, {"fine_tune": True}),
    "jacred-paper": ("jacred-attributes", None, {"fine_tune": True, "method": "bert", "alone": True}),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--split", default="test")
    parser.add_argument("--set", nargs="+", default=[], metavar="NAME=VALUE")
    given = parser.parse_args()
    print_row("run", "records", "F1", "training (s)", "prediction (s)", header=True)
    for name in given.only:
        folder, count, options = ROWS[name]
        taught, test = records(folder, "train")[:count], records(folder, given.split)
        with tempfile.TemporaryDirectory() as home:  # a cold cache
            start = time.monotonic()
            model = kenmei.train(taught, kind="spans", home=home, **options, **settings_of(given.set))
            trained = time.monotonic()
            f1 = model.evaluate(test)["micro_f1"]
            print_row(name, len(taught), f1, round(trained - start), f"{time.monotonic() - trained:.1f}")


if __name__ == "__main__":
    main()
