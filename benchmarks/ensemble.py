"""Cross-validated micro F1 of the ensemble methods on wnut17-systems, with the paper's ablations."""

import gzip
import json
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import click
import numpy as np

from kenmei_models.encoder.frozen import Encoders
from kenmei_models.encoder.presets import PRESETS
from kenmei_models.ensemble.document import Document, gold, teachers_of
from kenmei_models.ensemble.model import Ensemble, Method, train_ensemble
from kenmei_models.ensemble.stacker import Stacker
from kenmei_models.ensemble.voting import DawidSkene
from kenmei_models.evaluation.metrics import f1, span_counts
from kenmei_models.example import Span
from kenmei_models.options import Options

FOLDS = 5
TUNING_FOLDS = 2  # the first folds were scored while the methods were designed
BEST_VOTE = "best vote threshold"
Train = Callable[[Sequence[Document], Method], Ensemble]
Rows = Iterator[tuple[str, Sequence[Sequence[Span]]]]


def read(folder: Path) -> tuple[list[Document], np.ndarray]:
    """The documents of all splits, and their folds. Near-duplicates share a fold."""
    lines = (gzip.decompress((folder / f"{name}.jsonl.gz").read_bytes()) for name in ("train", "dev", "test"))
    records = [json.loads(line) for split in lines for line in split.splitlines()]
    documents = [
        Document(
            record["text"],
            {name: [Span(**span) for span in spans] for name, spans in record["systems"].items()},
            tuple(Span(**span) for span in record["spans"]),
        )
        for record in records
    ]
    return documents, np.array([zlib.crc32(record["group"].encode()) % FOLDS for record in records])


def without_gold(documents: Sequence[Document], reported: np.ndarray, train: Train) -> Rows:
    """The first two rows are chosen with hindsight, on the reported folds."""

    def best(choices: list[list[Sequence[Span]]]) -> list[Sequence[Span]]:
        return max(choices, key=lambda found: f1(span_counts(found, gold(documents))[reported]))

    teachers = teachers_of(documents)
    yield "best system", best([[document.systems[name] for document in documents] for name in teachers])
    votes = [document.votes().items() for document in documents]
    yield BEST_VOTE, best([[[s for s, by in one if len(by) > n] for one in votes] for n in range(len(teachers))])
    hidden = [replace(document, spans=None) for document in documents]
    majority = train(hidden, "majority")
    yield "majority", majority.suggest(hidden)
    yield "dawid-skene", DawidSkene.fit(hidden).combine(hidden)
    yield "distillation", replace(majority, method="distillation", combiner=None).suggest(hidden)


def with_gold(documents: Sequence[Document], asked: Sequence[Document], train: Train) -> Rows:
    labelled = [document for document in documents if document.spans is not None]
    yield "bert", train(labelled, "bert").suggest(asked)
    stack = train(documents, "stack")
    yield "pde", replace(stack, method="pde", combiner=None).suggest(asked)
    yield "pde, no filter", stack.student.suggest([document.text for document in asked])
    yield "pde, no unlabelled documents", train(labelled, "pde").suggest(asked)
    yield "stack", stack.suggest(asked)
    first = teachers_of(labelled)[0]
    leaky = [replace(document, systems={**document.systems, first: document.spans or ()}) for document in labelled]
    yield "stack, one teacher memorised the gold", Stacker.fit(leaky, stack.encoders).combine(asked)


def show(title: str, counts: dict[str, np.ndarray], baseline: np.ndarray, reported: np.ndarray) -> None:
    """The interval is a paired bootstrap over the reported documents."""
    draws = np.random.default_rng(0).choice(np.flatnonzero(reported), (1000, reported.sum()))
    print(f"\n| {title} | precision | recall | F1 | against the best vote, 95% | F1, all folds |\n|{'---|' * 6}")
    for name, rows in counts.items():
        right, found, wanted = rows[reported].sum(axis=0)
        low, high = np.percentile([f1(rows[draw]) - f1(baseline[draw]) for draw in draws], [2.5, 97.5])
        scores = f"{right / max(found, 1):.3f} | {right / wanted:.3f} | {f1(rows[reported]):.3f}"
        print(f"| {name} | {scores} | {low:+.3f} to {high:+.3f} | {f1(rows):.3f} |", flush=True)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--cache", type=click.Path(path_type=Path), help="A file that keeps token vectors between runs.")
@click.option("--tuned-share", type=float, help="The share of the encoder to tune: 1 on a GPU, 0 on a CPU.")
@click.option("--epochs", type=click.IntRange(1), help="For each phase.")
def main(folder: Path, cache: Path | None, tuned_share: float | None, epochs: int | None) -> None:
    documents, folds = read(folder)
    encoders = Encoders(PRESETS["multilingual"], cache)
    options = Options.model_validate({"epochs": epochs})
    examples, reported = gold(documents), folds >= TUNING_FOLDS

    def train(documents: Sequence[Document], method: Method) -> Ensemble:
        return train_ensemble(documents, encoders, options, method, tuned_share=tuned_share)

    plain = {name: span_counts(found, examples) for name, found in without_gold(documents, reported, train)}
    print(f"Reported: {reported.sum()} of {len(documents)} documents, {plain[BEST_VOTE][reported, 2].sum():.0f} spans")
    show("no gold", plain, plain[BEST_VOTE], reported)
    for size in (FOLDS - 1, 1):
        counts: dict[str, np.ndarray] = defaultdict(lambda: np.zeros((len(documents), 3)))
        for fold in range(FOLDS):
            known = np.isin((folds - fold) % FOLDS, range(1, size + 1))
            given = [
                one if is_known else replace(one, spans=None) for one, is_known in zip(documents, known, strict=True)
            ]
            rows = np.flatnonzero(folds == fold)
            for name, found in with_gold(given, [given[row] for row in rows], train):
                counts[name][rows] = span_counts(found, [examples[row] for row in rows])
        show(f"gold on {size} of {FOLDS} folds", counts, plain[BEST_VOTE], reported)
    print(f"\n{time.process_time() / 60:.1f} minutes of processor time")


if __name__ == "__main__":
    main()
