"""What a service sees of the log, whether that is a SQLite table or Kafka."""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

import sqlalchemy as sql
from prometheus_client import Gauge

from emailvalet.runtime import codec
from emailvalet.runtime.rounds import Rounds
from emailvalet.runtime.store import Outage, Store, Transaction
from emailvalet.runtime.tables import dead_letters, offsets, outbox
from emailvalet.runtime.telemetry import note, surviving_outages
from emailvalet.schemas.events import AnyEvent, Topic

BATCH = 200
MAX_PENDING_BYTES = 64 * 1024 * 1024

OUTBOX = Gauge("emailvalet_outbox_rows", "Events in the outbox, in the whole installation")
DEAD = Gauge(
    "emailvalet_dead_letters_kept", "Dead letters not yet retried, in the whole installation"
)
_COUNTS = sql.select(
    *(sql.select(sql.func.count()).select_from(t).scalar_subquery() for t in (outbox, dead_letters))
)


class Outgoing(NamedTuple):
    topic: str
    user: str
    value: bytes


class Record(NamedTuple):
    """Handling it moves the stored offset of `shard` from `start` to `end`."""

    shard: str
    start: int
    end: int
    value: bytes


class Subscription(ABC):
    """One process's share of a service's topics. It starts from the stored offsets."""

    ready = False

    @abstractmethod
    async def poll(self) -> list[Record]:
        """Wait briefly for the next records. Each user's come in the order of their topic."""

    @abstractmethod
    def rewind(self) -> None:
        """Make the next poll start from the stored offsets again."""

    @abstractmethod
    def owns(self, user: str) -> bool:
        """Whether this process gets the user's events. Around a rebalance, two may think so."""

    @abstractmethod
    def lag(self) -> int:
        """About how many records are still to be polled."""

    @abstractmethod
    async def close(self) -> None: ...


def stored_offset(
    tx: Transaction, service: str, shard: str, first: int, topic_id: str
) -> tuple[int, str]:
    """Where a service stands in a shard, and in which topic. A new one stands at `first`."""
    tx.add_if_absent(offsets, service=service, shard=shard, position=first, topic_id=topic_id)
    mine = sql.select(offsets).where(offsets.c.service == service, offsets.c.shard == shard)
    row = tx.execute(mine).one()
    return row.position, row.topic_id


class Allowance:
    """A bound on the bytes held in memory for requests that are still unanswered."""

    def __init__(self, limit: int) -> None:
        self._left = limit

    @contextmanager
    def share(self) -> Iterator[Callable[[int], None]]:
        """Give a function that takes bytes, all of which are returned when the block ends."""
        taken = 0

        def take(size: int) -> None:
            nonlocal taken
            if size > self._left:
                raise Outage("too much mail is waiting to be stored")
            self._left -= size
            taken += size

        try:
            yield take
        finally:
            self._left += taken


class Log(ABC):
    def __init__(self, store: Store) -> None:
        self.store = store
        self._appends = Rounds(self._append_round)
        self._allowance = Allowance(MAX_PENDING_BYTES)

    async def publish(self, event: AnyEvent) -> None:
        """Return once the event is durable, or raise `Outage`. Consumers use the transaction's."""
        record = Outgoing(event.topic, event.user, codec.dump(event))
        with self._allowance.share() as take:
            take(len(record.value))
            await self._appends.ask(record)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._empty_outbox())
            while True:
                async with surviving_outages():
                    waiting, dead = await self.store.read(lambda tx: tx.execute(_COUNTS).one())
                    OUTBOX.set(waiting)
                    DEAD.set(dead)
                await asyncio.sleep(5)

    async def _append_round(self, records: list[Outgoing]) -> list[None]:
        try:
            await self._append(records)
        except Outage as outage:
            note(logging.WARNING, "refusing events", cause=str(outage))
            raise
        return [None] * len(records)

    @abstractmethod
    def subscribe(
        self, service: str, topics: Collection[Topic], is_urgent: bool
    ) -> Subscription: ...

    @abstractmethod
    async def check(self) -> None:
        """Raise `Outage` unless the log can be reached."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    async def _append(self, records: Sequence[Outgoing]) -> None: ...

    @abstractmethod
    async def _empty_outbox(self) -> None:
        """For ever, remove the rows of the outbox that are no longer needed there."""


async def wait(event: asyncio.Event, seconds: float) -> bool:
    """Wait for an event, for a limited time, and clear it."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    happened = event.is_set()
    event.clear()
    return happened
