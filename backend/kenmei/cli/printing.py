"""Output for people and for programs."""

import json
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import click


@contextmanager
def destination(file: Path | None) -> Iterator[BinaryIO]:
    """Standard output, or a file that is replaced only once all is written."""
    if not file:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    file.absolute().parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=file.absolute().parent) as scratch:
        with Path(scratch, "draft").open("wb") as out:
            yield out
        Path(scratch, "draft").replace(file)


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, ensure_ascii=False, indent=2).encode(errors="backslashreplace"))


def plain(value: object) -> str:
    """Users' text must not steer the terminal."""
    text = f"{value:.3f}" if isinstance(value, float) else "–" if value is None else str(value)
    return "".join(character if character.isprintable() or character in "\n\u3000" else " " for character in text)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(*header, box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        table.add_row(*map(plain, row))
    Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 140).print(table)


def print_report(report: dict[str, Any]) -> None:
    if overall := [item for item in report.items() if not isinstance(item[1], dict)]:
        print_table(["measure", "value"], overall)
    for name, groups in report.items():
        if groups and isinstance(groups, dict):
            measures = list(next(iter(groups.values())))
            print_table([name.replace("_", " "), *measures], ([group, *row.values()] for group, row in groups.items()))
