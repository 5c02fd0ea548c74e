"""Between Shinra's files and kenmei's records."""

import json
from pathlib import Path

import click

from kenmei.cli.options import FILE, FOLDER, NEW_PATH
from kenmei.cli.printing import destination

pages = click.option("--pages", type=FOLDER, multiple=True, help="A folder of 123.html or 123.txt. Repeat for both.")
out = click.option("--out", type=NEW_PATH, help="A file to write instead of standard output.")


@click.group()
def shinra() -> None:
    """Convert from and to Shinra's JSON Lines."""


@shinra.command()
@click.argument("answers", type=FILE, required=False)
@pages
@click.option("--result", "results", type=FILE, multiple=True, help="A system's result. Repeat for several.")
@click.option("--html", is_flag=True, help="Read the pages as HTML instead of as text.")
@click.option("--config", type=NEW_PATH, help="Write Label Studio tasks instead, and their labelling config here.")
@out
def read(
    answers: Path | None,
    pages: tuple[Path, ...],
    results: tuple[Path, ...],
    html: bool,
    config: Path | None,
    out: Path | None,
) -> None:
    """Write a record for each page, which train, ensemble, predict and init take."""
    from kenmei.formats.shinra import Pages, read_shinra, to_tasks

    if not pages:
        raise click.UsageError("Name the folder of the pages with --pages.")
    records = read_shinra(answers, Pages(*pages), results, "html" if html else "text")
    with destination(out) as stream:
        if config:
            xml, tasks = to_tasks(list(records))
            config.write_text(xml, encoding="utf-8")
            stream.write(json.dumps(tasks, ensure_ascii=False).encode())
        else:
            stream.writelines(json.dumps(record.fields, ensure_ascii=False).encode() + b"\n" for record in records)


@shinra.command()
@click.argument("file", type=FILE)
@click.option("--spans", type=FILE, help="The output of predict or export for FILE. [default: FILE's own spans]")
@pages
@out
def write(file: Path, spans: Path | None, pages: tuple[Path, ...], out: Path | None) -> None:
    """Write the spans of records, or of Label Studio's JSON export, as Shinra values."""
    from kenmei.formats.shinra import Pages, values_of

    with destination(out) as stream:
        for value in values_of(file, spans, Pages(*pages)):
            stream.write(value.line().encode() + b"\n")


COMMANDS = [shinra]
