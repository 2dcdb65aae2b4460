"""The database, SQLite or PostgreSQL, behind one way of running a transaction."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, lru_cache
from importlib import import_module
from itertools import product
from typing import Any, TypeVar

import sqlalchemy as sql
from sqlalchemy import exc

from emailvalet.failure import Failure
from emailvalet.runtime import codec, migrations
from emailvalet.runtime.databases import Mode, PostgreSQL, SQLite
from emailvalet.runtime.settings import Settings
from emailvalet.runtime.tables import outbox
from emailvalet.runtime.vault import Vault
from emailvalet.schemas.events import AnyEvent

T = TypeVar("T")
Row = sql.Row[*tuple[Any, ...]]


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
        self._changes: dict[sql.Update, list[dict[str, Any]]] = defaultdict(list)
        self.topics: set[str] = set()
        self.after_commit: list[Callable[[], object]] = []

    def add(self, table: sql.Table, /, **row: Any) -> None:
        """Insert a row, together with others of its table. Give the same columns each time."""
        self._new_rows[table].append(row)

    def change(self, statement: sql.Update, /, **values: Any) -> None:
        """Run an update together with others of its statement, after any rows that were added."""
        self._changes[statement].append(values)

    def add_if_absent(self, table: sql.Table, /, **row: Any) -> bool:
        statement = _insert_if_absent(table, self._connection.dialect.name)
        return self.execute(statement, row).first() is not None

    def publish(self, event: AnyEvent) -> None:
        self.add(outbox, topic=event.topic, user=event.user, value=codec.dump(event))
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
            text, encoders = _insert(table, tuple(rows[0]), self._connection.dialect)
            for row, (name, encode) in product(rows, encoders):
                row[name] = encode(row[name])
            self._connection.exec_driver_sql(text, rows)
        for statement, changes in self._changes.items():
            self._connection.execute(statement, changes)
        self._new_rows.clear()
        self._changes.clear()


@lru_cache(maxsize=100)
def _insert(
    table: sql.Table, names: tuple[str, ...], dialect: sql.Dialect
) -> tuple[str, list[tuple[str, Callable[[Any], Any]]]]:
    """SQLAlchemy would convert every value of every row. The drivers need that only for JSON."""
    text = str(table.insert().inline().compile(dialect=dialect, column_keys=list(names)))
    kinds = {name: table.c[name].type for name in names if isinstance(table.c[name].type, sql.JSON)}
    encoders = (
        (name, kind.dialect_impl(dialect).bind_processor(dialect)) for name, kind in kinds.items()
    )
    return text, [(name, encode) for name, encode in encoders if encode]


@cache
def _insert_if_absent(table: sql.Table, dialect: str) -> sql.Executable:
    insert = import_module(f"sqlalchemy.dialects.{dialect}").insert(table)
    statement: sql.Executable = insert.on_conflict_do_nothing().returning(*table.primary_key)
    return statement


class Store:
    """Opens the database that the settings name, and brings its tables up to date."""

    def __init__(self, settings: Settings) -> None:
        self.on_publish: Callable[[set[str]], None] = lambda topics: None
        url = settings.database
        self.database = PostgreSQL(url.get_secret_value()) if url else SQLite(settings.data)
        with self._connect("write") as connection:
            migrations.upgrade(connection)
            self.vault = Vault(settings, connection)

    @contextmanager
    def transaction(self, writes: bool = True) -> Iterator[Transaction]:
        """For commands. A server uses `read` and `write`."""
        with self._connect("write" if writes else "read") as connection:
            yield (tx := Transaction(connection, self.vault))
            tx.flush()

    async def read(self, work: Callable[[Transaction], T]) -> T:
        return await self.write(work, "read")

    async def write(self, work: Callable[[Transaction], T], mode: Mode = "write") -> T:
        """When this returns, the changes are on disk, unless the mode says that they needn't be."""

        def run() -> tuple[T, Transaction]:
            with self._connect(mode) as connection:
                result = work(tx := Transaction(connection, self.vault))
                tx.flush()
            return result, tx

        result, tx = await self.database.run(run)
        if tx.topics:
            self.on_publish(tx.topics)
        for callback in tx.after_commit:
            callback()
        return result

    def close(self) -> None:
        self.database.close()

    @contextmanager
    def _connect(self, mode: Mode) -> Iterator[sql.Connection]:
        try:
            with self.database.begin(mode) as connection:
                yield connection
        except (exc.DBAPIError, sqlite3.Error) as error:
            fault = getattr(error, "orig", error)
            is_damaged = type(fault) is sqlite3.DatabaseError
            is_down = isinstance(error, exc.OperationalError | sqlite3.OperationalError)
            if not (is_down or is_damaged or getattr(error, "connection_invalidated", False)):
                raise
            cause = str(fault).partition("\n")[0]
            raise Outage(f"the database is unavailable: {cause}") from None
