"""The database, SQLite or PostgreSQL, behind one way of running a transaction."""

import asyncio
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sql
from sqlalchemy import exc
from sqlalchemy.dialects import postgresql, sqlite

from emailvalet.failure import Failure
from emailvalet.runtime import migrations
from emailvalet.runtime.settings import Settings
from emailvalet.runtime.tables import outbox
from emailvalet.runtime.vault import Vault
from emailvalet.schemas.events import EVENTS, AnyEvent

T = TypeVar("T")
Row = sql.Row[*tuple[Any, ...]]
CONNECTIONS = 8


class Outage(Failure):
    """The database or the log can't be used just now. Callers wait, or answer 503."""


class Conflict(Exception):
    """Another process changed what this one had in memory. Reload, and try again."""


class Transaction:
    """Commits everything or nothing."""

    def __init__(self, connection: sql.Connection, vault: Vault) -> None:
        self.vault = vault
        self._connection = connection
        self._new_rows: dict[sql.Table, list[dict[str, Any]]] = defaultdict(list)
        self.topics: set[str] = set()
        self.after_commit: list[Callable[[], object]] = []

    def add(self, table: sql.Table, /, **row: Any) -> None:
        """Insert a row, together with others of its table. Give the same columns each time."""
        self._new_rows[table].append(row)

    def add_if_absent(self, table: sql.Table, /, **row: Any) -> bool:
        statement = _insert_if_absent(table, self._connection.dialect.name)
        return self.execute(statement, row).first() is not None

    def publish(self, event: AnyEvent) -> None:
        self.add(outbox, topic=event.topic, user=event.user, value=EVENTS.dump_json(event))
        self.topics.add(event.topic)

    def execute(
        self, statement: sql.Executable, values: Mapping[str, Any] | None = None
    ) -> sql.CursorResult[*tuple[Any, ...]]:
        self.flush()
        return self._connection.execute(statement, values)

    def freeze(self) -> None:
        """See the database as of one moment, as SQLite always does. Call it before all else."""
        if self._connection.dialect.name == "postgresql":
            self.execute(sql.text("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"))
            self.execute(sql.text("SET LOCAL idle_in_transaction_session_timeout = 0"))

    def flush(self) -> None:
        for table, rows in self._new_rows.items():
            self._connection.execute(_insert(table), rows)
        self._new_rows.clear()


@cache  # a statement that is reused skips most of SQLAlchemy's work
def _insert(table: sql.Table) -> sql.Insert:
    return table.insert().inline()


@cache
def _insert_if_absent(table: sql.Table, dialect: str) -> sql.Executable:
    insert = sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)
    return insert.on_conflict_do_nothing().returning(*table.primary_key)


class Store:
    """Opens the database that the settings name, and brings its tables up to date."""

    def __init__(self, settings: Settings) -> None:
        self.on_publish: Callable[[set[str]], None] = lambda topics: None
        if settings.database:
            self._engine = _postgresql(settings.database.get_secret_value())
            self._threads: ThreadPoolExecutor | None = ThreadPoolExecutor(CONNECTIONS)
        else:
            self._engine = _sqlite(settings.data)
            # SQLite answers in microseconds, less than it costs to hand the work to a thread.
            self._threads = None
        with self._connect(writes=True) as connection:
            migrations.upgrade(connection)
            self.vault = Vault(settings, connection)

    @contextmanager
    def transaction(self, writes: bool = True) -> Iterator[Transaction]:
        """For commands. A server uses `read` and `write`."""
        with self._connect(writes) as connection:
            tx = Transaction(connection, self.vault)
            yield tx
            tx.flush()

    async def read(self, work: Callable[[Transaction], T]) -> T:
        return (await self._run(work, writes=False))[0]

    async def write(self, work: Callable[[Transaction], T]) -> T:
        """When this returns, the changes are on disk."""
        result, tx = await self._run(work, writes=True)
        if tx.topics:
            self.on_publish(tx.topics)
        for callback in tx.after_commit:
            callback()
        return result

    def scrub(self) -> None:
        """Leave nothing of deleted rows in SQLite's files. PostgreSQL's autovacuum does its own."""
        if not self._threads:
            with self._engine.connect() as connection:
                connection.exec_driver_sql("VACUUM")
                if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                    raise Outage("the database is too busy to be cleaned: run this again")

    def close(self) -> None:
        if self._threads:
            self._threads.shutdown(cancel_futures=True)
        self._engine.dispose()

    async def _run(self, work: Callable[[Transaction], T], writes: bool) -> tuple[T, Transaction]:
        def run() -> tuple[T, Transaction]:
            with self.transaction(writes) as tx:
                return work(tx), tx

        if self._threads:
            return await asyncio.get_running_loop().run_in_executor(self._threads, run)
        return run()

    @contextmanager
    def _connect(self, writes: bool) -> Iterator[sql.Connection]:
        try:
            with self._engine.begin() as connection:
                if not self._threads:
                    # A SQLite transaction that starts by reading can't wait for the write lock.
                    connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")
                yield connection
        except exc.DBAPIError as error:
            is_damaged = type(error.orig) is sqlite3.DatabaseError
            is_down = error.connection_invalidated or isinstance(error, exc.OperationalError)
            if not (is_down or is_damaged):
                raise
            cause = str(error.orig).partition("\n")[0]
            raise Outage(f"the database is unavailable: {cause}") from None


def _sqlite(folder: Path) -> sql.Engine:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.chmod(0o700)
    file = folder / "emailvalet.db"
    if not file.exists():  # closing a file would release this process's SQLite locks on it
        file.touch(mode=0o600)

    def connect() -> sqlite3.Connection:
        connection = sqlite3.connect(file, timeout=10, isolation_level=None)
        connection.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;"
            "PRAGMA secure_delete = FAST; PRAGMA cache_size = -32000;"
            "PRAGMA journal_size_limit = 16000000"
        )
        return connection

    return sql.create_engine(
        "sqlite://", creator=connect, poolclass=sql.StaticPool, hide_parameters=True
    )


def _postgresql(address: str) -> sql.Engine:
    try:
        url = sql.make_url(address)
    except (exc.ArgumentError, ValueError):
        url = None
    if not url or url.get_backend_name() not in ("postgresql", "postgres"):
        raise Failure("the database must be a URL like postgresql://user:password@host/name")
    return sql.create_engine(
        url.set(drivername="postgresql+psycopg"),
        pool_size=CONNECTIONS,
        hide_parameters=True,
        connect_args={
            "connect_timeout": 5,
            "tcp_user_timeout": 20_000,
            # A frozen process must not keep its locks from the replica that takes over.
            "options": "-c idle_in_transaction_session_timeout=12s",
        },
    )
