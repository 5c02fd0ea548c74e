from contextlib import closing

from backend import CONFIG, ticks
from kenmei.loop.engine import Engine
from kenmei.store.tables import LINED_UP
from looping import SUBJECTS_ONLY
from mock_studio import MockStudio
from processes import wait_for


def test_uploads_are_read_from_the_project_s_own_folder_and_nowhere_else(start):
    config = CONFIG.replace('value="$text"', 'value="$text" valueType="url"')
    with (mock := MockStudio(config, [])).running() as url:
        refused = ["/data/upload/2/a.txt", "/data/upload/1/../2/a.txt", "/data/upload/1/a%2F..", f"{url}/api/users/"]
        addresses = ["/data/upload/1/a.txt", f"{url}/data/upload/1/%E9%9D%A2.txt", "/data/upload/1/gone.txt", *refused]
        mock.tasks = MockStudio(config, [{"data": {"text": address}} for address in addresses]).tasks
        mock.files = {"data/upload/1/a.txt": "\ufeff京都の漁業\r\n".encode(), "data/upload/1/面.txt": "仮面".encode()}
        studio = start(label_studio_url=url, label_studio_token="token")
        studio.config = config
        studio.set_up()
        wait_for(lambda: mock.predicted == 2)
    assert mock.asked_for == [*mock.files, "data/upload/1/gone.txt"]
    assert mock.tasks[0]["data"]["kenmei_uploads"] == {addresses[0]: "京都の漁業\r\n"}
    first, second, third = studio.predict(*(task["data"] for task in mock.tasks[:3]))
    assert (ticks(first), ticks(second), third) == (["h2"], ["h3"], [])


def test_the_line_and_the_reasons_are_right_while_a_worker_helps(start):
    config = CONFIG.replace("</View>", '<Text name="why" value="$kenmei_why"/></View>')
    mock = MockStudio(config, [{"data": {"text": f"京都の漁業 {number}"}} for number in range(100)], pause=0.02)

    def all_say(label):
        return all(label in task["data"].get("kenmei_why", "") for task in mock.tasks)

    with mock.running() as url:
        studio = start(label_studio_url=url, label_studio_token="token")
        with closing(Engine(studio.service.settings, serves=False)):
            studio.config = config
            studio.set_up()
            wait_for(lambda: all_say("漁業"))
            studio.config = mock.config = config.replace("漁業", "京都の漁業")
            studio.set_up()
            wait_for(lambda: all_say("京都の漁業"))
            wait_for(lambda: sum(task["predictions"][0]["score"] < LINED_UP for task in mock.tasks) >= 9)
    assert mock.predicted == len(mock.tasks)


def test_the_first_tasks_of_a_large_project_do_not_wait_for_its_last(start, monkeypatch):
    monkeypatch.setattr("kenmei.loop.link.BUSY_INTERVAL", 0)  # one page at a time
    mock = MockStudio(CONFIG, [{"data": {"text": f"漁業 {number}"}} for number in range(100_000)])
    with mock.running() as url:
        studio = start(label_studio_url=url, label_studio_token="token")
        studio.set_up()
        wait_for(lambda: mock.tasks[0]["predictions"], pause=0.05)
        assert mock.listed < len(mock.tasks)


def test_filling_a_project_makes_label_studio_recount_it_only_so_often(start):
    mock = MockStudio(SUBJECTS_ONLY, [{"data": {"text": f"漁業 {number}"}} for number in range(3000)])
    with mock.running() as url:
        studio = start(label_studio_url=url, label_studio_token="token")
        studio.config = SUBJECTS_ONLY
        studio.set_up()
        wait_for(lambda: mock.predicted == len(mock.tasks), 120)
    assert 0 < mock.recounted < 20 * len(mock.tasks)
