"""Rules over attributes that hold a set of words, one word or a number."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Attributes = Mapping[str, Collection[str] | str | float]
Bits = NDArray[np.uint64]

MIN_COVER = 2  # a test that fewer examples pass describes them and predicts nothing
MAX_WORDS = 20_000  # of one attribute, the most frequent
MAX_THRESHOLDS = 200  # of one attribute, at its quantiles


class Condition(NamedTuple):
    attribute: str
    relation: Literal["has", "lacks", "is", "<=", ">="]
    value: Any

    def holds(self, x: Attributes) -> bool:
        found: Any = x.get(self.attribute)
        if self.relation in ("has", "lacks"):
            return (self.value in (found or ())) == (self.relation == "has")
        if found is None or self.relation == "is":
            return bool(found == self.value)
        return bool(found <= self.value if self.relation == "<=" else found >= self.value)

    def __str__(self) -> str:
        value = f'"{self.value}"' if isinstance(self.value, str) else f"{self.value:g}"
        return f"{self.attribute} {self.relation} {value}"


class Rule(NamedTuple):
    """With no conditions it is the default. The counts are of its training examples."""

    conditions: tuple[Condition, ...]
    verdict: bool
    right: int
    wrong: int

    @property
    def error(self) -> float:
        """The Laplace estimate."""
        return (self.wrong + 1) / (self.right + self.wrong + 2)

    def __str__(self) -> str:
        condition = " and ".join(map(str, self.conditions))
        start = f"if {condition} then" if condition else "otherwise"
        return f"{start} {'yes' if self.verdict else 'no'} ({self.right} right, {self.wrong} wrong)"


def first_to_fire(rules: Sequence[Rule], x: Attributes) -> Rule:
    """A list of rules ends with its default."""
    return next(rule for rule in rules if all(test.holds(x) for test in rule.conditions))


class Coverage:
    """Which examples pass each candidate condition, as bits.

    A set of examples is a Python integer. Those of the target class come first and fill whole
    64-bit words, so that a search can count the two classes apart.
    """

    def __init__(
        self, examples: Sequence[Attributes], targets: Sequence[bool], negations: bool = False
    ) -> None:
        is_target = np.array(targets, bool)
        size, others = int(is_target.sum()), int((~is_target).sum())
        self.split = -(-size // 64)
        self.width = self.split + -(-others // 64)
        self.targets = (1 << size) - 1
        self.others = ((1 << others) - 1) << 64 * self.split
        self._places = np.where(
            is_target, is_target.cumsum() - 1, 64 * self.split + (~is_target).cumsum() - 1
        )
        self.conditions: list[Condition] = []
        blocks = [np.zeros((0, self.width), np.uint64)]
        for name in sorted(set(chain.from_iterable(examples))):
            for conditions, bits in self._candidates(name, examples, negations):
                self.conditions += conditions
                blocks.append(bits)
        self.bits = np.concatenate(blocks)

    def passing(self, condition: int) -> int:
        return int.from_bytes(self.bits[condition].tobytes(), "little")

    def as_words(self, examples: int) -> Bits:
        return np.frombuffer(examples.to_bytes(8 * self.width, "little"), "<u8")

    def _candidates(
        self, name: str, examples: Sequence[Attributes], negations: bool
    ) -> Iterator[tuple[list[Condition], Bits]]:
        values: list[Any] = [x.get(name) for x in examples]
        sample = next(value for value in values if value is not None)
        if isinstance(sample, str):
            found, bits = self._words([() if value is None else (value,) for value in values])
            yield [Condition(name, "is", word) for word in found], bits
        elif isinstance(sample, Collection):
            found, bits = self._words([value or () for value in values])
            yield [Condition(name, "has", word) for word in found], bits
            if negations:
                everyone = self.as_words(self.targets | self.others)
                yield [Condition(name, "lacks", word) for word in found], bits ^ everyone
        else:
            numbers = np.array(values, float)  # a missing one is NaN, and passes neither test
            marks = np.unique(numbers[~np.isnan(numbers)])
            if len(marks) > MAX_THRESHOLDS:
                shares = np.linspace(0, 1, MAX_THRESHOLDS)
                marks = np.unique(np.nanquantile(numbers, shares, method="nearest"))
            below, above = numbers <= marks[:, None], numbers >= marks[:, None]
            tests = [Condition(name, r, mark) for r in ("<=", ">=") for mark in marks.tolist()]
            yield tests, self._pack(len(tests), *np.concatenate([below, above]).nonzero())

    def _words(self, sets: list[Collection[str]]) -> tuple[list[str], Bits]:
        """The words of one example must be distinct."""
        flat = list(chain.from_iterable(sets))
        counts = Counter(flat)
        common = sorted(word for word, count in counts.items() if count >= MIN_COVER)
        common = sorted(common, key=counts.__getitem__, reverse=True)[:MAX_WORDS]
        row_of = dict.fromkeys(counts, len(common)) | {word: n for n, word in enumerate(common)}
        rows = np.fromiter(map(row_of.__getitem__, flat), np.intp, len(flat))
        owners = np.arange(len(sets)).repeat(list(map(len, sets)))
        return common, self._pack(len(common) + 1, rows, owners)[:-1]

    def _pack(self, height: int, rows: NDArray[np.intp], examples: NDArray[np.intp]) -> Bits:
        bits = np.zeros(height * self.width, np.uint64)
        places = self._places[examples]
        ones = np.uint64(1) << (places & 63).astype(np.uint64)
        np.add.at(bits, rows * self.width + (places >> 6), ones)
        return bits.reshape(height, self.width)
