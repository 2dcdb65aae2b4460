"""Try many filters on one message at the cost of about one."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel
from scipy import sparse

from emailvalet.learning.encoding import HASH_BITS, Bag, Field, encode_text, token_id
from emailvalet.learning.filters.examples import text_of
from emailvalet.schemas.filter import SUBJECT, Filter, WordRules, WordWeights
from emailvalet.schemas.message import Message

LENGTH_OFFSET = 10  # so that one word in a message of three is not overwhelming
_TEXT_BOUNDS = np.array(
    [field << HASH_BITS for field in (Field.SUBJECT, Field.SUBJECT + 1, Field.BODY)], np.uint32
)
_PAST_ALL = 2**32 - 1


class Precedent(BaseModel, frozen=True):
    """A corrected message, which decides for mail that is very like it."""

    ids: list[int]  # of its words
    likeness: float  # the cosine that other mail must pass
    match: bool


class Adapted(BaseModel, frozen=True):
    """One user's copy of a filter. `filter` may be shared; the precedents may not."""

    filter: Filter
    precedents: list[Precedent]


class _Test(NamedTuple):
    """Fires when the weights of a message's tokens exceed `bar * (words + offset) ** power`."""

    match: bool
    weights: dict[int, float]
    bar: float
    power: float = 0
    offset: float = 0


def length_scale(words: Any, power: Any, offset: Any = LENGTH_OFFSET) -> Any:
    return (words + offset) ** power


class Matcher:
    """Every kind of filter is a list of tests of which the first to fire decides.

    So one sparse product tries them all. Build a matcher once, and keep it.
    """

    def __init__(self, filters: Sequence[Filter | Adapted]) -> None:
        lists = [list(_tests(each)) for each in filters]
        tests = [test for each in lists for test in each]
        self._starts = np.cumsum([0, *map(len, lists)])[:-1]
        self._verdicts = np.array([test.match for test in tests], bool)
        numbers = np.array([test[2:] for test in tests], float).reshape(-1, 3)
        self._bars, self._powers, self._offsets = numbers.T.copy()
        ids = np.array([key for test in tests for key in test.weights], np.uint32)
        self._ids = np.union1d(ids, np.uint32(_PAST_ALL))
        weights = np.array([weight for test in tests for weight in test.weights.values()], float)
        ends = np.cumsum([0, *(len(test.weights) for test in tests)])
        shape = (len(tests), len(self._ids))
        self._weights = sparse.csr_array((weights, self._ids.searchsorted(ids), ends), shape=shape)

    def judge(self, message: Message) -> list[bool]:
        """Whether each filter matches, in the order given."""
        return self.matches(encode_text(*text_of(message)))

    def matches(self, bag: Bag) -> list[bool]:
        """The same for an `Example.bag`."""
        places = self._ids.searchsorted(bag.ids)
        present = np.zeros(len(self._ids))
        present[places[self._ids.take(places) == bag.ids]] = 1
        subject, after_subject, body = bag.ids.searchsorted(_TEXT_BOUNDS).tolist()
        words = after_subject - subject + len(bag.ids) - body
        bars = self._bars * length_scale(words, self._powers, self._offsets)
        (fired,) = (self._weights @ present > bars).nonzero()
        return list(self._verdicts[fired[fired.searchsorted(self._starts)]].tolist())


def _tests(each: Filter | Adapted) -> Iterator[_Test]:
    if isinstance(each, Adapted):
        for precedent in each.precedents:
            yield _precedent_test(precedent)
        each = each.filter
    model = each.model
    if isinstance(model, WordWeights):
        yield _weights_test(model)
    else:
        yield from _rule_tests(model)
    yield _Test(isinstance(model, WordRules) and model.otherwise, {}, bar=-1)


def _precedent_test(precedent: Precedent) -> _Test:
    if not precedent.ids:  # it fires only on mail that has no words either
        return _Test(precedent.match, {}, bar=1, power=1, offset=-0.5)
    bar = precedent.likeness * len(precedent.ids) ** 0.5
    return _Test(precedent.match, dict.fromkeys(precedent.ids, 1), bar, power=0.5)


def _weights_test(model: WordWeights) -> _Test:
    weights = {
        token_id(field, word): weight * factor
        for field, factor in ((Field.BODY, 1), (Field.SUBJECT, model.subject_factor))
        for word, weight in model.words.items()
    }
    return _Test(True, weights, model.threshold, model.length_power, LENGTH_OFFSET)


def _rule_tests(model: WordRules) -> Iterator[_Test]:
    for rule in model.rules:
        has, lacks = (set(map(_term_id, terms)) for terms in (rule.has, rule.lacks))
        yield _Test(rule.match, dict.fromkeys(has, 1.0) | dict.fromkeys(lacks, -1), len(has) - 0.5)


def _term_id(term: str) -> int:
    field = Field.SUBJECT if term.startswith(SUBJECT) else Field.BODY
    return token_id(field, term.removeprefix(SUBJECT))
