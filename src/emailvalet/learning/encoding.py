"""A message as the first paper's section 3.3 encodes it.

`tokens` gives the readable form, such as "subject:budget". `encode` gives the same tokens hashed
into a `Bag`, which is quick to make, small to store and holds no text.
"""

import math
import struct
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import IntEnum
from functools import cache, lru_cache
from typing import NamedTuple, Self
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from emailvalet.learning.words import MAX_WORD, address_tokens, chunks, stems, words
from emailvalet.schemas.message import Address, Message

MAX_BODY = 16_000  # characters, and below, recipients: they bound the time spent on a message
MAX_SUBJECT = 500
MAX_RECIPIENTS = 50

HASH_BITS = 28
HASH_MASK = (1 << HASH_BITS) - 1
DAY_NAMES = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")


class Field(IntEnum):
    """The top bits of a token's id. Winnow's pairs rely on this order."""

    TIME = 0
    DAYNAME = 1
    DAYTYPE = 2
    LENGTH = 3
    FROM = 4
    SUBJECT = 5
    TO = 6
    TOCC = 7
    LASTCOMMAND = 8
    LASTMAILFROM = 9
    LASTMAILTO = 10
    BODY = 11


_RECENCY_FIELDS = (Field.LASTCOMMAND, Field.LASTMAILFROM, Field.LASTMAILTO)
DATE_FIELDS = (Field.TIME, Field.DAYNAME, Field.DAYTYPE, *_RECENCY_FIELDS)
DATE_ATTRIBUTES = ("date", "dayname", "day", "daytype")
_PREFIXES = {field.name.lower(): field for field in Field}
_MINUTES_AGO = (1, 2, 5, 10, 15, 30, 60, 120, 240, 480, 720, 1080, 1440)
_MARKS: dict[Field, tuple[int, ...]] = {
    Field.TIME: tuple(range(30, 24 * 60, 60)),  # minutes since midnight
    Field.LENGTH: (512, 1024, 2048, 4096, 8192, 16384),
    **dict.fromkeys(_RECENCY_FIELDS, _MINUTES_AGO),
}


class Recency(NamedTuple):
    """Seconds before a message arrived. Infinite means never."""

    command: float = math.inf  # the user last did anything
    mail_from: float = math.inf  # its sender last wrote to the user
    mail_to: float = math.inf  # the user last wrote to its sender


NEVER = Recency()


@dataclass(frozen=True, slots=True, eq=False)
class Bag:
    """Distinct token ids in rising order, and so grouped by field, with their counts."""

    ids: NDArray[np.uint32]
    counts: NDArray[np.uint8]

    @classmethod
    def of(cls, x: "Features") -> "Bag":
        """Take readable tokens too, as river's users expect. A bare word counts as the body's."""
        if isinstance(x, Bag):
            return x
        return cls._count(b"".join(_packed_token(t) * min(math.ceil(n), 255) for t, n in x.items()))

    @classmethod
    def _count(cls, packed: bytes) -> Self:
        ids = np.frombuffer(packed, "<u4").copy()
        ids.sort()
        is_edge = np.ones(len(ids) + 1, bool)
        np.not_equal(ids[1:], ids[:-1], out=is_edge[1:-1])
        (edges,) = is_edge.nonzero()
        starts = edges[:-1]
        return cls(ids.take(starts), np.minimum(edges[1:] - starts, 255).astype(np.uint8))

    def to_bytes(self) -> bytes:
        return self.ids.tobytes() + self.counts.tobytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        size = len(data) // 5
        return cls(np.frombuffer(data, "<u4", size), np.frombuffer(data, np.uint8, size, 4 * size))

    def without(self, fields: Iterable[Field]) -> "Bag":
        return self.where(~np.isin(self.ids >> HASH_BITS, list(fields)))

    def where(self, kept: NDArray[np.bool_]) -> "Bag":
        return Bag(self.ids[kept], self.counts[kept])


Features = Bag | Mapping[str, float]


def encode(message: Message, when: datetime, recency: Recency = NEVER) -> Bag:
    """`when` is the arrival, on the user's own clock."""
    ids = [_text_ids(subject_of(message), body_of(message))]
    ids += [_address_ids(field, a.name, a.address) for field, a in addresses_of(message)]
    ids += [_bin_ids(field, place) for field, place in _places(message, when, recency)]
    return Bag._count(b"".join(ids))


def encode_text(subject: str, body: str) -> Bag:
    return Bag._count(_text_ids(subject, body))


def word_ids(field: Field, text: str) -> list[int]:
    """The distinct ids of a short text, rising. For so few, a set is quicker than a `Bag`."""
    return sorted(_distinct(_words(field, text)))


def heading_ids(sender: Address, to: list[Address], body: str, when: datetime) -> list[int]:
    """What `encode` gives for the sender, To, the length and the day."""
    day, length = day_of(when), bisect_right(_MARKS[Field.LENGTH], _size(body))
    ids = [_bin_ids(Field.DAYNAME, day), _bin_ids(Field.DAYTYPE, day)]
    ids += [_bin_ids(Field.LENGTH, length), _address_ids(Field.FROM, sender.name, sender.address)]
    ids += [_address_ids(Field.TO, one.name, one.address) for one in to]
    return list(_distinct(b"".join(ids)))


def tokens(message: Message, when: datetime, recency: Recency = NEVER) -> Counter[str]:
    fielded = [
        (Field.SUBJECT, words(subject_of(message))),
        *[(field, address_tokens(a.name, a.address)) for field, a in addresses_of(message)],
        *[(field, _bins(field, place)) for field, place in _places(message, when, recency)],
    ]
    prefixed = [f"{field.name.lower()}:{value}" for field, values in fielded for value in values]
    return Counter(words(body_of(message)) + prefixed)


def attributes(message: Message, when: datetime) -> dict[str, tuple[str, ...] | str | float]:
    """RIPPER's ten. Tuples of distinct words take a fifth of the memory of sets."""
    found: dict[Field, list[str]] = {Field.FROM: [], Field.TO: [], Field.TOCC: []}
    for field, address in addresses_of(message):
        found[field] += address_tokens(address.name, address.address)
    found |= {Field.BODY: words(body_of(message)), Field.SUBJECT: words(subject_of(message))}
    day = day_of(when)
    return {
        **{field.name.lower(): tuple(dict.fromkeys(values)) for field, values in found.items()},
        "length": length_of(message),
        "date": when.day,
        "dayname": DAY_NAMES[day],
        "day": day,
        "daytype": day_type(day),
    }


def body_of(message: Message, length: int = MAX_BODY) -> str:
    return f"{message.text[:length]}\n{message.quoted[:length]}"[:length]


def subject_of(message: Message) -> str:
    return message.subject[:MAX_SUBJECT]


def addresses_of(message: Message) -> list[tuple[Field, Address]]:
    to = message.to[:MAX_RECIPIENTS]
    both = (to + message.cc[:MAX_RECIPIENTS])[:MAX_RECIPIENTS]
    return [
        (Field.FROM, message.sender),
        *[(Field.TO, address) for address in to],
        *[(Field.TOCC, address) for address in both],
    ]


def length_of(message: Message) -> int:
    return _size(message.text) + _size(message.quoted)


def _size(text: str) -> int:
    return len(text.encode(errors="ignore"))


def day_of(when: datetime) -> int:
    """0 to 6 for Sunday to Saturday."""
    return when.isoweekday() % 7


def day_type(day: int) -> str:
    return "weekday" if 0 < day < 6 else "weekend"


def token_id(field: Field, value: str) -> int:
    """The same in every process, unlike Python's `hash`."""
    return field << HASH_BITS | crc32(value.encode(errors="ignore")) & HASH_MASK


def _places(message: Message, when: datetime, recency: Recency) -> list[tuple[Field, int]]:
    """For a day its number, and for a measure how many marks it has reached."""
    day = day_of(when)
    measures = (
        (Field.TIME, when.hour * 60 + when.minute),
        (Field.LENGTH, length_of(message)),
        (Field.LASTCOMMAND, recency.command / 60),
        (Field.LASTMAILFROM, recency.mail_from / 60),
        (Field.LASTMAILTO, recency.mail_to / 60),
    )
    reached = [(field, bisect_right(_MARKS[field], value)) for field, value in measures]
    return [(Field.DAYNAME, day), (Field.DAYTYPE, day), *reached]


def _bins(field: Field, place: int) -> list[str]:
    if field is Field.DAYNAME:
        return [DAY_NAMES[place]]
    if field is Field.DAYTYPE:
        return [day_type(place)]
    return [f"{'>=' if n < place else '<'}{mark}" for n, mark in enumerate(_MARKS[field])]


def _pack(field: Field, values: Iterable[str]) -> bytes:
    """Ids as bytes, since joining bytes is the quickest way from Python to an array."""
    return b"".join([struct.pack("<I", token_id(field, v)) for v in values])


def _packed_token(token: str) -> bytes:
    prefix, colon, value = str(token).partition(":")
    if colon and prefix in _PREFIXES:
        return _pack(_PREFIXES[prefix], [value])
    return _pack(Field.BODY, [str(token)])


def _text_ids(subject: str, body: str) -> bytes:
    return _words(Field.SUBJECT, subject) + _words(Field.BODY, body)


def _words(field: Field, text: str) -> bytes:
    return b"".join(map(_CHUNK_IDS[field].__getitem__, chunks(text)))


def _distinct(packed: bytes) -> set[int]:
    return set(struct.unpack(f"<{len(packed) // 4}I", packed))


@cache
def _bin_ids(field: Field, place: int) -> bytes:
    return _pack(field, _bins(field, place))


@lru_cache(maxsize=10_000)
def _address_ids(field: Field, name: str, address: str) -> bytes:
    return _pack(field, address_tokens(name, address))


class _ChunkIds(dict[bytes, bytes]):
    """A cache that costs half as much as `lru_cache`, on the path that every word takes."""

    def __init__(self, field: Field, size: int) -> None:
        self.field, self.size = field, size

    def __missing__(self, chunk: bytes) -> bytes:
        ids = _pack(self.field, stems(chunk))
        if len(self) >= self.size:
            self.clear()
        if len(chunk) <= MAX_WORD:
            self[chunk] = ids
        return ids


_CHUNK_IDS = {
    Field.BODY: _ChunkIds(Field.BODY, 100_000),
    Field.SUBJECT: _ChunkIds(Field.SUBJECT, 20_000),
}
