"""The second paper's experiments: how well one user's filter serves another."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from emailvalet.failure import Failure
from emailvalet.learning.filters.examples import Labelled
from emailvalet.learning.filters.matching import Matcher
from emailvalet.learning.filters.training import TREE_WORDS, train
from emailvalet.schemas.filter import Filter

Mistakes = NDArray[np.bool_]  # for each judged message
Users = Mapping[str, Labelled]
Pair = tuple[str, str]  # the source and the destination

FOLDS = 10
REPEATS = 5
RETRAINING_SIZES = (20, 40, 60)
RETRAINED = ("ripper", "ripper-negative", "valet")


class Variant(NamedTuple):
    learner: str
    baseline: str | None = None
    tree_words: int = TREE_WORDS


VARIANTS = {
    "ripper": Variant("ripper"),
    **{f"ripper-{v}": Variant(f"ripper-{v}", "ripper") for v in ("negative", "both", "negations")},
    **{
        f"c45{sign}/{words}": Variant(f"c45{sign}", f"c45/{words}" if sign else None, words)
        for words, sign in product((100, 10), ("", "-positive", "-negative"))
    },
    "valet": Variant("valet", "ripper"),
}


@dataclass(frozen=True)
class Transfers:
    direct: dict[Pair, Mistakes]
    cross_validated: dict[str, Mistakes]
    pooled: dict[str, Mistakes]  # trained on all the other users


@dataclass(frozen=True)
class Retraining:
    """The repeats of a pair are joined end to end."""

    with_source: dict[Pair, Mistakes]
    alone: dict[Pair, Mistakes]


class Tally(NamedTuple):
    won: int
    lost: int
    tied: int

    def __str__(self) -> str:
        return f"{self.won}-{self.lost}-{self.tied}"


class Comparison(NamedTuple):
    by_trial: Tally
    by_message: Tally
    error_ratio: float | None  # the mean, over the trials in which the baseline errs at all


def mistakes(judged_filter: Filter, labelled: Labelled) -> Mistakes:
    matcher = Matcher([judged_filter])
    return np.array([matcher.matches(example.bag) != [match] for example, match in labelled], bool)


def mean_error(trials: Iterable[Mistakes]) -> float:
    return float(np.mean([trial.mean() for trial in trials]))


def compare(own: Iterable[Mistakes], baseline: Iterable[Mistakes]) -> Comparison:
    trials = list(zip(own, baseline, strict=True))
    totals = np.array([(mine.sum(), theirs.sum()) for mine, theirs in trials])
    ratios = [mine / theirs for mine, theirs in totals.tolist() if theirs]
    by_message = _tally(*np.concatenate([np.array(trial) for trial in trials], axis=1))
    return Comparison(_tally(*totals.T), by_message, float(np.mean(ratios)) if ratios else None)


def _tally(mine: NDArray[np.generic], theirs: NDArray[np.generic]) -> Tally:
    return Tally(*(int(test(mine, theirs).sum()) for test in (np.less, np.greater, np.equal)))


def check(users: Users) -> None:
    if len(users) < 2:
        raise Failure(
            "a transfer needs two users: folders that each hold match.mbox and other.mbox"
        )
    for name, labelled in users.items():
        if _smaller_class(labelled) < FOLDS:
            raise Failure(f"{name} needs at least {FOLDS} matching messages and {FOLDS} others")


def retraining_sizes(users: Users) -> list[int]:
    """Those that leave every user some of each class to be judged on."""
    return [size for size in RETRAINING_SIZES if size < min(map(_smaller_class, users.values()))]


def transfer(users: Users, variant: Variant) -> Transfers:
    def learn(labelled: Labelled) -> Filter:
        return train(labelled, "", variant.learner, variant.tree_words)

    handed = {name: Filter.from_file(learn(own).to_file()) for name, own in users.items()}
    pairs = permutations(users, 2)
    rest = {name: [x for other in users if other != name for x in users[other]] for name in users}
    return Transfers(
        direct={(source, to): mistakes(handed[source], users[to]) for source, to in pairs},
        cross_validated={name: _cross_validate(learn, own) for name, own in users.items()},
        pooled={name: mistakes(learn(rest[name]), own) for name, own in users.items()},
    )


def _cross_validate(learn: Callable[[Labelled], Filter], labelled: Labelled) -> Mistakes:
    others, matches = _shuffled_classes(labelled, seed=0)
    dealt = [*others, *matches]  # so that each fold gets its share of both
    folds = [dealt[fold::FOLDS] for fold in range(FOLDS)]
    rests = ([x for other in folds if other is not fold for x in other] for fold in folds)
    return np.concatenate([mistakes(learn(r), fold) for r, fold in zip(rests, folds, strict=True)])


def retrain(users: Users, learner: str, size: int) -> Retraining:
    """Move `size` messages of each class from the destination to the source."""
    trials: dict[Pair, list[tuple[Mistakes, Mistakes]]] = {p: [] for p in permutations(users, 2)}
    for (to, own), seed in product(users.items(), range(REPEATS)):
        others, matches = _shuffled_classes(own, seed)
        moved, left = [*others[:size], *matches[:size]], [*others[size:], *matches[size:]]
        alone = mistakes(train(moved, "", learner), left)
        for source in (name for name in users if name != to):
            retrained = train([*users[source], *moved], "", learner)
            trials[source, to].append((mistakes(retrained, left), alone))
    joined = {pair: np.concatenate(repeats, axis=1) for pair, repeats in trials.items()}
    return Retraining(*({pair: both[side] for pair, both in joined.items()} for side in (0, 1)))


def _shuffled_classes(labelled: Labelled, seed: int) -> Sequence[Labelled]:
    shuffled = [labelled[n] for n in np.random.default_rng(seed).permutation(len(labelled))]
    return [[pair for pair in shuffled if pair[1] == match] for match in (False, True)]


def _smaller_class(labelled: Labelled) -> int:
    matches = sum(match for _, match in labelled)
    return min(matches, len(labelled) - matches)
