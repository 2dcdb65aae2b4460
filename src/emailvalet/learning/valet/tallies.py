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
_NEW_USER = np.array([[8], [1], [2]], np.float32)  # what the usual rates start from
# The traits whose rate matters in itself, and not only against the usual one.
_KEY_TRAITS = [
    (1 + traits.TRAITS.index(name), f"{name}_level", f"{name}_lately", f"{name}_seen")
    for name in ("sender.rate", "sender.kind", "company.set", "kind.rate", "kind.shape")
]


class Stored(Struct, array_like=True):
    received: int
    keys: list[int]
    counts: bytes


class Tallies:
    _counts: Counts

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
        self._add(keys, SEEN, 1)
        self.received += 1
        if self.received % ERA == 0:
            self._counts *= FADING
            self._counts[self._counts < 1e-6] = 0  # arithmetic on subnormal numbers is slow

    def write(self, keys: list[int]) -> None:
        self._add(keys, WRITTEN, 1)

    def want(self, keys: list[int], received: int, change: int) -> None:
        """A label counts as of its message's arrival, so it has faded as much as that."""
        faded = FADING ** (self.received // ERA - received // ERA)
        rows = self._find(keys)
        counts = self._counts.take(rows, axis=0)
        self._counts[rows, WANTED] = (counts[:, WANTED] + change * faded).clip(0, counts[:, SEEN])

    def _find(self, keys: list[int]) -> NDArray[np.intp]:
        return np.fromiter(map(self._rows.get, keys, repeat(0)), np.intp, len(keys))

    def _add(self, keys: list[int], column: int, amount: float) -> None:
        if len(self._rows) > MAX_KEYS:
            self._forget()
        rows = self._find(keys)
        for place in (rows == 0).nonzero()[0].tolist():
            rows[place] = self._rows.setdefault(keys[place], len(self._rows) + 1)
        if len(self._rows) >= len(self._counts):
            more = np.zeros((len(self._rows) + 1, 3, 2), np.float32)
            self._counts = np.concatenate([self._counts, more])
        # Each pair of counts as one number, which makes the indexing five times as fast.
        self._counts.view(np.complex64)[:, column, 0][rows] += complex(amount, amount)

    def _forget(self) -> None:
        counts = self._counts[1 : len(self._rows) + 1]
        worth = (counts.sum(axis=2) * _WORTH).sum(axis=1)
        kept = np.sort(np.argsort(worth, kind="stable")[len(worth) // 4 :])
        self._hold(np.array(list(self._rows))[kept].tolist(), counts[kept])

    def _hold(self, keys: list[int], counts: Counts) -> None:
        """Row 0 stays empty, and answers for every unknown key."""
        self._rows = dict(zip(keys, range(1, len(keys) + 1), strict=True))
        self._counts = np.concatenate([np.zeros((1, 3, 2), np.float32), counts])


def lifts(counts: Counts) -> tuple[Counts, Counts]:
    """The log of how much likelier than usual each key is to be wanted or written, and the usual.

    Both have four columns: wanted, wanted lately, written, and written lately.
    """
    everything = counts[0] + _NEW_USER
    usual = (everything[1:] / everything[0]).ravel()
    flat = counts.reshape(-1, 6)
    return np.log((flat[:, 2:] / usual + DOUBT) / (flat.take((0, 1, 0, 1), axis=1) + DOUBT)), usual


def rates(counts: Counts, lift: Counts, usual: Counts, subject: int, body: int) -> Features:
    """The keys are traits, then other recipients, and from `subject` and `body` on, their words."""
    wanted, lately, written, _ = usual.tolist()
    head, seen = lift[: traits.COUNT].tolist(), counts[:, SEEN, 0]
    found = {name: row[0] for name, row in zip(traits.TRAITS, head[1:], strict=True)}
    found |= {"usual.rate": wanted, "usual.trend": lately / wanted, "usual.writes": written}
    for place, level, recent, known in _KEY_TRAITS:
        found[level] = head[place][0] + math.log(wanted)
        found[recent] = head[place][1]
        found[known] = seen.item(place)
    found["company.each"] = _mean(lift[traits.COUNT : subject])[0]
    for topic, part in (("subject", lift[subject:body]), ("words", lift[body:])):
        means = _mean(part)
        found[f"{topic}.rate"], found[f"{topic}.lately"] = means[:2]
        found[f"{topic}.written"], found[f"{topic}.written_lately"] = means[2:]
        found[f"{topic}.total"] = means[0] * len(part) ** 0.5
        found[f"{topic}.most_written"] = max(part[:, 2].tolist(), default=0)
    return found


def _mean(rows: Counts) -> list[float]:
    return [total / (len(rows) or 1) for total in np.add.reduce(rows).tolist()]
