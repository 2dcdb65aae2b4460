"""Mail by SMTP and LMTP, for known recipients only. Nothing is ever passed on."""

import asyncio
import logging
import re
import socket
from functools import partial

from aiosmtpd.lmtp import LMTP
from aiosmtpd.smtp import SMTP, Envelope, Session

from emailvalet.mail.parse import MAX_BYTES, Unreadable
from emailvalet.runtime import accounts
from emailvalet.runtime.rounds import Rounds
from emailvalet.runtime.store import Outage, Store, Transaction
from emailvalet.runtime.telemetry import cause, note
from emailvalet.services.ingest.intake import Intake, TooFast, read

MAX_RECIPIENTS = 100

_PLAIN_ADDRESS = re.compile(r"<([\w+-]+(?:\.[\w+-]+)*@[\w-]+(?:\.[\w-]+)*)> *", re.ASCII)


class _Envelope(Envelope):
    def __init__(self) -> None:
        super().__init__()
        self.users: set[str] = set()


class _Smtp(SMTP):
    line_length_limit = 256 * 1024  # also the size of the buffer

    def _create_envelope(self) -> Envelope:
        return _Envelope()

    def _getaddr(self, arg: str) -> tuple[str | None, str | None]:
        """aiosmtpd's parser takes as long over a plain address as ours does over a message."""
        plain = _PLAIN_ADDRESS.match(arg)
        return (plain[1], arg[plain.end() :]) if plain else super()._getaddr(arg)

    async def smtp_DATA(self, arg: str) -> None:
        """aiosmtpd's own reads line by line, refuses long lines, and answers LMTP only once."""
        envelope = self.envelope
        if not envelope or not envelope.rcpt_tos:
            await self.push("503 5.5.1 Name a recipient first")
            return
        await self.push("354 End with a line that holds only a dot")
        raw = await self._read_data()
        self._set_post_data_state()  # type: ignore[no-untyped-call]
        status = await self.event_handler.deliver(envelope, raw)
        for _ in envelope.rcpt_tos if isinstance(self, LMTP) else [None]:
            await self.push(status)

    async def _read_data(self) -> bytes | None:
        """None if it is too large. It is read to its end all the same, as the protocol needs."""
        assert self._reader
        data, is_too_large = bytearray(b"\r\n"), False
        while not data.endswith(b"\r\n.\r\n"):
            if is_too_large := is_too_large or len(data) > MAX_BYTES:
                del data[:-4]
            try:
                if data.endswith((b"\r\n", b"\r\n.", b"\r\n.\r")):  # the end may have begun
                    data += await self._reader.readexactly(1)
                else:
                    data += await self._reader.readuntil(b"\n.\r\n")
            except asyncio.LimitOverrunError as overrun:
                data += await self._reader.readexactly(overrun.consumed)
        return None if is_too_large else bytes(data[:-3].replace(b"\r\n.", b"\r\n")[2:])


class _Lmtp(_Smtp, LMTP):
    pass


class Doorman:
    def __init__(self, store: Store, intake: Intake) -> None:
        self._lookups = Rounds[str, list[str]](lambda ask: store.read(partial(_users, ask)))
        self._intake = intake

    async def serve(self, door: socket.socket, is_lmtp: bool) -> None:
        logging.getLogger("mail.log").disabled = True  # it quotes addresses
        protocol = partial(
            _Lmtp if is_lmtp else _Smtp,
            self,
            hostname=socket.gethostname(),
            ident="EmailValet",
            data_size_limit=MAX_BYTES,
            enable_SMTPUTF8=True,
        )
        server = await asyncio.get_running_loop().create_server(protocol, sock=door)
        try:
            await asyncio.Future()
        finally:
            server.close()

    async def handle_EHLO(
        self, server: SMTP, session: Session, envelope: Envelope, host: str, offers: list[str]
    ) -> list[str]:
        """aiosmtpd takes commands that are sent together, but doesn't say so."""
        session.host_name = host
        return [offers[0], "250-PIPELINING", *offers[1:]]

    async def handle_RCPT(
        self, server: SMTP, session: Session, envelope: _Envelope, address: str, options: list[str]
    ) -> str:
        if len(envelope.rcpt_tos) >= MAX_RECIPIENTS:
            return "452 4.5.3 Too many recipients"
        if not (address.isprintable() and (users := await self._lookups.ask(address))):
            return "550 5.1.1 No such user here"
        envelope.rcpt_tos.append(address)
        envelope.users.update(users)
        return "250 2.1.5 OK"

    async def deliver(self, envelope: _Envelope, raw: bytes | None) -> str:
        """If it fails for one recipient it is sent again to all, and their ids drop the repeats."""
        if raw is None:
            return f"552 5.3.4 The message is larger than {MAX_BYTES >> 20} MB"
        try:
            message = await read(raw)
            if envelope.mail_from in ("", "<>"):
                message.headers["return-path"] = "<>"
            for user in envelope.users:
                await self._intake.pace(user)
                await self._intake.accept("smtp", user, "inbox", message, raw)
        except Unreadable as error:
            return f"554 5.6.0 {error}"
        except Exception as error:
            return await self.handle_exception(error)
        return "250 2.0.0 OK"

    async def handle_exception(self, error: Exception) -> str:
        """Whatever went wrong, the sender keeps the message."""
        if not isinstance(error, Outage | TooFast | EOFError | ConnectionError):
            note(logging.ERROR, "SMTP failed", cause=cause(error))
        return "451 4.3.0 Try again later"


def _users(addresses: list[str], tx: Transaction) -> list[list[str]]:
    exact = [address.lower() for address in addresses]
    parts = (address.rpartition("@") for address in exact)
    untagged = [f"{name.partition('+')[0]}@{domain}" for name, _, domain in parts]
    known = accounts.receiving(tx, exact + untagged)
    return [known[one] or known[other] for one, other in zip(exact, untagged, strict=True)]
