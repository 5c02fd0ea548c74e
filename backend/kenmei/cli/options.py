"""Options that several commands share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
NEW_PATH = click.Path(path_type=Path)
POSITIVE = click.IntRange(min=1)


def _together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


preset = click.option("--preset", type=click.Choice(["japanese", "multilingual"]), help="The pretrained models.")
pretrained = _together(
    preset,
    click.option("--encoder", metavar="NAME", help="A hub name or folder that replaces the preset's BERT."),
    click.option("--embedder", metavar="NAME", help="A hub name or folder that replaces the preset's embedder."),
)
encoding = click.option("--encoding", metavar="NAME", help="Of text files, where it is detected wrongly.")
text = click.option(
    "--text", metavar="FIELD", multiple=True, help="Repeat for several. [default: text, or title and summary]"
)
labels = click.option("--labels", metavar="FIELD", help="Holds the labels. [default: labels; for spans, spans]")
vocabulary = click.option("--vocabulary", type=FILE, help="The headings: TSV, CSV, xlsx, a plain list, SKOS or NDLSH.")
kind = click.option("--kind", type=click.Choice(["subjects", "class", "spans"]), default="subjects", show_default=True)
project = click.option("--project", metavar="ID", help="Its id in Label Studio, if there are several.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
connection = _together(
    click.option("--label-studio", "label_studio_url", metavar="URL", help="[default: http://localhost:8080]"),
    click.option("--token", "label_studio_token", help="A personal or legacy token; or set KENMEI_LABEL_STUDIO_TOKEN."),
)
output = _together(
    click.option(
        "--format",
        "format_",
        default="jsonl",
        show_default=True,
        metavar="F",
        help="jsonl, csv, xlsx, marc, marcxml or label-studio.",
    ),
    click.option(
        "--scheme", default="ndlsh", show_default=True, help="The vocabulary's code in MARC's $2; njb/10 for NDC 10."
    ),
    click.option("--out", type=NEW_PATH, help="A file to write instead of standard output."),
)


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[float], None]]:
    """On standard error, from the first report on. Without a terminal, a line for every tenth."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    bar = Progress(console=console, transient=True)
    task = bar.add_task(description, total=1)
    tenths = 0

    def report(done: float) -> None:
        nonlocal tenths
        if console.is_terminal:
            bar.start()
            bar.update(task, completed=done)
        elif int(done * 10) > tenths:
            tenths = int(done * 10)
            click.echo(f"{description}: {tenths}0%", err=True)

    try:
        yield report
    finally:
        if console.is_terminal:
            bar.stop()
