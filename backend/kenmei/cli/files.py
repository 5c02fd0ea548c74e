"""Commands that work on files."""

import re
from pathlib import Path
from typing import Any

import click

from kenmei.cli import options
from kenmei.cli.options import FILE, FOLDER, NEW_PATH, POSITIVE
from kenmei.cli.printing import destination, print_json, print_report

min_confidence = click.option("--min-confidence", type=click.FloatRange(0, 1), help="Tick nothing that is less likely.")


@click.command()
@click.argument("file", type=FILE, required=False)
@click.option("--model", "folder", type=NEW_PATH, required=True, help="The folder to write.")
@options.kind
@options.vocabulary
@options.text
@options.labels
@click.option("--dev", type=FILE, help="Records to judge the fine-tuning on, instead of a share of FILE.")
@click.option("--fine-tune/--no-fine-tune", default=None, help="[default: on a GPU, or if it takes under an hour]")
@click.option("--method", type=click.Choice(["anchored", "bert", "fill-mask"]), help="Of the slow lane.")
@click.option("--alone", is_flag=True, default=None, help="Use that method alone, without the fast lane.")
@click.option("--minutes", type=float, help="The most that fine-tuning may take. [default: 45]")
@click.option("--epochs", type=POSITIVE)
@click.option("--augment", is_flag=True, default=None, help="Fine-tune on back-translations of rare headings too.")
@click.option("--level", type=POSITIVE, help="Roll labels up to this level of the hierarchy; the top is 1.")
@click.option("--prefix", type=POSITIVE, help="Roll labels up to this many characters of their id.")
@min_confidence
@options.pretrained
@options.encoding
def train(file: Path | None, folder: Path, **given: Any) -> None:
    """Train a model on labelled records. Without FILE, on the vocabulary alone."""
    from kenmei_models.storage import check_replaceable

    check_replaceable(folder)
    from kenmei import api

    with options.progress_bar("Fine-tuning") as progress:
        api.train(file, progress=progress, **given).save(folder)
    click.echo(f"The model is in {folder}.", err=True)


@click.command()
@click.argument("folder", metavar="DIR", type=FOLDER)
@click.argument("file", type=FILE)
@options.text
@click.option("--limit", type=click.IntRange(1, 1000), default=10, show_default=True, help="Suggestions a record.")
@min_confidence
@options.output
@click.option("--processes", type=click.IntRange(0), help="That parse texts beside a GPU. [default: by the cores]")
@options.encoding
@click.option("--preset", hidden=True)
def predict(
    folder: Path,
    file: Path,
    format_: str,
    scheme: str,
    out: Path | None,
    min_confidence: float | None,
    preset: str | None,
    **given: Any,
) -> None:
    """Suggest headings or spans for records, as JSON Lines on standard output."""
    from kenmei import api
    from kenmei.formats.results import write_results

    results = api.load(folder, min_confidence=min_confidence).results(file, **given)
    with destination(out) as stream:
        write_results(results, stream, format_, source=file, scheme=scheme, encoding=given["encoding"])


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(exists=True, path_type=Path))
@click.argument("file", type=FILE)
@options.text
@options.labels
@click.option("--targets", type=FILE, help="For Shinra: the ids of the pages to score, separated by commas.")
@min_confidence
@options.as_json
@options.encoding
@click.option("--preset", hidden=True)
def evaluate(
    folder: Path, file: Path, as_json: bool, min_confidence: float | None, preset: str | None, **given: Any
) -> None:
    """Measure a model on labelled records. With a Shinra result file as DIR, score it against the answers in FILE."""
    targets = given.pop("targets")
    if folder.is_file():
        from kenmei.formats.shinra import read_values, score

        pages = re.findall(r"[0-9]+", targets.read_text("utf-8")) if targets else None
        scores = score(read_values(file), read_values(folder), pages)
        tables = {form: {"micro": one["micro"], **one["attributes"]} for form, one in scores.items()}
        return print_json(scores) if as_json else print_report(tables)
    from kenmei import api

    report = api.load(folder, min_confidence=min_confidence).evaluate(file, **given)
    return print_json(report) if as_json else print_report(report)


@click.command()
@click.argument("file", type=FILE)
@click.option("--model", "folder", type=NEW_PATH, required=True, help="The folder to write.")
@click.option(
    "--method",
    type=click.Choice(["stack", "pde", "majority", "dawid-skene", "distillation", "bert"]),
    help="[default: the best that the records allow]",
)
@options.text
@options.labels
@click.option("--tuned-share", type=float, help="Of the encoder's layers. [default: 1 on a GPU, 0 on a CPU]")
@click.option("--minutes", type=float, help="The most that training may take. [default: 45]")
@click.option("--epochs", type=POSITIVE)
@options.pretrained
@options.encoding
def ensemble(file: Path, folder: Path, **given: Any) -> None:
    """Combine the span systems in each record's `systems` field."""
    from kenmei_models.storage import check_replaceable

    check_replaceable(folder)
    from kenmei import ensembling

    with options.progress_bar("Training") as progress:
        ensembling.ensemble(file, progress=progress, **given).save(folder)
    click.echo(f"The model is in {folder}.", err=True)


COMMANDS = [train, predict, evaluate, ensemble]
