"""What differs between SQLite and PostgreSQL."""

import asyncio
import os
import sqlite3
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Literal, TypeVar

import sqlalchemy as sql
from sqlalchemy import exc

from emailvalet.failure import Failure

T = TypeVar("T")
Mode = Literal["read", "write", "redo"]
"""A "redo" writes only what would be worked out again from the log if a power cut lost it."""

CONNECTIONS = 8
_OUR_FILES = ("emailvalet.db", "secret.key", "server.lock")


class SQLite:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A folder that others use too, such as /tmp, is left as it is. Our files in it are private.
        if all(file.name.startswith(_OUR_FILES) for file in folder.iterdir()):
            folder.chmod(0o700)
        self._file = folder / "emailvalet.db"
        if not self._file.exists():  # closing a file would release this process's locks on it
            self._file.touch(mode=0o600)
        self._mode: Mode = "write"
        self._connection: sql.Connection | None = None
        self._wal: BinaryIO | None = None
        self._sync_failed = False
        self.engine = sql.create_engine(
            "sqlite://",
            creator=self._open,
            poolclass=sql.StaticPool,
            paramstyle="named",
            hide_parameters=True,
        )

    def _open(self) -> sqlite3.Connection:
        self._driver = sqlite3.connect(self._file, timeout=10, isolation_level=None)
        self._driver.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;"
            "PRAGMA secure_delete = FAST; PRAGMA cache_size = -16000;"
            "PRAGMA wal_autocheckpoint = 16000; PRAGMA journal_size_limit = 70000000"
        )
        self._mode, self._wal = "write", None
        return self._driver

    @contextmanager
    def begin(self, mode: Mode) -> Iterator[sql.Connection]:
        connection = self._connection = self._connection or self.engine.connect()
        with connection.begin():
            if mode not in ("read", self._mode):
                # The WAL keeps commits in order, so the next "write" also makes these durable.
                self._driver.execute(
                    f"PRAGMA synchronous = {'NORMAL' if mode == 'redo' else 'FULL'}"
                )
                self._mode = mode
            # A transaction that starts by reading can't wait for the write lock later.
            self._driver.execute("BEGIN" if mode == "read" else "BEGIN IMMEDIATE")
            yield connection

    async def run(self, work: Callable[[], T]) -> T:
        """SQLite answers in microseconds, less than it costs to hand the work to a thread."""
        return work()

    def sync(self) -> None:
        """Make every commit so far durable. From another thread, so that work can go on."""
        self._wal = self._wal or Path(f"{self._file}-wal").open("rb")  # noqa: SIM115
        if self._sync_failed:  # Linux won't try those pages again, so copy them out of the WAL
            with closing(sqlite3.connect(self._file)) as connection:
                if connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                    raise sqlite3.OperationalError("it is busy after a disk error")
        self._sync_failed = True
        os.fsync(self._wal.fileno())
        self._sync_failed = False

    def checkpoint(self) -> None:
        """From another thread, so that no commit has to. A second round catches up with writers."""
        with suppress(sqlite3.Error), closing(sqlite3.connect(self._file)) as connection:
            for _ in range(3):
                connection.execute("PRAGMA wal_checkpoint(PASSIVE)")

    def scrub(self) -> bool:
        """Leave nothing of deleted rows in the files. Say whether that could be done."""
        try:
            self._driver.execute("VACUUM")
            return not self._driver.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        except sqlite3.OperationalError:
            return False

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        if self._wal:
            self._wal.close()
        self.engine.dispose()


class PostgreSQL:
    def __init__(self, address: str) -> None:
        try:
            url = sql.make_url(address)
        except (exc.ArgumentError, ValueError):
            url = None
        if not url or url.get_backend_name() not in ("postgresql", "postgres"):
            raise Failure("the database must be a URL like postgresql://user:password@host/name")
        self._threads = ThreadPoolExecutor(CONNECTIONS)
        self.engine = sql.create_engine(
            url.set(drivername="postgresql+psycopg"),
            pool_size=CONNECTIONS,
            hide_parameters=True,
            connect_args={
                "connect_timeout": 5,
                "tcp_user_timeout": 20_000,
                # That timeout counts only while something sent is unanswered, so keep probing.
                "keepalives_idle": 10,
                "keepalives_interval": 5,
                # After a failover, a standby's refusals must not pass for faults in the events.
                "target_session_attrs": "read-write",
                # A frozen process must not keep its locks from the replica that takes over.
                "options": "-c idle_in_transaction_session_timeout=12s",
            },
        )

    @contextmanager
    def begin(self, mode: Mode) -> Iterator[sql.Connection]:
        """Every commit is durable, since Kafka may hear of it at once."""
        with self.engine.begin() as connection:
            yield connection

    async def run(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, work)

    def scrub(self) -> bool:
        """Autovacuum reuses the space of deleted rows."""
        return True

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        self.engine.dispose()
