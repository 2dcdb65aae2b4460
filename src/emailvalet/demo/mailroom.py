"""Write the invented mail, and hand it to the services as ingest and a device would."""

import asyncio
import secrets
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from random import Random
from typing import NamedTuple

from emailvalet.demo.cast import ANSWERS, CAST, SAM, Writer
from emailvalet.mail.compose import compose
from emailvalet.mail.parse import parse
from emailvalet.runtime.devices import Device
from emailvalet.runtime.retention import DAY
from emailvalet.runtime.service import Service
from emailvalet.schemas.events import DeviceReplied, Folder, Sign, UserActed
from emailvalet.schemas.message import Address, Message
from emailvalet.services.ingest.intake import Intake

MARK = "(Invented mail, for the demo.)"
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")
HISTORY_DAYS = 14
PER_DAY = round(sum(writer.per_day for writer in CAST))
# Sam is only human: some wanted mail gets no sign, and some of the rest is read.
DILIGENCE, CURIOSITY = 0.9, 0.02


class Letter(NamedTuple):
    id: str
    writer: Writer
    message: Message


class Mailroom:
    def __init__(self, services: Sequence[Service], device: Device) -> None:
        self._services = services
        self._log = services[0].runtime.log
        self._intake = Intake(services[0].runtime)
        self._device = device
        self._random = Random(1999)

    async def live_the_past(self) -> None:
        """Each day's mail is scored before Sam reacts to it, so the chart shows real learning."""
        start = time.time() - HISTORY_DAYS * DAY
        for turn in range(2 * HISTORY_DAYS):  # Sam catches up twice a day
            since, until = start + turn * DAY / 2, start + (turn + 1) * DAY / 2 - 60
            times = sorted(self._random.uniform(since, until) for _ in range(PER_DAY // 2))
            letters = await asyncio.gather(*(self.deliver(at=at) for at in times))
            await self.settle()
            await asyncio.gather(*(self._react(letter, until) for letter in letters))
            await self.settle()

    async def deliver(
        self, writer: Writer | None = None, number: int | None = None, at: float | None = None
    ) -> Letter:
        """One of a writer's letters. Whatever is not given is left to chance."""
        random = self._random
        writer = writer or random.choices(CAST, [one.per_day for one in CAST])[0]
        letter = random.choice(writer.letters) if number is None else writer.letters[number]
        blanks = {"n": random.randint(4, 40), "day": random.choice(WEEKDAYS)}
        subject, text = (part.format(**blanks) for part in letter)
        sender = Address(name=writer.name, address=writer.address)
        sent = await self._post("inbox", sender, writer.to, subject, text, writer.headers, at)
        return Letter(sent[0], writer, sent[1])

    async def type(self, command: str) -> None:
        device, cause = self._device, secrets.token_hex(12)
        await self._log.publish(
            DeviceReplied(
                id=cause, user=device.user, at=time.time(), device=device.id, text=command
            )
        )

    async def settle(self) -> None:
        """Wait until every service has handled all that there is."""
        while any(service.subscription.lag() for service in self._services):
            await asyncio.sleep(0.002)

    async def _react(self, letter: Letter, at: float) -> None:
        sign, message, chance = letter.writer.sign, letter.message, self._random.random()
        if sign is Sign.REPLIED and chance < DILIGENCE:
            subject, text = f"Re: {message.subject}", self._random.choice(ANSWERS)
            thread = {"In-Reply-To": f"<{message.message_id}>"}
            await self._post("sent", SAM, message.sender, subject, text, thread, at)
        elif chance < (DILIGENCE if sign else CURIOSITY):
            user, sign = self._device.user, sign or Sign.READ
            cause = secrets.token_hex(12)
            await self._log.publish(
                UserActed(id=cause, user=user, at=at, message=letter.id, sign=sign)
            )

    async def _post(
        self,
        folder: Folder,
        sender: Address,
        to: Address,
        subject: str,
        text: str,
        headers: dict[str, str],
        at: float | None,
    ) -> tuple[str, Message]:
        at = at or time.time()
        headers = {**headers, "Message-ID": f"<invented.{secrets.token_hex(8)}@example.org>"}
        date = datetime.fromtimestamp(at, UTC)
        raw = compose(sender, [to], subject, f"{text}\n\n-- \n{MARK}", date, headers)
        message, user = parse(raw), self._device.user
        return await self._intake.accept("demo", user, folder, message, raw, at=at), message
