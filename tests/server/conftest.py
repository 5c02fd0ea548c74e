import pytest

from backend import Caller
from kenmei.loop.engine import Engine
from kenmei.server.app import create_app
from kenmei.service import Service
from kenmei.settings import Settings


@pytest.fixture
def start(tiny_by_default):
    """Starts a server in this process, on the test's home. Starting another stops the one before."""
    engines = []

    def start(**given):
        if engines:
            engines.pop().close()
        settings = Settings.load(**given)
        engines.append(Engine(settings))
        service = Service(settings, engines[-1])
        http = create_app(service).test_client()

        def post(path, body):
            response = http.post(path, json=body)
            return response.status_code, response.json

        caller = Caller(post)
        caller.http, caller.service = http, service
        return caller

    yield start
    for engine in engines:
        engine.close()


@pytest.fixture
def studio(start):
    return start()
