"""Ingest as a service: its routes, its SMTP doors and its IMAP watchers."""

import asyncio

import sqlalchemy as sql
from prometheus_client import Gauge

from emailvalet.runtime.lanes import Lanes
from emailvalet.runtime.network import listen
from emailvalet.runtime.retention import DAY, delete_some
from emailvalet.runtime.service import Runtime, Service
from emailvalet.runtime.store import Transaction
from emailvalet.services.ingest import routes
from emailvalet.services.ingest.intake import Intake
from emailvalet.services.ingest.smtp import Doorman
from emailvalet.services.ingest.tables import mail_accounts, requests
from emailvalet.services.ingest.watcher import Watcher

ACCOUNTS = Gauge("emailvalet_imap_accounts", "Mail accounts that this process watches", ["health"])


class Ingest(Service):
    name = "ingest"
    # It acts on no event. Being in a group shares the users out, so each account has one watcher.
    topics = ("replies",)

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._intake = Intake(runtime)
        routes.add(self.routes, runtime, self._intake)
        settings = runtime.settings
        ports = ((settings.smtp_port, False), (settings.lmtp_port, True))
        self._doors = [(listen(settings.smtp_host, port), lmtp) for port, lmtp in ports if port]

    def expire(self, tx: Transaction, before: float) -> int:
        # A key outlives its message's id, or a new message under it would be dropped as a repeat.
        before -= self.runtime.settings.retention_days * DAY
        return delete_some(tx, requests, requests.c.stored < before)

    async def run(self) -> None:
        doorman = Doorman(self.runtime.store, self._intake)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(Lanes(self._accounts, self._watch, exclusive=True).run())
            for door, is_lmtp in self._doors:
                tasks.create_task(doorman.serve(door, is_lmtp))

    async def _accounts(self) -> list[str]:
        listed = sql.select(*mail_accounts.c["id", "user", "revision", "problem"])
        rows = await self.runtime.store.read(lambda tx: tx.execute(listed).all())
        mine = [row for row in rows if self.subscription.owns(row.user)]
        failing = sum(bool(row.problem) for row in mine)
        ACCOUNTS.labels("failing").set(failing)
        ACCOUNTS.labels("working").set(len(mine) - failing)
        return [f"{row.id}/{row.revision}" for row in mine]

    async def _watch(self, key: str) -> bool:
        """Each connection starts from what was saved, never from what the last had in memory."""
        stored = mail_accounts.select().where(mail_accounts.c.id == key.partition("/")[0])
        if row := await self.runtime.store.read(lambda tx: tx.execute(stored).first()):
            await Watcher(self.runtime, self._intake, row).run()
        return bool(row)
