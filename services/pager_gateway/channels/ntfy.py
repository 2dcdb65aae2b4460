"""ntfy, through three unguessable topics, so that the valet itself needs no public address.

Pages go to one topic and typed replies come from another. Buttons post to a third, where only
signed commands count: whoever sees one notification can act on that one message and no more.
"""

import hmac
import time
from collections.abc import AsyncIterator

import aiohttp
from aiohttp.http_exceptions import LineTooLong
from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from emailvalet.runtime.devices import Secrets
from emailvalet.schemas.api import Page
from emailvalet.services.pager_gateway.channels.base import Line, Undelivered

BUTTONS = {"Read": "R", "Wanted": "+", "Not wanted": "-"}
# After a restart, replies this old are still fetched. The log drops those already carried out.
CATCH_UP_SECONDS = 3600
# From this size on, the server turns a message into an attachment, or refuses it.
MESSAGE_BYTES = 4096
# Seconds to stay away after too many requests, and past the daily quota. ntfy 2.21 names none.
PAUSES = {42901: 10.0, 42908: 900.0}
# The server sends a keepalive every 45 seconds by default.
_STREAM = aiohttp.ClientTimeout(sock_connect=10, sock_read=120)


class _Event(BaseModel):
    id: str
    event: str
    time: float
    topic: str = ""
    message: str = ""


def topic(secrets: Secrets, use: str) -> str:
    return f"valet-{use}-{secrets.tag('topic', use)}"


def topic_url(secrets: Secrets, use: str) -> str:
    return f"{secrets.target}/{topic(secrets, use)}"


async def send(line: Line, page_id: str, page: Page) -> None:
    secrets = line.secrets
    has_more = page.text.endswith(f"[more: M {page.code}]")
    actions = []
    for label, verb in BUTTONS.items() if page.code else ():
        command = f"{'M' if verb == 'R' and has_more else verb} {page.code}"
        body = f"{command} {secrets.tag('button', command)}"
        url = topic_url(secrets, "buttons")
        actions.append({"action": "http", "label": label, "url": url, "body": body})
    fields = {"Content-Type": "application/json", **_authorization(secrets)}
    for part in _parts(page.text):
        notification = {"topic": topic(secrets, "pages"), "message": part, "actions": actions}
        try:
            await line.post(f"{secrets.target}/", to_json(notification), fields)
        except Undelivered as failure:
            if failure.code // 100 in (401, 403):
                raise Undelivered("it needs a token that may read and write valet-*") from None
            failure.retry_after = failure.retry_after or PAUSES.get(failure.code, 0.0)
            raise


def _parts(text: str) -> list[str]:
    """Measured as JSON, since the request around a message has a limit too."""
    if len(to_json(text)) < MESSAGE_BYTES:
        return [text]
    middle = len(text) // 2
    cut = text.rfind("\n", 0, middle) + 1 or middle
    return _parts(text[:cut]) + _parts(text[cut:])


async def replies(line: Line) -> AsyncIterator[tuple[str, float, str]]:
    """The id, time and text of each reply, until the connection ends."""
    secrets = line.secrets
    typed, buttons = topic(secrets, "replies"), topic(secrets, "buttons")
    async with line.http.get(
        f"{secrets.target}/{typed},{buttons}/json",
        params={"since": int(time.time() - CATCH_UP_SECONDS)},
        headers=_authorization(secrets),
        timeout=_STREAM,
        allow_redirects=False,
        raise_for_status=True,
    ) as response:
        async for event in _events(response.content):
            command, _, tag = event.message.rpartition(" ")
            is_signed = hmac.compare_digest(tag.encode(), secrets.tag("button", command).encode())
            if event.event == "message" and (event.topic == typed or is_signed):
                yield event.id, event.time, event.message if event.topic == typed else command


async def _events(stream: aiohttp.StreamReader) -> AsyncIterator[_Event]:
    """A bad line is skipped: it would come again with each new connection, ahead of the rest."""
    while not stream.at_eof():
        try:
            yield _Event.model_validate_json(await stream.readline())
        except (ValidationError, LineTooLong):
            if stream.exception():
                raise


def _authorization(secrets: Secrets) -> dict[str, str]:
    return {"Authorization": f"Bearer {secrets.token}"} if secrets.token else {}
