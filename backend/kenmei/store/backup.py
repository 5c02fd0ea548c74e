"""Backups. One is itself a home with an SQLite database, so it also moves a project between databases."""

import shutil
import tempfile
from pathlib import Path

from sqlalchemy import delete, insert, select

from kenmei.settings import Settings
from kenmei.store.database import DATABASE, Store
from kenmei.store.tables import Table
from kenmei_models.errors import KenmeiError

FOLDERS = ("vocabularies", "models", "versions")  # the rest is a cache, a secret or Label Studio's
ROWS = 1000


def back_up(settings: Settings, folder: Path) -> int:
    """Whole or not at all, while kenmei runs. Gives the number of projects."""
    if folder.exists():
        raise KenmeiError(f"{folder} exists. Name a new folder.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=f".{folder.name}-") as scratch:
        count = _copy(settings, _at(settings, Path(scratch, "backup")))
        Path(scratch, "backup").rename(folder)
    return count


def restore(settings: Settings, folder: Path) -> int:
    if not (folder / DATABASE).is_file():
        raise KenmeiError(f"{folder} is not a backup: it has no {DATABASE}. `kenmei backup` makes one.")
    return _copy(_at(settings, folder), settings)


def _at(settings: Settings, home: Path) -> Settings:
    return settings.model_copy(update={"home": home, "database_url": None})


def _copy(source: Settings, target: Settings) -> int:
    old, new = Store(source), Store(target)
    if new.projects():
        raise KenmeiError("This kenmei has projects already. Restore into an empty KENMEI_HOME and database.")
    with old.snapshot() as reading, new.engine.begin() as writing:
        for table in Table.metadata.sorted_tables:
            writing.execute(delete(table))  # a new database has its own instance
            for rows in reading.execute(select(table).execution_options(yield_per=ROWS)).partitions():
                writing.execute(insert(table), [row._asdict() for row in rows])
        # A folder is complete before a row names it, so copying the folders last misses none.
        for name in FOLDERS:
            if (source.home / name).exists():
                shutil.copytree(source.home / name, target.home / name, dirs_exist_ok=True)
    count = len(new.projects())
    for store in (old, new):
        store.engine.dispose()
    return count
