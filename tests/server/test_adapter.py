from inspect import signature

import pytest

from backend import Caller, choices, ticks
from processes import wait_for

pytest.importorskip("label_studio_ml", reason="needs label-studio-ml, which `scripts/install --dev` adds")


def test_the_package_s_own_app_suggests_and_learns(tiny_by_default, tmp_path, monkeypatch):
    from label_studio_ml.api import init_app

    from kenmei import adapter

    monkeypatch.setattr(adapter, "keep_running", lambda *_: None)  # no worker outlives the test
    options = {"model_dir": str(tmp_path)} if "kwargs" in signature(init_app).parameters else {}  # release 1 or 2
    http = init_app(model_class=adapter.KenmeiModel, **options).test_client()

    def post(path, body):
        response = http.post(path, json=body)
        return response.status_code // 100 * 100, response.json

    studio = Caller(post)
    try:
        assert studio.set_up()
        assert ticks(studio.predict("沖縄の仮面")[0]) == ["h3"]
        studio.submit(1, "竹のもんどり", choices("subjects", "h2"))
        wait_for(lambda: ticks(studio.predict("竹のもんどり 2")[0]) == ["h2"])
        studio.send("ANNOTATIONS_DELETED", annotations=[{"id": 1}])
        wait_for(lambda: "h2" not in ticks(studio.predict("竹のもんどり 2")[0]))
    finally:
        adapter._service()._predictor.close()
