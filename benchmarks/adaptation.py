"""The Minpaku paper's comparison: BERT as published against BERT adapted to the building summaries.

python benchmarks/adaptation.py ADAPTED_FOLDER [--plain ENCODER] [--seeds N] [--epochs N] [--records N]
"""

import argparse
from dataclasses import replace

import numpy as np
from common import BUILDINGS, DATA, print_row, records, spread

import kenmei
from kenmei_models.encoder.presets import PRESETS
from kenmei_models.encoder.training import Budget

JOBS = {"use": ("vocabulary.tsv", "labels"), "region": ("vocabulary-region.tsv", "region")}
STOPPING = 200  # records of dev


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("adapted", help="what `kenmei adapt` made of the summaries of train")
    parser.add_argument("--plain", default=PRESETS["multilingual"].encoder, help="what it was made from")
    parser.add_argument("--only", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--records", type=int, default=1000)
    given = parser.parse_args()
    train, dev, test = (records(BUILDINGS, split) for split in ("train", "dev", "test"))
    print_row("job", "encoder", "accuracy", "by seed", "best epoch", header=True)
    for job in given.only:
        vocabulary, labels = JOBS[job]
        fields = {"text": "summary", "labels": labels}
        options = {"kind": "class", "method": "bert", "alone": True, "preset": "multilingual", "fine_tune": False}
        for name, encoder in (("plain", given.plain), ("adapted", given.adapted)):
            start = kenmei.train(
                train[:1], vocabulary=DATA / BUILDINGS / vocabulary, encoder=encoder, **fields, **options
            )
            pool, held_out = start.examples(train), start.examples(dev)[:STOPPING]
            scores, epochs = [], []
            for seed in range(given.seeds):
                taught = [pool[place] for place in np.random.default_rng(seed).permutation(len(pool))[: given.records]]
                tuned, history = start.model.fine_tune(taught, held_out, Budget(epochs=given.epochs, seed=seed))
                scores.append(round(replace(start, model=replace(start.model, tuned=tuned)).evaluate(test)["p@1"], 3))
                epochs.append(history.best_epoch)
            print_row(job, name, spread(scores), scores, epochs)


if __name__ == "__main__":
    main()
