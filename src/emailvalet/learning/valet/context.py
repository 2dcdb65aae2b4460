"""Who has written to whom, in which threads, and when. It holds hashes and counts, and no text."""

import math
from collections.abc import Collection, Mapping
from functools import lru_cache
from hashlib import blake2b
from typing import Protocol, Self, TypeVar

from msgspec import Struct, field

from emailvalet.learning.valet.cues import MAX_RECIPIENTS, Features, Letter
from emailvalet.schemas.events import MailArrived

MAX_POSTS, MAX_THREADS, MAX_PEOPLE = 12_000, 8000, 8000
MAX_COPIES = 10  # different messages under one Message-ID
MAX_VOICES = 6

HOUR = 3600.0
DAY = 24 * HOUR
WEEK = 7 * DAY
BURST = 600.0
SPANS = (HOUR, DAY, WEEK, 30 * DAY)
NEVER = -1e10


@lru_cache(maxsize=4096)  # addresses and parents recur
def key_of(text: str) -> int:
    """0 stands for none."""
    digest = blake2b(text.encode(errors="ignore"), digest_size=7).digest()
    return int.from_bytes(digest) if text else 0


def post_key(mail: MailArrived) -> int:
    return key_of(mail.message.message_id or mail.id)


class Envelope(Struct, array_like=True, gc=False):
    """All that the context keeps of a message."""

    at: float
    hour: int
    weekday: int
    key: int
    parent: int
    root: int
    topic: int
    author: int
    is_mine: bool
    is_reply: bool
    to: list[int]
    cc: list[int]

    @classmethod
    def of(cls, mail: MailArrived, letter: Letter, addresses: Collection[str]) -> Self:
        message, when = letter.message, letter.when
        ancestors = message.references or [message.in_reply_to]
        to = letter.to[:MAX_RECIPIENTS]
        cc = letter.cc[: MAX_RECIPIENTS - len(to)]
        return cls(
            at=mail.at,
            hour=when.hour,
            weekday=when.weekday(),
            key=post_key(mail),
            parent=key_of(message.in_reply_to or ancestors[-1]),
            root=key_of(ancestors[0] or message.message_id or mail.id),
            topic=key_of(letter.topic),
            author=key_of(letter.author.key or letter.author.name),
            is_mine=letter.author.key in addresses,
            is_reply=letter.is_reply,
            to=[key_of(address) for address in to if address not in addresses],
            cc=[key_of(address) for address in cc if address not in addresses],
        )


class Post(Struct, array_like=True, gc=False):
    at: float = NEVER
    root: int = 0
    author: int = 0
    is_mine: bool = False
    was_sent: bool = False
    ids: tuple[str, ...] = ()  # ours, for its received copies
    answered: bool = False  # by the user
    followed: bool = False  # by anyone but its author


class Thread(Struct, array_like=True, gc=False):
    at: float = NEVER
    start: float = NEVER
    my_last: float = NEVER
    received: int = 0
    answered: int = 0
    since_mine: int = 0
    starter: int = 0
    is_mine: bool = False
    voices: tuple[int, ...] = ()

    def extend(self, envelope: Envelope) -> None:
        if self.at == NEVER:
            self.start, self.starter, self.is_mine = envelope.at, envelope.author, envelope.is_mine
        self.at = max(self.at, envelope.at)
        if envelope.is_mine:
            self.my_last, self.since_mine = max(self.my_last, envelope.at), 0
            return
        self.received += 1
        self.since_mine += 1
        if envelope.author not in self.voices and len(self.voices) < MAX_VOICES:
            self.voices += (envelope.author,)


class Person(Struct, array_like=True, gc=False):
    first_from: float = NEVER
    last_from: float = NEVER
    last_to: float = NEVER
    received: int = 0
    answered: int = 0
    written_to: int = 0
    replies: int = 0  # how many of their messages were replies,
    joins: int = 0  # were in threads that others began,
    followed: int = 0  # and drew a reply from anyone
    burst: float = 0  # fading counts, as of last_from and last_to
    week_to: float = 0

    @property
    def at(self) -> float:
        return max(self.last_from, self.last_to)


class Activity(Struct, array_like=True):
    """When the user writes."""

    start: float = NEVER
    last: float = NEVER
    recent: list[float] = field(default_factory=lambda: [0.0] * len(SPANS))
    hours: list[int] = field(default_factory=lambda: [1] * 24)
    weekdays: list[int] = field(default_factory=lambda: [2] * 7)

    def add(self, envelope: Envelope) -> None:
        self.recent = [count + 1 for count in self._recent_at(envelope.at)]
        self.last = envelope.at
        self.hours[envelope.hour] += 1
        self.weekdays[envelope.weekday] += 1

    def features(self, envelope: Envelope) -> Features:
        hour, day, week, month = self._recent_at(envelope.at)
        # A new user's counts cover less time than their span.
        weeks, months = (1 - fade(envelope.at, self.start, span) for span in SPANS[2:])
        daily = (month + 1) / (30 * months + 1)
        coming_hours = (self.hours * 2)[envelope.hour : envelope.hour + 3]
        days = sum(self.weekdays)
        return {
            "activity.idle": abs(envelope.at - self.last),
            "activity.hour": hour,
            "activity.day": (day + 0.3) / daily,
            "activity.week": (week + 1) / (7 * weeks + 1) / daily,
            "usual.daily": daily,
            "time.hour": sum(coming_hours) / sum(self.hours),
            "time.today": self.weekdays[envelope.weekday] / days,
            "time.tomorrow": self.weekdays[(envelope.weekday + 1) % 7] / days,
        }

    def _recent_at(self, at: float) -> list[float]:
        return [n * fade(at, self.last, span) for n, span in zip(self.recent, SPANS, strict=True)]


class Setting(Struct, gc=False):
    """What a message arrives into. Whatever is unknown is blank."""

    parent: Post
    thread: Thread
    subject: Thread  # the same subject, which catches mailers that break threads
    author: Person


class Context(Struct, array_like=True):
    """Spans of time are taken unsigned, since imported history may be older than what is here."""

    posts: dict[int, Post] = {}
    threads: dict[int, Thread] = {}
    people: dict[int, Person] = {}
    activity: Activity = field(default_factory=Activity)
    horizon: float = NEVER  # the time of the latest post that was forgotten

    def setting(self, envelope: Envelope) -> Setting:
        parent = self.posts.get(envelope.parent) or Post()
        return Setting(
            parent,
            self.threads.get(parent.root or envelope.root) or Thread(),
            self.threads.get(envelope.topic) or Thread(),
            self.people.get(envelope.author) or Person(),
        )

    def receive(self, envelope: Envelope, ident: str) -> None:
        setting, post = self._file(envelope)
        post.ids = (*post.ids, ident)[-MAX_COPIES:]
        author = self.people[envelope.author] = setting.author
        if not author.received:
            author.first_from = envelope.at
        author.burst = author.burst * fade(envelope.at, author.last_from, BURST) + 1
        author.last_from = max(author.last_from, envelope.at)
        author.received += 1
        author.replies += envelope.is_reply
        author.joins += setting.thread.starter != envelope.author
        self._forget()

    def send(self, envelope: Envelope) -> None:
        setting, post = self._file(envelope)
        post.was_sent = post.is_mine = True
        parent = setting.parent
        for key in {*envelope.to, parent.author if parent.ids else 0} - {0}:
            person = self.people.setdefault(key, Person())
            person.week_to = person.week_to * fade(envelope.at, person.last_to, WEEK) + 1
            person.last_to = max(person.last_to, envelope.at)
            person.written_to += 1
        if parent.ids and not parent.answered:
            parent.answered = True
            for answered in (setting.thread, setting.subject, self.people.get(parent.author)):
                if answered:
                    answered.answered += 1
        self.activity.add(envelope)
        self._forget()

    def _file(self, envelope: Envelope) -> tuple[Setting, Post]:
        setting = self.setting(envelope)
        parent, root = setting.parent, setting.parent.root or envelope.root
        if self.activity.start == NEVER or envelope.at < self.activity.start:
            self.activity.start = envelope.at
        if post := self.posts.get(envelope.key):  # another copy, such as a list's
            return setting, post
        post = self.posts[envelope.key] = Post(envelope.at, root, envelope.author, envelope.is_mine)
        for key, thread in ((root, setting.thread), (envelope.topic, setting.subject)):
            thread.extend(envelope)
            if key:
                self.threads[key] = thread
        if not parent.followed and parent.author != envelope.author:
            parent.followed = True
            if parent.ids and (person := self.people.get(parent.author)):
                person.followed += 1
        return setting, post

    def _forget(self) -> None:
        if len(self.posts) > MAX_POSTS:
            self.posts = _latest(self.posts)
            self.horizon = max(self.horizon, min(post.at for post in self.posts.values()))
        if len(self.threads) > MAX_THREADS:
            self.threads = _latest(self.threads)
        if len(self.people) > MAX_PEOPLE:
            self.people = _latest(self.people)


class _Dated(Protocol):
    @property
    def at(self) -> float: ...


Dated = TypeVar("Dated", bound=_Dated)


def _latest(records: Mapping[int, Dated]) -> dict[int, Dated]:
    """Drop a quarter at once, so that sorting is rare."""
    return dict(sorted(records.items(), key=lambda item: item[1].at)[len(records) // 4 :])


def fade(now: float, then: float, span: float) -> float:
    return math.exp(-abs(now - then) / span)
