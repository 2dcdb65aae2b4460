"""Write a plain-text message."""

from datetime import datetime
from email.charset import QP, Charset
from email.header import Header
from email.message import Message
from email.policy import compat32
from email.utils import format_datetime, formataddr

import idna

from emailvalet.failure import Failure
from emailvalet.schemas.message import Address

_UTF8 = Charset("utf-8")
_UTF8.body_encoding = QP
_WIRE = compat32.clone(linesep="\r\n")


def deliverable(address: str) -> str:
    """The address in ASCII, which every relay takes."""
    name, _, domain = address.rpartition("@")
    try:
        if name and name.isascii() and not set(address) & set(' <>(),;:"\\[]'):
            # Python's own codec follows an older standard, and would send faß.de's mail to fass.de.
            host = domain if domain.isascii() else idna.encode(domain, uts46=True).decode()
            return f"{name}@{host}"
    except UnicodeError:
        pass
    raise Failure("that address can't be written to")


def compose(
    sender: Address, to: list[Address], subject: str, text: str, at: datetime, more: dict[str, str]
) -> bytes:
    """`more` holds further headers, in ASCII. Empty ones are left out."""
    mail = Message(compat32)
    mail["From"] = formataddr((sender.name, deliverable(sender.address)))
    mail["To"] = ", ".join(formataddr((one.name, deliverable(one.address))) for one in to)
    # Text that looks like an encoded word must be encoded itself, or readers would decode it.
    is_plain = subject.isascii() and "=?" not in subject and len(subject) < 900
    mail["Subject"] = subject if is_plain else Header(subject, "utf-8").encode()
    mail["Date"] = format_datetime(at)
    for name, value in more.items():
        if value:
            mail[name] = value
    mail.set_payload(text + "\n", _UTF8)
    return mail.as_bytes(policy=_WIRE)
