"""Commands that copy kenmei's state out and back."""

from pathlib import Path

import click

from kenmei.cli.options import NEW_PATH


@click.command()
@click.argument("folder", type=NEW_PATH)
def backup(folder: Path) -> None:
    """Copy the database, vocabularies and models to a new folder. kenmei may go on running."""
    from kenmei.settings import Settings
    from kenmei.store.backup import back_up

    click.echo(f"{back_up(Settings.load(), folder)} projects are in {folder}.")


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def restore(folder: Path) -> None:
    """Fill an empty home and database from a backup."""
    from kenmei.settings import Settings
    from kenmei.store import backup

    click.echo(f"{backup.restore(Settings.load(), folder)} projects are restored.")


COMMANDS = [backup, restore]
