"""A cataloguer at Label Studio's editor, in headless Chromium."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
FLAGS = "gpu quic background-networking component-update sync"


class Desk:
    def __init__(self, page, url):
        self.page, self.url = page, url

    def open_task(self, project, task):
        self.page.goto(f"{self.url}/projects/{project}/data")
        self.page.locator(".lsf-table-row").filter(
            has=self.page.get_by_label(f"Select Task {task}", exact=True)
        ).click()
        self.page.locator(".desk .lsf-richtext").first.wait_for()

    def label_all_tasks(self, project):
        self.page.goto(f"{self.url}/projects/{project}/data")
        self.page.get_by_role("button", name="Label All Tasks").click()
        self.page.locator(".desk .lsf-richtext").first.wait_for()

    @property
    def title(self):
        return self.page.locator(".desk .lsf-richtext").first.inner_text()

    @property
    def subjects(self):
        return self.page.locator(
            ".lsf-taxonomy .ant-select-selection-item-content, .taxonomy .ant-select-selection-item-content"
        )

    @property
    def ticked(self):
        return self.page.locator(".ant-checkbox-wrapper-checked, .ant-radio-wrapper-checked")

    @property
    def unticked(self):
        return self.page.locator(".ant-checkbox-wrapper:not(.ant-checkbox-wrapper-checked)")

    @property
    def spans(self):
        return self.page.locator(".desk .htx-highlight")

    @property
    def spans_in_frame(self):
        return self.page.frame_locator(".desk iframe").locator(".htx-highlight")

    def choose_subject(self, name):
        self.page.locator(".ant-select-selector").first.click()
        self.page.locator(".ant-select-dropdown").get_by_placeholder("Search").fill(name)
        self.page.locator(".ant-select-tree-title").get_by_text(name, exact=True).click()
        self.page.keyboard.press("Escape")

    def clear_subjects(self):
        remove = self.page.locator(".ant-select-selection-item-remove")
        remove.first.wait_for()
        for count in reversed(range(remove.count())):
            remove.first.click()
            expect(remove).to_have_count(count)

    def submit(self):
        with self.page.expect_response(lambda r: "/annotations" in r.url and r.request.method == "POST") as sent:
            self.page.get_by_test_id("bottombar-submit-button").click()
        assert sent.value.ok
        return sent.value.json()

    def start_training(self, project):
        self.page.goto(f"{self.url}/projects/{project}/settings/ml")
        self.page.get_by_role("button", name="Machine learning model options").click()
        self.page.get_by_text("Start Training", exact=True).click()
        with self.page.expect_response(lambda r: r.url.rstrip("/").split("?")[0].endswith("/train")):
            self.page.get_by_role("button", name="Start Training").click()


@contextmanager
def logged_in(url, user, password):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM, args=[f"--disable-{flag}" for flag in FLAGS.split()]
        )
        page = browser.new_context(viewport={"width": 1500, "height": 820}).new_page()
        page.set_default_timeout(60_000)
        expect.set_options(timeout=30_000)
        page.route(lambda address: not address.startswith("http://127.0.0.1"), lambda route: route.abort())
        page.goto(f"{url}/user/login/")
        page.fill("#email", user)
        page.fill("#password", password)
        page.press("#password", "Enter")
        page.wait_for_url(lambda address: "/login" not in address)
        yield Desk(page, url)
        browser.close()
