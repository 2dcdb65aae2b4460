"""Set the demo's server up, run its opening scene, and keep the mail coming."""

import asyncio
import itertools
import os
import signal
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from aiosmtpd.handlers import Sink
from aiosmtpd.smtp import SMTP

from emailvalet.demo.cast import ANA, SAM
from emailvalet.demo.mailroom import HISTORY_DAYS, Mailroom
from emailvalet.demo.terminal import Printer, say, typed_lines
from emailvalet.failure import Failure
from emailvalet.runtime import accounts, devices, server
from emailvalet.runtime.devices import Device
from emailvalet.runtime.network import listen
from emailvalet.runtime.service import Service
from emailvalet.runtime.settings import Settings
from emailvalet.runtime.store import Transaction
from emailvalet.schemas.profile import Profile

LOOPBACK = "127.0.0.1"
USUAL_PORT = 8000
BEAT_SECONDS = 0.3
# After these the mail slows down, or a demo left open would spend Sam's budget for weeks.
BRISK_MESSAGES = 20
LINK_EVERY = 8  # messages, which is about when it scrolls out of sight
# Auto mode, so that there is held mail to correct. The history arrives within seconds of real
# time, which the rule against bursts would take for one burst.
PROFILE = Profile(
    addresses=(SAM.address,), full_name=SAM.name, mode="auto", pages_per_day=5, burst_minutes=0
)


async def run(port: int | None, every: float, kinds: Sequence[type[Service]]) -> None:
    """Until a signal ends it. One that comes before the web server is up cancels the start."""
    with TemporaryDirectory(prefix="emailvalet-demo-") as folder, suppress(asyncio.CancelledError):
        serving = asyncio.create_task(_serve(Path(folder), port, every, kinds))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, serving.cancel)
        await serving


async def _serve(
    folder: Path, port: int | None, every: float, kinds: Sequence[type[Service]]
) -> None:
    with _door(port) as door:
        async with _sink() as relay, server.running(_settings(folder, relay), kinds) as services:
            token, device = await services[0].runtime.store.write(_add_sam)
            link = f"http://{LOOPBACK}:{door.getsockname()[1]}/#token={token}&demo"
            web = server.WebServer(server.application(services))
            hang_up = signal.SIGHUP
            asyncio.get_running_loop().add_signal_handler(hang_up, web.handle_exit, hang_up, None)
            async with asyncio.TaskGroup() as tasks:
                playing = tasks.create_task(_play(services, device, link, every))
                await web.serve([door])
                playing.cancel()


def _door(port: int | None) -> socket.socket:
    if port is None:
        with suppress(Failure):
            return listen(LOOPBACK, USUAL_PORT)
    return listen(LOOPBACK, port or 0)


@asynccontextmanager
async def _sink() -> AsyncIterator[str]:
    """An SMTP relay that drops what it is given, so that no answer leaves the machine."""
    door, loop = listen(LOOPBACK, 0), asyncio.get_running_loop()
    url = f"smtp://{LOOPBACK}:{door.getsockname()[1]}"
    with closing(await loop.create_server(lambda: SMTP(Sink(), hostname="demo"), sock=door)):
        yield url


def _settings(folder: Path, relay: str) -> Settings:
    """The environment may describe a real installation, which the demo must never touch."""
    for name in [name for name in os.environ if name.upper().startswith("EMAILVALET_")]:
        del os.environ[name]
    return Settings.load(data=folder, smtp_relay=relay)


def _add_sam(tx: Transaction) -> tuple[str, Device]:
    account, token = accounts.add(tx, "sam", PROFILE)
    return token, devices.console(tx, account.id)


async def _play(services: Sequence[Service], device: Device, link: str, every: float) -> None:
    mailroom = Mailroom(services, device)
    say(f"Teaching the valet with {HISTORY_DAYS} days of invented mail to {SAM.name}...")
    await mailroom.live_the_past()
    printer = Printer(services[0].runtime.store)
    await _open(mailroom, printer)
    invitation = ("", f"Open the console: {link}", "")
    say(*invitation, f"Or type here: R {printer.last_code} reads, ? lists commands, Ctrl-C ends.\n")
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(_print_pages(printer))
        tasks.create_task(_take_commands(mailroom))
        for count in itertools.count(1):
            await asyncio.sleep(every * max(1, count / BRISK_MESSAGES))
            if count % LINK_EVERY == 0:
                say(*invitation)
            await mailroom.deliver()


async def _open(mailroom: Mailroom, printer: Printer) -> None:
    """One round trip, for someone who only watches: a page, its text, an answer, the next page."""

    async def beat() -> int:
        await mailroom.settle()
        await asyncio.sleep(BEAT_SECONDS)
        return await printer.catch_up()

    say("", "Each message is scored. Those that Sam is likely to want reach the pager:", "")
    await mailroom.deliver(ANA, 1)
    await beat()
    for command in (f"M {printer.last_code}", f"A {printer.last_code} Theo goes on"):
        say(f"Sam types: {command}")
        await mailroom.type(command)
        while not await beat():  # an answer's page waits for the relay, which is no consumer
            pass
    await mailroom.deliver(ANA, 0)
    await beat()


async def _print_pages(printer: Printer) -> None:
    while True:
        await asyncio.sleep(BEAT_SECONDS)
        await printer.catch_up()


async def _take_commands(mailroom: Mailroom) -> None:
    async for line in typed_lines():
        await mailroom.type(line)
