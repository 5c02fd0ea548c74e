import json
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import httpx

from backend import Caller

KENMEI = [sys.executable, "-m", "kenmei"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(condition, seconds=60, pause=0.5):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"it did not happen within {seconds} s"
        time.sleep(pause)
    return result


def descendants(pid):
    children = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, text=True).stdout.split()
    return [found for child in map(int, children) for found in (child, *descendants(child))]


def is_running(pid):
    return subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout.strip()[:1] not in b"Z"


@contextmanager
def serving(port, *options):
    process = subprocess.Popen([*KENMEI, "serve", "--port", str(port), *options], process_group=0)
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
