"""The courier on a real store, with a channel that only takes notes."""

import asyncio
import time
from contextlib import closing

from emailvalet.runtime import accounts, devices
from emailvalet.runtime.settings import Settings
from emailvalet.runtime.store import Store
from emailvalet.schemas.devices import NewDevice
from emailvalet.schemas.profile import Profile
from emailvalet.services.pager_gateway import courier
from emailvalet.services.pager_gateway.layout import Sheet
from emailvalet.services.pager_gateway.pager import open_pager


def test_long_queues_that_share_a_query_each_arrive_whole_and_in_order(tmp_path, monkeypatch):
    sent, queued = {}, {}

    async def note(line, page_id, page):
        sent.setdefault(line.device.id, []).append(page.text)
        await asyncio.sleep(0)

    async def deliver(store):
        one = courier.Courier(store, settings, owns=lambda user: True)
        one.sessions = {True: None}
        for device in queued:
            one.lanes.wake(device)  # and nothing looks for what is left behind
        while others := asyncio.all_tasks() - {asyncio.current_task()}:
            await asyncio.wait(others)

    monkeypatch.setitem(courier.CHANNELS, "webhook", note)
    hook = NewDevice(kind="webhook", target="http://127.0.0.1")
    with closing(Store(settings := Settings(data=tmp_path))) as store:
        with store.transaction() as tx:
            for count in (1, 3 * courier.ROUND, 2, 4 * courier.ROUND):
                user = accounts.add(tx, f"u{count}", Profile(addresses=["me@example.org"]))[0].id
                device = devices.add(tx, user, hook, trusted=True)
                queued[device.id] = [f"{count}.{number}" for number in range(count)]
                with open_pager(tx, user, time.time(), print) as pager:
                    for text in queued[device.id]:
                        pager.send(text, "reply", Sheet(text))
        asyncio.run(deliver(store))
    assert sent == queued
