"""A project's accepted annotations, as results to write."""

from collections.abc import Iterator

from kenmei.formats.fields import IDS, as_text, find
from kenmei.formats.records import Record
from kenmei.formats.result import Result
from kenmei.labelstudio.config import RECORD_ID, is_own_key
from kenmei.labelstudio.results import read_example
from kenmei.loop.plan import Plan
from kenmei.pages import Body
from kenmei.projects.importing import text_columns
from kenmei.store.annotations import answers
from kenmei.store.database import Store
from kenmei_models.example import Suggestion


def accepted(store: Store, plan: Plan) -> Iterator[Result]:
    """In the order of the tasks, with the fields under the names that they came with."""
    with store.read() as db:
        standing = sorted(answers(db, plan.project.key), key=lambda answer: answer.task)
    jobs, columns = plan.config.jobs, text_columns(plan)
    vocabularies = {job.name: plan.vocabulary(job) for job in jobs}

    def heading(job: str, heading_id: str) -> Suggestion:
        known = heading_id in vocabularies[job]
        return Suggestion(heading_id, vocabularies[job][heading_id].label if known else heading_id, 1.0, True)

    for answer in standing:
        record_id = as_text(answer.data.get(RECORD_ID, answer.data.get("id", answer.task)))
        fields = {
            columns.get(key, key): value
            for key, value in answer.data.items()
            if not is_own_key(key) and key != RECORD_ID
        }
        has_id = "id" in fields or as_text(fields.get(find(fields, *IDS) or "")).strip() == record_id
        examples = {job: read_example(job, answer.data, answer.result) for job in jobs}
        bodies = {
            job: Body(job.sources[0].raw(answer.data), job.sources[0].page(answer.data))
            for job in jobs
            if job.kind == "spans"
        }
        yield Result(
            Record(record_id, fields if has_id else {"id": record_id} | fields, f"task {answer.task}"),
            headings={
                job.name: [heading(job.name, id_) for id_ in examples[job].labels]
                for job in jobs
                if job.kind != "spans"
            },
            spans={job.name: body.as_given(examples[job].spans) for job, body in bodies.items()},
            text=next((body.given for body in bodies.values()), jobs[0].text(answer.data)),
            reviewed=True,
            unanswered={
                job.name
                for job, one in examples.items()
                if job.was_left_out(answer.data) and not (one.labels or one.spans)
            },
        )
