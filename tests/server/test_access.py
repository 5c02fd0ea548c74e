import pytest
from click.testing import CliRunner

from backend import CONFIG, choices
from kenmei.cli import main

SETUP = {"project": "1.1", "schema": CONFIG}


def test_another_address_needs_a_secret():
    result = CliRunner().invoke(main, ["serve", "--host", "0.0.0.0"])
    assert result.exit_code == 1
    assert "KENMEI_SECRET" in result.stderr


def test_a_secret_guards_everything_but_health(start):
    http = start(secret="sesame").http
    assert http.get("/health").status_code == 200
    for path in ("/setup", "/predict", "/webhook", "/projects/1/rollback"):
        assert http.post(path, json=SETUP).status_code == 401
        assert http.post(path, json=SETUP, auth=("kenmei", "wrong")).status_code == 401
    assert http.get("/").status_code == 401
    assert http.post("/setup", json=SETUP, auth=("anyone", "sesame")).status_code == 200
    assert http.post("/setup", json=SETUP, headers={"Authorization": "Bearer sesame"}).status_code == 200


@pytest.mark.parametrize("header", [{"Origin": "http://example.org"}, {"Origin": "null"}, {"Host": "example.org"}])
def test_other_sites_cannot_use_the_browser_to_reach_it(studio, header):
    assert studio.http.post("/setup", json=SETUP, headers=header).status_code == 403
    assert studio.http.get("/", headers=header).status_code == 403


def test_metrics_need_the_secret_and_tell_each_project_s_state(start):
    studio = start()
    studio.submit(1, "茶碗", choices("subjects", "h1"))
    lines = studio.http.get("/metrics").text.splitlines()
    assert f'kenmei_annotations{{project="{studio.key}"}} 1.0' in lines
    assert 'kenmei_request_seconds_count{route="/webhook",status="200"} 1.0' in lines
    assert start(secret="sesame").http.get("/metrics").status_code == 401
