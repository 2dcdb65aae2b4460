import pytest
from hypothesis import given
from hypothesis import strategies as st

from emailvalet.learning import curves
from emailvalet.learning.curves import Point

# Ranked: wanted, not, wanted, then three tied of which one is wanted, then wanted, then not.
SCORES = [9, 8, 7, 5, 5, 5, 2, 1]
WANTED = [True, False, True, True, False, False, True, False]
POINTS = [(1 / 4, 1), (1 / 4, 1 / 2), (2 / 4, 2 / 3), (3 / 4, 3 / 6), (1, 4 / 7), (1, 4 / 8)]


def test_a_worked_example():
    points = curves.thresholds(SCORES, WANTED)
    assert points == POINTS
    assert curves.prune(points) == [(1 / 4, 1), (2 / 4, 2 / 3), (1, 4 / 7)]
    assert curves.closest(points).mean == pytest.approx(7 / 12)
    assert curves.recall_at_full_precision(points) == 1 / 4


def test_the_two_break_even_points_can_differ():
    points = [Point(0.1, 0.9), Point(0.5, 0.45)]
    assert curves.before_crossing(points).mean == 0.5
    assert curves.closest(points).mean == 0.475


def test_a_curve_that_never_crosses_gives_the_end_nearer_the_line():
    assert curves.before_crossing([Point(0.1, 0.9), Point(0.3, 0.7)]) == (0.3, 0.7)
    assert curves.before_crossing([Point(0.6, 0.3), Point(0.9, 0.2)]) == (0.6, 0.3)


def test_an_unwanted_message_at_the_top_is_no_break_even_of_zero():
    assert curves.closest(curves.thresholds([3, 2, 2], [False, True, False])) == (1, 1 / 3)


def test_standings_tell_clear_from_general():
    found = curves.standings(
        {
            "best": [Point(1, 0.9)],
            "middle": [Point(1, 0.5)],
            "low early": [Point(1, 0.3)],
            "low late": [Point(0.7, 0.4), Point(1, 0.2)],
        }
    )
    assert list(found.values()) == ["clear win", "unclear", "general loss", "unclear"]


@given(st.lists(st.builds(Point, *[st.sampled_from([0, 0.2, 0.5, 1])] * 2)))
def test_pruning_keeps_exactly_the_unbeaten_points(points):
    def beaten(a):
        return any(b != a and b.recall >= a.recall and b.precision >= a.precision for b in points)

    assert curves.prune(points) == sorted({point for point in points if not beaten(point)})
