"""How one user differs from the prior: what they do, and what they have said outright."""

from itertools import repeat
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from emailvalet.learning.valet import traits
from emailvalet.learning.valet.logistic import linear_model, optim
from emailvalet.learning.valet.tallies import SEEN, WANTED, Counts

Weights = dict[Any, float]  # by key

MAX_WEIGHTS = 30_000
VOTE = 1 << 33  # the key of Winnow's vote, apart from every trait and word

# How far one label can move the log-odds through one new trait, subject word or body word.
TRAIT_STEP, SUBJECT_STEP, BODY_STEP, VOTE_STEP = 0.02, 0.005, 0.002, 0.01
SETTLING = 0.4  # steps shrink as a key grows familiar

# "+" and "-" move a message's log-odds to these, by a step within these bounds.
PLUS, MINUS = 2.0, -6.0
LEAST_STEP, LARGEST_STEP = 0.5, 7.0
SENDER_SHARE, SUBJECT_SHARE, BODY_SHARE = 2.0, 4.0, 2.0


class Keys(Struct, array_like=True, gc=False):
    """A message's traits, then from `subject` on its subject's words, and from `body` the rest."""

    all: list[int]
    subject: int
    body: int

    def spread(self, trait: float, subject: float, body: float) -> NDArray[np.float64]:
        values = np.empty(len(self.all))
        values[: self.subject] = trait
        values[self.subject : self.body] = subject
        values[self.body :] = body
        return values


class Habits:
    """A logistic regression that starts from the prior's log-odds, and so learns its errors."""

    def __init__(self, weights: Weights) -> None:
        self._hold(weights)

    @property
    def weights(self) -> Weights:
        weights: Weights = self._model.weights
        return weights

    def pulls(self, keys: Keys, counts: Counts, vote: float) -> tuple[NDArray[np.float64], float]:
        """What each key adds to the log-odds, and what Winnow's vote adds."""
        weight = self._model._weights.get
        weights = np.fromiter(map(weight, keys.all, repeat(0.0)), float, len(keys.all))
        return weights * _values(keys, counts), weight(VOTE, 0.0) * vote * VOTE_STEP**0.5

    def learn(
        self, keys: Keys, counts: Counts, vote: float, prior: float, wanted: bool, reverses: bool
    ) -> None:
        """A label that `reverses` an earlier one also takes back that one's step.

        The two steps add up to a gradient of 1. Without this, late replies would drag scores down.
        """
        x: Weights = dict(zip(keys.all, _values(keys, counts).tolist(), strict=True))
        x[VOTE] = vote * VOTE_STEP**0.5
        self._model.intercept = prior
        error = self._model.predict_proba_one(x)[not wanted] if reverses else 1
        self._model.learn_one(x, wanted, w=1 / max(error, 0.01))

    def prune(self) -> None:
        """Not done at each label, since river counts its weights one by one."""
        if len(self._model._weights) > MAX_WEIGHTS:
            self._hold(_strongest(self.weights))

    def _hold(self, weights: Weights) -> None:
        self._model = linear_model.LogisticRegression(optim.SGD(1), intercept_lr=0)
        self._model._weights.update(weights)


class Wishes:
    """What "+" and "-" have said. It is kept apart so that silence can never wear it away."""

    def __init__(self, weights: Weights) -> None:
        self.weights = weights

    def pull(self, keys: Keys) -> float:
        return sum(map(self.weights.get, keys.all, repeat(0.0))) if self.weights else 0.0

    def learn(self, keys: Keys, counts: Counts, odds: float, wanted: bool) -> None:
        """Share out the step that this message needs among what sets it apart from other mail."""
        odds += self.pull(keys)
        needed = PLUS - odds if wanted else odds - MINUS
        if needed < -LEAST_STEP:  # saying it again and again must not make it hard to take back
            return
        step = min(max(needed, LEAST_STEP), LARGEST_STEP)
        shares = keys.spread(
            0,
            SUBJECT_SHARE / max(keys.body - keys.subject, 2),
            BODY_SHARE / max(len(keys.all) - keys.body, 4),
        )
        shares[traits.SENDER] = SENDER_SHARE
        seen = counts[:, SEEN, 0]
        shares *= (1 - seen / (seen[0] + 10)) ** 2
        if not wanted:  # one dull message says little about someone whose mail is often wanted
            shares /= 1 + counts[:, WANTED, 0]
        shares *= (step if wanted else -step) / shares.sum()
        for key, share in zip(keys.all, shares.tolist(), strict=True):
            if share:
                self.weights[key] = self.weights.get(key, 0.0) + share
        if len(self.weights) > MAX_WEIGHTS:
            self.weights = _strongest(self.weights)

    def relent(self, keys: Keys) -> None:
        """The user read or answered mail that a "-" weighed against, so that reached too far."""
        if self.pull(keys) < -LEAST_STEP:
            for key in keys.all:
                if self.weights.get(key, 0.0) < 0:
                    self.weights[key] /= 2


def _values(keys: Keys, counts: Counts) -> NDArray[np.float64]:
    """Labels come late and in lumps, so weights that most mail shares would swing with them."""
    stiffness = keys.spread(1 / TRAIT_STEP, 1 / SUBJECT_STEP, 1 / BODY_STEP)
    return np.reciprocal(np.sqrt(stiffness + SETTLING * counts[:, SEEN, 0]))


def _strongest(weights: Weights) -> Weights:
    return dict(sorted(weights.items(), key=lambda item: abs(item[1]))[len(weights) // 4 :])
