import json
from importlib.resources import files

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emailvalet.learning.valet.prior import Prior, shipped

SHIPPED = json.loads((files("emailvalet.learning.valet") / "prior.json").read_text())


def walk(tree, values):
    if len(tree) == 1:
        return tree[0]
    _, feature, threshold, low, high = tree
    return walk(high if values[feature] > np.float32(threshold) else low, values)


@given(st.integers(0, 10**6))
def test_testing_all_forks_at_once_is_the_same_as_walking_each_tree(seed):
    size, chance = len(SHIPPED["features"]), np.random.default_rng(seed)
    values = np.float32(chance.normal(size=size) * 10.0 ** chance.integers(-1, 4, size))
    odds, _ = shipped().weigh(dict(zip(SHIPPED["features"], values, strict=True)))
    assert odds == pytest.approx(sum(walk(tree, values) for tree in SHIPPED["trees"]), abs=1e-4)


def test_each_fork_credits_its_own_topic():
    tree = [1.0, 0, 0.5, [-1.0], [2.0, 1, 10, [1.5], [4.0]]]
    prior = Prior(["address.to", "text.length"], [tree])
    assert prior.weigh({"address.to": 1, "text.length": 11}) == (4, {"address": 1, "text": 2})
    assert prior.weigh({"address.to": 0, "text.length": 11}) == (-1, {"address": -2, "text": 0})


def test_the_shipped_trees_hold_nothing_but_numbers():
    assert SHIPPED.keys() == {"features", "trees"}
    assert set(json.dumps(SHIPPED["trees"])) <= set("[], 0123456789.e+-")
