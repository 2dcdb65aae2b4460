"""How often each trait and word was received, wanted, and written by the user."""

import math
from itertools import repeat

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from emailvalet.learning.valet import traits
from emailvalet.learning.valet.cues import Features

Counts = NDArray[np.float32]  # by key, then by the three below, then for long and lately
SEEN, WANTED, WRITTEN = range(3)

MAX_KEYS = 30_000
ERA = 64  # received messages. Counts fade once in each, so a quiet mailbox forgets slowly
FADING = np.array([0.99, 0.8], np.float32)
DOUBT = 3  # a rate starts as this many messages at the user's usual rate
_WORTH = np.array([1, 20, 0.5], np.float32)
_OVER_SEEN = np.vstack([-np.eye(2)[:, [0, 1, 0, 1]], np.eye(4)]).astype(np.float32)
_KIND = 1 + traits.TRAITS.index("kind.rate")
# The traits whose rate matters in itself, and not only against the usual one.
_KEY_TRAITS = [
    (1 + traits.TRAITS.index(name), name, f"{name}_level", f"{name}_seen")
    for name in ("sender.rate", "sender.kind", "company.set", "kind.rate", "kind.shape")
]


class Stored(Struct, array_like=True):
    received: int
    keys: list[int]
    counts: bytes


class Tallies:
    _counts: Counts
    _last: tuple[list[int], NDArray[np.intp]]

    def __init__(self, stored: Stored | None = None) -> None:
        stored = stored or Stored(0, [], b"")
        self.received = stored.received
        self._hold(stored.keys, np.frombuffer(stored.counts, "<f4").reshape(-1, 3, 2))

    def stored(self) -> Stored:
        counts = self._counts[1 : len(self._rows) + 1].astype("<f4").tobytes()
        return Stored(self.received, list(self._rows), counts)

    def of(self, keys: list[int]) -> Counts:
        return self._counts.take(self._find(keys), axis=0)

    def receive(self, keys: list[int]) -> None:
        self._add(keys, SEEN)
        self.received += 1
        if self.received % ERA == 0:
            self._counts *= FADING
            self._counts[self._counts < 1e-6] = 0  # arithmetic on subnormal numbers is slow

    def write(self, keys: list[int]) -> None:
        self._add(keys, WRITTEN)

    def want(self, keys: list[int], received: int, change: int) -> None:
        """A label counts as of its message's arrival, so it has faded as much as that."""
        faded = FADING ** (self.received // ERA - received // ERA)
        rows = self._find(keys)
        counts = self._counts.take(rows, axis=0)
        self._counts[rows, WANTED] = (counts[:, WANTED] + change * faded).clip(0, counts[:, SEEN])

    def _find(self, keys: list[int]) -> NDArray[np.intp]:
        """A message's keys are asked for twice in a row, to read and then to count."""
        if keys is not self._last[0]:
            self._last = keys, np.fromiter(map(self._rows.get, keys, repeat(0)), np.intp, len(keys))
        return self._last[1]

    def _add(self, keys: list[int], column: int) -> None:
        if len(self._rows) > MAX_KEYS:
            self._forget()
        rows = self._find(keys)
        for place in (rows == 0).nonzero()[0].tolist():
            rows[place] = self._rows.setdefault(keys[place], len(self._rows) + 1)
        if len(self._rows) >= len(self._counts):
            more = np.zeros((len(self._rows) + 1, 3, 2), np.float32)
            self._counts = np.concatenate([self._counts, more])
        # Each pair of counts as one number, which is quicker to index.
        self._counts.view(np.complex64)[:, column, 0][rows] += 1 + 1j

    def _forget(self) -> None:
        counts = self._counts[1 : len(self._rows) + 1]
        worth = (counts.sum(axis=2) * _WORTH).sum(axis=1)
        kept = np.sort(np.argsort(worth, kind="stable")[len(worth) // 4 :])
        self._hold(np.array(list(self._rows))[kept].tolist(), counts[kept])

    def _hold(self, keys: list[int], counts: Counts) -> None:
        """Row 0 stays empty, and answers for every unknown key."""
        self._rows = dict(zip(keys, range(1, len(keys) + 1), strict=True))
        self._last = [], np.zeros(0, np.intp)
        self._counts = np.concatenate([np.zeros((1, 3, 2), np.float32), counts])


def rates(counts: Counts, subject: int, body: int) -> tuple[Features, Counts]:
    """The keys are traits, then other recipients, and from `subject` and `body` on, their words.

    Also gives each key's lifts: the log of how much likelier than usual it is to be wanted,
    wanted lately, written, and written lately.
    """
    flat = counts.reshape(-1, 6)
    seen, seen_lately, *others = flat[0].tolist()
    # A new user is taken to want one message in eight, and to write one for every four.
    wanted, lately = (others[0] + 1) / (seen + 8), (others[1] + 1) / (seen_lately + 8)
    written = (others[2] + 2) / (seen + 8), (others[3] + 2) / (seen_lately + 8)
    usual = np.array([1, 1, wanted, lately, *written], np.float32)
    lifts = np.log(flat / usual + DOUBT).dot(_OVER_SEEN)
    totals = np.add.accumulate(lifts).take((traits.COUNT - 1, subject - 1, body - 1, -1), axis=0)
    company, in_subject, in_body = (totals[1:] - totals[:-1]).tolist()

    found = dict(zip(traits.TRAITS, lifts[1 : traits.COUNT, 0].tolist(), strict=True))
    for place, name, level, known in _KEY_TRAITS:
        found[level], found[known] = found[name] + math.log(wanted), flat.item(place, 0)
    subject_size, body_size = body - subject or 1, len(flat) - body or 1
    found |= {
        "usual.rate": wanted,
        "usual.trend": lately / wanted,
        "usual.writes": written[0],
        "kind.lately": lifts.item(_KIND, 1),
        "company.each": company[0] / (subject - traits.COUNT or 1),
        "subject.rate": in_subject[0] / subject_size,
        "subject.lately": in_subject[1] / subject_size,
        "subject.written": in_subject[2] / subject_size,
        "subject.written_lately": in_subject[3] / subject_size,
        "subject.total": in_subject[0] / subject_size**0.5,
        "words.rate": in_body[0] / body_size,
        "words.lately": in_body[1] / body_size,
        "words.written": in_body[2] / body_size,
        "words.total": in_body[0] / body_size**0.5,
    }
    return found, lifts
