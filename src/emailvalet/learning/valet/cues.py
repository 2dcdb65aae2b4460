"""What a message shows by itself, whoever has written to whom before."""

import re
from collections.abc import Collection
from datetime import datetime, tzinfo
from typing import Self

from msgspec import Struct

from emailvalet.learning.words import chunks
from emailvalet.schemas.events import MailArrived
from emailvalet.schemas.message import Address, Message

Features = dict[str, float]

OPENING = 600  # characters of new text. People decide by the start, and it bounds the work
QUOTE = 1000
MAX_RECIPIENTS = 12

_PREFIXES = re.compile(r"(?:\s*(?:(?:re|aw|sv|fwd?|wg|tr) ?:|\[[^\]]*\]))*\s*")
_REPLY = re.compile(r"\b(?:re|aw|sv) ?:")
_SERIES = re.compile(r"(\d{1,3})(?:/| of )(\d{1,3})[\])]")
_GREETING = re.compile(r"\s*(?:(?:hi|hello|hey|dear|thanks)\b[ ,]*(\w*)|(\w+) ?[,:-]+\s)")
_QUESTION = re.compile(r"\?(?!\w)")  # not in a link
_ROBOT = re.compile(r"no.?reply|daemon|bot\b|admin|announce|news|notif|info@|support|alert|mailer")
_NO_DIGITS = str.maketrans("", "", "0123456789")
_EVERYONE = frozenset(["", "all", "everyone", "folks", "team", "guys", "list", "there"])
_WORDS = {
    name: frozenset(words.encode().split())
    for name, words in {
        "question.asks": "could would can anyone someone anybody",
        "question.please": "please pls kindly thoughts comments opinion advice",
        "text.me": "i my me am",
    }.items()
}


class Letter(Struct, gc=False):
    """A message, with the parts picked out that several features share."""

    message: Message
    when: datetime  # on the user's clock
    author: Address
    prefixes: str  # of the subject, such as "re: [team 2/5]"
    topic: str  # the rest of the subject
    opening: str
    words: bytes  # of the opening, in lower case, each between spaces
    greeted: str
    to: list[str]
    cc: list[str]
    is_reply: bool
    part: int  # of a numbered series, or -1
    parts: int

    @classmethod
    def of(cls, mail: MailArrived, timezone: tzinfo) -> Self:
        message = mail.message
        subject = message.subject[:300].lower()
        split = found.end() if (found := _PREFIXES.match(subject)) else 0
        series = _SERIES.search(subject)
        opening = message.text[:OPENING]
        greeting = _GREETING.match(lower := opening.lower(), 0, 60)
        return cls(
            message=message,
            when=datetime.fromtimestamp(mail.at, timezone),
            author=author_of(message),
            prefixes=subject[:split],
            topic=subject[split:],
            opening=opening,
            words=b" %b " % b" ".join(chunks(lower)),
            greeted=(greeting[1] or greeting[2] or "") if greeting else "",
            to=[address.key for address in message.to],
            cc=[address.key for address in message.cc],
            is_reply=bool(_REPLY.search(subject, 0, split)),
            part=int(series[1]) if series else -1,
            parts=int(series[2]) if series else -1,
        )

    @property
    def shape(self) -> str:
        """Subjects that a person or a program makes to one pattern have the same shape."""
        return f"{self.prefixes.translate(_NO_DIGITS)}{min(self.part, 2)}"


def author_of(message: Message) -> Address:
    """A list that rewrites From to "Ana via Team" names Ana in another header."""
    name, via, _ = message.sender.name.partition(" via ")
    if not via:
        return message.sender
    original = message.headers.get("x-original-from", "").rpartition("<")[2].strip("> ")
    others = [original, *(address.key for address in message.reply_to + message.cc)]
    known = (key for key in others if "@" in key and key != message.sender.key)
    return Address(name=name, address=next(known, f"{name} via {message.sender.key}"))


def addressing(letter: Letter, addresses: Collection[str]) -> Features:
    to, cc = letter.to, letter.cc
    own = set(addresses)
    is_to = not own.isdisjoint(to)
    domain = "@" + letter.author.key.rpartition("@")[2]
    return {
        "address.to": is_to,
        "address.cc": not own.isdisjoint(cc),
        "address.first": is_to and to[0] in own,
        "address.share": is_to and 1 / len(to),
        "address.to_count": len(to),
        "address.count": len(to) + len(cc),
        "contact.colleague": any(address.endswith(domain) for address in addresses),
    }


def naming(letter: Letter, names: Collection[str]) -> Features:
    """`names` are what people call the user, in lower case."""
    quote, words = letter.message.quoted[:QUOTE].lower(), letter.words
    in_quote = [place for name in names if (place := quote.find(name)) >= 0]
    used = [place for name in names if (place := words.find(f" {name} ".encode())) >= 0]
    return {
        "name.greeted": letter.greeted in names,
        "name.other_greeted": letter.greeted not in names and letter.greeted not in _EVERYONE,
        "name.early": bool(used) and words.count(b" ", 0, min(used)) < 8,
        "name.used": bool(used),
        "answer.quote_distance": min(in_quote, default=QUOTE),
    }


def wording(letter: Letter) -> Features:
    message, opening = letter.message, letter.opening.lower()
    words = letter.words.split()
    text = message.text[:3000]
    question = text.find("?")
    return {
        "question.marks": question >= 0 and len(_QUESTION.findall(text, question)),
        "question.place": question,
        "question.at_end": "?" in message.text[-150:],
        "text.length": len(message.text),
        "text.quoted": len(message.quoted),
        "text.line_length": len(opening) / (1 + opening.count("\n")),
        "text.prose": len(b"".join(words)) / (1 + len(opening)),
        "text.thanks": "thank" in opening[:60],
        **{name: len(cue.intersection(words)) for name, cue in _WORDS.items()},
    }


def form(letter: Letter) -> Features:
    message = letter.message
    return {
        "form.reply": letter.is_reply,
        "form.depth": len(message.references),
        "form.subject_length": len(letter.topic),
        "form.list": "list-id" in message.headers,
        "series.part": letter.part,
        "series.parts": letter.parts,
        "bulk.marked": _is_bulk(message.headers),
        "bulk.robot": bool(_ROBOT.search(letter.author.key)),
    }


def _is_bulk(headers: dict[str, str]) -> bool:
    """Discussion lists carry most of these marks too, but people write their mail."""
    is_discussion = "@" in headers.get("list-post", "")
    is_mass = headers.get("precedence", "").lower() in ("bulk", "junk", "auto_reply")
    return (
        headers.get("auto-submitted", "no").lower() != "no"
        or ("list-unsubscribe" in headers and not is_discussion)
        or (is_mass and "list-id" not in headers)
    )
