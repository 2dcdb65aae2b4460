"""Keeps each user's in-memory state, such as a model, durable without saving it whole each time."""

import struct
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Generic, Protocol, Self, TypeVar

import sqlalchemy as sql

from emailvalet.runtime.store import Conflict, Transaction
from emailvalet.runtime.tables import journal, states

# Stored bytes. Loaded, a state takes several times as much, and an empty one is not free.
CACHE_BYTES = 64 * 1024 * 1024
STATE_OVERHEAD = 8 * 1024
# A journal may grow to the size of its snapshot, so the cost of snapshots per event stays flat.
MIN_JOURNAL_BYTES = 256 * 1024
ROW_BYTES = 100  # a row costs something even when it is empty

_LENGTH = struct.Struct("<I")


class Journaled(Protocol):
    journal: list[bytes]
    """Every change appends an entry. Whoever stores the entries clears the list."""

    def snapshot(self) -> bytes: ...

    @classmethod
    def restore(cls, snapshot: bytes | None, journal: Iterable[bytes]) -> Self: ...


S = TypeVar("S", bound=Journaled)


@dataclass(slots=True)
class Loaded(Generic[S]):
    state: S
    version: int
    snapshot_bytes: int
    journal_bytes: int

    @property
    def weight(self) -> int:
        return STATE_OVERHEAD + self.snapshot_bytes + self.journal_bytes


def _of_user(table: sql.Table) -> sql.ColumnElement[bool]:
    return (table.c.service == sql.bindparam("owner")) & (table.c.user == sql.bindparam("name"))


_READ = sql.select(journal).where(_of_user(journal)).order_by(journal.c.version)
_ERASE = journal.delete().where(_of_user(journal))
_ADVANCE = (
    states.update()
    .where(_of_user(states), states.c.version == sql.bindparam("expected"))
    .values(version=states.c.version + 1)
)


class Memory(Generic[S]):
    """One service's states, loaded when first needed into a bounded cache."""

    def __init__(self, service: str, kind: type[S]) -> None:
        self._service = service
        self._kind = kind
        self._cache: OrderedDict[str, Loaded[S]] = OrderedDict()
        self._weight = 0

    @contextmanager
    def open(self, tx: Transaction, user: str) -> Iterator[S]:
        """Lend a user's state. If the transaction then fails, the caller must `forget`."""
        if loaded := self._cache.pop(user, None):
            self._weight -= loaded.weight
        else:
            loaded = self.load(tx, user)
        yield loaded.state
        self.save(tx, user, loaded)
        self._cache[user] = loaded
        self._weight += loaded.weight
        while self._weight > CACHE_BYTES and len(self._cache) > 1:
            self._weight -= self._cache.popitem(last=False)[1].weight

    def forget(self) -> None:
        self._cache.clear()
        self._weight = 0

    def load(self, tx: Transaction, user: str) -> Loaded[S]:
        rows = tx.execute(_READ, {"owner": self._service, "name": user}).all()
        snapshot = rows[0].snapshot if rows else None
        entries = b"".join(row.entries for row in rows)
        state = self._kind.restore(snapshot, _unpack(entries))
        version = rows[-1].version if rows else 0
        return Loaded(state, version, len(snapshot or b""), len(entries) + ROW_BYTES * len(rows))

    def save(self, tx: Transaction, user: str, loaded: Loaded[S], whole: bool = False) -> None:
        """Raise `Conflict` if another process has saved this user's state since it was loaded."""
        key = {"owner": self._service, "name": user}
        if not (
            tx.execute(_ADVANCE, key | {"expected": loaded.version}).rowcount
            if loaded.version
            else tx.add_if_absent(states, service=self._service, user=user, version=1)
        ):
            raise Conflict
        entries = b"".join(_LENGTH.pack(len(entry)) + entry for entry in loaded.state.journal)
        loaded.state.journal.clear()
        loaded.version += 1
        loaded.journal_bytes += len(entries) + ROW_BYTES
        snapshot = None
        if whole or loaded.journal_bytes > max(MIN_JOURNAL_BYTES, loaded.snapshot_bytes):
            snapshot, entries = loaded.state.snapshot(), b""
            loaded.snapshot_bytes, loaded.journal_bytes = len(snapshot), 0
            tx.execute(_ERASE, key)
        tx.add(
            journal,
            service=self._service,
            user=user,
            version=loaded.version,
            snapshot=snapshot,
            entries=entries,
        )


def _unpack(entries: bytes) -> Iterator[bytes]:
    end = 0
    while end < len(entries):
        start = end + _LENGTH.size
        end = start + _LENGTH.unpack_from(entries, end)[0]
        yield entries[start:end]
