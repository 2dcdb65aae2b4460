"""Deletes what is past its time, so that the disk stops growing."""

import asyncio
import time
from collections.abc import Callable, Sequence
from functools import partial

import sqlalchemy as sql

from emailvalet.runtime.service import Service
from emailvalet.runtime.store import Transaction
from emailvalet.runtime.tables import dead_letters, handled
from emailvalet.runtime.telemetry import surviving_outages

DAY = 86_400
SWEEP_SECONDS = 60
ROWS_AT_ONCE = 1000  # so that mail can be handled in between


def delete_some(tx: Transaction, table: sql.Table, *conditions: sql.ColumnElement[bool]) -> int:
    some = sql.select(*table.primary_key).where(*conditions).limit(ROWS_AT_ONCE)
    return tx.execute(table.delete().where(sql.tuple_(*table.primary_key).in_(some))).rowcount


async def run(services: Sequence[Service]) -> None:
    runtime = services[0].runtime
    kept = runtime.settings.retention_days * DAY
    while True:
        before = time.time() - kept
        sweeps: list[Callable[[Transaction], int]] = [
            *(partial(service.expire, before=before) for service in services),
            # An id outlives its message, so a repeat can never meet the message's old rows.
            partial(_expire, handled, before - kept / 4),
            partial(_expire, dead_letters, before),
        ]
        async with surviving_outages():
            for sweep in sweeps:
                while await runtime.store.write(sweep):
                    await asyncio.sleep(0)
        await asyncio.sleep(min(SWEEP_SECONDS, kept / 4))


def _expire(table: sql.Table, before: float, tx: Transaction) -> int:
    return delete_some(tx, table, table.c.stored < before)
