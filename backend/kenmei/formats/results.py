"""Suggestions and accepted work, written in the cataloguer's format."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, BinaryIO

from kenmei.formats import sheets
from kenmei.formats.fields import IDS, find
from kenmei.formats.result import Result
from kenmei.formats.tasks import CANDIDATES
from kenmei_models.errors import KenmeiError
from kenmei_models.subjects.vocabulary import Vocabulary

__all__ = ["FORMATS", "Result", "write_results"]

FORMATS = ("jsonl", "csv", "xlsx", "marc", "marcxml", "label-studio")


def write_results(
    results: Iterable[Result],
    out: BinaryIO,
    format: str,
    *,
    source: Path | None = None,
    scheme: str = "ndlsh",
    encoding: str | None = None,
    taxonomies: Mapping[str, Vocabulary] | None = None,
) -> None:
    """For MARC, `source` (in `encoding`) holds the records to add to, and `scheme` is the vocabulary's $2 code.

    For Label Studio, `taxonomies` has the vocabulary of each job whose control is a Taxonomy rather than Choices.
    """
    match format:
        case "jsonl":
            for result in results:
                out.write(_json(_line(result)) + b"\n")
        case "csv":
            sheets.write_csv(sheets.rows(results), out)
        case "xlsx":
            from kenmei.formats.xlsx import write_sheet

            write_sheet(sheets.rows(results), out)
        case "marc" | "marcxml":
            from kenmei.formats.marc_writer import write_marc

            write_marc(results, out, source, encoding, scheme, as_xml=format == "marcxml")
        case "label-studio":
            out.write(b"[")
            for number, result in enumerate(results):
                out.write((b",\n" if number else b"\n") + _json(_task(result, taxonomies or {})))
            out.write(b"\n]\n")
        case _:
            raise KenmeiError(f"{format!r} is not a format. Use one of: {', '.join(FORMATS)}.")


def _json(value: Any) -> bytes:
    """A lone surrogate becomes its JSON escape. `default` takes NumPy's scalars."""
    return json.dumps(value, ensure_ascii=False, default=lambda scalar: scalar.item()).encode(errors="backslashreplace")


def _line(result: Result) -> dict[str, Any]:
    answers: dict[str, Any] = {**result.headings, **result.spans}
    jobs = {job: None if job in result.unanswered else list(map(asdict, items)) for job, items in answers.items()}
    if len(jobs) == 1:
        jobs = {"spans" if result.spans else "suggestions": jobs.popitem()[1]}
    return {"id": result.record.id, **jobs}


def _task(result: Result, taxonomies: Mapping[str, Vocabulary]) -> dict[str, Any]:
    record = result.record
    data = {**record.fields, "text": result.text}
    if record.has_id and find(data, *IDS) is None:
        data["id"] = record.id
    answers: list[tuple[str, str, dict[str, Any]]] = []
    for job, suggestions in result.headings.items():
        data[job + CANDIDATES] = [{"value": one.label, "alias": one.id} for one in suggestions if not one.selected]
        ids = [one.id for one in suggestions if one.selected]
        if ids and job in taxonomies:
            tree = taxonomies[job]
            paths = [[step.id for step in tree.path(id_)] if id_ in tree else [id_] for id_ in ids]
            answers.append((job, "taxonomy", {"taxonomy": paths}))
        elif ids:
            answers.append((job, "choices", {"choices": ids}))
    for job, spans in result.spans.items():
        for span in spans:
            words = result.text[span.start : span.end]
            answers.append(
                (job, "labels", {"start": span.start, "end": span.end, "text": words, "labels": [span.label]})
            )
    regions = [
        {"id": f"r{number}", "from_name": job, "to_name": "text", "type": kind, "value": value}
        for number, (job, kind, value) in enumerate(answers, 1)
    ]
    if result.reviewed:
        return {"data": data, "annotations": [{"result": regions}]}
    return {"data": data, "predictions": [{"model_version": "kenmei", "result": regions}]}
