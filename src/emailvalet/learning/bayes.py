"""Multinomial naive Bayes: river's, with a bounded vocabulary and a stored form."""

import math
from collections import Counter
from typing import Any

import numpy as np
from river import naive_bayes
from scipy.special import expit

from emailvalet.learning.encoding import Bag
from emailvalet.learning.incremental import Arrays, Incremental, most_frequent

_CLASSES = (False, True)


class NaiveBayes(Incremental):
    """Laplace-smoothed. It ignores tokens that it never saw, and forgets the rarest when full.

    >>> model = NaiveBayes()
    >>> model.learn_one({"outage": 2}, True)
    >>> model.learn_one({"lunch": 2}, False)
    >>> round(model.predict_proba_one({"outage": 1})[True], 2)
    0.75
    """

    def __init__(self, max_tokens: int = 20_000) -> None:
        self.max_tokens = max_tokens
        self._model = naive_bayes.MultinomialNB()

    def learn(self, bag: Bag, wanted: bool) -> None:
        self._model.learn_one(dict(zip(bag.ids.tolist(), bag.counts.tolist(), strict=True)), wanted)
        if self._model.n_terms > self.max_tokens:
            state = self._state()
            kept = most_frequent(state["counts"].sum(axis=1), self.max_tokens)
            self._restore(state | {"ids": state["ids"][kept], "counts": state["counts"][kept]})

    def score(self, bag: Bag) -> float:
        return float(expit(self.margin(bag)))

    def rank(self, bag: Bag) -> float:
        return self.margin(bag)

    def evidence(self, bag: Bag) -> tuple[float, float]:
        """Log likelihoods, so that the margin is the log odds."""
        classes, known = self._model.class_counts, self._model.feature_counts
        if len(classes) < 2:  # river knows only the classes that it has seen
            return math.log1p(classes[True]), math.log1p(classes[False])
        pairs = zip(bag.ids.tolist(), bag.counts.tolist(), strict=True)
        likelihood = self._model.joint_log_likelihood({t: n for t, n in pairs if t in known})
        return likelihood[True], likelihood[False]

    def _state(self) -> Arrays:
        known = self._model.feature_counts
        counts = [[by_class[c] for c in _CLASSES] for by_class in known.values()]
        return {
            "max_tokens": np.array(self.max_tokens),
            "messages": np.array([self._model.class_counts[c] for c in _CLASSES]),
            "ids": np.array(list(known), np.uint32),
            "counts": np.array(counts, np.int64).reshape(-1, 2),
        }

    def _restore(self, state: Arrays) -> None:
        self.max_tokens = int(state["max_tokens"])
        model = self._model = naive_bayes.MultinomialNB()
        model.class_counts.update(_by_class(state["messages"].tolist()))
        model.class_totals.update(_by_class(state["counts"].sum(axis=0).tolist()))
        counts = map(_by_class, state["counts"].tolist())
        model.feature_counts.update(zip(state["ids"].tolist(), counts, strict=True))


def _by_class(counts: list[int]) -> Any:
    return Counter({c: count for c, count in zip(_CLASSES, counts, strict=True) if count})
