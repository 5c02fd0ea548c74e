"""Commands that run until they are stopped."""

from pathlib import Path
from typing import Any

import click

from kenmei.cli import options

port = click.option("--port", type=int, help="kenmei's port. [default: 9090]")


@click.command()
@port
@click.option("--label-studio-port", type=click.IntRange(1, 65535), default=8080, show_default=True)
@click.option(
    "--label-studio-env", type=options.NEW_PATH, help="Label Studio's Python environment, made if it is missing."
)
@options.preset
def demo(label_studio_port: int, label_studio_env: Path | None, **settings: Any) -> None:
    """Start Label Studio, kenmei and a ready project."""
    from kenmei.demo.run import run_demo
    from kenmei.settings import Settings

    run_demo(Settings.load(**settings), label_studio_port, label_studio_env)


@click.command()
@click.option("--host", help="Any but a loopback address needs KENMEI_SECRET. [default: 127.0.0.1]")
@port
@click.option("--worker/--no-worker", default=True, help="Whether to fine-tune here, or leave that to `kenmei worker`.")
@options.pretrained
def serve(worker: bool, **settings: Any) -> None:
    """Run the ML backend for Label Studio."""
    from kenmei.server import launch
    from kenmei.settings import Settings

    launch.serve(Settings.load(**settings), worker=worker)


@click.command()
@options.pretrained
def worker(**settings: Any) -> None:
    """Fine-tune for servers that were started with --no-worker, and help to refresh their open tasks."""
    from kenmei.loop.worker import Worker
    from kenmei.settings import Settings

    Worker(Settings.load(**settings)).run_forever(refreshes=True)


COMMANDS = [demo, serve, worker]
