"""`kenmei demo` as a user runs it: the real Label Studio, real pretrained models, and a real browser."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from browser import CHROMIUM, logged_in
from kenmei.cli import main
from kenmei.labelstudio.client import LabelStudio
from kenmei.settings import Connection
from processes import free_port, wait_for

ROOT = Path(__file__).parents[2]


class Demo:
    def __init__(self, home):
        self.home, self.port, self.studio_port = home, free_port(), free_port()
        self.url, self.kenmei_url = f"http://127.0.0.1:{self.studio_port}", f"http://127.0.0.1:{self.port}"
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith("KENMEI_")}
        self.environment |= {"KENMEI_HOME": str(home), "KENMEI_PORT": str(self.port), "KENMEI_PRESET": "multilingual"}
        self.environment["KENMEI_EPOCHS"] = "4"

    def start(self):
        environment = os.environ.get("LABEL_STUDIO_ENV", ROOT / ".venv/label-studio")
        options = ["--label-studio-port", str(self.studio_port), "--label-studio-env", str(environment)]
        command = [sys.executable, "-m", "kenmei", "demo", *options]
        self.process = subprocess.Popen(command, env=self.environment, stdout=subprocess.PIPE, text=True)
        printed = {}
        for line in self.process.stdout:
            if "Ctrl-C" in line:
                break
            name, _, value = line.strip().rpartition(" ")
            printed[name.strip()] = value
        self.user, self.password = printed["Email"], printed["Password"]
        self.token = json.loads((self.home / "demo/login.json").read_bytes())["token"]
        self.api = LabelStudio(Connection(url=self.url, token=self.token))

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        self.process.stdout.close()
        return self.process.wait(30)

    def run(self, *arguments):
        command = [sys.executable, "-m", "kenmei", *map(str, arguments)]
        done = subprocess.run(command, env=self.environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def init(self, *arguments):
        return int(self.run("init", *arguments).split()[1])

    def status(self, project):
        printed = CliRunner().invoke(main, ["status", "--project", str(project), "--json"], env=self.environment)
        return json.loads(printed.stdout)[0]

    def tasks(self, project):
        return [task for page in self.api.tasks(project) for task in page]

    def task(self, project, number):
        return self.api.tasks_by_id(project, [number])[0]

    def pushed(self, project, number, name):
        """The values of a control in the prediction that kenmei keeps for a task."""
        own = [one for one in self.task(project, number).predictions if one.model_version == "kenmei"]
        return [item["value"] for one in own for item in one.result if item["from_name"] == name]

    def wait_for_pool(self, project):
        wait_for(lambda: all(task.predictions or task.annotations for task in self.tasks(project)), 180, pause=2)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    if not (CHROMIUM or os.environ.get("CI")):
        pytest.skip("needs Chromium on the PATH")
    demo = Demo(tmp_path_factory.mktemp("demo"))
    try:
        demo.start()
        yield demo
    finally:
        demo.stop()


@pytest.fixture(scope="module")
def desk(demo):
    with logged_in(demo.url, demo.user, demo.password) as desk:
        yield desk
