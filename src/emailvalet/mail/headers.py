"""The values of a message's headers.

The MIME parser decodes headers before it splits them, and gives up on a whole address list for
one bad address. So they are read here from the raw bytes, which are held as Latin-1 until decoded.
"""

import re
from datetime import UTC, datetime
from email.errors import HeaderParseError
from email.header import decode_header
from email.utils import parsedate_to_datetime
from functools import lru_cache
from itertools import islice

from emailvalet.mail.characters import decode, one_line
from emailvalet.schemas.message import Address

MAX_TEXT = 16_000
MAX_ADDRESSES = 1000
MAX_NAME = 200
MAX_ADDRESS = 320

_QUOTED = r'(?<!\\)"(?:[^"\\]|\\.){0,500}+"'
_ENCODED = r"=\?[^?\s]{1,40}\?[bBqQ]\?[^?]{0,500}+\?="
_MAILBOX = re.compile(rf'(?:[^,;"(<=]++|{_QUOTED}|{_ENCODED}|\([^()]*+\)|<[^<>,]*+>|[^,;])++')
_ANGLED = re.compile(r"<([^<>]*)>[^<>]*$")
_BARE = re.compile(r"[^\s<>():\"'@][^\s<>():\"@]*+@[^\s<>():\"']+", re.ASCII)
_GROUP = re.compile(r'^[^"<@(=]*:')
_ISO_ZONE = re.compile(r":(?<= [+-]\d\d:)(?=\d\d)")  # its colon
_ID = re.compile(r"<([!-;=?-~]{1,900})>")


def text(raw: str) -> str:
    raw = raw[:MAX_TEXT]
    if raw.isascii() and "=?" not in raw and "\x1b" not in raw:
        return one_line(raw)
    try:
        words = decode_header(raw)
    except HeaderParseError:
        words = [(raw, None)]
    return one_line(
        "".join(
            decode(word.encode("latin-1") if isinstance(word, str) else word, charset)
            for word, charset in words
        )
    )


def addresses(raw: str) -> list[Address]:
    """One entry that is malformed costs only itself."""
    return list(_recent_lists(raw) if len(raw) < 500 else _addresses(raw))


def _addresses(raw: str) -> list[Address]:
    found: list[Address] = []
    name_start = ""
    for entry in islice(_MAILBOX.finditer(raw), MAX_ADDRESSES):
        words = entry[0].strip(" \t\n")[-2000:]
        # An unquoted "Surname, Given <address>" is one person.
        is_rest = name_start and "<" in words[1:]
        mailbox = _mailbox(f"{name_start}, {words}" if is_rest else words)
        if mailbox.address:
            found.append(mailbox)
        name_start = "" if mailbox.address or ":" in words else words
    return found


_recent_lists = lru_cache(maxsize=1024)(_addresses)


def sender(raw: str) -> Address:
    """A sender with no address, such as a local daemon, still has a name to show."""
    return next(iter(addresses(raw)), None) or Address(name=text(raw)[:MAX_NAME])


@lru_cache(maxsize=4096)
def _mailbox(entry: str) -> Address:
    entry = _GROUP.sub("", entry)
    if angled := _ANGLED.search(entry):
        name, place = entry[: angled.start()], angled[1]
    else:
        name, place = entry.partition("(")[2].removesuffix(")"), entry.partition("(")[0]
    address = _BARE.search(place[-MAX_ADDRESS:])
    name = re.sub(r'\\(.)|"', r"\1", name)
    return Address(
        name=text(name).strip("' ")[:MAX_NAME], address=text(address[0]) if address else ""
    )


def message_ids(raw: str) -> list[str]:
    """People who type an id often leave out its angle brackets."""
    return _ID.findall(raw) or _ID.findall(f"<{raw.strip()}>")


def date(raw: str) -> datetime | None:
    """Scripts and exporters also write ISO 8601, or its kind of zone."""
    raw = _ISO_ZONE.sub("", raw[:200].strip())
    try:
        moment = (datetime.fromisoformat if raw[4:5] == "-" else parsedate_to_datetime)(raw)
    except (ValueError, OverflowError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
