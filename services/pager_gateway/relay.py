"""Hand mail to the operator's SMTP relay."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import unquote

import aiosmtplib

from emailvalet.failure import Failure
from emailvalet.runtime.settings import RelayUrl

SECONDS = 45
NO_RELAY = "no SMTP relay is set up (EMAILVALET_SMTP_RELAY)"


class NotSent(Failure):
    def __init__(self, why: str, *, may_pass: bool = False, may_have_gone: bool = False) -> None:
        super().__init__(why)
        self.may_pass = may_pass
        self.may_have_gone = may_have_gone


async def send(relay: RelayUrl | None, sender: str, to: Sequence[str], content: bytes) -> None:
    if not relay:
        raise NotSent(NO_RELAY)
    client = _client(relay, sender)
    is_connected = False
    try:
        async with asyncio.timeout(SECONDS):
            await client.connect()
            is_connected = True
            await client.sendmail(sender, to, content)
    except aiosmtplib.SMTPRecipientsRefused as error:
        raise _refused("the recipient", error.recipients[0].code) from None
    except aiosmtplib.SMTPAuthenticationError as error:
        raise _refused("the login", error.code) from None
    except (OSError, aiosmtplib.SMTPException) as error:
        # An answer that can't be understood gets a code too, but it is no refusal.
        if isinstance(error, aiosmtplib.SMTPResponseException) and error.code >= 400:
            raise _refused("it", error.code) from None
        if is_connected:
            raise NotSent("the mail relay broke off", may_have_gone=True) from None
        if "certificate" in str(error).lower() or "STARTTLS" in str(error):
            raise NotSent("the mail relay has no TLS that can be trusted") from None
        raise NotSent("the mail relay can't be reached", may_pass=True) from None
    else:
        with suppress(OSError, aiosmtplib.SMTPException):  # the mail has gone, whatever happens now
            await client.quit(timeout=1)
    finally:
        client.close()


def _refused(what: str, code: int) -> NotSent:
    return NotSent(f"the mail relay refused {what} ({code})", may_pass=code < 500)


def _client(relay: RelayUrl, sender: str) -> aiosmtplib.SMTP:
    host = (relay.host or "").strip("[]")
    is_tls = relay.scheme == "smtps"
    # A local server's certificate is seldom valid. Anywhere else, a password needs TLS.
    is_local = host in ("localhost", "127.0.0.1", "::1")
    start_tls = False if is_tls or is_local else True if relay.username else None
    return aiosmtplib.SMTP(
        hostname=host,
        port=relay.port or (465 if is_tls else 587 if relay.username else 25),
        username=unquote(relay.username) if relay.username else None,
        password=unquote(relay.password) if relay.password else None,
        use_tls=is_tls,
        start_tls=start_tls,
        # It goes into a Received header, where this machine's name would give the valet away.
        local_hostname=sender.rpartition("@")[2],
        timeout=15,
    )
