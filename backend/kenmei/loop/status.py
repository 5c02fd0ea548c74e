"""What kenmei is doing for each project, as plain data for the status page and the terminal."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import select

from kenmei.labelstudio.config import Job
from kenmei.labelstudio.results import read_example
from kenmei.loop.agreement import Comparison, acceptance, compare
from kenmei.loop.notices import FAULTS
from kenmei.loop.plan import Plan
from kenmei.settings import Settings
from kenmei.store import runs, versions
from kenmei.store.annotations import Answer, answers, count_tasks
from kenmei.store.database import Store
from kenmei.store.tables import Note, Project, Run, Version
from kenmei_models.subjects.vocabulary import Vocabulary

RECENT = 100
CURVE_POINTS = 20
MIN_POINT = 5


@dataclass(frozen=True)
class Correction:
    label: str
    added: int
    removed: int


@dataclass(frozen=True)
class Suspect:
    task: int
    text: str
    accepted: list[str]
    likelier: str
    score: float


@dataclass(frozen=True)
class JobStatus:
    name: str
    kind: str
    headings: int
    embedded: float | None  # the share of the vocabulary, while that work lasts
    live: int | None
    acceptance: float | None  # of the recent suggestions
    acceptance_at_random: float | None
    curve: list[tuple[int, float]]
    corrections: list[Correction]
    suspects: list[Suspect]


@dataclass(frozen=True)
class ProjectStatus:
    key: str
    number: int
    title: str
    models: dict[str, str]
    tasks: int
    accepted: int
    faults: dict[str, str]
    jobs: list[JobStatus]
    runs: Sequence[Run]
    versions: Sequence[Version]

    @property
    def active_run(self) -> Run | None:
        return next((run for run in reversed(self.runs) if run.state in ("running", "queued")), None)


def project_status(store: Store, settings: Settings, project: Project) -> ProjectStatus:
    plan, key = Plan(settings, project), project.key
    with store.read() as db:
        standing, live = answers(db, key), versions.live(db, key)
        notes = {note.topic: note.detail for note in db.scalars(select(Note).where(Note.project == key))}
        return ProjectStatus(
            key=key,
            number=project.number,
            title=project.title,
            models=project.models.get("names", {}),
            tasks=count_tasks(db, key),
            accepted=len(standing),
            faults={topic: detail for topic, detail in notes.items() if topic in FAULTS},
            jobs=[_job(job, plan.vocabulary(job), standing, notes, live.get(job.name)) for job in plan.config.jobs],
            runs=runs.recent(db, key),
            versions=versions.history(db, key),
        )


def _job(
    job: Job, vocabulary: Vocabulary, standing: Sequence[Answer], notes: dict[str, Any], live: Version | None
) -> JobStatus:
    def caption(heading_id: str) -> str:
        return vocabulary.caption(heading_id) if heading_id in vocabulary else heading_id

    seen = compare(job, standing)
    added = Counter(label for one in seen for label in one.added)
    removed = Counter(label for one in seen for label in one.removed)
    by_task = {answer.task: answer for answer in standing}
    suspects = []
    for doubt in notes.get(f"doubts {job.name}", []):
        if answer := by_task.get(doubt["task"]):
            example = read_example(job, answer.data, answer.result)
            accepted = list(map(caption, example.labels))
            suspects.append(
                Suspect(answer.task, example.text[:60], accepted, caption(doubt["likelier"]), doubt["score"])
            )
    return JobStatus(
        name=job.name,
        kind=job.kind,
        headings=len(vocabulary),
        embedded=notes.get(f"embedding {job.name}"),
        live=live.number if live else None,
        acceptance=acceptance(seen[-RECENT:]),
        acceptance_at_random=acceptance([one for one in seen if one.answer.at_random][-RECENT:]),
        curve=_curve(seen),
        corrections=[Correction(caption(id_), added[id_], removed[id_]) for id_, _ in (added + removed).most_common(5)],
        suspects=suspects,
    )


def _curve(seen: Sequence[Comparison]) -> list[tuple[int, float]]:
    """The share accepted unchanged, by the number of annotations made."""
    size = max(MIN_POINT, len(seen) // CURVE_POINTS)
    groups = [seen[end - size : end] for end in range(len(seen), size - 1, -size)]
    return [(group[-1].place, acceptance(group) or 0) for group in reversed(groups)]
