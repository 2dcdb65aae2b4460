"""Copy one user or everything between stores, whichever backend each is.

A backup and an export are ordinary data folders, so they are migrated like any other.
"""

import sqlalchemy as sql

from emailvalet.failure import Failure
from emailvalet.runtime import devices
from emailvalet.runtime.embedded_log import SHARD
from emailvalet.runtime.store import Transaction
from emailvalet.runtime.tables import facts, metadata, offsets, outbox, users

ROWS_AT_ONCE = 200


def copy_user(source: Transaction, target: Transaction, user: str) -> None:
    them = source.execute(users.select().where(users.c.id == user)).one()
    clash = (users.c.id == them.id) | (users.c.name == them.name)
    if target.execute(users.select().where(clash)).first():
        raise Failure(f"there is already a user named {them.name}")
    for device in devices.of_user(source, user):
        devices.check_number(target, device.kind, device.address)
    _copy(source, target, users, users.c.id == user)
    for table in metadata.sorted_tables:
        if "user" in table.c:
            _copy(source, target, table, table.c.user == user)


def copy_all(source: Transaction, target: Transaction) -> None:
    if target.execute(users.select().limit(1)).first():
        raise Failure("there are users here already: restore into an empty database")
    target.execute(offsets.delete())
    for table in metadata.sorted_tables:
        # The embedded log gets new numbers. It is read from its start, and repeats are dropped.
        wanted = offsets.c.shard != SHARD if table is offsets else sql.true()
        if table is not facts:
            _copy(source, target, table, wanted)


def erase_user(tx: Transaction, user: str) -> None:
    tx.execute(users.delete().where(users.c.id == user))  # the other tables follow by cascade
    tx.execute(outbox.delete().where(outbox.c.user == user))


def _copy(
    source: Transaction, target: Transaction, table: sql.Table, wanted: sql.ColumnElement[bool]
) -> None:
    columns = [column for column in table.c if column.name != "seq"]
    select = sql.select(*columns).where(wanted).order_by(*table.primary_key)
    result = source.execute(select.execution_options(yield_per=ROWS_AT_ONCE))
    for rows in result.mappings().partitions():
        for row in map(dict, rows):
            if "sealed" in row:
                row["sealed"] = target.vault.seal(source.vault.unseal(row["sealed"]))
            target.add(table, **row)
        target.flush()
