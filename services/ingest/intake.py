"""The one way in for mail, whether it came by REST, SMTP or IMAP."""

import asyncio
import hmac
import re
import time
from itertools import product
from typing import get_args

from prometheus_client import Counter

from emailvalet.failure import Failure
from emailvalet.mail.parse import parse
from emailvalet.runtime import devices, ids
from emailvalet.runtime.service import Runtime
from emailvalet.runtime.store import Transaction
from emailvalet.schemas.events import DeviceReplied, Folder, MailArrived
from emailvalet.schemas.message import Message

THREAD_BYTES = 512 * 1024
BURST_SECONDS = 2.0
MAX_DELAY_SECONDS = 2.0

ACCEPTED = Counter("emailvalet_messages_accepted", "Messages put on the log", ["route", "folder"])
for _route, _folder in product(("rest", "smtp", "imap"), get_args(Folder)):
    ACCEPTED.labels(_route, _folder)

_REPLY_ADDRESS = re.compile(re.escape(devices.REPLY_TAG) + r"([0-9a-f]{12})[0-9a-f]+@")


class TooFast(Failure):
    def __init__(self) -> None:
        super().__init__("this user's mail is coming faster than the limit: try again shortly")


async def read(raw: bytes) -> Message:
    return await asyncio.to_thread(parse, raw) if len(raw) > THREAD_BYTES else parse(raw)


class Intake:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._rate = runtime.settings.rate_limit
        self._busy_until: dict[str, float] = {}

    async def pace(self, user: str, count: int = 1, may_refuse: bool = True) -> None:
        """Slow a flood down to the user's limit, so that it can't queue ahead of others' mail."""
        if self._rate:
            now = time.monotonic()
            turn = max(self._busy_until.get(user, 0.0), now - BURST_SECONDS)
            if may_refuse and turn - now > MAX_DELAY_SECONDS:
                raise TooFast
            self._busy_until[user] = turn + count / self._rate
            if turn > now:
                await asyncio.sleep(turn - now)

    async def accept(
        self,
        route: str,
        user: str,
        folder: Folder,
        message: Message,
        raw: bytes,
        *,
        id: str | None = None,
        at: float | None = None,
        seen: bool = False,
    ) -> str:
        """Return the message's id once it is durable."""
        at = at or time.time()
        id = id or ids.of_message(user, folder, message, raw, at)
        reply_address = next((one.key for one in message.to if _REPLY_ADDRESS.search(one.key)), "")
        if folder == "inbox" and reply_address and not (seen or _is_automatic(message)):
            device = await self._runtime.store.read(
                lambda tx: _replying_device(tx, user, reply_address, message)
            )
            if device:
                reply = DeviceReplied(id=id, user=user, at=at, device=device, text=message.text)
                await self._runtime.log.publish(reply)
                return id
        is_echo = _is_echo(message, raw) or bool(reply_address and _is_automatic(message))
        if not (is_echo and folder == "sent"):  # a page is not something that the user wrote
            await self._runtime.log.publish(
                MailArrived(
                    id=id, user=user, at=at, folder=folder, message=message, seen=seen or is_echo
                )
            )
        ACCEPTED.labels(route, folder).inc()
        return id


def _replying_device(tx: Transaction, user: str, address: str, message: Message) -> str | None:
    """It takes both the unguessable address and the pager's own as the sender."""
    named = _REPLY_ADDRESS.search(address)
    device = devices.get(tx, named[1]) if named else None
    if not device or (device.user, device.address) != (user, message.sender.key):
        return None
    expected = devices.reply_address(address, device, device.secrets(tx.vault))
    return device.id if hmac.compare_digest(expected.encode(), address.encode()) else None


def _is_automatic(message: Message) -> bool:
    marks = message.headers
    return (
        marks.get("auto-submitted", "no").lower() != "no"
        or marks.get("precedence", "").lower() in ("bulk", "junk", "auto_reply")
        or marks.get("return-path") == "<>"
        or message.sender.key.partition("@")[0] in ("", "mailer-daemon", "postmaster")
    )


def _is_echo(message: Message, raw: bytes) -> bool:
    """One of our own pages, or a bounce or an auto-reply to one. Paging it would start a loop."""
    mark = devices.PAGE_MARK
    is_page = message.message_id.startswith(mark)
    return is_page or (_is_automatic(message) and f"<{mark}".encode() in raw)
