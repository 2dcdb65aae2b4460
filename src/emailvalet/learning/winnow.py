"""Winnow with specialists, as in the first paper's section 3.1."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from emailvalet.learning.encoding import HASH_BITS, Bag, Field
from emailvalet.learning.incremental import Arrays, Incremental

Keys = NDArray[np.uint32]
Slots = NDArray[np.intp]

MEMORY = 5  # labels that an expert recalls
ALPHA = 3 / 2  # and beta is its inverse, so a weight is a whole power of it
MAX_POWER = 120
# How many tokens of a field join pairs. Taking the lowest ids picks the same ones each time.
MAX_PAIRED = {Field.FROM: 8, Field.SUBJECT: 16, Field.TO: 16, Field.TOCC: 32}

_WAYS = 8
_FIELD_STARTS = np.array([field << HASH_BITS for field in range(Field.TOCC + 2)], np.uint32)
# In this order the pairs among the first n items come first, for every n.
_LATER, _EARLIER = np.tril_indices(sum(MAX_PAIRED.values()), -1)
_SCRAMBLE = np.uint32(0x9E3779B1)


def _recall(history: int) -> list[int]:
    """A history is a 1 followed by a bit for each label, the latest last."""
    return [int(bit) for bit in f"{history:b}"[1:]]


def _vote(labels: list[int]) -> int:
    """The majority, as 1 or -1. The latest label settles a tie."""
    return 0 if not labels else 1 if 2 * sum(labels) + labels[-1] > len(labels) else -1


def _remember(labels: list[int]) -> int:
    return int("".join(map(str, [1, *labels[-MEMORY:]])), 2)


_HISTORIES = [_recall(history) for history in range(2 << MEMORY)]
_VOTES = np.array([_vote(labels) for labels in _HISTORIES], np.int8)
_AFTER = np.array([[_remember([*past, y]) for past in _HISTORIES] for y in (0, 1)], np.uint8)
_WEIGHTS = ALPHA ** np.arange(256, dtype=np.uint8).view(np.int8).astype(float)


def properties(bag: Bag) -> Keys:
    """A key for each token, and for each pair of tokens that section 3.3 lists."""
    starts = bag.ids.searchsorted(_FIELD_STARTS).tolist()
    keys = bag.ids * _SCRAMBLE
    keys ^= keys >> 15
    keys *= _SCRAMBLE
    sender, *others = [keys[starts[f] : starts[f + 1]][:most] for f, most in MAX_PAIRED.items()]
    line = np.concatenate([keys[starts[Field.DAYNAME] : starts[Field.FROM]][:8], sender, *others])
    header = line[len(line) - len(sender) - sum(map(len, others)) :]
    with_time = line[: len(line) - len(others[1]) - len(others[2])]
    times = keys[: starts[Field.DAYNAME]][:24]
    # Header tokens pair with each other, except that the sender's don't among themselves.
    pairs = slice(len(sender) * (len(sender) - 1) // 2, len(header) * (len(header) - 1) // 2)
    return np.uint32(1) | np.concatenate(  # never 0, which marks a free slot
        [
            keys,
            np.add.outer(times, with_time * _SCRAMBLE).ravel(),
            header.take(_EARLIER[pairs]) + (header * _SCRAMBLE).take(_LATER[pairs]),
        ]
    )


class _Table(NamedTuple):
    """Experts in buckets of eight. A key's top bits name its bucket, and 0 marks a free slot."""

    keys: Keys
    histories: NDArray[np.uint8]
    powers: NDArray[np.int8]
    last_taught: NDArray[np.uint32]

    @classmethod
    def empty(cls, size: int) -> "_Table":
        return cls(*(np.zeros(size, kind) for kind in ("<u4", "u1", "i1", "<u4")))

    def buckets(self, keys: Keys) -> Slots:
        return (keys >> 33 - (len(self.keys) // _WAYS).bit_length()).astype(np.intp)

    def find(self, keys: Keys) -> tuple[Slots, Slots]:
        """The slots of those keys that have an expert, and which of the keys they are."""
        buckets = self.buckets(keys)
        candidates = self.keys.reshape(-1, _WAYS).take(buckets, axis=0)
        (hits,) = (candidates.ravel() == keys.repeat(_WAYS)).nonzero()
        known = hits >> 3
        return buckets.take(known) * _WAYS + (hits & 7), known

    def places_for(self, rising_keys: Keys) -> tuple[Slots, bool]:
        """The stalest slots of the keys' buckets, and whether any bucket is too full."""
        buckets = self.buckets(rising_keys)
        turns = np.arange(len(buckets)) - buckets.searchsorted(buckets)
        by_age = self.last_taught.reshape(-1, _WAYS).take(buckets, axis=0).argsort(kind="stable")
        slots = buckets * _WAYS + by_age[np.arange(len(buckets)), turns % _WAYS]
        return slots, bool(turns.max(initial=0) >= _WAYS or self.last_taught.take(slots).any())

    def doubled(self) -> "_Table":
        larger = _Table.empty(2 * len(self.keys))
        (used,) = self.last_taught.nonzero()
        slots = larger.buckets(self.keys[used]) * _WAYS + used % _WAYS
        larger.put(slots, *[np.take(column, used) for column in self._asdict().values()])
        return larger

    def put(self, slots: Slots, *values: ArrayLike) -> None:
        for column, value in zip(self._asdict().values(), values, strict=True):
            column[slots] = value


class Winnow(Incremental):
    """Each property of a message has an expert, who votes as most of its last five labels did.

    A new expert has weight 1 and abstains. Only when the weighted vote is wrong, the experts who
    were right gain a half and those who were wrong lose a third. The table of experts grows to
    `max_experts`, at ten bytes each. From then on a newcomer replaces one long unused.

    >>> model = Winnow()
    >>> model.learn_one({"subject:outage": 1, "from:ana": 1}, True)
    >>> model.learn_one({"subject:lunch": 1, "from:bo": 1}, False)
    >>> model.predict_one({"subject:outage": 1, "from:cy": 1})
    True
    """

    def __init__(self, max_experts: int = 2**18) -> None:
        self.max_experts = max_experts
        self._table = _Table.empty(2 * _WAYS)
        self._lessons = 0

    def evidence(self, bag: Bag) -> tuple[float, float]:
        slots, _ = self._table.find(properties(bag))
        return self._tally(_VOTES.take(self._table.histories.take(slots)), slots)

    def learn(self, bag: Bag, wanted: bool) -> None:
        table, keys = self._table, properties(bag)
        slots, known = table.find(keys)
        histories = table.histories.take(slots)
        votes = _VOTES.take(histories)
        pro, contra = self._tally(votes, slots)
        if (pro > contra) != wanted:
            powers = table.powers.take(slots) + (votes if wanted else -votes)
            table.powers[slots] = powers.clip(-MAX_POWER, MAX_POWER)
        self._lessons += 1
        table.histories[slots] = _AFTER[int(wanted)].take(histories)
        table.last_taught[slots] = self._lessons
        if len(known) != len(keys):
            self._hire(np.delete(keys, known), wanted)

    def _tally(self, votes: NDArray[np.int8], slots: Slots) -> tuple[float, float]:
        weights = _WEIGHTS.take(self._table.powers.take(slots).view(np.uint8))
        pro, contra = float(weights @ (votes > 0)), float(weights @ (votes < 0))
        # A tie stays a tie, in whatever order the weights were added.
        return (pro, pro) if math.isclose(pro, contra, rel_tol=1e-12) else (pro, contra)

    def _hire(self, keys: Keys, wanted: bool) -> None:
        keys.sort()
        slots, crowded = self._table.places_for(keys)
        while crowded and 2 * len(self._table.keys) <= self.max_experts:
            self._table = self._table.doubled()
            slots, crowded = self._table.places_for(keys)
        self._table.put(slots, keys, _AFTER[int(wanted), 0], 0, self._lessons)

    def _state(self) -> Arrays:
        return {"max_experts": np.array(self.max_experts), **self._table._asdict()}

    def _restore(self, state: Arrays) -> None:
        self.max_experts = int(state.pop("max_experts"))
        self._table = _Table(**state)
        self._lessons = int(self._table.last_taught.max())
