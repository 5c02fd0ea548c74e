"""How often eight headings, trained on their own records only, are ticked on books about other things.

python benchmarks/unrelated.py [SPLIT]
"""

import sys
from collections import Counter

from common import DATA, GND, SECTIONS, records

import kenmei
from kenmei.formats.vocabularies import read_vocabulary
from kenmei_models.subjects.vocabulary import Vocabulary


def main(split: str = "test") -> None:
    print("| set | headings by frequency | related | get theirs | unrelated | get one |\n" + "|---" * 6 + "|")
    for folder, file in (("nacsis-ndc", SECTIONS), ("tib-core-gnd", GND)):
        train, test = records(folder, "train"), records(folder, split)
        whole = read_vocabulary(DATA / file)
        ranked = [label for label, _ in Counter(label for one in train for label in one["labels"]).most_common()]
        for first in (0, 8):
            ids = set(ranked[first : first + 8])
            own = [one | {"labels": list(ids.intersection(one["labels"]))} for one in train]
            vocabulary = Vocabulary(whole[id_] for id_ in sorted(ids))
            model = kenmei.train(
                [one for one in own if one["labels"]], vocabulary=vocabulary, preset="multilingual", fine_tune=False
            )
            ticks = [{one.id for one in found if one.selected} for found in model.predict(test)]
            related = [
                bool(tick & set(one["labels"]))
                for tick, one in zip(ticks, test, strict=True)
                if ids & set(one["labels"])
            ]
            others = [bool(tick) for tick, one in zip(ticks, test, strict=True) if not ids & set(one["labels"])]
            shares = [f"{len(group)} | {sum(group) / len(group):.0%}" for group in (related, others)]
            print(f"| {folder} | {first + 1} to {first + 8} | {' | '.join(shares)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
