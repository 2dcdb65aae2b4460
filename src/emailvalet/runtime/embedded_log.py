"""The log of a single process: the outbox table, read in place."""

import asyncio
import fcntl
import sqlite3
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import sqlalchemy as sql

from emailvalet.failure import Failure
from emailvalet.runtime.databases import SQLite
from emailvalet.runtime.log import BATCH, Log, Outgoing, Record, Subscription, stored_offset
from emailvalet.runtime.store import Outage, Store, Transaction
from emailvalet.runtime.tables import offsets, outbox
from emailvalet.runtime.telemetry import surviving_outages
from emailvalet.schemas.events import Topic

SHARD = "embedded"
TRIM_SECONDS = 1.0
NO_LIMIT = 2**63 - 1

_LAST = sql.select(sql.func.max(outbox.c.seq))


class EmbeddedLog(Log):
    def __init__(self, store: Store, folder: Path) -> None:
        super().__init__(store)
        assert isinstance(store.database, SQLite)
        self._database = store.database
        self._syncer = ThreadPoolExecutor(1)  # so that no other slow work can hold up mail
        self._subscriptions: list[_Reader] = []
        self._lock = (folder / "server.lock").open("w")
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._lock.close()
            raise Failure(f"another server is already using {folder}") from None
        store.on_publish = self._announce

    def subscribe(self, service: str, topics: Collection[Topic], is_urgent: bool) -> Subscription:
        self._subscriptions.append(_Reader(self.store, service, topics))
        return self._subscriptions[-1]

    async def check(self) -> None:
        """It is as reachable as the store."""

    def close(self) -> None:
        self._syncer.shutdown()
        self._lock.close()

    def _announce(self, topics: set[str]) -> None:
        for reader in self._subscriptions:
            if not topics.isdisjoint(reader.topics):
                reader.grew.set()

    async def _append(self, records: Sequence[Outgoing]) -> None:
        """Readers work on while the disk does, but short of what a power cut could take back."""

        def append(tx: Transaction) -> None:
            last = tx.execute(_LAST).scalar() or 0
            for reader in self._subscriptions:
                reader.limit = min(reader.limit, last)
            for record in records:
                tx.add(outbox, **record._asdict())

        try:
            await self.store.write(append, "redo")
        finally:
            await self._sync()
        self._announce({record.topic for record in records})

    async def _sync(self) -> None:
        try:
            await asyncio.wrap_future(self._syncer.submit(self._database.sync))
        except (OSError, sqlite3.Error) as error:
            raise Outage(f"the database is unavailable: {error}") from None
        for reader in self._subscriptions:
            reader.lift_limit()

    async def _empty_outbox(self) -> None:
        needed = sql.or_(sql.false(), *(reader.unhandled for reader in self._subscriptions))
        trim = outbox.delete().where(~needed)
        while True:
            await asyncio.sleep(TRIM_SECONDS)
            async with surviving_outages():
                await self.store.write(lambda tx: tx.execute(trim), "redo")
            await asyncio.to_thread(self._database.checkpoint)
            for reader in self._subscriptions:  # a command may have published something
                reader.grew.set()


class _Reader(Subscription):
    """All of a service's topics share one offset, so it sees them in the order of writing."""

    ready = True

    def __init__(self, store: Store, service: str, topics: Collection[Topic]) -> None:
        self.topics = topics
        self.grew = asyncio.Event()
        self.limit = NO_LIMIT
        self._was_limited = False
        self._store = store
        self._service = service
        self._position: int | None = None
        mine = sql.or_(*(outbox.c.topic == topic for topic in topics))
        stored = sql.select(offsets.c.position).filter_by(service=service, shard=SHARD)
        self.unhandled = mine & (outbox.c.seq > stored.scalar_subquery())
        self._next = (
            sql.select(outbox.c.seq, outbox.c.value)
            .where(mine, outbox.c.seq > sql.bindparam("position"))
            .where(outbox.c.seq <= sql.bindparam("last"))
            .order_by(outbox.c.seq)
            .limit(BATCH)
        )
        with store.transaction() as tx:  # before any trimming, which goes by the stored offsets
            self._stored(tx)
        self.rewind()

    async def poll(self) -> list[Record]:
        await asyncio.sleep(0)  # nothing else here yields while there is a backlog
        await self.grew.wait()
        self._was_limited = self.limit != NO_LIMIT
        records = await self._store.read(self._read)
        if len(records) < BATCH:
            self.grew.clear()
        return records

    def lift_limit(self) -> None:
        self.limit = NO_LIMIT
        if self._was_limited:
            self.grew.set()

    def rewind(self) -> None:
        self._position = None
        self.grew.set()

    def owns(self, user: str) -> bool:
        return True

    def lag(self) -> int:
        count = sql.select(sql.func.count()).where(self.unhandled)
        with self._store.transaction(writes=False) as tx:
            return int(tx.execute(count).scalar_one())

    async def close(self) -> None:
        """It holds nothing of its own."""

    def _stored(self, tx: Transaction) -> int:
        return stored_offset(tx, self._service, SHARD, first=0, topic_id="")[0]

    def _read(self, tx: Transaction) -> list[Record]:
        position = self._stored(tx) if self._position is None else self._position
        records = []
        for seq, value in tx.execute(self._next, {"position": position, "last": self.limit}):
            records.append(Record(SHARD, position, seq, value))
            position = seq
        self._position = position
        return records
