"""What every channel is given, and how it reports failure."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from time import time
from typing import Self

import aiohttp
from pydantic import BaseModel, ValidationError

from emailvalet.failure import Failure
from emailvalet.mail import headers
from emailvalet.runtime import accounts
from emailvalet.runtime.devices import Device, Secrets
from emailvalet.runtime.network import PrivateAddress, public_socket
from emailvalet.runtime.settings import Settings
from emailvalet.runtime.store import Store

TIMEOUT = aiohttp.ClientTimeout(total=10)
MAX_RETRY_AFTER = 6 * 3600.0

Sessions = dict[bool, aiohttp.ClientSession]  # by whether the device is trusted


class Undelivered(Failure):
    def __init__(
        self, why: str, retry_after: float = 0.0, is_gone: bool = False, code: int = 0
    ) -> None:
        super().__init__(why)
        self.retry_after = retry_after
        self.is_gone = is_gone
        self.code = code


class _Refusal(BaseModel):
    """ntfy and Twilio both number their errors. Their words could quote the page."""

    code: int


@dataclass(frozen=True)
class Line:
    """A device, with all that it takes to reach it."""

    device: Device
    secrets: Secrets
    own_address: str
    settings: Settings
    http: aiohttp.ClientSession

    @classmethod
    async def to(cls, device: Device, store: Store, settings: Settings, http: Sessions) -> Self:
        own = ""
        if device.kind == "email":
            own = (await store.read(lambda tx: accounts.get(tx, device.user))).profile.addresses[0]
        return cls(device, device.secrets(store.vault), own, settings, http[device.trusted])

    async def post(self, url: str, body: bytes, fields: dict[str, str]) -> None:
        """Only 2xx succeeds. A redirect could lead anywhere, so none is followed."""
        try:
            async with self.http.post(
                url, data=body, headers=fields, allow_redirects=False
            ) as response:
                answer = await response.content.read(64 * 1024)  # it frees the connection too
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            raise Undelivered(_cause(error)) from None
        if not 200 <= response.status < 300:
            wait = _seconds(response.headers.get("Retry-After", ""))
            code = _code(answer)
            why = f"it answered HTTP {response.status}" + (f", error {code}" if code else "")
            raise Undelivered(why, wait, response.status == 410, code)


def _code(answer: bytes) -> int:
    try:
        return _Refusal.model_validate_json(answer).code
    except ValidationError:
        return 0


def _cause(error: Exception) -> str:
    """The error's own text would quote the URL, which is a secret."""
    match error:
        case aiohttp.ClientSSLError():
            return "its TLS certificate can't be trusted"
        case aiohttp.ClientConnectorDNSError():
            return "its host is unknown"
        case aiohttp.ClientConnectorError() if isinstance(error.os_error, PrivateAddress):
            return str(error.os_error)
        case TimeoutError():
            return "it did not answer in time"
    return "it can't be reached"


def _seconds(retry_after: str) -> float:
    if retry_after.isdecimal():
        return min(float(retry_after), MAX_RETRY_AFTER)
    moment = headers.date(retry_after)
    return min(max(moment.timestamp() - time(), 0), MAX_RETRY_AFTER) if moment else 0.0


@asynccontextmanager
async def sessions() -> AsyncIterator[Sessions]:
    """They share no connection, and keep no cookie."""

    def session(trusted: bool) -> aiohttp.ClientSession:
        connector = aiohttp.TCPConnector(limit=0, socket_factory=None if trusted else public_socket)
        return aiohttp.ClientSession(
            connector=connector,
            timeout=TIMEOUT,
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"User-Agent": "EmailValet"},
        )

    async with session(True) as anywhere, session(False) as public:
        yield {True: anywhere, False: public}
