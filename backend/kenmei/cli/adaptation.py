"""Commands that make more of a collection before a model is trained on it."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from kenmei.cli import options
from kenmei.cli.options import FILE, NEW_PATH, POSITIVE
from kenmei.cli.printing import destination, plain, print_json, print_table
from kenmei_models.errors import KenmeiError

SHOWN_WORDS = 50


@click.command()
@click.argument("file", type=FILE)
@click.option("--out", type=NEW_PATH, metavar="DIR", required=True, help="A new folder for the encoder.")
@options.text
@click.option("--encoder", metavar="NAME", help="A hub name or folder that replaces the preset's BERT.")
@click.option("--shattered", is_flag=True, help="Also add frequent words that are cut into three or more pieces.")
@click.option("--minutes", type=float, help="The most that training may take. [default: 45]")
@click.option("--epochs", type=POSITIVE, help="The most. [default: 10]")
@options.preset
@options.as_json
@options.encoding
def adapt(file: Path, out: Path, as_json: bool, **given: Any) -> None:
    """Adapt BERT to a collection's unlabelled texts. Run it again to resume."""
    from kenmei import adaptation

    with options.progress_bar("Adapting") as progress:
        report = adaptation.adapt(file, out, progress=progress, **given)
    if as_json:
        print_json(asdict(report))
    else:
        rates = [f"{rate:.2%}" for rate in report.unknown_rate]
        print_table(["", "before", "after"], [["unknown tokens", *rates], ["held-out loss", *report.held_out_loss]])
        words = " ".join(report.added_words[:SHOWN_WORDS]) + " …" * (len(report.added_words) > SHOWN_WORDS)
        click.echo(plain(f"{len(report.added_words)} words added from {report.records} records. {words}"))
    click.echo(f"The encoder is in {out}. Give it to `kenmei train` as --encoder.", err=True)


@click.command()
@click.argument("file", type=FILE)
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), required=True, help="The JSON Lines to write.")
@options.text
@options.labels
@click.option("--translator", metavar="NAME", help="A hub name or folder. [default: facebook/m2m100_418M]")
@click.option("--language", metavar="CODE", help="Of the records. [default: ja]")
@click.option("--pivots", metavar="CODES", help="Languages to go through, such as en,de. [default: en]")
@click.option("--rare", type=POSITIVE, help="Augment headings with fewer records than this. [default: 20]")
@click.option("--minutes", type=float, help="The most that translating may take. [default: 45]")
@options.preset
@options.encoding
def augment(file: Path, out: Path, **given: Any) -> None:
    """Paraphrase the records of rare headings by back-translation."""
    if out.exists() and out.samefile(file):
        raise KenmeiError(f"{out} is the file of records, which would be lost. Name another with --out.")
    from kenmei import adaptation

    with destination(out) as stream, options.progress_bar("Translating") as progress:
        for line in adaptation.augment(file, progress=progress, **given):
            stream.write(json.dumps(line, ensure_ascii=False).encode(errors="backslashreplace") + b"\n")
    click.echo(f"The records and their paraphrases are in {out}.", err=True)


COMMANDS = [adapt, augment]
