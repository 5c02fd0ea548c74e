"""What the benchmarks share. Import it first: it sets up threads before NumPy and torch load."""

import statistics
from pathlib import Path

from kenmei import runtime

runtime.prepare()

DATA = Path(__file__).parents[2] / "shared" / "data"
SECTIONS, CLASSES = "ndc9-vocabulary/sections.tsv", "ndc9-vocabulary/vocabulary.tsv"
GND, BUILDINGS = "tib-core-gnd/vocabulary.tsv", "bunkazai-buildings"


def records(folder: str, split: str) -> list[dict]:
    from kenmei.formats.records import read_records

    return [record.fields for record in read_records(DATA / folder / f"{split}.jsonl.gz")]


def settings_of(assignments: list[str]) -> dict[str, str]:
    return {"preset": "multilingual"} | dict(assignment.split("=") for assignment in assignments)


def spread(scores: list[float]) -> str:
    return f"{statistics.mean(scores):.3f} ± {statistics.pstdev(scores):.3f}"


def print_row(*cells: object, header: bool = False) -> None:
    shown = ("–" if cell is None else f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(shown)} |" + f"\n{'|---' * len(cells)}|" * header, flush=True)
