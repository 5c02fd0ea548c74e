"""Connections, transactions and migrations."""

import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from filelock import FileLock
from sqlalchemy import Connection, create_engine, event, select
from sqlalchemy.exc import DBAPIError, IntegrityError
from sqlalchemy.orm import Session

from kenmei.settings import Settings
from kenmei.store.tables import Instance, Note, Project
from kenmei_models.errors import KenmeiError

DATABASE = "kenmei.sqlite"
LEASE_SECONDS = 120


class Store:
    def __init__(self, settings: Settings) -> None:
        settings.home.mkdir(0o700, parents=True, exist_ok=True)
        file = settings.home / DATABASE
        url = settings.database_url.get_secret_value() if settings.database_url else f"sqlite:///{file}"
        self.engine = create_engine(url, pool_size=8, max_overflow=-1, pool_pre_ping=True, hide_parameters=True)
        if self.engine.dialect.name == "sqlite":
            event.listen(self.engine, "connect", _set_up_sqlite)
            event.listen(self.engine, "begin", _begin_sqlite)
        self._server = f"{socket.gethostname()}:{settings.port}"
        self._writer = self.engine.execution_options(writing=True)
        try:
            with FileLock(settings.home / "migration.lock"), self._writer.begin() as connection:
                config = Config(attributes={"connection": connection})
                config.set_main_option(
                    "script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%")
                )
                command.upgrade(config, "head")
        except CommandError as error:
            raise KenmeiError("The database was written by a newer kenmei. Upgrade kenmei to use it.") from error
        except DBAPIError as error:
            raise KenmeiError(f"Cannot open the database {self.engine.url}: {error.orig}") from error
        with self.read() as db:
            self.instance = db.scalars(select(Instance)).one()

    def read(self) -> Session:
        return Session(self.engine, expire_on_commit=False)

    def snapshot(self) -> Connection:
        """A connection whose reads all see one moment, as SQLite's do anyway."""
        if self.engine.dialect.name == "sqlite":
            return self.engine.connect()
        return self.engine.connect().execution_options(isolation_level="REPEATABLE READ")

    @contextmanager
    def write(self, key: str) -> Iterator[tuple[Session, Project]]:
        """A transaction that has the project to itself."""
        with Session(self._writer, expire_on_commit=False) as db, db.begin():
            yield db, db.get_one(Project, key, with_for_update=True)

    def projects(self) -> Sequence[Project]:
        with self.read() as db:
            return db.scalars(select(Project).order_by(Project.number, Project.seen_at)).all()

    def revisions(self) -> list[tuple[str, int, float]]:
        """Each project's key, revision and time of last use: cheap enough to poll."""
        with self.read() as db:
            rows = db.execute(select(Project.key, Project.revision, Project.seen_at, Project.event_at))
            return [(key, revision, max(times)) for key, revision, *times in rows]

    def project(self, key: str) -> Project:
        with self.read() as db:
            return db.get_one(Project, key)

    def find(self, name: str) -> Project | None:
        """By key, or by Label Studio's id alone, which means the latest project to have had it."""
        with self.read() as db:
            same_id = select(Project).where(Project.number == int(name) if name.isdecimal() else Project.key == name)
            return db.scalars(same_id.order_by(Project.seen_at.desc())).first()

    def ensure(self, key: str) -> Project:
        if not (project := self.find(key)):
            try:
                with Session(self._writer) as db, db.begin():
                    db.add(Project(key=key, number=int(key.partition(".")[0]), seen_at=time.time()))
            except IntegrityError:
                pass  # another request was first
        return project or self.project(key)

    def keep(self, key: str) -> bool:
        """Takes or renews the lease on a project: of several servers, one reconciles it and sets its order."""
        with self.write(key) as (_, project):
            if project.keeper == self._server or project.kept_until < time.time():
                project.keeper, project.kept_until = self._server, time.time() + LEASE_SECONDS
            return project.keeper == self._server

    def note(self, key: str, topic: str, detail: Any) -> bool:
        """Sets a note, or with None removes it. Tells whether that changed anything."""
        with self.read() as db:
            if getattr(db.get(Note, (key, topic)), "detail", None) == detail:
                return False
        with self.write(key) as (db, _):
            if detail is not None:
                db.merge(Note(project=key, topic=topic, detail=detail))
            elif note := db.get(Note, (key, topic)):
                db.delete(note)
        return True


def _set_up_sqlite(connection: Any, _: object) -> None:
    connection.isolation_level = None
    for pragma in ("busy_timeout = 30000", "journal_mode = WAL", "synchronous = FULL"):
        connection.execute(f"PRAGMA {pragma}")


def _begin_sqlite(connection: Connection) -> None:
    """A writer takes the lock first: SQLite refuses to upgrade a reader's lock instead of waiting."""
    connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.get_execution_options().get("writing") else "BEGIN")
