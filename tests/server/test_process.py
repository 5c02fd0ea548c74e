"""`kenmei serve` as a process of its own."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

import httpx
import pytest

from backend import Caller, choices, ticks
from processes import free_port, wait_for

pytestmark = pytest.mark.usefixtures("tiny_by_default")


def descendants(pid):
    children = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, text=True).stdout.split()
    return [found for child in map(int, children) for found in (child, *descendants(child))]


def is_running(pid):
    return subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout.strip()[:1] not in b"Z"


@contextmanager
def serving(port):
    process = subprocess.Popen([sys.executable, "-m", "kenmei", "serve", "--port", str(port)], process_group=0)
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=100) as http:

        def is_up():
            with suppress(httpx.TransportError):
                return http.get("/health").is_success

        def post(path, body):
            response = http.post(path, content=json.dumps(body))
            return response.status_code, response.json()

        try:
            wait_for(is_up)
            yield process, Caller(post)
        finally:
            process.terminate()
            process.wait()


def test_what_was_acknowledged_survives_a_kill_and_no_process_is_left():
    port = free_port()
    with serving(port) as (process, studio):
        studio.submit(1, "竹のもんどり", choices("subjects", "h2"))
        family = wait_for(lambda: len(found := descendants(process.pid)) >= 3 and found)
        os.killpg(process.pid, signal.SIGKILL)
        wait_for(lambda: not any(map(is_running, family)))
    with serving(port) as (process, studio):
        assert ticks(studio.predict("竹のもんどり 2")[0]) == ["h2"]
        for child in descendants(process.pid)[1:]:
            os.kill(child, signal.SIGKILL)
        assert wait_for(lambda: studio.predict("竹のもんどり 2")[0])
