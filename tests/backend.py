"""Label Studio's side of the protocol, for tests that need no real one."""

import itertools
from datetime import UTC, datetime, timedelta

CONFIG = """<View>
  <Header value="$title"/>
  <Text name="text" value="$text"/>
  <Choices name="subjects" toName="text" choice="multiple">
    <Choice value="陶磁器" alias="h1"/><Choice value="漁業" alias="h2"/><Choice value="仮面" alias="h3"/>
    <Choice value="音楽" alias="h4"/><Choice value="農業" alias="h5"/>
  </Choices>
  <Choices name="region" toName="text"><Choice value="京都"/><Choice value="沖縄"/></Choices>
  <Labels name="spans" toName="text"><Label value="地名"/></Labels>
  <Rating name="stars" toName="text"/>
</View>"""
CREATED = datetime(2027, 1, 1, tzinfo=UTC)


def choices(name, *ids):
    return {"from_name": name, "to_name": "text", "type": "choices", "value": {"choices": list(ids)}}


def span(text, value, label="地名"):
    start = text.index(value)
    place = {"start": start, "end": start + len(value), "labels": [label]}
    return {"from_name": "spans", "to_name": "text", "type": "labels", "value": place}


def values(prediction, name):
    return [item["value"] for item in prediction["result"] if item["from_name"] == name]


def ticks(prediction, name="subjects"):
    return [choice for value in values(prediction, name) for choice in value["choices"]]


class Caller:
    """`post` takes a path and a body, and gives the status and the answer."""

    def __init__(self, post, config=CONFIG, number=1):
        self.post, self.config, self.number = post, config, number
        self.key = f"{number}.{int(CREATED.timestamp())}"
        self._clock = itertools.count(1)

    def ok(self, path, body):
        status, answer = self.post(path, body)
        assert status == 200, answer
        return answer

    def set_up(self, extra=None):
        return self.ok("/setup", {"project": self.key, "schema": self.config, "extra_params": extra})["model_version"]

    def predict(self, *texts, context=None, first=9000):
        data = [text if isinstance(text, dict) else {"text": text} for text in texts]
        tasks = [{"id": first + place, "data": one, "project": self.number} for place, one in enumerate(data)]
        body = {"project": self.key, "label_config": self.config, "tasks": tasks, "params": {"context": context}}
        return self.ok("/predict", body)["results"]

    def event(self, action, **body):
        project = {"id": self.number, "created_at": CREATED.isoformat(), "label_config": self.config, "title": "蔵書"}
        return {"action": action, "project": project, **body}

    def send(self, action, **body):
        return self.ok("/webhook", self.event(action, **body))

    def annotation(self, number, text, *result, task=None, **fields):
        now = (CREATED + timedelta(seconds=next(self._clock))).isoformat()
        annotation = {"id": number, "task": task or number, "result": list(result), "lead_time": 2.5} | fields
        stamps = {"created_at": now, "updated_at": now}
        return {"annotation": stamps | annotation, "task": {"id": task or number, "data": {"text": text}, **stamps}}

    def submit(self, number, text, *result, **fields):
        self.send("ANNOTATION_CREATED", **self.annotation(number, text, *result, **fields))
