import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from kenmei.labelstudio import client
from kenmei.labelstudio.client import LabelStudio, LabelStudioError
from kenmei.settings import Connection
from processes import free_port


@pytest.fixture
def faulty(monkeypatch):
    """A Label Studio that answers with the given statuses in turn, and the requests that it gets."""
    statuses, requests = [], []
    monkeypatch.setattr(client, "PAUSES", (0, 0, 0))

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            requests.append((self.path, self.headers["Authorization"]))
            self.send_response(200 if "refresh" in self.path else statuses.pop(0))
            self.end_headers()
            self.wfile.write(json.dumps({"access": f"access{len(requests)}"}).encode())

        do_GET = do_POST = answer

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

        def connect(*answers, token="legacy"):
            statuses.extend(answers)
            return LabelStudio(Connection(url=f"http://127.0.0.1:{server.server_port}", token=token)), requests

        yield connect
        server.shutdown()


@pytest.mark.parametrize(("method", "statuses"), [("GET", (500, 429, 502, 200)), ("POST", (429, 200))])
def test_a_busy_server_is_asked_again(faulty, method, statuses):
    api, requests = faulty(*statuses)
    assert api.call(method, "/api/x/")
    assert len(requests) == len(statuses)


@pytest.mark.parametrize(
    ("method", "statuses", "cause"),
    [("POST", (500,), "answered 500"), ("GET", (500,) * 4, "answered 500"), ("GET", (401,), "refused the token")],
)
def test_what_must_not_be_repeated_or_goes_on_failing_is_named(faulty, method, statuses, cause):
    api, requests = faulty(*statuses)
    with pytest.raises(LabelStudioError, match=cause):
        api.call(method, "/api/x/")
    assert len(requests) == len(statuses)


def test_an_expired_access_token_is_renewed(faulty):
    api, requests = faulty(200, 401, 200, token="a.b.c")
    for _ in range(2):
        api.call("GET", "/api/x/")
    assert [sent for path, sent in requests if path == "/api/x/"] == ["Bearer access1"] * 2 + ["Bearer access4"]


def test_a_server_that_is_down_is_named():
    with pytest.raises(LabelStudioError, match="Is it running"):
        LabelStudio(Connection(url=f"http://127.0.0.1:{free_port()}", token="legacy")).call("GET", "/api/x/")
