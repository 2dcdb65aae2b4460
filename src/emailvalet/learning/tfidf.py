"""Rocchio's TFIDF classifier and its probabilistic version, after Joachims (1997)."""

from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from emailvalet.learning.encoding import Bag
from emailvalet.learning.incremental import Arrays, Incremental, most_frequent

Floats = NDArray[np.float64]

ALPHA, BETA = 16, 4  # the weights of a class's own messages and of the others in its prototype


class _Prototypes(Incremental):
    """Sums the messages of each class, every one scaled to length 1."""

    norm: ClassVar[int]

    def __init__(self, max_tokens: int = 50_000) -> None:
        self.max_tokens = max_tokens
        self._messages = np.zeros(2, np.int64)
        self._ids = np.zeros(0, np.uint32)  # rising
        self._sums = np.zeros((3, 0))  # for each token: unwanted, wanted, messages that hold it
        self._lengths: Floats | None = None  # of the prototypes, worked out when needed

    def learn(self, bag: Bag, wanted: bool) -> None:
        _, known = self._find(bag)
        if not known.all():
            new = bag.ids[~known]
            places = self._ids.searchsorted(new)
            self._ids = np.insert(self._ids, places, new)
            self._sums = np.insert(self._sums, places, 0, axis=1)
        columns, counts = self._ids.searchsorted(bag.ids), bag.counts.astype(float)
        if len(counts):
            self._sums[int(wanted), columns] += counts / np.linalg.norm(counts, self.norm)
        self._sums[2, columns] += 1
        self._messages[int(wanted)] += 1
        self._lengths = None
        if len(self._ids) > self.max_tokens:
            kept = most_frequent(self._sums[2], self.max_tokens)
            self._ids, self._sums = self._ids[kept], self._sums.take(kept, axis=1)

    def _find(self, bag: Bag) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        columns = self._ids.searchsorted(bag.ids)
        known = columns < len(self._ids)
        known[known] = self._ids[columns[known]] == bag.ids[known]
        return columns[known], known

    def _state(self) -> Arrays:
        return {
            "max_tokens": np.array(self.max_tokens),
            "messages": self._messages,
            "ids": self._ids,
            "sums": self._sums,
        }

    def _restore(self, state: Arrays) -> None:
        self.max_tokens = int(state["max_tokens"])
        self._messages, self._ids, self._sums = state["messages"], state["ids"], state["sums"]


class TFIDF(_Prototypes):
    """Scores by the cosine with the wanted prototype, as a share of both prototypes' cosines.

    A message is scaled before its counts are multiplied by log(N / DF), not after. So a change
    in DF needs no second pass over earlier mail.

    >>> model = TFIDF()
    >>> model.learn_one({"outage": 2, "today": 1}, True)
    >>> model.learn_one({"lunch": 2, "today": 1}, False)
    >>> model.predict_one({"outage": 1})
    True
    """

    norm = 2

    def evidence(self, bag: Bag) -> tuple[float, float]:
        if self._lengths is None:
            self._lengths = np.linalg.norm(self._weigh(self._sums)[1], axis=1)
        columns, known = self._find(bag)
        idf, prototypes = self._weigh(self._sums.take(columns, axis=1))
        # The message's own length is in both cosines, and cancels.
        cosines = prototypes @ (bag.counts[known] * idf) / np.maximum(self._lengths, 1e-12)
        return float(cosines[1]), float(cosines[0])

    def _weigh(self, sums: Floats) -> tuple[Floats, Floats]:
        idf = np.log(self._messages.sum() / sums[2])
        means = sums[:2] / np.maximum(self._messages, 1)[:, None]
        return idf, np.maximum(ALPHA * means - BETA * means[::-1], 0) * idf


class PrTFIDF(_Prototypes):
    """Pr(wanted | message) is the sum of Pr(wanted | word) Pr(word | message) over known words.

    >>> model = PrTFIDF()
    >>> model.learn_one({"outage": 1, "today": 1}, True)
    >>> model.learn_one({"lunch": 1, "today": 1}, False)
    >>> model.predict_proba_one({"outage": 1, "today": 1})[True]
    0.75
    """

    norm = 1

    def evidence(self, bag: Bag) -> tuple[float, float]:
        columns, known = self._find(bag)
        # Each sum is Pr(word | class) Pr(class), times the number of messages.
        sums = self._sums[:2, columns]
        contra, pro = (sums / sums.sum(axis=0)) @ bag.counts[known]
        return float(pro), float(contra)
