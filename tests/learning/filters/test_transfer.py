import numpy as np

from emailvalet.learning.filters import transfer
from emailvalet.learning.filters.transfer import VARIANTS, Tally, compare, mean_error
from tests.learning.invented import about, labelled

USERS = {
    topic: labelled(about("outage", 30, seed), about(topic, 30))
    for seed, topic in enumerate(["garden", "choir"])
}


def test_a_worked_comparison():
    own = np.array([[1, 0, 0, 0], [1, 1, 1, 0], [0, 0, 0, 0]], bool)
    baseline = np.array([[0, 1, 1, 0], [1, 0, 0, 0], [0, 0, 0, 0]], bool)
    assert compare(own, baseline) == (Tally(1, 1, 1), Tally(2, 3, 7), (1 / 2 + 3 / 1) / 2)


def test_cross_validation_hides_what_transfer_shows():
    found = transfer.transfer(USERS, VARIANTS["ripper-negative"])
    assert [len(trial) for trial in found.cross_validated.values()] == [60, 60]
    assert mean_error(found.cross_validated.values()) < 0.15
    assert min(mean_error(found.direct.values()), mean_error(found.pooled.values())) >= 0.5


def test_retraining_judges_only_what_was_not_moved():
    found = transfer.retrain(USERS, "ripper", 20)
    assert found.with_source.keys() == {("garden", "choir"), ("choir", "garden")}
    assert {len(trial) for trial in found.with_source.values()} == {5 * (60 - 2 * 20)}
    assert transfer.retraining_sizes(USERS) == [20]
