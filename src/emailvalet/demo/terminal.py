"""The pager, in a terminal: pages are printed as they arrive, and typed lines are commands."""

import asyncio
import os
import signal
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import suppress

import sqlalchemy as sql
from wcwidth import wcswidth

from emailvalet.runtime.store import Row, Store, Transaction
from emailvalet.services.pager_gateway import rules
from emailvalet.services.pager_gateway.screen import Screen
from emailvalet.services.pager_gateway.tables import messages, pages

SCREEN = Screen()
LINE = Screen(columns=79)
_PLAIN_BOX = str.maketrans("╭╮╰╯─│", "++++-|")


def say(*lines: str) -> None:
    """A terminal that is not set to UTF-8 gets the nearest that it can show."""
    text, encoding = "\n".join(lines), sys.stdout.encoding
    if not encoding.lower().startswith("utf"):
        text = text.translate(_PLAIN_BOX).encode(encoding, "replace").decode(encoding)
    print(text, flush=True)


def framed(text: str) -> list[str]:
    edge = "─" * (SCREEN.columns + 2)
    lines = (line + " " * (SCREEN.columns - wcswidth(line)) for line in text.split("\n"))
    return [f"  ╭{edge}╮", *(f"  │ {line} │" for line in lines), f"  ╰{edge}╯"]


class Printer:
    """Prints what has happened since it was made. The demo has one user, so all rows are theirs."""

    def __init__(self, store: Store) -> None:
        self._store = store
        with store.transaction(writes=False) as tx:
            self.last_code = tx.execute(sql.select(sql.func.max(messages.c.code))).scalar() or 0
            self._last_page = tx.execute(sql.select(sql.func.max(pages.c.seq))).scalar() or 0

    async def catch_up(self) -> int:
        """Return how many pages were new."""
        mail, sheets = await self._store.read(self._news)
        for one in mail:
            self.last_code = one.code
            facts = f"#{one.code} {one.score:4.0%} {rules.VERDICTS[one.rule]}"
            say(LINE.clip(f"{facts}: {one.sender}, {one.subject}"))
        for page in sheets:
            self._last_page = page.seq
            say(*framed(page.text))
        return len(sheets)

    def _news(self, tx: Transaction) -> tuple[list[Row], list[Row]]:
        mail = messages.select().where(messages.c.code > self.last_code).order_by(messages.c.code)
        sheets = pages.select().where(pages.c.seq > self._last_page).order_by(pages.c.seq)
        return list(tx.execute(mail)), list(tx.execute(sheets))


async def typed_lines() -> AsyncIterator[str]:
    """From a thread, because the event loop would leave the terminal non-blocking."""
    loop, lines = asyncio.get_running_loop(), asyncio.Queue[str]()

    def read() -> None:
        with suppress(OSError, RuntimeError):  # there is no keyboard, or the demo has ended
            while chunk := os.read(0, 4096):  # `sys.stdin` has a lock that would block the exit
                for line in chunk.decode(errors="replace").splitlines():
                    loop.call_soon_threadsafe(lines.put_nowait, line)

    signal.signal(signal.SIGTTIN, signal.SIG_IGN)  # or reading would stop a background job
    threading.Thread(target=read, daemon=True).start()
    while True:
        if line := (await lines.get()).strip():
            yield line
