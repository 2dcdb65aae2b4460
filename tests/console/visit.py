"""A running demo, and a real browser to visit it with."""

import os
import re
import shutil
import subprocess
from contextlib import closing, contextmanager

import httpx
from playwright.sync_api import expect, sync_playwright

from emailvalet.runtime.settings import Settings
from emailvalet.runtime.store import Store
from tests.support.installation import COMMAND
from tests.support.waiting import require, until

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
expect.set_options(timeout=30_000)


@contextmanager
def chromium():
    names = ("chromium", "chromium-browser", "google-chrome")
    found = next(filter(None, map(shutil.which, names)), None)
    require(found, "install Chromium: apt install chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=found, args=QUIET)
        yield browser
        browser.close()


@contextmanager
def writing(data, database=None):
    """Straight to the tables, whatever backend the environment names."""
    settings = Settings(data=data, database=database, kafka=None, only=None)
    with closing(Store(settings)) as store, store.transaction() as tx:
        yield tx


class Demo:
    def __init__(self, folder, *options, **variables):
        self.temporary = folder / "temporary"
        self.temporary.mkdir()
        self._log = folder / "demo.log"
        with self._log.open("w") as log:
            self.popen = subprocess.Popen(
                [*COMMAND, "demo", *options],
                env=os.environ | {"TMPDIR": str(self.temporary), "PYTHONUTF8": "1"} | variables,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.popen.kill()
        self.popen.communicate()

    def output(self):
        return self._log.read_text(errors="replace")

    def printed(self, pattern):
        def look():
            assert self.popen.poll() is None, self.output()
            return re.search(pattern, self.output())

        return until(look, 90, pattern)

    @property
    def link(self):
        return self.printed(r"(http://\S+)\n")[1]

    def get(self, path):
        url, token = re.match(r"(.*)/#token=([^&]+)", self.link).groups()
        headers = {"Authorization": f"Bearer {token}"}
        response = httpx.get(url + path, headers=headers, timeout=60, trust_env=False)
        return response.raise_for_status().json()


class Visit:
    """One tab, which keeps its requests and every complaint of the browser's."""

    def __init__(self, browser, **options):
        self.context = browser.new_context(reduced_motion="reduce", **options)
        self.page = page = self.context.new_page()
        self.requests, self.complaints = [], []
        self.screen = page.get_by_role("status", name="Screen")
        page.on("request", lambda request: self.requests.append(request))
        page.on("pageerror", lambda error: self.complaints.append(str(error)))
        page.on("console", self._hear)

    def _hear(self, message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            self.complaints.append(message.text)

    def sign_in(self, user):
        self.page.goto(user.installation.url(f"/#token={user.token}"))

    def go(self, view):
        self.page.get_by_role("link", name=view).click()

    def press(self, name, within=None):
        (within or self.page).get_by_role("button", name=name, exact=True).click()

    def row(self, text):
        """The newest."""
        return self.page.locator("#mail-list > li", has_text=text).first

    def sees(self, text):
        expect(self.page.get_by_text(text).locator("visible=true").first).to_be_visible()
