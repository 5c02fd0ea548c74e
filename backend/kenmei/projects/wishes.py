"""From the options of `kenmei init` to a project's records and jobs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from kenmei.dataset import heading_ids, open_records
from kenmei.formats.records import Record
from kenmei.formats.vocabularies import read_vocabulary
from kenmei_models.errors import KenmeiError
from kenmei_models.example import Kind
from kenmei_models.storage import open_folder, read_json
from kenmei_models.subjects.vocabulary import Heading, Vocabulary


@dataclass(frozen=True)
class Wanted:
    """A job of the new project."""

    name: str
    kind: Kind
    vocabulary: Vocabulary
    column: str  # holds the labels that some records already have
    model: Path | None = None


@dataclass(frozen=True)
class Wishes:
    records: Path
    vocabulary: Path | None = None
    kind: Kind = "subjects"
    text: Sequence[str] = ()
    labels: str | None = None
    regions: Path | None = None
    region_field: str = "region"
    span_labels: Sequence[str] = ()
    models: Sequence[Path] = ()
    encoding: str | None = None

    def read(self) -> tuple[list[Record], list[str], list[Wanted]]:
        """The records, their text fields, and the jobs. A job's vocabulary gains the labels that it lacks."""
        trained = [_trained(folder) for folder in self.models]
        prefer = trained[0][1]["text"] if trained else ()
        required = [self.labels] if self.labels else []
        fields, stream = open_records(self.records, self.text, prefer=prefer, labels=required, encoding=self.encoding)
        if not (records := list(stream)):
            raise KenmeiError(f"{self.records} has no records.")
        spans = Vocabulary(Heading(label, label) for label in dict.fromkeys(self.span_labels))
        jobs = {"spans": Wanted("spans", "spans", spans, (self.kind == "spans" and self.labels) or "spans")}
        if self.regions:
            jobs["region"] = Wanted("region", "class", self._read(self.regions), self.region_field)
        if self.kind != "spans" and (self.vocabulary or not any(job.kind != "spans" for job, _ in trained)):
            jobs[self.kind] = Wanted(self.kind, self.kind, self._read(self.vocabulary), self.labels or "labels")
        for job, _ in trained:
            shared = {
                one.name: sum(heading.id in one.vocabulary for heading in job.vocabulary)
                for one in jobs.values()
                if one.kind == job.kind and not one.model
            }
            name = max(shared, key=shared.__getitem__, default="")
            if name and (shared[name] or name != "region"):
                labels = jobs[name].vocabulary.including(heading.id for heading in job.vocabulary)
                jobs[name] = replace(jobs[name], vocabulary=labels, model=job.model)
            else:
                name = job.name if job.name not in jobs else f"{job.name}_{len(jobs)}"
                jobs[name] = replace(job, name=name, column=(name == job.kind != "spans" and self.labels) or job.column)
        whole = [
            replace(job, vocabulary=job.vocabulary.including(_labels(job, records, fields[-1])))
            for job in jobs.values()
        ]
        wanted = sorted(
            (job for job in whole if job.vocabulary), key=lambda job: (job.kind == "spans", job.name == "region")
        )
        if not wanted:
            raise KenmeiError(
                "There is nothing to suggest. Give --vocabulary, --span-label or --model, or labelled records."
            )
        return records, fields, wanted

    def _read(self, file: Path | None) -> Vocabulary:
        return read_vocabulary(file, encoding=self.encoding) if file else Vocabulary()


def _labels(job: Wanted, records: Sequence[Record], body: str) -> list[str]:
    if job.kind == "spans":
        return [span.label for record in records for span in record.spans(job.column, record.text([body])) or ()]
    return [id_ for record in records for id_ in heading_ids(record, job.column, job.kind, job.vocabulary) or ()]


def _trained(folder: Path) -> tuple[Wanted, dict[str, Any]]:
    """The job that a model does, and how its records were read."""
    with open_folder(folder) as manifest:
        kind, notes = manifest["kind"], manifest["notes"]
        if kind in ("subjects", "class"):
            headings = read_json(folder / "vocabulary.json", list[Heading])
        else:
            groups = manifest["groups"] if kind == "spans" else read_json(folder / "labels.json", list[list[str]])
            kind, headings = "spans", [Heading(label, label) for group in groups for label in group]
        return Wanted(kind, kind, Vocabulary(headings), notes["labels"], folder), notes
