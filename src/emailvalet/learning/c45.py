"""C4.5 (Quinlan, 1993) for attributes that are present or absent."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

from emailvalet.learning.information import information_gain, total_entropy

Bools = NDArray[np.bool_]

MIN_BRANCH = 2
CONFIDENCE = 0.25
_TOLERANCE = 0.1  # of an error, in favour of the smaller tree


class Node(NamedTuple):
    column: int
    absent: "Node | None"  # None is a leaf, whose class is the majority of what reaches it
    present: "Node | None"


class Leaf(NamedTuple):
    path: tuple[tuple[int, bool], ...]  # each column tested, and whether it was present
    positives: int
    negatives: int


def learn_tree(x: Bools, y: Bools) -> list[Leaf]:
    """The leaves of the pruned tree for a row of `x` for each example."""
    return list(_leaves(_prune(_grow(x, y), x, y), x, y))


def _grow(x: Bools, y: Bools) -> Node | None:
    column = _best_split(x, y)
    if column is None:
        return None
    has = x[:, column]
    return Node(column, _grow(x[~has], y[~has]), _grow(x[has], y[has]))


def _best_split(x: Bools, y: Bools) -> int | None:
    """The highest gain ratio among the columns whose gain is at least average."""
    sizes, hits, positives = x.sum(axis=0), x[y].sum(axis=0), int(y.sum())
    (columns,) = (np.minimum(sizes, len(y) - sizes) >= MIN_BRANCH).nonzero()
    sizes, hits = sizes[columns], hits[columns]
    gains = information_gain(hits, sizes - hits, positives, len(y) - positives)
    if gains.max(initial=0) < 1e-9:
        return None
    ratios = gains / total_entropy(sizes, len(y) - sizes)
    return int(columns[np.where(gains >= gains.mean() - 1e-9, ratios, 0).argmax()])


def _prune(node: Node | None, x: Bools, y: Bools) -> Node | None:
    """Replace a subtree by a leaf, or by its larger branch, where that is expected to err less."""
    if node is None:
        return None
    has = x[:, node.column]
    absent, present = _prune(node.absent, x[~has], y[~has]), _prune(node.present, x[has], y[has])
    tree, branch = Node(node.column, absent, present), present if has.mean() > 0.5 else absent
    as_leaf, as_branch, as_tree = (_expected_errors(form, x, y) for form in (None, branch, tree))
    if as_leaf <= min(as_branch, as_tree) + _TOLERANCE:
        return None
    return _prune(branch, x, y) if as_branch <= as_tree + _TOLERANCE else tree


def _expected_errors(node: Node | None, x: Bools, y: Bools) -> float:
    """Pessimistic: each leaf errs at the upper confidence limit of its rate in training."""
    counts = np.array([leaf[1:] for leaf in _leaves(node, x, y) if any(leaf[1:])]).reshape(-1, 2)
    limits = betaincinv(counts.min(axis=1) + 1, counts.max(axis=1), 1 - CONFIDENCE)
    return float(counts.sum(axis=1) @ limits)


def _leaves(
    node: Node | None, x: Bools, y: Bools, path: tuple[tuple[int, bool], ...] = ()
) -> Iterator[Leaf]:
    if node is None:
        yield Leaf(path, int(y.sum()), int((~y).sum()))
        return
    for child, is_present in ((node.present, True), (node.absent, False)):
        rows = x[:, node.column] == is_present
        yield from _leaves(child, x[rows], y[rows], (*path, (node.column, is_present)))
