"""Driving the retraining loop."""

import json

from click.testing import CliRunner

from backend import choices, span
from kenmei.cli import main
from kenmei.loop.worker import Worker

SUBJECTS_ONLY = """<View><Text name="text" value="$text"/>
  <Choices name="subjects" toName="text" choice="multiple"><Choice value="h1"/><Choice value="h2"/></Choices></View>"""


def command(*arguments):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def status():
    return json.loads(command("status", "--json"))[0]


def annotate(studio, count, first=1):
    for number in range(first, first + count):
        text = f"京都の{'茶碗' if number % 2 else '漁網'} {number}"
        studio.submit(
            number, text, choices("subjects", f"h{2 - number % 2}"), choices("region", "京都"), span(text, "京都")
        )


def train(studio):
    studio.send("START_TRAINING")
    Worker(studio.service.settings).work()
