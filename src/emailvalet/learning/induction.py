"""RIPPER's search for the rules of one class (Cohen, 1995)."""

from functools import cache, reduce
from itertools import accumulate
from math import log2
from operator import and_, or_

import numpy as np
from numpy.typing import NDArray

from emailvalet.learning.rules import MIN_COVER, Bits, Coverage

Body = tuple[int, ...]  # a rule's conditions, by their number in the `Coverage`

OPTIMISATIONS = 2
SURPLUS_BITS = 64  # rules are added until the description is this much longer than the shortest
_FIRST_LOOK = 64


class Induction:
    """`loss_ratio` is the cost of a false positive over that of a false negative."""

    def __init__(self, coverage: Coverage, loss_ratio: float = 1, seed: int = 0) -> None:
        self._data = coverage
        self._everyone = coverage.targets | coverage.others
        self._weights = 2 / (1 + loss_ratio), 2 * loss_ratio / (1 + loss_ratio)
        self._random = np.random.default_rng(seed)
        self._target_bits = np.ascontiguousarray(coverage.bits[:, : coverage.split].T)
        self._other_bits = coverage.bits[:, coverage.split :]
        self._passing = cache(coverage.passing)
        self._covers: dict[Body, int] = {}

    def run(self) -> list[Body]:
        rules = self._compress(self._cover([]))
        for _ in range(OPTIMISATIONS):
            rules = self._compress(self._cover(self._optimise(rules)))
        return rules

    def covered(self, *rules: Body) -> int:
        for rule in rules:
            if rule not in self._covers:
                self._covers[rule] = reduce(and_, map(self._passing, rule), self._everyone)
        return reduce(or_, map(self._covers.__getitem__, rules), 0)

    def _cover(self, rules: list[Body]) -> list[Body]:
        """Add rules for the targets that `rules` miss."""
        shortest = self._description_length(rules)
        while (left := self._everyone & ~self.covered(*rules)) & self._data.targets:
            growing, pruning = self._split(left)
            rule = self._prune(self._grow((), growing), pruning)
            right, wrong = self._weigh(self.covered(rule) & left)
            length = self._description_length([*rules, rule])
            if not rule or wrong >= right or length > shortest + SURPLUS_BITS:
                break
            rules, shortest = [*rules, rule], min(shortest, length)
        return rules

    def _optimise(self, rules: list[Body]) -> list[Body]:
        """Let each rule compete with a fresh replacement and with a revision of itself."""
        for number in range(len(rules)):
            before, rule, after = rules[:number], rules[number], rules[number + 1 :]
            growing, pruning = self._split(self._everyone & ~self.covered(*before))
            pruning &= ~self.covered(*after)
            rivals = [self._prune_in_set(self._grow(b, growing), pruning) for b in ((), rule)]
            choices = [[*before, body, *after] for body in (rule, *rivals) if body]
            rules = min(choices, key=self._description_length)
        return rules

    def _compress(self, rules: list[Body]) -> list[Body]:
        for number in reversed(range(len(rules))):
            rules = min(rules[:number] + rules[number + 1 :], rules, key=self._description_length)
        return rules

    def _split(self, examples: int) -> tuple[int, int]:
        """A random two thirds of each class to grow a rule on, and the rest to prune it."""
        chosen = np.zeros(64 * self._data.width, bool)
        for group in (self._data.targets, self._data.others):
            words = self._data.as_words(examples & group).view(np.uint8)
            (places,) = np.unpackbits(words, bitorder="little").view(bool).nonzero()
            chosen[self._random.permutation(places)[: len(places) // 3]] = True
        pruning = int.from_bytes(np.packbits(chosen, bitorder="little").tobytes(), "little")
        return examples & ~pruning, pruning

    def _grow(self, rule: Body, examples: int) -> Body:
        """Add the condition with the highest FOIL gain until the rule covers only targets."""
        examples &= self.covered(rule)
        candidates, bits = np.arange(len(self._data.conditions)), self._target_bits
        while examples & self._data.others and examples & self._data.targets:
            words = self._data.as_words(examples)
            hits = np.bitwise_count(bits & words[: self._data.split, None]).sum(0, np.int32)
            (alive,) = (hits >= MIN_COVER).nonzero()
            candidates, bits = candidates[alive], bits.take(alive, axis=1)
            best = self._best(candidates, hits[alive], examples, words[self._data.split :])
            if best is None:
                break
            rule += (best,)
            examples &= self._passing(best)
        return rule

    def _best(
        self, candidates: NDArray[np.intp], hits: NDArray[np.int32], examples: int, others: Bits
    ) -> int | None:
        right, wrong = self._weigh(examples)
        surprise = log2((right + wrong + 1) / (right + 1))

        def gains(among: NDArray[np.intp]) -> NDArray[np.float64]:
            bits = self._other_bits[candidates[among]] & others
            p, n = self._weights[0] * hits[among], self._weights[1] * np.bitwise_count(bits).sum(1)
            return np.asarray(hits[among] * (np.log2((p + 1) / (p + n + 1)) + surprise))

        # No gain exceeds hits * surprise, so a look at the commonest rules most others out.
        among = np.arange(len(hits))
        if len(hits) > 4 * _FIRST_LOOK:
            floor = gains(np.argpartition(hits, -_FIRST_LOOK)[-_FIRST_LOOK:]).max()
            (among,) = (hits * surprise >= floor - 1e-9).nonzero()
        found = gains(among)
        return int(candidates[among[found.argmax()]]) if found.max(initial=0) > 1e-9 else None

    def _prune(self, rule: Body, examples: int) -> Body:
        """Keep the most precise beginning."""
        counts = self._prefix_counts(rule, examples)
        return _best_prefix(rule, [(right + 1) / (right + wrong + 2) for right, wrong in counts])

    def _prune_in_set(self, rule: Body, examples: int) -> Body:
        """Keep the beginning with which the whole rule set errs least."""
        counts = self._prefix_counts(rule, examples)
        return _best_prefix(rule, [right - wrong for right, wrong in counts])

    def _prefix_counts(self, rule: Body, examples: int) -> list[tuple[float, float]]:
        return [self._weigh(part & examples) for part in accumulate(map(self._passing, rule), and_)]

    def _weigh(self, examples: int) -> tuple[float, float]:
        targets = (examples & self._data.targets).bit_count()
        return self._weights[0] * targets, self._weights[1] * (examples.bit_count() - targets)

    def _description_length(self, rules: list[Body]) -> float:
        covered = self.covered(*rules)
        theory = sum(_rule_bits(len(rule), len(self._data.conditions)) for rule in rules)
        return theory + _exception_bits(
            *self._weigh(covered), *self._weigh(self._everyone ^ covered)
        )


def _best_prefix(rule: Body, worths: list[float]) -> Body:
    return rule[: worths.index(max(worths)) + 1] if rule else rule


def _subset_bits(size: float, chosen: float, chance: float) -> float:
    """The cost of naming `chosen` of `size` things, when each is expected with this chance."""
    chance = min(max(chance, 1e-9), 1 - 1e-9)
    return -chosen * log2(chance) - (size - chosen) * log2(1 - chance)


def _rule_bits(length: int, conditions: int) -> float:
    """Halved, because conditions are redundant: many choices would do as well."""
    if not length:
        return 0
    return (log2(length + 1) + _subset_bits(conditions, length, length / conditions)) / 2


def _exception_bits(right: float, wrong: float, missed: float, passed: float) -> float:
    """Quinlan's (1995) code, which expects as many false positives as false negatives."""
    sides = sorted([(right + wrong, wrong), (missed + passed, missed)])
    (small, small_errors), (large, large_errors) = sides
    if not large:
        return 0
    bits = _subset_bits(large, large_errors, (wrong + missed) / 2 / large)
    return bits + (_subset_bits(small, small_errors, small_errors / small) if small else 0)
