"""Deliver queued pages: each at least once, under a stable id, one at a time for each device."""

import logging
import time
from collections.abc import Awaitable, Callable
from functools import partial
from itertools import chain, groupby, product
from operator import attrgetter
from typing import NamedTuple

import sqlalchemy as sql
from prometheus_client import Counter, Gauge, Histogram

from emailvalet.runtime import devices
from emailvalet.runtime.among import among
from emailvalet.runtime.devices import Device
from emailvalet.runtime.lanes import Lanes, record
from emailvalet.runtime.rounds import Rounds
from emailvalet.runtime.settings import Settings
from emailvalet.runtime.store import Row, Store, Transaction
from emailvalet.runtime.telemetry import note
from emailvalet.schemas.api import Page
from emailvalet.schemas.devices import DeviceKind
from emailvalet.services.pager_gateway import retries
from emailvalet.services.pager_gateway.channels import apprise, mail, ntfy, sms, webhook
from emailvalet.services.pager_gateway.channels.base import Line, Sessions, Undelivered
from emailvalet.services.pager_gateway.pager import Pager, open_pager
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

DELIVERIES = Counter("emailvalet_deliveries", "Attempts to deliver a page", ["kind", "outcome"])
BACKLOG = Gauge("emailvalet_pages_waiting", "Pages not yet delivered, in the whole installation")
LATENCY = Histogram(
    "emailvalet_page_seconds",
    "From a message's arrival, or a device's reply, to its page being delivered",
    buckets=(0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300, 3600),
)

_DELIVERIES = {key: DELIVERIES.labels(*key) for key in product(CHANNELS, ("delivered", "failed"))}

_NEXT = (
    pages.select()
    .where(among(pages.c.device, "devices"), pages.c.due <= sql.bindparam("now"))
    .order_by(pages.c.device, pages.c.due, pages.c.seq)
    .limit(sql.bindparam("most"))
)
_MARK = pages.update().values(status="delivered", due=None)
_DELIVERED = _MARK.where(among(pages.c.seq, "done"))
_FREE = sql.select(pages.c.seq).where(among(pages.c.seq, "done")).with_for_update(skip_locked=True)
_DELIVERED_IF_FREE = _MARK.where(pages.c.seq.in_(_FREE.correlate(None))).returning(pages.c.seq)
_WAITING = (
    sql.select(pages.c.device, sql.func.min(pages.c.user), sql.func.min(pages.c.due))
    .add_columns(sql.func.count())
    .where(pages.c.due.is_not(None))
    .group_by(pages.c.device)
)


class Round(NamedTuple):
    device: Device | None
    queue: list[Row]
    has_more: bool


class Courier:
    def __init__(self, store: Store, settings: Settings, owns: Callable[[str], bool]) -> None:
        self._store = store
        self._settings = settings
        self._owns = owns
        self._resting: dict[str, float] = {}  # so that new pages heed a Retry-After too
        self._rounds = Rounds[str, Round](lambda ids: store.read(partial(_next_rounds, ids)))
        self._receipts = Rounds(self._mark_delivered)
        self.sessions: Sessions = {}
        self.lanes = Lanes(self._due, self._deliver, seconds=0.5)

    async def line(self, device: Device) -> Line:
        return await Line.to(device, self._store, self._settings, self.sessions)

    async def _due(self) -> list[str]:
        rows = await self._store.read(lambda tx: tx.execute(_WAITING).all())
        BACKLOG.set(sum(count for *_, count in rows))
        return [device for device, user, due, _ in rows if due <= time.time() and self._owns(user)]

    async def _deliver(self, device: str) -> bool:
        found, queue, has_more = await self._rounds.ask(device)
        if not queue:
            return has_more
        if not self._owns(user := queue[0].user):
            return False
        if doubtful := [page for page in queue if retries.may_be_untimely(page, time.time())]:
            postpone = self.with_pager(user, partial(retries.await_decent_hour, doubtful))
            if await self._store.write(postpone, "redo"):
                return True
        line = await self.line(found) if found and found.enabled else None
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
        if done and (locked := await self._receipts.ask(done)):
            await record(self._store, lambda tx: tx.execute(_DELIVERED, {"done": locked}), "redo")
        if failure:
            note(logging.WARNING, "page not delivered", device=device, cause=str(failure))
            put_off = partial(retries.put_off, queue[len(done)], failure)
            await record(self._store, self.with_pager(user, put_off), "redo")
        return not failure and (len(done) < len(queue) or has_more)

    async def _mark_delivered(self, receipts: list[list[int]]) -> list[list[int]]:
        """Hand back the pages that are locked, as one user's lock must hold up no other's."""
        done = {"done": list(chain(*receipts))}
        marked = await record(
            self._store, lambda tx: set(tx.execute(_DELIVERED_IF_FREE, done).scalars()), "redo"
        )
        return [[seq for seq in receipt if seq not in marked] for receipt in receipts]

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
            _DELIVERIES[kind, "failed"].inc()
            raise
        _DELIVERIES[kind, "delivered"].inc()
        LATENCY.observe(time.time() - page.at)

    def with_pager(
        self, user: str, work: Callable[[Pager], object]
    ) -> Callable[[Transaction], object]:
        """A transaction's work on one user's pager. Any pages that it queues wake their lanes."""

        def run(tx: Transaction) -> object:
            with open_pager(tx, user, time.time(), self.lanes.wake) as pager:
                return work(pager)

        return run


def _next_rounds(ids: list[str], tx: Transaction) -> list[Round]:
    """A long queue can crowd out the devices after it. They ask again while it is busy."""
    most = ROUND + 2 * len(ids)
    rows = tx.execute(_NEXT, {"devices": ids, "now": time.time(), "most": most}).all()
    queues = {device: list(own) for device, own in groupby(rows, attrgetter("device"))}
    found = devices.load(tx, queues) if queues else {}
    rounds = []
    for id in ids:
        queue = queues.get(id, [])
        rounds.append(Round(found.get(id), queue[:ROUND], len(queue) > ROUND or len(rows) == most))
    return rounds
