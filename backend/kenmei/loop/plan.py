"""A project's jobs with their settings and vocabularies."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from kenmei.formats.vocabularies import read_vocabulary
from kenmei.labelstudio.config import Job, parse_config
from kenmei.settings import Settings
from kenmei.store.tables import Project
from kenmei_models.subjects.vocabulary import Heading, Vocabulary


class Plan:
    def __init__(self, server: Settings, project: Project) -> None:
        self.server = server
        self.project = project
        self.config = parse_config(project.config)
        self.settings = server.for_project(project.settings)

    def vocabulary_name(self, job: Job) -> str | None:
        named = self.settings.vocabulary
        return named.get(job.name) if isinstance(named, dict) else named if job is self.config.main else None

    def missing_vocabulary(self) -> str | None:
        names = filter(None, map(self.vocabulary_name, self.config.jobs))
        return next((name for name in names if not self.server.vocabulary_file(name).exists()), None)

    def vocabulary(self, job: Job) -> Vocabulary:
        name = self.vocabulary_name(job)
        if job.kind == "spans" or not name or not (file := self.server.vocabulary_file(name)).exists():
            return job.choices
        return _merged(job, file, file.stat().st_mtime_ns)

    def base_model(self, job: Job) -> Path | None:
        name = self.settings.model.get(job.name)
        return self.server.model_folder(name) if name else None


@lru_cache(maxsize=32)
def _merged(job: Job, file: Path, modified: int) -> Vocabulary:
    """The config's choices with the file's names. The file's other headings count if the editor can offer them."""
    stored = read_vocabulary(file)
    if not job.listed:
        return stored
    headings: dict[str, Heading] = {heading.id: heading for heading in stored}
    renamed: dict[str, str] = {}
    for choice in job.listed:
        matches = [choice.id] if choice.id in stored else stored.named(choice.label)
        if (
            len(matches) == 1
            and matches[0] not in renamed
            and (matches[0] == choice.id or matches[0] not in job.choices)
        ):
            known = stored[matches[0]]
            renamed[known.id] = choice.id
            ours = choice.label in (stored.caption(known.id), known.label)
            headings[known.id] = replace(
                known, id=choice.id, alt_labels=(*known.alt_labels, *([] if ours else [choice.label]))
            )
        else:
            headings[f"choice {choice.id}"] = choice
    merged = Vocabulary(replace(one, broader=renamed.get(one.broader or "", one.broader)) for one in headings.values())
    return merged if job.candidates or job.remote else merged.rolled_up(job.choices)
