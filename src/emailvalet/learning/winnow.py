"""Winnow with specialists, as in the first paper's section 3.1."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from emailvalet.learning.encoding import Bag
from emailvalet.learning.experts import Keys, keys_of
from emailvalet.learning.incremental import Arrays, Incremental, share

Slots = NDArray[np.intp]

MEMORY = 5  # labels that an expert recalls
ALPHA = 3 / 2  # and beta is its inverse, so a weight is a whole power of it
MAX_POWER = 120

_WAYS = 8


def _recall(history: int) -> list[int]:
    """A history is a 1 followed by a bit for each label, the latest last."""
    return [int(bit) for bit in f"{history:b}"[1:]]


def _vote(labels: list[int]) -> int:
    """The majority, as 1 or -1. The latest label settles a tie."""
    return 0 if not labels else 1 if 2 * sum(labels) + labels[-1] > len(labels) else -1


def _remember(labels: list[int]) -> int:
    return int("".join(map(str, [1, *labels[-MEMORY:]])), 2)


def _expert(power: ArrayLike, history: ArrayLike) -> NDArray[np.uint16]:
    """An expert is one small number, so what it says and what it becomes can be looked up."""
    row = np.clip(power, -MAX_POWER, MAX_POWER) + MAX_POWER
    return np.ravel(row * len(_HISTORIES) + history).astype(np.uint16)


_HISTORIES = [_recall(history) for history in range(2 << MEMORY)]
_VOTES = np.array([_vote(labels) for labels in _HISTORIES])
_POWERS = np.arange(-MAX_POWER, MAX_POWER + 1)[:, None]
# Its weight, as the real part if it votes "wanted" and as the imaginary part if not.
_SAYS = np.ravel(ALPHA**_POWERS * ((_VOTES > 0) + 1j * (_VOTES < 0)))
_AFTER = {
    (wanted, was_wrong): _expert(
        _POWERS + was_wrong * (_VOTES if wanted else -_VOTES),
        [_remember([*past, int(wanted)]) for past in _HISTORIES],
    )
    for wanted in (False, True)
    for was_wrong in (False, True)
}
_NEW = {wanted: _expert(0, _remember([int(wanted)])) for wanted in (False, True)}


class _Table(NamedTuple):
    """Experts in buckets of eight. A key's top bits name its bucket, and 0 marks a free slot."""

    keys: Keys
    states: NDArray[np.uint16]
    last_taught: NDArray[np.uint32]

    @classmethod
    def empty(cls, size: int) -> "_Table":
        return cls(*(np.zeros(size, kind) for kind in ("<u4", "<u2", "<u4")))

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
        places = np.arange(len(buckets))
        turns = places - buckets.searchsorted(buckets)
        by_age = self.last_taught.reshape(-1, _WAYS).take(buckets, axis=0).argsort(kind="stable")
        slots = buckets * _WAYS + by_age[places, turns % _WAYS]
        return slots, bool(self.last_taught.take(slots).any() or turns.max() >= _WAYS)

    def doubled(self) -> "_Table":
        larger = _Table.empty(2 * len(self.keys))
        (used,) = self.last_taught.nonzero()
        slots = larger.buckets(self.keys[used]) * _WAYS + used % _WAYS
        larger.put(slots, *[np.take(column, used) for column in self])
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
        return self._poll(keys_of(bag.ids))

    def learn(self, bag: Bag, wanted: bool) -> None:
        self.teach(keys_of(bag.ids), wanted)

    def ask(self, keys: Keys) -> float:
        """`score` for a caller that keeps the keys of a message's experts, as `teach` is."""
        return share(*self._poll(keys))

    def teach(self, keys: Keys, wanted: bool) -> None:
        table = self._table
        slots, known = table.find(keys)
        states = table.states.take(slots)
        pro, contra = _tally(states)
        self._lessons += 1
        table.states[slots] = _AFTER[wanted, (pro > contra) != wanted].take(states)
        table.last_taught[slots] = self._lessons
        is_new = np.ones(len(keys), bool)
        is_new[known] = False
        if len(newcomers := keys[is_new]):
            self._hire(newcomers, wanted)

    def _poll(self, keys: Keys) -> tuple[float, float]:
        return _tally(self._table.states.take(self._table.find(keys)[0]))

    def _hire(self, keys: Keys, wanted: bool) -> None:
        keys.sort()
        slots, crowded = self._table.places_for(keys)
        while crowded and 2 * len(self._table.keys) <= self.max_experts:
            self._table = self._table.doubled()
            slots, crowded = self._table.places_for(keys)
        self._table.put(slots, keys, _NEW[wanted], self._lessons)

    def _state(self) -> Arrays:
        return {"max_experts": np.array(self.max_experts), **self._table._asdict()}

    def _restore(self, state: Arrays) -> None:
        self.max_experts = int(state.pop("max_experts"))
        self._table = _Table(**state)
        self._lessons = int(self._table.last_taught.max())


def _tally(states: NDArray[np.uint16]) -> tuple[float, float]:
    total = complex(np.add.reduce(_SAYS.take(states)))
    pro, contra = total.real, total.imag
    # A tie stays a tie, in whatever order the weights were added.
    return (pro, pro) if math.isclose(pro, contra, rel_tol=1e-12) else (pro, contra)
