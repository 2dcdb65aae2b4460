"""How long the console takes to load for a user with a great deal of mail.

python -m benchmarks.console [--messages 100000]
"""

import argparse
import os
import time
from contextlib import closing
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory

from emailvalet.runtime import accounts
from emailvalet.runtime.retention import DAY
from emailvalet.services.pager_gateway.tables import messages, pages
from tests.console.visit import chromium, writing
from tests.support.installation import Installation

LOADS = 10
DAYS = 13  # so that all of the mail is within the two weeks of the charts
ROUTES = ("/v1/pages?limit=30", "/v1/mail?limit=30", "/v1/progress?days=14")
# The time from the start of navigation to the frame after the pager, list and figures are filled.
STOPWATCH = """
window.loaded = new Promise((resolve) => {
  new MutationObserver(() => {
    const parts = ["#mail-list li", "#figures dd", "#page-when:not(:empty)"];
    if (parts.every((part) => document.querySelector(part))) {
      requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
    }
  }).observe(document, { childList: true, subtree: true });
});
"""


def seed(installation, user, count):
    """Straight into the gateway's tables, with a page for every message as in training mode."""
    random, start = Random(0), time.time() - DAYS * DAY
    with writing(installation.data) as tx:
        owner = accounts.named(tx, user.name).id
        for code in range(1, count + 1):
            score = random.random() ** 4
            action = "forward" if score > 0.5 else "notify"
            row = {"user": owner, "code": code, "id": f"{code:032x}"}
            row["at"] = start + DAYS * DAY * code / count
            tx.add(
                messages,
                **row,
                sender="Ana Ruiz",
                address="ana@example.org",
                subject=f"A subject of about the usual length, number {code}",
                score=score,
                reasons=["sent only to you", "you often want this kind", "asks a question"],
                advice=action,
                action=action,
                rule="model",
                waiting=True,
                sign="read" if random.random() < score else "silence",
            )
            page = {"device": user.device, "kind": action, "message": row["id"], "attempts": 0}
            tx.add(pages, **row, **page, text="\n".join(["x" * 30] * 8), status="delivered")


def load(browser, user):
    """In a new profile each time, so nothing is cached."""
    with closing(browser.new_context()) as context:
        page = context.new_page()
        page.add_init_script(STOPWATCH)
        page.wait_for_timeout(1000)  # opening the window is the browser's work, not the page's
        page.goto(user.installation.url(f"/#token={user.token}"))
        return page.evaluate("window.loaded")


def ask(user, route):
    return user.call("GET", route).raise_for_status().elapsed.total_seconds() * 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=100_000)
    count = parser.parse_args().messages
    with TemporaryDirectory() as folder, Installation(Path(folder)) as installation:
        user = installation.add_user()
        seed(installation, user, count)
        installation.start()
        with chromium() as browser:
            times = {"Load in Chromium": [load(browser, user) for _ in range(LOADS)]}
        times |= {f"GET {route}": [ask(user, route) for _ in range(LOADS)] for route in ROUTES}
    print(
        f"{count:,} messages, {LOADS} tries, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}"
    )
    for name, taken in times.items():
        print(f"{name:<26} median {median(taken):4.0f} ms, slowest {max(taken):4.0f} ms")


if __name__ == "__main__":
    main()
