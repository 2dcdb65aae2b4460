"""The one loop by which every service takes events from the log, each exactly once."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from functools import partial

import sqlalchemy as sql
from prometheus_client import Counter, Gauge
from pydantic import ValidationError

from emailvalet.failure import Failure
from emailvalet.runtime import accounts, codec
from emailvalet.runtime.among import among
from emailvalet.runtime.log import BATCH, Record
from emailvalet.runtime.service import Service, Turn
from emailvalet.runtime.store import Conflict, Outage, Transaction
from emailvalet.runtime.tables import dead_letters, handled, offsets
from emailvalet.runtime.telemetry import cause, note, surviving_outages
from emailvalet.schemas.events import AnyEvent, EventFailed, derive_id

ATTEMPTS = 3
MAX_DEAD_IN_A_ROW = 20
# A transaction costs as much as several events, so a busy service lets the next batch fill up.
BUSY = 12
LINGER_SECONDS = 0.05

HANDLED = Counter("emailvalet_events_handled", "Events taken from the log", ["service"])
DEAD = Counter("emailvalet_dead_letters", "Events that failed three times", ["service"])
LAG = Gauge("emailvalet_consumer_lag", "Events waiting on the log", ["service"])

_ADVANCE = (
    offsets.update()
    .where(
        offsets.c.service == sql.bindparam("name"),
        offsets.c.shard == sql.bindparam("place"),
        offsets.c.position == sql.bindparam("start"),
    )
    .values(position=sql.bindparam("end"))
)
_SEEN = sql.select(handled.c.event).where(
    handled.c.service == sql.bindparam("name"),
    among(handled.c.event, "ids"),
)


class Consumer:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._subscription = service.subscription
        # A restart is no reason to bury another run of them.
        recent = sql.select(sql.func.count()).where(
            dead_letters.c.service == service.name, dead_letters.c.stored > time.time() - 3600
        )
        with service.runtime.store.transaction(writes=False) as tx:
            self._dead_in_a_row: int = tx.execute(recent).scalar_one()
        self._handled = HANDLED.labels(service.name)
        self._dead = DEAD.labels(service.name)
        LAG.labels(service.name).set_function(service.subscription.lag)

    async def run(self) -> None:
        while True:
            async with surviving_outages():
                try:
                    if records := await self._subscription.poll():
                        await self._take(records)
                    if BUSY <= len(records) < BATCH:
                        await asyncio.sleep(LINGER_SECONDS)
                except Conflict:
                    self._subscription.rewind()
                except Outage:
                    self._subscription.rewind()
                    raise

    async def _take(self, records: Sequence[Record]) -> None:
        """Try the batch whole. If it fails, find the culprit by going one at a time."""
        error = None
        for _ in range(ATTEMPTS if len(records) == 1 else 1):
            if not (error := await self._attempt(partial(self._commit, records))):
                self._handled.inc(len(records))
                self._dead_in_a_row = 0
                return
        if len(records) > 1:
            for record in records:
                await self._take([record])
        elif error:
            await self._give_up(records[0], cause(error))

    async def _attempt(self, work: Callable[[Transaction], object]) -> Exception | None:
        try:
            await self._service.runtime.store.write(work, "redo")
        except Exception as error:
            self._service.forget()
            if isinstance(error, Conflict | Outage):  # neither is the event's fault
                raise
            return error
        return None

    def _commit(self, records: Sequence[Record], tx: Transaction) -> None:
        """The steps of docs/architecture.md, in one transaction."""
        # 1. Advance the offsets, unless another process already has.
        self._advance(tx, records)
        # 2. Skip the events that were handled before, and those of users who have been erased.
        events = [codec.load(record.value) for record in records]
        users = accounts.load(tx, {event.user for event in events})
        batch: dict[str, Turn] = {}
        for event in self._unseen(tx, [event for event in events if event.user in users]):
            batch.setdefault(event.user, Turn(users[event.user], [])).events.append(event)
        # 3. Change state, and 4. write outgoing events to the outbox.
        if batch:
            self._service.handle(tx, batch)

    def _advance(self, tx: Transaction, records: Sequence[Record]) -> None:
        starts = {record.shard: record.start for record in reversed(records)}
        ends = {record.shard: record.end for record in records}
        for shard, end in sorted(ends.items()):
            move = {"name": self._service.name, "place": shard, "start": starts[shard], "end": end}
            if not tx.execute(_ADVANCE, move).rowcount:
                raise Conflict

    def _unseen(self, tx: Transaction, events: list[AnyEvent]) -> list[AnyEvent]:
        name = self._service.name
        seen = set(tx.execute(_SEEN, {"name": name, "ids": [e.id for e in events]}).scalars())
        unseen = []
        for event in events:
            if event.id not in seen:
                seen.add(event.id)
                unseen.append(event)
                tx.add(handled, service=name, event=event.id, user=event.user, stored=time.time())
        return unseen

    async def _give_up(self, record: Record, why: str) -> None:
        name = self._service.name
        if self._dead_in_a_row >= MAX_DEAD_IN_A_ROW:
            raise Failure(f"{name} stopped after {MAX_DEAD_IN_A_ROW} dead letters in a row: {why}")
        try:
            event = codec.load(record.value)
        except ValidationError:
            event = None
        letter = EventFailed(
            id=derive_id("failed", name, record.shard, str(record.end), record.value),
            user=event.user if event else "",
            at=time.time(),
            service=name,
            cause=why,
            event=record.value.decode(errors="replace"),
        )

        def bury(tx: Transaction) -> None:
            self._advance(tx, [record])
            tx.publish(letter)
            tx.add(
                dead_letters,
                id=letter.id,
                user=letter.user or None,
                service=name,
                cause=why,
                value=record.value,
                stored=letter.at,
            )

        def salvage(tx: Transaction) -> None:
            if not (event and self._unseen(tx, [event]) and self._service.salvage(tx, event)):
                raise LookupError("nothing to salvage")
            bury(tx)

        # One user's broken model must not stop everyone's mail, so what is salvaged doesn't count.
        if await self._attempt(salvage):
            await self._service.runtime.store.write(bury)
            self._dead_in_a_row += 1
        self._dead.inc()
        note(logging.ERROR, "dead letter", service=name, id=letter.id, cause=why)
