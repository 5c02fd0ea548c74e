"""The BSH paper's comparison: eight headings and 100 records, alone, duplicated, and with their back-translations.

python benchmarks/augmentation.py [--set NAME=VALUE ...]    Japanese titles, through English with M2M100
python benchmarks/augmentation.py --german --set translator=google/flan-t5-base
"""

import argparse
import random
from collections import Counter
from dataclasses import replace

from common import DATA, GND, SECTIONS, print_row, records, settings_of, spread

import kenmei
from kenmei.adaptation import SOURCE
from kenmei.formats.vocabularies import read_vocabulary
from kenmei_models.encoder.training import Budget
from kenmei_models.subjects.vocabulary import Vocabulary

HEADINGS, TAUGHT, SEEDS, EPOCHS = 8, 100, 3, 8


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--german", action="store_true")
    parser.add_argument("--set", nargs="+", default=[], metavar="NAME=VALUE")
    given = parser.parse_args()
    folder, file, language = ("tib-core-gnd", GND, "de") if given.german else ("nacsis-ndc", SECTIONS, "ja")
    settings = settings_of(given.set)
    # One split has too few records of eight headings, and nothing is tuned here, so all three are pooled.
    every = [one for split in ("train", "dev", "test") for one in records(folder, split)]
    every = [one for one in every if one.get("language", language) == language]
    ids = {label for label, _ in Counter(label for one in every for label in one["labels"]).most_common(HEADINGS)}
    closed, opened = [], []
    for one in every:
        if own := sorted(ids.intersection(one["labels"])):
            record = {"id": one["id"], "text": one["text"].split("\n")[0], "labels": own}
            (closed if len(own) == len(one["labels"]) else opened).append(record)
    whole = read_vocabulary(DATA / file)
    vocabulary = Vocabulary(whole[id_] for id_ in sorted(ids))
    start = kenmei.train(vocabulary=vocabulary, method="bert", alone=True, fine_tune=False, **settings)
    made = kenmei.augment(closed, language=language, rare=len(closed), **settings)
    paraphrases = {one[SOURCE]: one["text"] for one in made if SOURCE in one}

    scores: dict[str, tuple[list[float], list[float]]] = {}
    for seed in range(SEEDS):
        mixed = random.Random(seed).sample(closed, len(closed))
        taught = start.examples(mixed[:TAUGHT])
        copies = [one for one in taught if one.text in paraphrases]
        translated = [replace(one, text=paraphrases[one.text]) for one in copies]
        for name, extra in (("alone", []), ("duplicated", copies), ("back-translated", translated)):
            tuned, _ = start.model.fine_tune([*taught, *extra], [], Budget(epochs=EPOCHS, seed=seed))
            model = replace(start, model=replace(start.model, tuned=tuned))
            for found, test in zip(scores.setdefault(name, ([], [])), (mixed[TAUGHT:], opened), strict=True):
                found.append(model.evaluate(test)["macro_f1"])
    print(f"{len(paraphrases)} of {len(closed)} closed records have a paraphrase. The measure is macro F1.")
    print_row("training", f"closed ({len(closed) - TAUGHT})", f"open ({len(opened)})", header=True)
    for name, both in scores.items():
        print_row(name, *map(spread, both))


if __name__ == "__main__":
    main()
