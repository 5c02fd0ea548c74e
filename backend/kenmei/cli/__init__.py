"""The command line. Each command imports what it needs when it runs, so that `--help` is instant."""

import os
import sys
from typing import Any

import click

from kenmei import runtime
from kenmei.cli import adaptation, backup, files, loop, projects, serving, shinra
from kenmei_models.errors import KenmeiError


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KenmeiError as error:
            raise click.ClickException(str(error)) from error
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return None
        except OSError as error:
            raise click.ClickException(f"{error.filename or 'A file'}: {error.strerror or error}.") from error


@click.group(
    cls=Commands,
    commands=[
        *serving.COMMANDS,
        *projects.COMMANDS,
        *loop.COMMANDS,
        *backup.COMMANDS,
        *files.COMMANDS,
        *adaptation.COMMANDS,
        *shinra.COMMANDS,
    ],
)
@click.version_option(package_name="kenmei")
def main() -> None:
    """Suggests subjects, classes and spans to cataloguers, in Label Studio or on files."""
    runtime.prepare()
