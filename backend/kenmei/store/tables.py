"""The schema. Times are seconds since 1970. Users' text is kept in JSON columns, which take any string."""

from typing import Any, ClassVar

from sqlalchemy import JSON, BigInteger, Double, ForeignKey, Index, Text
from sqlalchemy.orm import DeclarativeBase, Mapped, MappedAsDataclass, mapped_column

Json = dict[str, Any]
LINED_UP = 0.05  # a task's score below this is a place in the line; above, it grows with certainty


class Table(MappedAsDataclass, DeclarativeBase, kw_only=True):
    type_annotation_map: ClassVar = {
        Json: JSON,
        list[Json]: JSON,
        list[str]: JSON,
        int: BigInteger,
        float: Double,
        str: Text,
    }


class Instance(Table):
    """One row, made with the database."""

    __tablename__ = "instance"
    id: Mapped[str] = mapped_column(primary_key=True)
    editor_key: Mapped[str]  # opens the vocabulary pages, whose addresses annotators can read


class Project(Table):
    __tablename__ = "projects"
    key: Mapped[str] = mapped_column(primary_key=True)  # "<id>.<creation time>": an id alone may be used again
    number: Mapped[int]
    seen_at: Mapped[float]
    title: Mapped[str] = mapped_column(JSON, default="")
    config: Mapped[str] = mapped_column(default="<View/>")
    settings: Mapped[Json] = mapped_column(default_factory=dict)
    models: Mapped[Json] = mapped_column(default_factory=dict)  # the pretrained models, once chosen
    revision: Mapped[int] = mapped_column(default=0)  # grows whenever suggestions may change
    renewed: Mapped[int] = mapped_column(default=0)  # the last revision that may have changed all of them
    announced: Mapped[int] = mapped_column(default=0)  # the revision that /setup gave last
    event_at: Mapped[float] = mapped_column(default=0)
    synced_at: Mapped[float] = mapped_column(default=0)
    ordered: Mapped[bool] = mapped_column(default=False)  # whether kenmei has set up the labelling order
    keeper: Mapped[str] = mapped_column(default="")  # the server that keeps the pool fresh
    kept_until: Mapped[float] = mapped_column(default=0)

    def change(self, *, everything: bool = False) -> None:
        self.revision += 1
        if everything:
            self.renewed = self.revision


class OfProject(Table):
    __abstract__ = True
    project: Mapped[str] = mapped_column(ForeignKey("projects.key"), primary_key=True, sort_order=-1)


class Task(OfProject):
    __tablename__ = "tasks"
    __table_args__ = (Index("tasks_by_handle", "project", "handle"),)
    id: Mapped[int] = mapped_column(primary_key=True)
    data: Mapped[Json] = mapped_column(default_factory=dict)
    handle: Mapped[str] = mapped_column(default="")  # names the task in the editor's requests
    updated_at: Mapped[float] = mapped_column(default=0)
    received_at: Mapped[float] = mapped_column(default=0)
    deleted: Mapped[bool] = mapped_column(default=False)
    scored: Mapped[int] = mapped_column(default=-1)  # the revision of its pushed prediction
    score: Mapped[float] = mapped_column(default=1)  # the lowest is served first
    pushed: Mapped[list[Json]] = mapped_column(default_factory=list)
    pushed_at: Mapped[float] = mapped_column(default=0)
    claimed_until: Mapped[float] = mapped_column(default=0)  # by the process that is refreshing it
    shown: Mapped[list[Json] | None] = mapped_column(JSON(none_as_null=True), default=None)  # by /predict
    picks: Mapped[list[str]] = mapped_column(default_factory=list)  # from the search page
    at_random: Mapped[bool] = mapped_column(default=False)


class Annotation(OfProject):
    __tablename__ = "annotations"
    __table_args__ = (Index("annotations_by_task", "project", "task"),)
    id: Mapped[int] = mapped_column(primary_key=True)
    task: Mapped[int] = mapped_column(default=0)
    result: Mapped[list[Json]] = mapped_column(default_factory=list)
    suggested: Mapped[list[Json] | None] = mapped_column(JSON(none_as_null=True), default=None)
    accepted: Mapped[bool] = mapped_column(default=False)
    ground_truth: Mapped[bool] = mapped_column(default=False)
    updated_at: Mapped[float] = mapped_column(default=0)
    received_at: Mapped[float] = mapped_column(default=0)
    deleted: Mapped[bool] = mapped_column(default=False)  # kept, so that a late event cannot bring it back


class Run(OfProject):
    """A fine-tuning of all of a project's jobs."""

    __tablename__ = "runs"
    number: Mapped[int] = mapped_column(primary_key=True)
    reason: Mapped[str]
    updated_at: Mapped[float]
    state: Mapped[str] = mapped_column(default="queued")  # running, done, failed, cancelled
    attempts: Mapped[int] = mapped_column(default=0)
    started_at: Mapped[float] = mapped_column(default=0)
    job: Mapped[str] = mapped_column(default="")
    progress: Mapped[float] = mapped_column(default=0)
    message: Mapped[str] = mapped_column(JSON, default="")


class Version(OfProject):
    """A fine-tuned network of one job."""

    __tablename__ = "versions"
    number: Mapped[int] = mapped_column(primary_key=True)
    job: Mapped[str]
    folder: Mapped[str]  # within kenmei's home; empty once pruned
    created_at: Mapped[float]
    records: Mapped[int]
    fingerprint: Mapped[str]
    models: Mapped[Json]
    settings: Mapped[Json]
    verdict: Mapped[Json]
    state: Mapped[str] = mapped_column(default="held")  # live, retired, withdrawn
    decision: Mapped[str] = mapped_column(default="gate")  # or "hand"
    live_at: Mapped[float] = mapped_column(default=0)


class Note(OfProject):
    """What the status shows beside the counts: a fault, work in progress, or doubtful labels."""

    __tablename__ = "notes"
    topic: Mapped[str] = mapped_column(primary_key=True)
    detail: Mapped[Any] = mapped_column(JSON)
