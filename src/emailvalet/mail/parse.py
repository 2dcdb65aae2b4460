"""Turn the bytes of a message into a `Message`."""

import re

from emailvalet.mail import headers, mime, quotes
from emailvalet.mail.characters import visible
from emailvalet.mail.limits import (
    MAX_BYTES,
    MAX_HEADER_BYTES,
    MAX_REFERENCES,
    MAX_TEXT_BYTES,
    Unreadable,
)
from emailvalet.schemas.message import Attachment, Message

__all__ = ["MAX_BYTES", "Unreadable", "assemble", "parse", "parse_headers"]

MARKS = (
    "list-id",
    "list-post",
    "list-unsubscribe",
    "precedence",
    "auto-submitted",
    "x-auto-response-suppress",
    "x-original-from",
    "importance",
    "x-priority",
)
_NAMES = (*MARKS, "from", "to", "cc", "reply-to", "subject", "date", "return-path")
_NAMES_OF_IDS = ("message-id", "in-reply-to", "references")
_NAMES_FOR_MIME = ("content-type", "content-transfer-encoding", "content-disposition")
# It runs on the headers in lower case, which is much quicker than ignoring case.
_HEADER = re.compile(
    rf"\n({'|'.join((*_NAMES, *_NAMES_OF_IDS, *_NAMES_FOR_MIME))})[ \t]*:(.*+(?:\n[ \t].*+)*+)"
)
_PREAMBLE = re.compile(rb"(?:\xef\xbb\xbf)?\s*+(?:>?From [^:\s].*\n)?")
_RUN_TOGETHER = re.compile(rb"(?:From|To|Subject|Date): ")
_STRAY_LINE = re.compile(rb"\n[!-9;-~]++[^:]")  # no header, so perhaps the start of the body
_BLANK_LINE = re.compile(rb"\n\r?\n")


def parse(raw: bytes) -> Message:
    if len(raw) > MAX_BYTES:
        raise Unreadable(f"the message is larger than {MAX_BYTES >> 20} MB")
    raw = _as_sent(raw)
    if b"\n" not in raw and len(_RUN_TOGETHER.findall(raw[:MAX_HEADER_BYTES])) > 1:
        raise Unreadable("the message has lost its line ends: with curl, use --data-binary")
    blank = _BLANK_LINE.search(raw, 0, MAX_HEADER_BYTES)
    if (body_start := blank.end() if blank else len(raw)) > MAX_HEADER_BYTES:
        raise Unreadable(f"the headers are larger than {MAX_HEADER_BYTES >> 20} MB")
    if not (found := _read_headers(raw[:body_start])):
        raise Unreadable("this is not a mail message: it starts with no From, To or Subject header")
    if not _STRAY_LINE.search(raw, 0, body_start):
        # The MIME parser would spend most of its time on Received and DKIM headers.
        kept = "".join(f"{name}: {found[name]}\n" for name in _NAMES_FOR_MIME if name in found)
        raw, body_start = f"{kept}\n".encode("latin-1") + raw[body_start:], len(kept) + 1
    return assemble(found, *mime.read(raw, body_start))


def parse_headers(raw: bytes, why: str) -> Message:
    """For a message that can be neither read nor refused."""
    head = _BLANK_LINE.split(_as_sent(raw[:MAX_HEADER_BYTES]), 1)[0]
    return assemble(_read_headers(head), f"[This can't be shown: {why}.]", [])


def assemble(found: dict[str, str], body: str, attachments: list[Attachment]) -> Message:
    """Build a message from undecoded header values, by lower-case name, and a decoded body."""
    kept = visible(body[: MAX_TEXT_BYTES + 1]).encode()
    text, quoted = quotes.split(kept[:MAX_TEXT_BYTES].decode(errors="ignore"))
    marks = {name: headers.text(found[name][:500]) for name in MARKS if name in found}
    if found.get("return-path") == "<>":  # any other value tells only which route the mail took
        marks["return-path"] = "<>"
    own, parent, references = (headers.message_ids(found.get(name, "")) for name in _NAMES_OF_IDS)
    return Message(
        message_id=own[0] if own else "",
        in_reply_to=parent[0] if parent else "",
        references=references[-MAX_REFERENCES:],
        sender=headers.sender(found.get("from", "")),
        reply_to=headers.addresses(found.get("reply-to", "")),
        to=headers.addresses(found.get("to", "")),
        cc=headers.addresses(found.get("cc", "")),
        subject=headers.text(found.get("subject", "")),
        date=headers.date(found.get("date", "")),
        headers=marks,
        text=text,
        quoted=quoted,
        cut=max(len(body), len(kept)) > MAX_TEXT_BYTES,
        attachments=attachments,
    )


def _as_sent(raw: bytes) -> bytes:
    """Undo what editors and mbox files do to a message."""
    if b"\n" not in raw:
        raw = raw.replace(b"\r", b"\n")
    preamble = _PREAMBLE.match(raw)
    return raw[preamble.end() :] if preamble else raw


def _read_headers(head: bytes) -> dict[str, str]:
    head = b"\n" + head.replace(b"\r", b"")
    text = head.decode("latin-1")
    found: dict[str, str] = {}
    for header in _HEADER.finditer(head.lower().decode("latin-1")):
        if header[1] not in found:
            found[header[1]] = text[header.start(2) : header.end()].replace("\n", "").strip(" \t")
    return found
