"""What holds for most people: boosted trees over features that name no word and no person."""

import json
import struct
from functools import cache
from importlib.resources import files
from operator import itemgetter
from typing import Any

import numpy as np

from emailvalet.learning.valet.cues import Features

MAX_LEAVES = 16

# A leaf is [value]. A fork is [value, feature, threshold, tree if at most, tree if above], and its
# value is the mean of the leaves below it.
Tree = list[Any]
Pulls = dict[str, float]  # log-odds, by topic


class Prior:
    """Tests every fork of every tree at once, after QuickScorer (Lucchese et al., 2015).

    A fork whose feature is above its threshold rules out the leaves on its left, and a tree's
    answer is the leftmost leaf that remains.
    """

    def __init__(self, features: list[str], trees: list[Tree]) -> None:
        self._pick = itemgetter(*features)
        self._pack = struct.Struct(f"{len(features)}f").pack  # numpy is slow with mixed types
        self._topics = sorted({name.partition(".")[0] for name in features})
        self._topic_of = [self._topics.index(name.partition(".")[0]) for name in features]
        self._start = float(sum(tree[0] for tree in trees))
        forks = (MAX_LEAVES - 1, len(trees))
        self._features = np.zeros(forks, np.intp)
        self._thresholds = np.zeros(forks, np.float32)
        self._ruled_out = np.zeros(forks, np.uint16)
        self._leaves = np.zeros((len(trees) * MAX_LEAVES, len(self._topics)), np.float32)
        self._first_leaves = np.arange(len(trees)) * MAX_LEAVES
        self._ones = np.ones(len(trees), np.float32)
        for number, tree in enumerate(trees):
            self._compile(number, tree, 0, [0.0] * len(self._topics))

    def weigh(self, features: Features) -> tuple[float, Pulls]:
        """The log-odds that a message is wanted, and how far each topic's forks moved them."""
        values = np.frombuffer(self._pack(*self._pick(features)), np.float32)
        is_above = values.take(self._features, mode="wrap") > self._thresholds
        ruled_out = np.bitwise_or.reduce(is_above * self._ruled_out)
        leftmost = np.bitwise_count(ruled_out & ~(ruled_out + 1))
        pulls = self._ones.dot(self._leaves.take(self._first_leaves + leftmost, axis=0)).tolist()
        return self._start + sum(pulls), dict(zip(self._topics, pulls, strict=True))

    def _compile(self, number: int, tree: Tree, first: int, pulls: list[float]) -> int:
        """Lay out a subtree whose leaves start at `first`, and return where they end."""
        if len(tree) == 1:
            self._leaves[number * MAX_LEAVES + first] = pulls
            return first + 1
        value, feature, threshold, *branches = tree
        ends = [first]
        for branch in branches:
            moved = pulls.copy()
            moved[self._topic_of[feature]] += branch[0] - value
            ends.append(self._compile(number, branch, ends[-1], moved))
        fork = ends[1] - 1, number
        self._features[fork], self._thresholds[fork] = feature, threshold
        self._ruled_out[fork] = (1 << ends[1]) - (1 << first)
        return ends[2]


@cache
def shipped() -> Prior:
    """Built by benchmarks/prior.py."""
    return Prior(**json.loads((files(__package__) / "prior.json").read_bytes()))
