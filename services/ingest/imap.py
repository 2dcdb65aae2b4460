"""A read-only IMAP connection. It blocks, so each is used from a thread of its own."""

import imaplib
import shlex
import socket
import ssl
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

from imapclient.exceptions import IMAPClientAbortError, IMAPClientError, LoginError
from imapclient.imapclient import SENT, IMAPClient

from emailvalet.failure import Failure
from emailvalet.mail.limits import MAX_BYTES
from emailvalet.runtime import network
from emailvalet.schemas.mail_accounts import NewMailAccount

TIMEOUT_SECONDS = 30
WITHHELD = "the mail server gives no text for it"
UIDS_AT_ONCE = 500  # servers limit the length of a command
# Signs that a refused login is no fault of the password. The last is Gmail's.
BUSY = ("UNAVAILABLE", "[LIMIT]", "[INUSE]", "socket error", "simultaneous connections")

# A search is answered in one line, and imaplib's own limit is passed at about 150,000 messages.
imaplib._MAXLINE = 100_000_000  # type: ignore[attr-defined]


class Login(NewMailAccount):
    token_command: str | None = None
    """Prints an OAuth access token. It runs on the server, so only the operator can set it."""


class Refusal(Failure):
    """Waiting won't cure it: the user has to do something."""


class Listing(NamedTuple):
    uid: int
    at: float
    size: int
    flags: list[str]


class Content(NamedTuple):
    raw: bytes
    why_only_headers: str


@cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()


@contextmanager
def explaining(login: Login) -> Iterator[None]:
    """The server's own words are left out: they could quote mail or the password."""
    try:
        yield
    except Failure:
        raise
    except ssl.SSLCertVerificationError as error:
        raise Refusal(f"the certificate of {login.host} is bad: {error.verify_message}") from None
    except (ssl.SSLEOFError, IMAPClientAbortError, ConnectionResetError, BrokenPipeError):
        raise Failure(f"{login.host} broke off the connection") from None
    except ssl.SSLError:
        raise Failure(f"{login.host} offers no TLS on port {login.port}: try STARTTLS") from None
    except TimeoutError:
        raise Failure(f"{login.host} did not answer on port {login.port}") from None
    except OSError:
        raise Failure(f"{login.host} can't be reached on port {login.port}") from None
    except LoginError as error:
        if any(sign in str(error) for sign in BUSY):
            raise Failure(f"{login.host} can't check logins just now") from None
        secret = "token" if login.token_command else "password"
        raise Refusal(f"{login.host} refused the user name or {secret}") from None
    except IMAPClientError:
        raise Failure(f"{login.host} refused an IMAP command") from None


class _Client(IMAPClient):  # type: ignore[misc]
    def _poll_socket(self, sock: socket.socket, timeout: float | None = None) -> object:
        """News sent in one piece with the answer to IDLE is in a buffer, where no poll sees it."""
        return timeout == 0 or super()._poll_socket(sock, timeout)

    def idle(self) -> None:
        """imapclient's own fails if news comes ahead of the go-ahead, which the standard allows."""
        self._idle_tag = self._imap._command("IDLE")
        while self._imap._get_response() is not None:
            if self._imap.tagged_commands[self._idle_tag]:
                raise IMAPClientError("IDLE was refused")

    def has_news(self) -> bool:
        """A change is told only once, perhaps in the answer to a command that ignored it."""
        told = self._imap.untagged_responses  # since the folder was opened
        return len(set(told.get("EXISTS", ()))) > 1 or "FETCH" in told or "EXPUNGE" in told


class Connection:
    def __init__(self, login: Login, trusted: bool) -> None:
        self._login = login
        self._trusted = trusted
        self._opened = "", 0
        self._is_closed = False
        self._connect(login, trusted)

    def _connect(self, login: Login, trusted: bool) -> None:
        network.resolve(login.host, login.port, trusted)
        self._client = _Client(
            login.host,
            login.port,
            ssl=not login.starttls,
            ssl_context=_tls(),
            timeout=TIMEOUT_SECONDS,
        )
        self._client.normalise_times = False
        try:
            # The name may have resolved differently the second time.
            if not trusted and not network.is_public(self._client.socket().getpeername()[0]):
                raise network.PrivateAddress
            self._sign_in(login)
            self.sent_folder = login.sent_folder or self._client.find_special_folder(SENT)
        except BaseException:
            self.close()
            raise

    def _sign_in(self, login: Login) -> None:
        if login.starttls:
            if not self._client.has_capability("STARTTLS"):
                raise Refusal(f"{login.host} offers no STARTTLS, and passwords go only by TLS")
            self._client.starttls(_tls())
        if login.token_command:
            self._client.oauth2_login(login.username, _token(login.token_command))
        elif not login.password:
            raise Refusal("a password is needed")
        elif (login.username + login.password).isascii():
            self._client.login(login.username, login.password)
        else:  # LOGIN has no agreed way to send other characters
            self._client.plain_login(login.username, login.password)

    def open(self, folder: str) -> tuple[int, int]:
        """Return the folder's UIDVALIDITY and its next UID. Read-only, so no flag can change."""
        try:
            facts = self._client.select_folder(folder, readonly=True)
        except IMAPClientError as error:
            if isinstance(error, IMAPClientAbortError) or self._client.folder_exists(folder):
                raise
            raise Refusal(f"there is no folder named {folder}") from None
        next_uid = facts.get(b"UIDNEXT") or max(self._client.search("ALL"), default=0) + 1
        self._opened = folder, facts[b"UIDVALIDITY"]
        return facts[b"UIDVALIDITY"], next_uid

    def uids(self, first: int) -> list[int]:
        # "n:*" matches the last message even when its UID is below n.
        return sorted(uid for uid in self._client.search(["UID", f"{first}:*"]) if uid >= first)

    def describe(self, uids: Sequence[int]) -> list[Listing]:
        found: dict[int, Any] = {}
        for start in range(0, len(uids), UIDS_AT_ONCE):
            some = uids[start : start + UIDS_AT_ONCE]
            found |= self._client.fetch(some, ["INTERNALDATE", "RFC822.SIZE", "FLAGS"])
        now = datetime.now()
        return [
            Listing(
                uid,
                (facts.get(b"INTERNALDATE") or now).timestamp(),
                facts.get(b"RFC822.SIZE") or 0,
                _flags(facts),
            )
            for uid, facts in found.items()
        ]

    def flags(self, uids: Sequence[int]) -> dict[int, list[str]]:
        found = self._client.fetch(uids, ["FLAGS"])
        return {uid: _flags(facts) for uid, facts in found.items()}

    def fetch(self, listed: Sequence[Listing]) -> dict[int, Content]:
        """A message that has been deleted in the meantime is left out."""
        small = [one.uid for one in listed if one.size <= MAX_BYTES]
        found = {uid: Content(raw, "") for uid, raw in self._bodies(small, "").items() if raw}
        for uid, _, size, _ in listed:
            if uid not in found and uid in (head := self._bodies([uid], "HEADER")):
                why = f"it is larger than {MAX_BYTES >> 20} MB" if size > MAX_BYTES else WITHHELD
                found[uid] = Content(head[uid] or b"", why)
        if found and not any(content.raw for content in found.values()):
            raise IMAPClientError("no mail at all could be fetched, which may pass")
        return found

    def _bodies(self, uids: Sequence[int], section: str) -> dict[int, bytes | None]:
        """One damaged message fails a whole command, and must not hold up the others for ever."""
        if (found := self._try_fetch(uids, section)) is None:
            found = {}
            for uid in uids:
                alone = self._try_fetch([uid], section)
                found |= {uid: None} if alone is None else alone
        return found

    def _try_fetch(self, uids: Sequence[int], section: str) -> dict[int, bytes | None] | None:
        try:
            found = self._client.fetch(uids, [f"BODY.PEEK[{section}]"])
        except IMAPClientError:  # Dovecot also hangs up, so start afresh
            if self._is_closed:
                raise
            folder, validity = self._opened
            self._hang_up()
            self._connect(self._login, self._trusted)
            if self.open(folder)[0] != validity:
                raise
            return None
        return {uid: facts.get(f"BODY[{section}]".encode()) for uid, facts in found.items()}

    def wait(self, seconds: float) -> None:
        """Until the folder has changed since it was opened, or the time is up."""
        if not self._client.has_capability("IDLE"):
            time.sleep(min(seconds, 10))
            return
        deadline = time.monotonic() + seconds
        self._client.idle()
        is_changed = self._client.has_news() or _matters(self._client.idle_check(timeout=0))
        while not is_changed and (left := deadline - time.monotonic()) > 0:
            if not (news := self._client.idle_check(timeout=left)):
                break  # the time is up, or the connection has ended
            is_changed = _matters(news)
        self._client.idle_done()

    def close(self) -> None:
        """Safe from any thread: it ends whatever call is blocked."""
        self._is_closed = True
        self._hang_up()

    def _hang_up(self) -> None:
        with suppress(OSError):
            self._client.socket().shutdown(socket.SHUT_RDWR)
        self._client.socket().close()


def _matters(responses: list[tuple[object, ...]]) -> bool:
    return any(response[0] != b"OK" for response in responses)  # "OK" is only a keepalive


def _flags(facts: dict[bytes, tuple[bytes, ...]]) -> list[str]:
    """Keywords that mail programs make up are of no interest."""
    names = (flag.decode("latin-1").lower() for flag in facts.get(b"FLAGS", ()))
    return sorted(name[1:] for name in names if name in ("\\seen", "\\answered", "\\flagged"))


def _token(command: str) -> str:
    try:
        done = subprocess.run(
            shlex.split(command), capture_output=True, timeout=TIMEOUT_SECONDS, check=True
        )
        return done.stdout.decode("ascii").strip()
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        raise Failure(f"the token command failed ({type(error).__name__})") from None
