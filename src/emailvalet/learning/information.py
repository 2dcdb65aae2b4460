"""How much a word says about the class, in bits."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import xlogy

Floats = NDArray[np.float64]


def total_entropy(first: ArrayLike, second: ArrayLike) -> Floats:
    """The entropy of a mix of two kinds, times the number of things in it."""
    size = np.add(first, second)
    nats = xlogy(size, size) - xlogy(first, first) - xlogy(second, second)
    return np.asarray(nats / np.log(2))


def information_gain(
    positive_hits: NDArray[np.int64],
    negative_hits: NDArray[np.int64],
    positives: int,
    negatives: int,
) -> Floats:
    """The mutual information of each word's presence and the class, from where it is present."""
    present = total_entropy(positive_hits, negative_hits)
    absent = total_entropy(positives - positive_hits, negatives - negative_hits)
    return (total_entropy(positives, negatives) - present - absent) / max(positives + negatives, 1)
