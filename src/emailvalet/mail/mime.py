"""The text and the files in a message's MIME parts."""

import base64
import re
from collections.abc import Iterator

from fast_mail_parser import DecodeError, ParseError, PyLazyMimePart, parse_email_tree

from emailvalet.mail import calendar, headers, html
from emailvalet.mail.characters import decode, one_line, visible
from emailvalet.mail.limits import (
    MAX_ATTACHMENTS,
    MAX_BOUNDARIES,
    MAX_DEPTH,
    MAX_LINES,
    MAX_PART_BYTES,
    MAX_TEXT_BYTES,
    Unreadable,
)
from emailvalet.schemas.message import Attachment

Part = PyLazyMimePart

_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w.:-]+)""", re.IGNORECASE)
_SIGNATURES = ("pgp-signature", "pkcs7-signature")
_BASE64_PART = re.compile(
    rb"(^content-transfer-encoding:[ \t]*base64\b.*+\n(?:[^\r\n].*+\n){0,50}+\r?\n)"
    rb"((?:(?!--).*+\n?)*+)",
    re.IGNORECASE | re.MULTILINE,
)


def read(raw: bytes, body_start: int) -> tuple[str, list[Attachment]]:
    if len(raw) > MAX_LINES and raw.count(b"\n") > MAX_LINES:
        raise Unreadable(f"the message has more than {MAX_LINES:,} lines")
    if len(raw) > 3 * MAX_BOUNDARIES and raw.count(b"\n--") > MAX_BOUNDARIES:
        raise Unreadable(f"the message has more than {MAX_BOUNDARIES:,} MIME boundaries")
    try:
        try:
            return _read(raw, body_start)
        except DecodeError:  # the parser takes base64 only when it is padded and clean
            return _read(_BASE64_PART.sub(_mend_base64, raw), body_start)
    except ParseError as error:
        raise Unreadable(
            f"the MIME structure is malformed, or nested more than {MAX_DEPTH} deep"
        ) from error


def _mend_base64(part: re.Match[bytes]) -> bytes:
    digits = re.sub(rb"[^A-Za-z0-9+/]+", b"", part[2].partition(b"=")[0])
    whole = digits[: len(digits) - (len(digits) % 4 == 1)]
    return part[1] + base64.encodebytes(base64.b64decode(whole + b"=="))


def _read(raw: bytes, body_start: int) -> tuple[str, list[Attachment]]:
    root = parse_email_tree(raw, mode="lazy")
    if root.content_type.startswith("multipart/") and not root.children:  # no boundary came
        return decode(raw[body_start : body_start + MAX_PART_BYTES], None), []
    body = ""
    files: list[Attachment] = []
    for part in _shown(root, depth=0):
        if part.is_message or _is_text(part):
            if len(body) <= MAX_TEXT_BYTES:
                body += ("\n\n" if body else "") + _text(part)
        elif _is_file(part) and len(files) < MAX_ATTACHMENTS:
            files.append(_attachment(part))
    return body, files


def _shown(part: Part, depth: int) -> Iterator[Part]:
    """The parts that a reader is shown, in order."""
    if depth > MAX_DEPTH:
        raise Unreadable(f"the MIME parts are nested more than {MAX_DEPTH} deep")
    if part.is_message or not part.children:
        yield part
    branches = [list(_shown(child, depth + 1)) for child in part.children]
    is_choice = part.content_type == "multipart/alternative"
    chosen = max(branches, key=_readability, default=None) if is_choice else None
    for branch in branches:
        if is_choice and branch is not chosen:
            yield from (leaf for leaf in branch if not _is_body(leaf))
        else:
            yield from branch


def _readability(branch: list[Part]) -> int:
    """Plain text is best, unless the mailer left it blank."""
    if any(p.content_type == "text/plain" and _is_body(p) and _has_words(p) for p in branch):
        return 2
    return any(part.content_type == "text/html" for part in branch)


def _has_words(part: Part) -> bool:
    return bool((part.content or b"").strip())


def _is_body(part: Part) -> bool:
    return part.content_type in ("text/plain", "text/html") and part.disposition != "attachment"


def _is_text(part: Part) -> bool:
    return _is_body(part) or part.content_type == "text/calendar"


def _is_file(part: Part) -> bool:
    """Signatures and the pictures inside an HTML body are not worth a line of the screen."""
    is_decoration = part.content_id and part.disposition != "attachment"
    return not (
        part.content_type.startswith("multipart/")
        or part.content_type.endswith(_SIGNATURES)
        or (is_decoration and part.content_type.startswith("image/"))
    )


def _attachment(part: Part) -> Attachment:
    return Attachment(
        name=one_line(part.filename[: headers.MAX_NAME]),
        media_type=one_line(part.content_type[: headers.MAX_NAME]),
        size=part.encoded_size or 0,
    )


def _header(part: Part, name: str) -> str:
    return next((values[0] for key, values in part.headers.items() if key.lower() == name), "")


def _text(part: Part) -> str:
    if part.is_message:
        inner = part.children[0] if part.children else part
        return f"Forwarded from {_header(inner, 'from')}: {_header(inner, 'subject')}"
    content = part.content or b""
    charset = _CHARSET.search(_header(part, "content-type"))
    text = decode(content[:MAX_PART_BYTES], charset[1] if charset else None)
    if part.content_type == "text/html":
        return html.to_text(visible(text)) + (" [cut]" if len(content) > MAX_PART_BYTES else "")
    return calendar.to_text(visible(text)) if part.content_type == "text/calendar" else text
