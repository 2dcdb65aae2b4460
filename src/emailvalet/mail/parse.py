"""Turn the bytes of a message into a `Message`."""

import re
from collections.abc import Iterator

from fast_mail_parser import DecodeError, ParseError, PyLazyMimePart, parse_email_tree

from emailvalet.failure import Failure
from emailvalet.mail import headers, html, quotes
from emailvalet.mail.characters import decode, one_line, visible
from emailvalet.mail.limits import MAX_BYTES as MAX_BYTES
from emailvalet.schemas.message import Attachment, Message

MAX_DEPTH = 50
MAX_TEXT_BYTES = 256 * 1024
MAX_HEADER_BYTES = 1024 * 1024
MAX_ATTACHMENTS = 100
MAX_REFERENCES = 50
# The MIME parser spends up to 700 bytes on a line that is a header or a boundary.
MAX_LINES = 1_500_000
MAX_BOUNDARIES = 100_000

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
_NEEDED = ("from", "to", "cc", "reply-to", "subject", "date", "message-id", "in-reply-to")
_HEADER = re.compile(
    rf"\n({'|'.join((*_NEEDED, 'references', 'return-path', *MARKS))})[ \t]*:(.*(?:\n[ \t].*)*+)",
    re.IGNORECASE,
)
_PREAMBLE = re.compile(rb"(?:\xef\xbb\xbf)?\s*+(?:>?From [^:\s].*\n)?")
_BLANK_LINE = re.compile(rb"\n\r?\n")
_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w.:-]+)""", re.IGNORECASE)
_SIGNATURES = ("pgp-signature", "pkcs7-signature")


class Unreadable(Failure):
    """The bytes are no message, or are past a limit."""


def parse(raw: bytes) -> Message:
    if len(raw) > MAX_BYTES:
        raise Unreadable(f"the message is larger than {MAX_BYTES >> 20} MB")
    raw = _without_preamble(raw)
    found = _read_headers(raw[: _head_end(raw)])
    if found.keys().isdisjoint(_NEEDED):
        raise Unreadable("this is not a mail message: it starts with no From, To or Subject header")
    parts = list(_leaves(_tree(raw), depth=0))
    texts = [part for part in parts if _is_text(part)]
    return assemble(found, _join(texts), [_attachment(part) for part in parts if _is_file(part)])


def parse_headers(raw: bytes, why: str) -> Message:
    """For a message that can be neither read nor refused."""
    head = _BLANK_LINE.split(_without_preamble(raw[:MAX_HEADER_BYTES]), 1)[0]
    return assemble(_read_headers(head), f"[This can't be shown: {why}.]", [])


def assemble(found: dict[str, str], body: str, attachments: list[Attachment]) -> Message:
    """Build a message from undecoded header values, by lower-case name, and a decoded body."""
    kept = visible(body[: MAX_TEXT_BYTES + 1]).encode()
    text, quoted = quotes.split(kept[:MAX_TEXT_BYTES].decode(errors="ignore"))
    marks = {name: headers.text(found[name][:500]) for name in MARKS if name in found}
    if found.get("return-path") == "<>":  # any other value tells only which route the mail took
        marks["return-path"] = "<>"
    return Message(
        message_id=next(iter(headers.message_ids(found.get("message-id", ""))), ""),
        in_reply_to=next(iter(headers.message_ids(found.get("in-reply-to", ""))), ""),
        references=headers.message_ids(found.get("references", ""))[-MAX_REFERENCES:],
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
        attachments=attachments[:MAX_ATTACHMENTS],
    )


def _without_preamble(raw: bytes) -> bytes:
    """Editors and mbox files put things before the headers."""
    preamble = _PREAMBLE.match(raw)
    return raw[preamble.end() :] if preamble else raw


def _head_end(raw: bytes) -> int:
    if blank := _BLANK_LINE.search(raw, 0, MAX_HEADER_BYTES):
        return blank.start()
    if len(raw) > MAX_HEADER_BYTES:
        raise Unreadable(f"the headers are larger than {MAX_HEADER_BYTES >> 20} MB")
    return len(raw)


def _read_headers(head: bytes) -> dict[str, str]:
    found: dict[str, str] = {}
    for name, folded in _HEADER.findall("\n" + head.decode("latin-1")):
        found.setdefault(name.lower(), folded.replace("\r", "").replace("\n", "").strip(" \t"))
    return found


def _tree(raw: bytes) -> PyLazyMimePart:
    if len(raw) > MAX_LINES and raw.count(b"\n") > MAX_LINES:
        raise Unreadable(f"the message has more than {MAX_LINES:,} lines")
    if len(raw) > MAX_BOUNDARIES and raw.count(b"\n--") > MAX_BOUNDARIES:
        raise Unreadable(f"the message has more than {MAX_BOUNDARIES:,} MIME boundaries")
    try:
        return parse_email_tree(raw, mode="lazy")
    except ParseError as error:
        raise Unreadable(
            f"the MIME structure is malformed, or nested more than {MAX_DEPTH} deep"
        ) from error


def _leaves(part: PyLazyMimePart, depth: int) -> Iterator[PyLazyMimePart]:
    """The parts that a reader is shown, in order."""
    if depth > MAX_DEPTH:
        raise Unreadable(f"the MIME parts are nested more than {MAX_DEPTH} deep")
    if not part.children:
        yield part
        return
    branches = [list(_leaves(child, depth + 1)) for child in part.children]
    if part.content_type == "multipart/alternative":
        shown = max(branches, key=_readability)
        yield from shown
        others = (leaf for branch in branches if branch is not shown for leaf in branch)
        yield from (leaf for leaf in others if not _is_text(leaf))
    else:
        yield from (leaf for branch in branches for leaf in branch)


def _readability(branch: list[PyLazyMimePart]) -> int:
    """Plain text is best, unless the mailer left it blank."""
    kinds = {part.content_type for part in branch if _is_text(part) and _content(part).strip()}
    return 2 if "text/plain" in kinds else len(kinds)


def _is_text(part: PyLazyMimePart) -> bool:
    return part.content_type in ("text/plain", "text/html") and part.disposition != "attachment"


def _is_file(part: PyLazyMimePart) -> bool:
    """Signatures and the pictures inside an HTML body are not worth a line of the screen."""
    is_decoration = part.content_id and part.disposition != "attachment"
    return not (
        _is_text(part)
        or part.content_type.startswith("multipart/")
        or part.content_type.endswith(_SIGNATURES)
        or (is_decoration and part.content_type.startswith("image/"))
    )


def _attachment(part: PyLazyMimePart) -> Attachment:
    return Attachment(
        name=one_line(part.filename[: headers.MAX_NAME]),
        media_type=one_line(part.content_type[: headers.MAX_NAME]),
        size=part.encoded_size or 0,
    )


def _content(part: PyLazyMimePart) -> bytes:
    try:
        return part.content or b""
    except DecodeError:
        return b"[This part is damaged and can't be shown.]"


def _join(parts: list[PyLazyMimePart]) -> str:
    body = ""
    for part in parts:
        if len(body) > MAX_TEXT_BYTES:
            break
        body += ("\n\n" if body else "") + _text(part)
    return body


def _text(part: PyLazyMimePart) -> str:
    kind = next((v[0] for name, v in part.headers.items() if name.lower() == "content-type"), "")
    charset = _CHARSET.search(kind)
    content = _content(part)
    text = decode(content[: html.MAX_HTML], charset[1] if charset else None)
    if part.content_type == "text/html":
        return html.to_text(visible(text)) + (" [cut]" if len(content) > html.MAX_HTML else "")
    return text
