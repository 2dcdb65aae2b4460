"""Keeps each user's in-memory state, such as a model, durable without saving it whole each time."""

import struct
from collections import OrderedDict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import Generic, Protocol, Self, TypeVar

import sqlalchemy as sql

from emailvalet.runtime.among import among
from emailvalet.runtime.store import Conflict, Row, Transaction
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


_THEIRS = (journal.c.service == sql.bindparam("owner")) & among(journal.c.user, "users")
_READ = sql.select(journal).where(_THEIRS).order_by(journal.c.user, journal.c.version)
_ERASE = journal.delete().where(_THEIRS)
# A state that has never needed a snapshot is small, so many such can be read at once.
_SMALL = sql.select(journal.c.user).where(
    _THEIRS, journal.c.version == 1, journal.c.snapshot.is_(None)
)
_READ_SMALL = _READ.where(journal.c.user.in_(_SMALL.correlate(None)))
_ADVANCE = (
    states.update()
    .where(states.c.service == sql.bindparam("owner"), among(states.c.user, "users"))
    .values(version=states.c.version + 1)
    .returning(states.c.user, states.c.version)
)


class Memory(Generic[S]):
    """One service's states, loaded when first needed into a bounded cache."""

    def __init__(self, service: str, kind: type[S]) -> None:
        self._service = service
        self._kind = kind
        self._cache: OrderedDict[str, Loaded[S]] = OrderedDict()
        self._weight = 0

    def lend(self, tx: Transaction, users: Collection[str]) -> Iterator[tuple[str, S]]:
        """Each user's state in turn. If the transaction then fails, the caller must `forget`."""
        versions = self._claim(tx, users)
        for user, version in versions.items():
            if user in self._cache and self._cache[user].version != version:  # saved elsewhere
                self._take(user)
        missing = [user for user in users if user not in self._cache]
        rows = self._read(tx, _READ_SMALL, [user for user in missing if versions[user]])
        rows |= {user: [] for user in missing if not versions[user]}
        # Those in the cache go first, or the others would push them out.
        for user in sorted(users, key=lambda user: user not in self._cache):
            loaded = self._take(user) or (
                self._restore(rows.pop(user)) if user in rows else self.load(tx, user)
            )
            yield user, loaded.state
            self._store(tx, user, loaded)
            self._cache[user] = loaded
            self._weight += loaded.weight
            while self._weight > CACHE_BYTES and len(self._cache) > 1:
                self._take(next(iter(self._cache)))

    def forget(self) -> None:
        self._cache.clear()
        self._weight = 0

    def load(self, tx: Transaction, user: str) -> Loaded[S]:
        return self._restore(self._read(tx, _READ, [user]).get(user, []))

    def replace(self, tx: Transaction, user: str, loaded: Loaded[S]) -> None:
        """Raise `Conflict` if another process has saved this user's state since it was loaded."""
        tx.add_if_absent(states, service=self._service, user=user, version=0)  # a row to wait on
        if self._claim(tx, [user])[user] != loaded.version:
            raise Conflict
        self._store(tx, user, loaded, whole=True)

    def _take(self, user: str) -> Loaded[S] | None:
        if loaded := self._cache.pop(user, None):
            self._weight -= loaded.weight
        return loaded

    def _claim(self, tx: Transaction, users: Collection[str]) -> dict[str, int]:
        """Lock their states until the commit, and give the version that each stood at."""
        advanced = tx.execute(_ADVANCE, {"owner": self._service, "users": list(users)})
        versions = {user: version - 1 for user, version in advanced}
        for user in sorted(set(users) - versions.keys()):
            tx.add(states, service=self._service, user=user, version=1)
        return dict.fromkeys(users, 0) | versions

    def _read(
        self, tx: Transaction, query: sql.Executable, users: list[str]
    ) -> dict[str, list[Row]]:
        rows = tx.execute(query, {"owner": self._service, "users": users}) if users else ()
        return {user: list(own) for user, own in groupby(rows, attrgetter("user"))}

    def _restore(self, rows: list[Row]) -> Loaded[S]:
        snapshot = rows[0].snapshot if rows else None
        entries = b"".join(row.entries for row in rows)
        state = self._kind.restore(snapshot, _unpack(entries))
        version = rows[-1].version if rows else 0
        return Loaded(state, version, len(snapshot or b""), len(entries) + ROW_BYTES * len(rows))

    def _store(self, tx: Transaction, user: str, loaded: Loaded[S], whole: bool = False) -> None:
        entries = b"".join(_LENGTH.pack(len(entry)) + entry for entry in loaded.state.journal)
        loaded.state.journal.clear()
        loaded.version += 1
        loaded.journal_bytes += len(entries) + ROW_BYTES
        snapshot = None
        if whole or loaded.journal_bytes > max(MIN_JOURNAL_BYTES, loaded.snapshot_bytes):
            snapshot, entries = loaded.state.snapshot(), b""
            loaded.snapshot_bytes, loaded.journal_bytes = len(snapshot), 0
            tx.execute(_ERASE, {"owner": self._service, "users": [user]})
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
