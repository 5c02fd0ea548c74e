"""Commands that set up Label Studio projects, and give their work back."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kenmei.cli import options
from kenmei.cli.options import FILE, FOLDER
from kenmei.cli.printing import destination

if TYPE_CHECKING:
    from kenmei_models.example import Kind


@click.command()
@click.argument("records", type=FILE)
@options.vocabulary
@options.kind
@options.text
@options.labels
@click.option("--regions", type=FILE, help="A second vocabulary, of which each record gets one heading.")
@click.option("--region-field", default="region", show_default=True, metavar="FIELD", help="Holds known regions.")
@click.option(
    "--span-label", "span_labels", multiple=True, metavar="NAME", help="Adds spans with this label. Repeat for several."
)
@click.option(
    "--model", "models", type=FOLDER, multiple=True, help="Start from a trained model. Repeat for several jobs."
)
@click.option("--title", help="Of the project. [default: the file's name]")
@options.connection
@click.option("--url", metavar="URL", help="Where Label Studio reaches kenmei. [default: http://127.0.0.1:9090]")
@options.preset
@options.encoding
def init(
    records: Path,
    vocabulary: Path | None,
    kind: "Kind",
    text: tuple[str, ...],
    labels: str | None,
    regions: Path | None,
    region_field: str,
    span_labels: tuple[str, ...],
    models: tuple[Path, ...],
    title: str | None,
    encoding: str | None,
    **given: Any,
) -> None:
    """Create a project for RECORDS in a running Label Studio, and connect kenmei to it."""
    from kenmei.projects.access import connect
    from kenmei.projects.creating import create_project
    from kenmei.projects.wishes import Wishes
    from kenmei.settings import Settings

    settings = Settings.load(**given)
    wishes = Wishes(records, vocabulary, kind, text, labels, regions, region_field, span_labels, models, encoding)
    read, fields, jobs = wishes.read()
    client = connect(settings, remember=True)
    number = create_project(settings, client, title or records.name.partition(".")[0], read, fields, jobs)
    click.echo(f"Project {number} has {len(read)} records and suggests: {', '.join(job.name for job in jobs)}.")
    click.echo(f"{(settings.label_studio_browser_url or client.url).rstrip('/')}/projects/{number}/data")


@click.command("import")
@click.argument("records", type=FILE)
@options.project
@options.connection
@options.encoding
def import_(records: Path, project: str | None, encoding: str | None, **given: Any) -> None:
    """Add RECORDS to a project. A known record id updates its task."""
    from kenmei.formats.records import read_records
    from kenmei.loop.sync import fetch_project
    from kenmei.projects.access import connect, open_project
    from kenmei.projects.importing import send_tasks, text_columns, to_tasks

    store, plan = open_project(project, **given)
    tasks = to_tasks(plan, read_records(records, encoding=encoding, required=list(text_columns(plan).values())))
    client = connect(plan.server)
    done = send_tasks(client, fetch_project(store, client, plan.project.key).id, tasks)
    click.echo(f"{done.added} added, {done.updated} updated, {done.unchanged} unchanged.")


@click.command()
@click.argument("file", type=FILE)
@click.option("--name", required=True, help="What projects call it. An existing name is replaced.")
@options.encoding
def vocabulary(file: Path, name: str, encoding: str | None) -> None:
    """Install or update a vocabulary for projects to use."""
    from kenmei.formats.vocabularies import read_vocabulary
    from kenmei.projects.creating import editor_url
    from kenmei.projects.library import install_vocabulary
    from kenmei.settings import Settings
    from kenmei.store.database import Store

    settings, headings = Settings.load(), read_vocabulary(file, encoding=encoding)
    store = Store(settings)
    install_vocabulary(settings, store, headings, name)
    click.echo(f'{len(headings)} headings. In the model\'s extra parameters, write: {{"vocabulary": "{name}"}}')
    click.echo(f"For a Taxonomy tag, the apiUrl is: {editor_url(settings, store, 'PROJECT_ID')}/TAG_NAME/tree?task=$id")


@click.command()
@options.project
@options.output
@click.option("--source", type=FILE, help="For MARC: the file whose records get the new fields.")
def export(project: str | None, format_: str, scheme: str, out: Path | None, source: Path | None) -> None:
    """Write a project's accepted annotations."""
    from kenmei.formats.results import write_results
    from kenmei.projects.access import open_project
    from kenmei.projects.exporting import accepted

    store, plan = open_project(project, reconciled=True)
    taxonomies = {job.name: plan.vocabulary(job) for job in plan.config.jobs if job.nested}
    with destination(out) as stream:
        write_results(accepted(store, plan), stream, format_, source=source, scheme=scheme, taxonomies=taxonomies)


COMMANDS = [init, import_, vocabulary, export]
