"""The courier on a real store, with a channel that only takes notes."""

import asyncio
import time
from collections import defaultdict
from contextlib import closing

import pytest

from emailvalet.runtime import accounts, devices, tables
from emailvalet.runtime.settings import Settings
from emailvalet.runtime.store import Store
from emailvalet.schemas.devices import NewDevice
from emailvalet.schemas.profile import Profile
from emailvalet.services.pager_gateway import courier
from emailvalet.services.pager_gateway.layout import Sheet
from emailvalet.services.pager_gateway.pager import open_pager
from emailvalet.services.pager_gateway.tables import pages
from tests.support.waiting import until


@pytest.fixture
def sent(monkeypatch):
    notes = defaultdict(list)

    async def note(line, page_id, page):
        notes[line.device.id].append(page.text)
        await asyncio.sleep(0)

    monkeypatch.setitem(courier.CHANNELS, "webhook", note)
    return notes


def queue(store, *counts):
    """A user for each count, with so many pages waiting. Return their texts by device."""
    queued, hook = {}, NewDevice(kind="webhook", target="http://127.0.0.1")
    with store.transaction() as tx:
        for count in counts:
            user = accounts.add(tx, f"u{count}", Profile(addresses=["me@example.org"]))[0].id
            device = devices.add(tx, user, hook, trusted=True).id
            queued[device] = [f"{count}.{number}" for number in range(count)]
            with open_pager(tx, user, time.time(), print) as pager:
                for text in queued[device]:
                    pager.send(text, "reply", Sheet(text))
    return queued


async def deliver(store, queued):
    """Each device is woken once, and nothing looks for what is left behind."""
    one = courier.Courier(store, None, owns=lambda user: True)
    one.sessions = {True: None}
    before = asyncio.all_tasks()
    for device in queued:
        one.lanes.wake(device)
    while started := asyncio.all_tasks() - before:
        await asyncio.wait(started)


def test_long_queues_arrive_whole_and_in_order_beside_a_damaged_device(tmp_path, sent):
    with closing(Store(Settings(data=tmp_path))) as store:
        queued = queue(store, 5, 1, 3 * courier.ROUND, 2, 4 * courier.ROUND)
        damaged = next(iter(queued))
        with store.transaction() as tx:
            tx.execute(tables.devices.update().filter_by(id=damaged).values(sealed=b"x" * 40))
        asyncio.run(deliver(store, queued))
    del queued[damaged]
    assert sent == queued


def test_a_page_that_is_locked_holds_up_no_other_user(postgres, sent):
    with closing(Store(Settings(database=postgres.new_database(), secret_key="k" * 32))) as store:
        queued = queue(store, 1, 3 * courier.ROUND)
        held, other = queued

        def lock_until_the_other_has_all():
            with store.transaction() as tx:
                tx.freeze()
                tx.execute(pages.select().filter_by(device=held).with_for_update())
                yield
                until(lambda: sent[other] == queued[other])

        async def main():
            next(lock := lock_until_the_other_has_all())
            await asyncio.gather(deliver(store, queued), asyncio.to_thread(list, lock))

        asyncio.run(main())
        with store.transaction() as tx:
            assert {row.status for row in tx.execute(pages.select())} == {"delivered"}
    assert sent == queued
