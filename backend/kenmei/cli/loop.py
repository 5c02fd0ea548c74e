"""Commands that watch and steer the retraining loop."""

from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from kenmei.cli import options
from kenmei.cli.printing import plain, print_json, print_table

if TYPE_CHECKING:
    from kenmei.loop.status import ProjectStatus


@click.command()
@options.project
@options.as_json
def status(project: str | None, as_json: bool) -> None:
    """Show each project's jobs, versions, training and faults."""
    from kenmei.loop.status import project_status
    from kenmei.projects.access import open_project
    from kenmei.settings import Settings
    from kenmei.store.database import Store

    settings = Settings.load()
    store = Store(settings)
    projects = [open_project(project)[1].project] if project else store.projects()
    statuses = [project_status(store, settings, one) for one in projects]
    if as_json:
        return print_json([asdict(one) for one in statuses])
    for one in statuses:
        _print_status(one)
    return (
        None if statuses else click.echo(f"No project uses the kenmei in {settings.home} yet. `kenmei init` makes one.")
    )


def _print_status(project: "ProjectStatus") -> None:
    from kenmei.loop.notices import describe
    from kenmei_models.evaluation.verdict import Verdict

    click.secho(plain(f"Project {project.number}: {project.title}"), bold=True)
    click.echo(f"{project.accepted} accepted annotations, {project.tasks} tasks")
    for topic, detail in project.faults.items():
        click.secho(plain(f"! {describe(topic, detail)}"), fg="yellow")
    print_table(
        ["job", "kind", "labels", "serving", "accepted unchanged", "of those at random", "most corrected"],
        (
            [
                job.name,
                job.kind,
                job.headings if job.embedded is None else f"{job.headings} ({job.embedded:.0%} read)",
                f"version {job.live}" if job.live else "fast lane",
                job.acceptance,
                job.acceptance_at_random,
                ", ".join(one.label for one in job.corrections),
            ]
            for job in project.jobs
        ),
    )
    if suspects := [(job.name, one) for job in project.jobs for one in job.suspects]:
        rows = ([one.task, name, ", ".join(one.accepted), one.likelier, one.score] for name, one in suspects)
        print_table(["task to check", "job", "accepted", "likelier", "score"], rows)
    if project.versions:
        print_table(
            ["version", "job", "records", "state", "by", "gate"],
            ([v.number, v.job, v.records, v.state, v.decision, Verdict(**v.verdict)] for v in project.versions),
        )
    if run := project.active_run or next(iter(project.runs), None):
        doing = f"{run.job} {run.progress:.0%}" if run.state == "running" else run.message
        click.echo(plain(f"Fine-tuning {run.number} ({run.reason}): {run.state}\n{doing}\n"))


@click.command()
@options.project
@click.option("--cancel", is_flag=True, help="Stop the running and the waiting one instead.")
def retrain(project: str | None, cancel: bool) -> None:
    """Ask the worker to fine-tune a project, as Start Training does."""
    from kenmei.loop import triggers
    from kenmei.projects.access import open_project
    from kenmei.store import runs

    store, plan = open_project(project)
    if cancel:
        click.echo(f"{runs.cancel(store, plan.project.key)} cancelled.")
    else:
        triggers.ask(store, plan.project.key)
        click.echo("Queued. `kenmei status` shows the progress.")


@click.command()
@click.argument("version", type=int, required=False)
@options.project
def promote(version: int | None, project: str | None) -> None:
    """Make a version live, whatever the gate said. Without VERSION, the newest."""
    from kenmei.projects.access import open_project
    from kenmei.store import versions

    store, plan = open_project(project)
    live = versions.promote(store, plan.project.key, version)
    click.echo(plain(f"Version {live.number} is live for {live.job}."))


@click.command()
@options.project
@click.option("--job", metavar="NAME", help="[default: the job that was promoted last]")
def rollback(project: str | None, job: str | None) -> None:
    """Withdraw the live version, and restore the one before it."""
    from kenmei.projects.access import open_project
    from kenmei.store import versions

    store, plan = open_project(project)
    old, new = versions.roll_back(store, plan.project.key, job)
    restored = f"version {new.number}" if new else "the fast lane alone"
    click.echo(plain(f"Version {old.number} is withdrawn, and {restored} serves {old.job}."))


COMMANDS = [status, retrain, promote, rollback]
