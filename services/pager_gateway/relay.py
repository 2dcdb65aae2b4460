"""Hand mail to the operator's SMTP relay."""

import asyncio
import ssl
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import unquote

import aiosmtplib

from emailvalet.failure import Failure
from emailvalet.runtime.settings import RelayUrl

SECONDS = 45
NO_RELAY = "no SMTP relay is set up (EMAILVALET_SMTP_RELAY)"
_REFUSED = {
    aiosmtplib.SMTPAuthenticationError: "the login",
    aiosmtplib.SMTPSenderRefused: "the sender",
    aiosmtplib.SMTPRecipientRefused: "the recipient",
}


class NotSent(Failure):
    def __init__(self, why: str, *, may_pass: bool = False, may_have_gone: bool = False) -> None:
        super().__init__(why)
        self.may_pass = may_pass
        self.may_have_gone = may_have_gone


async def send(relay: RelayUrl | None, sender: str, to: Sequence[str], content: bytes) -> None:
    if not relay:
        raise NotSent(NO_RELAY)
    client = _client(relay, sender)
    may_have_gone = False
    try:
        async with asyncio.timeout(SECONDS):
            await client.connect()
            await client.mail(sender)
            for recipient in to:
                await client.rcpt(recipient)
            may_have_gone = True
            await client.data(content, timeout=None)  # a relay may scan the mail before it answers
    except (OSError, aiosmtplib.SMTPException) as error:
        raise _explain(error, may_have_gone) from None
    else:
        with suppress(OSError, aiosmtplib.SMTPException):  # the mail has gone, whatever happens now
            await client.quit(timeout=1)
    finally:
        client.close()


def _explain(error: Exception, may_have_gone: bool) -> NotSent:
    """In our own words, since the relay's could quote the mail."""
    # An answer that can't be understood gets a code too, but it is no refusal.
    if isinstance(error, aiosmtplib.SMTPResponseException) and error.code >= 400:
        what = _REFUSED.get(type(error), "it")
        return NotSent(f"the mail relay refused {what} ({error.code})", may_pass=error.code < 500)
    if may_have_gone:
        return NotSent("the mail relay broke off", may_have_gone=True)
    # aiosmtplib has no class for a missing extension.
    if isinstance(error.__cause__, ssl.SSLError) or "STARTTLS extension" in str(error):
        return NotSent("the mail relay has no TLS that can be trusted")
    if type(error) is aiosmtplib.SMTPException:
        return NotSent("the mail relay offers no login by password")
    return NotSent("the mail relay can't be reached", may_pass=True)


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
        # Where plain text would do, so does a certificate that the relay signed itself.
        validate_certs=start_tls is not None,
        # It goes into a Received header, where this machine's name would give the valet away.
        local_hostname=sender.rpartition("@")[2],
        timeout=15,
    )
