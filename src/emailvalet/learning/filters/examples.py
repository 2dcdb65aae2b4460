"""What a filter keeps of a message, and which of its words a filter may show to others."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from emailvalet.learning.encoding import Bag, body_of, subject_of
from emailvalet.learning.words import words
from emailvalet.schemas.filter import SUBJECT
from emailvalet.schemas.message import Message

OPENING = 3000  # characters of the body: reading further costs time and hardly helps
MIN_MESSAGES = 4  # a word in fewer could give one of them away

_ADDRESS = re.compile(r"(?<!\S)[^\s@]*+@\S*+")


def text_of(message: Message) -> tuple[str, str]:
    return subject_of(message), body_of(message, OPENING)


@dataclass(frozen=True)
class Example:
    """It is as private as the message."""

    subject: frozenset[str]
    body: frozenset[str]
    in_addresses: frozenset[str] = frozenset()  # the words that it holds nowhere else

    @classmethod
    def of(cls, message: Message) -> Self:
        subject, body = text_of(message)
        in_subject, in_body = frozenset(words(subject)), frozenset(words(body))
        plain = words(_ADDRESS.sub(" ", f"{subject}\n{body}"))
        return cls(in_subject, in_body, (in_subject | in_body).difference(plain))

    def to_bytes(self) -> bytes:
        parts = (self.subject, self.body, self.in_addresses)
        return json.dumps([" ".join(sorted(part)) for part in parts], ensure_ascii=False).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(*(frozenset(part.split()) for part in json.loads(data)))

    @cached_property
    def terms(self) -> frozenset[str]:
        return self.body.union(SUBJECT + word for word in self.subject)

    @cached_property
    def bag(self) -> Bag:
        return Bag.of(dict.fromkeys(self.terms, 1))


Labelled = Sequence[tuple[Example, bool]]  # True for a match


def shareable_words(examples: Iterable[Example]) -> set[str]:
    """Those in several messages, outside addresses. Copies of a message count once."""
    counts = Counter[str]()
    for example in set(examples):
        counts.update((example.subject | example.body) - example.in_addresses)
    return {word for word, count in counts.items() if count >= MIN_MESSAGES}
