"""Active learning: gold labels replayed as a cataloguer, in kenmei's order and at random.

python benchmarks/order.py [NAME ...]
"""

import sys
from dataclasses import dataclass, replace

import numpy as np
from common import BUILDINGS, DATA, SECTIONS, print_row, records, spread

import kenmei
from kenmei_models.order import LINE, heading_doubt, line_up, span_doubt

SEEDS = 3
RESCORE = 1.3  # the pool is scored again whenever the labels have grown this much


@dataclass(frozen=True)
class Study:
    folder: str
    options: dict
    measure: str
    pool: int
    counts: tuple[int, ...]
    random_counts: tuple[int, ...] = ()


STUDIES = {
    "use": Study(
        BUILDINGS,
        {"kind": "class", "text": "summary", "vocabulary": DATA / BUILDINGS / "vocabulary.tsv"},
        "macro_f1",
        4000,
        (200, 400, 650),
        (2000,),
    ),
    "ndc": Study("nacsis-ndc", {"vocabulary": DATA / SECTIONS}, "ndcg@5", 1500, (200, 500)),
    "ner": Study("wikipedia-ner", {"kind": "spans"}, "micro_f1", 800, (100, 200)),
}


def useful_order(model, pool, count, random):
    """As the pool does it: lines of doubtful and varied records, with one at random in each."""
    order = list(range(LINE))
    while len(order) < count:
        model = model.learn([pool[place] for place in order], afresh=True)
        waiting = sorted(set(range(len(pool))) - set(order))
        texts = [pool[place].text for place in waiting]
        doubts = np.array(list(map(span_doubt if model.kind == "spans" else heading_doubt, model.suggest(texts))))
        for _ in range(max(2, round(len(order) * (RESCORE - 1) / LINE))):
            line = line_up(doubts, texts, LINE - 1)
            doubts[line] = -1
            line.append(random.choice(np.flatnonzero(doubts >= 0)))
            doubts[line] = -1
            order += [waiting[place] for place in line]
    return order


def main(*names: str) -> None:
    print_row("set", "measure", "labelled", "random order", "kenmei's order", header=True)
    for name in names or STUDIES:
        study = STUDIES[name]
        train, test = records(study.folder, "train"), records(study.folder, "test")
        start = kenmei.train(train[:LINE], preset="multilingual", fine_tune=False, **study.options)
        examples = start.examples(train)
        scores: dict[tuple[int, bool], list[float]] = {}
        for seed in range(SEEDS):
            random = np.random.default_rng(seed)
            pool = [examples[place] for place in random.permutation(len(examples))[: study.pool]]
            useful = [pool[place] for place in useful_order(start.model, pool, study.counts[-1], random)]
            for is_useful, order, counts in (
                (False, pool, study.counts + study.random_counts),
                (True, useful, study.counts),
            ):
                for count in counts:
                    taught = replace(start, model=start.model.learn(order[:count], afresh=True))
                    scores.setdefault((count, is_useful), []).append(taught.evaluate(test)[study.measure])
        for count in study.counts + study.random_counts:
            both = (scores.get((count, is_useful)) for is_useful in (False, True))
            print_row(name, study.measure, count, *(found and spread(found) for found in both))


if __name__ == "__main__":
    main(*sys.argv[1:])
