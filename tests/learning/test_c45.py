import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import mutual_info_score

from emailvalet.learning.c45 import Leaf, learn_tree
from emailvalet.learning.information import information_gain


def test_information_gain_is_mutual_information_in_bits():
    expected = mutual_info_score(None, None, contingency=np.array([[6, 4], [3, 17]])) / np.log(2)
    assert information_gain(np.array([6]), np.array([3]), 10, 20) == pytest.approx([expected])


def test_pruning_leaves_only_the_concept_in_noisy_data():
    chance = np.random.default_rng(0)
    x = chance.random((600, 8)) < 0.5
    leaves = learn_tree(x, (x[:, 2] & ~x[:, 5]) ^ (chance.random(600) < 0.05))
    (match,) = (leaf for leaf in leaves if leaf.positives > leaf.negatives)
    assert set(match.path) == {(2, True), (5, False)} and len(leaves) == 3


def test_the_gain_ratio_prefers_a_pure_split_to_a_higher_gain():
    # Column 0 holds 16 of 20 positives and 4 of 20 negatives: gain 0.278, ratio 0.278.
    # Column 1 holds 9 positives only: gain 0.273, ratio 0.355. Column 2 lowers the average.
    rows = np.arange(40)
    x = np.column_stack([(rows >= 4) & (rows < 24), rows < 9, rows % 2 == 0])
    assert learn_tree(x, rows < 20)[0] == Leaf(((1, True),), 9, 0)


@settings(max_examples=30)
@given(st.integers(1, 60), st.integers(0, 6), st.integers(0, 1000))
def test_every_example_reaches_exactly_one_leaf(size, width, seed):
    chance = np.random.default_rng(seed)
    x, y = chance.random((size, width)) < 0.4, chance.random(size) < 0.5
    leaves = learn_tree(x, y)
    assert sum(leaf.positives + leaf.negatives for leaf in leaves) == size
    for row in x:
        assert sum(all(row[c] == there for c, there in leaf.path) for leaf in leaves) == 1
