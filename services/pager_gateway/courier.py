"""Deliver queued pages: each at least once, under a stable id, one at a time for each device."""

import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from itertools import product

import aiohttp
import sqlalchemy as sql
from prometheus_client import Counter, Gauge, Histogram

from emailvalet.runtime import accounts, devices
from emailvalet.runtime.devices import Device
from emailvalet.runtime.lanes import Lanes, record
from emailvalet.runtime.settings import Settings
from emailvalet.runtime.store import Row, Store, Transaction
from emailvalet.runtime.telemetry import note
from emailvalet.schemas.api import Page
from emailvalet.schemas.devices import DeviceKind
from emailvalet.services.pager_gateway import layout, rules
from emailvalet.services.pager_gateway.channels import apprise, mail, ntfy, sms, webhook
from emailvalet.services.pager_gateway.channels.base import Line, Undelivered
from emailvalet.services.pager_gateway.pager import Pager, screen_of
from emailvalet.services.pager_gateway.tables import pages

CHANNELS: dict[DeviceKind, Callable[[Line, str, Page], Awaitable[None]]] = {
    "webhook": webhook.send,
    "ntfy": ntfy.send,
    "sms": sms.send,
    "email": mail.send,
    "apprise": apprise.send,
}
ROUND = 50
ROUND_SECONDS = 1.0  # so that a slow device's pages are recorded, and cancelled, in good time
ATTEMPTS_BEFORE_FALLBACK = 3
MAX_BACK_OFF_SECONDS = 300.0
MAX_ATTEMPTS = 300  # about a day
FRESH_SECONDS = 60.0

DELIVERIES = Counter("emailvalet_deliveries", "Attempts to deliver a page", ["kind", "outcome"])
BACKLOG = Gauge("emailvalet_pages_waiting", "Pages not yet delivered, in the whole installation")
LATENCY = Histogram(
    "emailvalet_page_seconds",
    "From a message's arrival, or a device's reply, to its page being delivered",
    buckets=(0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300, 3600),
)

for _kind, _outcome in product(CHANNELS, ("delivered", "failed")):
    DELIVERIES.labels(_kind, _outcome)

_OF_DEVICE = pages.c.device == sql.bindparam("line")
_NEXT = (
    pages.select()
    .where(_OF_DEVICE, pages.c.due <= sql.bindparam("now"))
    .order_by(pages.c.due, pages.c.seq)
    .limit(ROUND)
)
_DELIVERED = (
    pages.update()
    .where(pages.c.seq.in_(sql.bindparam("done", expanding=True)))
    .values(status="delivered", due=None)
)
_WAITING = (
    sql.select(pages.c.device, sql.func.min(pages.c.user), sql.func.min(pages.c.due))
    .add_columns(sql.func.count())
    .where(pages.c.due.is_not(None))
    .group_by(pages.c.device)
)


class Courier:
    def __init__(self, store: Store, settings: Settings, owns: Callable[[str], bool]) -> None:
        self._store = store
        self._settings = settings
        self._owns = owns
        self._resting: dict[str, float] = {}  # so that new pages heed a Retry-After too
        self.sessions: dict[bool, aiohttp.ClientSession] = {}
        self.lanes = Lanes(self._due, self._deliver, seconds=0.5)

    def line(self, tx: Transaction, device: Device) -> Line:
        is_mail = device.kind == "email"
        own = accounts.get(tx, device.user).profile.addresses[0] if is_mail else ""
        http = self.sessions[device.trusted]
        return Line(device, device.secrets(tx.vault), own, self._settings, http)

    async def _due(self) -> list[str]:
        rows = await self._store.read(lambda tx: tx.execute(_WAITING).all())
        BACKLOG.set(sum(count for *_, count in rows))
        return [device for device, user, due, _ in rows if due <= time.time() and self._owns(user)]

    async def _deliver(self, device: str) -> bool:
        line, queue = await self._store.read(partial(self._next_round, device))
        if not queue or not self._owns(queue[0].user):
            return False
        if doubtful := list(filter(_may_be_untimely, queue)):
            is_changed = await self._store.write(partial(self._await_decent_hour, doubtful), "redo")
            if is_changed:
                return True
        done: list[int] = []
        failure = None
        deadline = time.time() + ROUND_SECONDS
        try:
            for page in queue:
                await self._send(line, page)
                done.append(page.seq)
                if self.lanes.stopping or time.time() > deadline:
                    break
        except Undelivered as error:
            failure = error
        if done:
            await record(self._store, lambda tx: tx.execute(_DELIVERED, {"done": done}), "redo")
        if failure:
            note(logging.WARNING, "page not delivered", device=device, cause=str(failure))
            await record(self._store, partial(self._put_off, queue[len(done)], failure), "redo")
        return not failure and (len(done) < len(queue) or len(queue) == ROUND)

    def _next_round(self, device_id: str, tx: Transaction) -> tuple[Line | None, list[Row]]:
        queue = list(tx.execute(_NEXT, {"line": device_id, "now": time.time()}))
        device = devices.get(tx, device_id) if queue else None
        return self.line(tx, device) if device and device.enabled else None, queue

    async def _send(self, line: Line | None, page: Row) -> None:
        if not line:
            raise Undelivered("it was removed or switched off", is_gone=True)
        if (wait := self._resting.get(line.device.id, 0.0) - time.time()) > 0:
            raise Undelivered("it asked for a pause", retry_after=wait)
        kind = line.device.kind
        content = Page(message=page.message, code=str(page.code or ""), text=page.text)
        try:
            await CHANNELS[kind](line, page.id, content)
        except Undelivered as failure:
            if failure.retry_after:
                self._resting[line.device.id] = time.time() + failure.retry_after
            DELIVERIES.labels(kind, "failed").inc()
            raise
        DELIVERIES.labels(kind, "delivered").inc()
        LATENCY.observe(time.time() - page.at)

    def _await_decent_hour(self, queue: list[Row], tx: Transaction) -> bool:
        """A device that comes back in the night must not wake the user with the evening's mail."""
        is_any_put_off = False
        with Pager.open(tx, accounts.get(tx, queue[0].user), time.time(), self.lanes.wake) as pager:
            for page in queue:
                mail = pager.find(page.code) if page.code else None
                case = replace(
                    pager.situation(sender=mail.address if mail else ""), is_capped=False
                )
                rule, outcome = rules.judge(case)
                if rule in rules.DEFERRING:
                    this = pages.update().where(pages.c.seq == page.seq, pages.c.due.is_not(None))
                    tx.execute(this.values(due=outcome.until))
                    is_any_put_off = True
        return is_any_put_off

    def _put_off(self, page: Row, failure: Undelivered, tx: Transaction) -> None:
        now = time.time()
        waiting = (pages.c.device == page.device) & pages.c.due.is_not(None)
        attempts = page.attempts + 1
        if failure.is_gone:
            devices.switch(tx, page.device, enabled=False)
        with Pager.open(tx, accounts.get(tx, page.user), now, self.lanes.wake) as pager:
            # The page goes to the back of the queue, in case the fault is its own.
            back_off = min(2 ** (attempts - 1), MAX_BACK_OFF_SECONDS)
            again = now + max(back_off, failure.retry_after)
            this = pages.update().where(waiting, pages.c.seq == page.seq)
            tx.execute(this.values(attempts=attempts, due=again))
            if failure.retry_after:
                tx.execute(pages.update().where(waiting, pages.c.due < again).values(due=again))
            if failure.is_gone or failure.retry_after > 60 or attempts >= ATTEMPTS_BEFORE_FALLBACK:
                _fall_back(pager, page.device, waiting, again)
            if failure.is_gone:
                tx.execute(pages.update().where(waiting).values(status="failed", due=None))
            elif attempts >= MAX_ATTEMPTS:
                tx.execute(this.values(status="failed", due=None))


def _may_be_untimely(page: Row) -> bool:
    """The rules have just judged a fresh page of mail, and a reply is never unwelcome."""
    is_late = page.attempts or time.time() - page.at > FRESH_SECONDS
    return bool(page.kind == "notice" or (page.kind != "reply" and is_late))


def _fall_back(pager: Pager, failing: str, waiting: sql.ColumnElement[bool], again: float) -> None:
    """Move a device's queue to the user's next device, laid out for that one's screen."""
    order = [device.id for device in pager.pushed]
    place = order.index(failing) + 1 if failing in order else 0
    if order in ([], [failing]):
        return
    successor = pager.pushed[place % len(order)]
    due = pager.now if place < len(order) else again  # all have failed: back off, and start over
    screen = screen_of(successor)
    for page in pager.tx.execute(pages.select().where(waiting, pages.c.kind != "reply")).all():
        if page.code and (message := pager.message(page.code)):
            sheet = layout.first_page(screen, page.code, message, page.kind == "forward")
        else:
            sheet = layout.note(screen, page.text)
        moved = {"device": successor.id, "due": due, **sheet._asdict()}
        pager.tx.execute(pages.update().where(pages.c.seq == page.seq).values(moved))
    pager.wake(successor.id)
