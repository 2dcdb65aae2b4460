"""The gateway as a service: what it does with each event, and its work in the background."""

import asyncio
import logging
import time

import aiohttp
import sqlalchemy as sql

from emailvalet import console
from emailvalet.runtime import devices, tables
from emailvalet.runtime.lanes import Lanes
from emailvalet.runtime.retention import delete_some
from emailvalet.runtime.service import Batch, Runtime, Service
from emailvalet.runtime.store import Transaction
from emailvalet.runtime.telemetry import note
from emailvalet.schemas.events import (
    AnyEvent,
    DeviceReplied,
    MessageLabelled,
    MessageScored,
    NoticeRaised,
    Sign,
    UserActed,
    UserWrote,
    derive_id,
)
from emailvalet.services.pager_gateway import arrivals, layout, progress, routes, settings_routes
from emailvalet.services.pager_gateway.answers import Postman
from emailvalet.services.pager_gateway.channels import ntfy
from emailvalet.services.pager_gateway.channels.base import sessions
from emailvalet.services.pager_gateway.conversation import Conversation
from emailvalet.services.pager_gateway.courier import Courier
from emailvalet.services.pager_gateway.pager import Pager, open_pagers, screen_of
from emailvalet.services.pager_gateway.tables import messages, pages, texts

RECONNECT_SECONDS = 5
# ntfy allows an address one request in five seconds, and refused ones would leave none for pages.
REFUSED_SECONDS = 120


class PagerGateway(Service):
    name = "pager-gateway"
    topics = ("decisions", "replies", "actions", "labels")

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._store = runtime.store
        self._owns = self.subscription.owns
        self._courier = Courier(runtime.store, runtime.settings, self._owns)
        self._postman = Postman(runtime, self._owns, self._courier.lanes.wake)
        routes.add(self.routes, runtime)
        settings_routes.add(self.routes, runtime, self._courier)
        console.add(self.routes)

    def handle(self, tx: Transaction, batch: Batch) -> None:
        users = {user: turn.account for user, turn in batch.items()}
        with open_pagers(tx, users, time.time(), self._courier.lanes.wake) as pagers:
            for user, pager in pagers.items():
                for event in batch[user].events:
                    self._handle(pager, event)
                progress.offer_auto_mode(pager)

    def _handle(self, pager: Pager, event: AnyEvent) -> None:
        match event:
            case MessageScored(seen=False):
                arrivals.receive(pager, event)
            case DeviceReplied() if device := devices.get(pager.tx, event.device):
                Conversation(pager, device, event, self._postman).carry_out()
            case NoticeRaised(device=None):
                pager.tell(event.id, event.text)
            case NoticeRaised(device=str(asker)) if device := devices.get(pager.tx, asker):
                sheet = layout.note(screen_of(device), event.text)
                pager.send(event.id, "reply", sheet, device=device)
            case UserActed(message=str(message)) if event.sign != Sign.PLUS:  # a rule may star mail
                pager.dismiss(message)
            case UserWrote():
                for message in event.replied_to:
                    pager.dismiss(message)
            case MessageLabelled():
                progress.note_label(pager, event)

    def expire(self, tx: Transaction, before: float) -> int:
        return sum(
            delete_some(tx, table, table.c.at < before) for table in (texts, messages, pages)
        )

    async def run(self) -> None:
        digests = Lanes(self._users_with_mail_due, self._bring_up)
        listeners = Lanes(self._ntfy_devices, self._listen, seconds=2, exclusive=True)
        async with sessions() as self._courier.sessions, asyncio.TaskGroup() as tasks:
            for lanes in (self._courier.lanes, self._postman.lanes, digests, listeners):
                tasks.create_task(lanes.run())

    async def _users_with_mail_due(self) -> list[str]:
        due = sql.select(messages.c.user).where(messages.c.due <= time.time())
        users = await self._store.read(lambda tx: set(tx.execute(due).scalars()))
        return [user for user in users if self._owns(user)]

    async def _bring_up(self, user: str) -> bool:
        await self._store.write(self._courier.with_pager(user, arrivals.bring_up))
        return False

    async def _ntfy_devices(self) -> list[str]:
        device = tables.devices.c
        listed = sql.select(device.id, device.user).where(device.kind == "ntfy", device.enabled)
        rows = await self._store.read(lambda tx: tx.execute(listed).all())
        return [device for device, user in rows if self._owns(user)]

    async def _listen(self, device: str) -> bool:
        if found := await self._store.read(lambda tx: devices.get(tx, device)):
            line = await self._courier.line(found)
            try:
                async for reply, at, text in ntfy.replies(line):
                    cause, user = derive_id(device, reply), found.user
                    replied = DeviceReplied(id=cause, user=user, at=at, device=device, text=text)
                    await self.runtime.log.publish(replied)
            except (aiohttp.ClientError, TimeoutError) as error:
                status = error.status if isinstance(error, aiohttp.ClientResponseError) else 0
                why = f"HTTP {status}" if status else type(error).__name__
                note(logging.WARNING, "ntfy cut off", device=device, cause=why)
                if 0 < status < 500:
                    await asyncio.sleep(REFUSED_SECONDS)
        await asyncio.sleep(RECONNECT_SECONDS)
        return True
