"""A message as one run of compact text, ready to be wrapped."""

import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from emailvalet.schemas.message import Message

# A line this long was wrapped by the mailer, not ended by the writer.
_WRAPPED = 55
_LINE = re.compile(r"[^\n]*\n?")
_ITEM = re.compile(r"[-+*•#@]|\d{1,3}[.)] |[\w-]{1,30}: ")
_URL = re.compile(r"[<\[]?\b(https?://[^\s<>\[\]\"]*[^\s<>\[\]\".,;:!?')])[>\]]?", re.IGNORECASE)
_MAILTO = re.compile(r" ?<mailto:[^\s<>]*>")
_RULE = re.compile(r"([-=_*~])\1{4,}")
_PREFIX = re.compile(
    r"\s*(?:(?P<reply>re|aw|sv|antw|回复|答复)|(?P<forward>fwd?|wg))\s?(?:\[\d+\])?[:\uff1a]"
    r"|\s*\[(?P<tag>[^\[\]]{1,40})\]",
    re.IGNORECASE,
)


def sender(message: Message) -> str:
    name = message.sender.name
    if "list-id" in message.headers:
        name = name.partition(" via ")[0].strip("'")
    return name or message.sender.address or "(no sender)"


def subject(message: Message) -> str:
    """Keep one "Re:" or "Fwd:", and drop the tags that a list or a mail gateway added."""
    noise = {"external", "ext", *re.split(r"[\s<>.]", message.headers.get("list-id", "").lower())}
    lead, tags, start = "", [], 0
    while prefix := _PREFIX.match(message.subject, start):
        start = prefix.end()
        if not prefix["tag"]:
            lead = lead or ("Re:" if prefix["reply"] else "Fwd:")
        elif prefix["tag"].lower() not in noise:
            tags.append(f"[{prefix['tag']}]")
    words = " ".join([lead, *dict.fromkeys(tags), _compact(message.subject[start:])])
    return words.strip() or "(no subject)"


def body(message: Message) -> Iterator[str]:
    """The pieces, made only as they are asked for: most mail is never read past its start."""
    yield from _reflow(message.text)
    for file in message.attachments:
        yield f"\n[file: {file.name or file.media_type}]"
    yield from _reflow(message.quoted)
    if message.cut:
        yield "\n[cut: the rest is too long]"


def _reflow(text: str) -> Iterator[str]:
    """Undo the mailer's wrapping. A blank line would cost an eighth of the screen, so none stay."""
    goes_on, last_depth = False, 0
    for match in _LINE.finditer(text):
        line = match[0].rstrip()
        words = line.lstrip("> \t")
        depth = line.count(">", 0, len(line) - len(words))
        if words := _compact(words):
            if goes_on and depth == last_depth and not _ITEM.match(words):
                yield f" {words}"
            else:
                yield f"\n> {words}" if depth else f"\n{words}"
        goes_on, last_depth = bool(words) and len(line) >= _WRAPPED, depth


def _compact(line: str) -> str:
    if ":" in line:
        line = _URL.sub(_host, _MAILTO.sub("", line))
    line = " ".join(_RULE.sub(r"\1\1\1", line).split())
    return line if line.strip("\u200c\u200d ") else ""  # newsletters pad with bare joiners


def _host(url: re.Match[str]) -> str:
    try:
        host = urlsplit(url[1].replace("\\", "/")).hostname
    except ValueError:
        host = None
    return f"[{host.removeprefix('www.')}]" if host else url[0]
