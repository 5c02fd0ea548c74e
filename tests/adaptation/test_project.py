import json

import pytest
from transformers import AutoTokenizer

from backend import Caller, choices, span
from kenmei.labelstudio.messages import Task
from kenmei.loop.engine import Engine
from kenmei.loop.worker import Worker
from kenmei.server.app import create_app
from kenmei.service import Service
from kenmei.settings import Settings
from kenmei.store.annotations import put_task

CONFIG = """<View><Text name="text" value="$text"/><Labels name="spans" toName="text"><Label value="地名"/></Labels>
  <Choices name="subjects" toName="text" choice="multiple"><Choice value="h1"/><Choice value="h2"/></Choices></View>"""


@pytest.fixture
def studio(run):
    settings = Settings.load(epochs=1)
    engine = Engine(settings)
    service = Service(settings, engine)
    http = create_app(service).test_client()

    def post(path, body):
        response = http.post(path, json=body)
        return response.status_code, response.json

    def train(**server):
        studio.send("START_TRAINING")
        Worker(settings.model_copy(update=server)).work()
        latest = json.loads(run("status", "--json").stdout)[0]["runs"][0]
        assert latest["state"] == "done", latest
        return latest["message"]

    def add_unlabelled(count):
        with service.store.write(studio.key) as (db, project):
            for number in range(100, 100 + count):
                put_task(db, project, Task(**studio.annotation(number, f"蟇股のある門 {number}")["task"]))

    studio = Caller(post, CONFIG)
    studio.train, studio.add_unlabelled = train, add_unlabelled
    for number in range(1, 7):
        text = f"京都の鼈甲で作った古い櫛と、その箱 {number}"
        studio.submit(number, text, choices("subjects", f"h{1 + number % 2}"), span(text, "京都"))
    yield studio
    engine.close()


def test_the_unlabelled_tasks_adapt_the_encoder_that_is_fine_tuned(studio, run, home):
    studio.set_up(json.dumps({"adapt": True, "method": "bert"}))
    assert studio.train().count("Not adapted to the unlabelled tasks") == 2
    studio.add_unlabelled(20)
    assert studio.train().count("adapted to 20 unlabelled tasks") == 2
    tuned = [AutoTokenizer.from_pretrained(folder) for folder in home.glob("versions/*/*/tuned")]
    assert sum("[UNK]" not in one.tokenize("蟇股") for one in tuned) == 1
    assert all("[UNK]" in one.tokenize("鼈甲") for one in tuned)
    studio.add_unlabelled(22)
    assert studio.train().count("nothing has changed") == 2
    for version in (3, 4):
        run("promote", version)
    assert studio.predict("京都の蟇股")[0]["result"]
    assert json.loads(run("status", "--json").stdout)[0]["faults"].keys() <= {"token"}


def test_a_missing_translator_is_reported_and_tried_again(studio, returns, m2m100, tmp_path):
    studio.set_up(json.dumps({"augment": True, "adapt": True}))
    message = studio.train(translator=str(tmp_path))
    assert "Trained without back-translation. Cannot load" in message
    assert "Spans are not augmented" in message
    assert "only spans and the method" in message
    assert "gave 5 paraphrases" in studio.train(translator=m2m100)


def test_a_project_cannot_name_the_translator(studio, m2m100):
    with pytest.raises(ValueError, match="translator"):
        Settings.load().for_project({"translator": m2m100})
