import itertools

from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given
from hypothesis import strategies as st

from backend import Caller, choices
from kenmei.labelstudio.messages import Event, Task
from kenmei.loop import events
from kenmei.settings import Settings
from kenmei.store.annotations import answers, put_listing
from kenmei.store.database import Store
from kenmei.store.tables import Table

NUMBERS = itertools.count(1)
STEPS = st.lists(
    st.tuples(st.integers(1, 4), st.sampled_from(["h1", "h2", "skip", "delete"]), st.text(max_size=3)), max_size=8
)


def standing(store, key):
    with store.read() as db:
        return {answer.task: (answer.data["text"], answer.result) for answer in answers(db, key)}


def test_the_migrations_make_the_schema():
    with Store(Settings.load()).engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Table.metadata) == []


@given(STEPS, st.randoms())
def test_repeated_and_reordered_events_change_nothing(steps, random):
    store, caller = Store(Settings.load()), Caller(None, number=next(NUMBERS))
    sent, expected, deleted = [], {}, set()
    for number, step, text in steps:
        if step == "delete":
            sent.append(caller.event("ANNOTATIONS_DELETED", annotations=[{"id": number}]))
            deleted.add(number)
        elif number not in deleted:
            body = caller.annotation(number, text, choices("subjects", step), was_cancelled=step == "skip")
            sent.append(caller.event("ANNOTATION_UPDATED", **body))
            expected[number] = text, [choices("subjects", step)]
        if step in ("skip", "delete"):
            expected.pop(number, None)
    for event in random.sample(sent * 2, 2 * len(sent)):
        events.record(store, Event.model_validate(event))
    assert standing(store, caller.key) == expected


def test_a_listing_removes_what_it_lacks_but_not_what_arrived_meanwhile():
    store, caller = Store(Settings.load()), Caller(None)
    body = caller.annotation(1, "茶碗", choices("subjects", "h1"))
    events.record(store, Event.model_validate(caller.event("ANNOTATION_CREATED", **body)))
    for asked_at, kept in ((0, True), (float("inf"), False)):
        with store.write(caller.key) as (db, project):
            put_listing(db, project, [Task.model_validate(body["task"])], asked_at)
        assert bool(standing(store, caller.key)) == kept


def test_a_listing_leaves_out_annotations_copied_from_predictions():
    store, caller = Store(Settings.load()), Caller(None)
    bodies = [
        caller.annotation(1, "copied", choices("subjects", "h1"), lead_time=None, parent_prediction=5),
        caller.annotation(2, "imported", choices("subjects", "h1"), lead_time=None),
        caller.annotation(3, "reviewed", choices("subjects", "h1"), parent_prediction=6),
    ]
    with store.write(store.ensure(caller.key).key) as (db, project):
        put_listing(db, project, [Task(**body["task"], annotations=[body["annotation"]]) for body in bodies], 0)
    assert [text for text, _ in standing(store, caller.key).values()] == ["imported", "reviewed"]
