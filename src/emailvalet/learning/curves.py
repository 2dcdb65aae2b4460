"""Precision/recall curves and break-even points, as in the first paper's section 3.2."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

Standing = Literal["clear win", "general win", "clear loss", "general loss", "unclear"]

_RECALLS = [step / 20 for step in range(1, 20)]
CLEARLY, GENERALLY = 0.9, 0.5  # shares of those recalls


class Point(NamedTuple):
    recall: float
    precision: float

    @property
    def mean(self) -> float:
        return (self.recall + self.precision) / 2


def point_of(forwarded: Sequence[bool], wanted: Sequence[bool]) -> Point:
    hits = sum(sent and good for sent, good in zip(forwarded, wanted, strict=True))
    return Point(hits / sum(wanted), hits / sum(forwarded)) if hits else Point(0.0, 0.0)


def thresholds(scores: Sequence[float], wanted: Sequence[bool]) -> list[Point]:
    """A point for each distinct score, since no threshold can part equal ones."""
    points, hits, seen, total = [], 0, 0, sum(wanted)
    ranked = sorted(zip(scores, wanted, strict=True), reverse=True)
    for _, tied in groupby(ranked, key=lambda pair: pair[0]):
        labels = [label for _, label in tied]
        hits, seen = hits + sum(labels), seen + len(labels)
        points.append(Point(hits / total, hits / seen))
    return points


def prune(points: Iterable[Point]) -> list[Point]:
    """By rising recall, without the points that another beats on one count and equals on both."""
    curve: list[Point] = []
    for point in sorted(points, reverse=True):
        if not curve or point.precision > curve[-1].precision:
            curve.append(point)
    return curve[::-1]


def closest(points: Iterable[Point]) -> Point:
    """Rainbow's break-even. A point that forwards no wanted mail would win with 0 = 0."""
    useful = [point for point in points if point.recall]
    return min(useful, key=lambda p: abs(p.precision - p.recall), default=Point(0.0, 0.0))


def before_crossing(points: Iterable[Point]) -> Point:
    """The break-even of RIPPER and Winnow. A curve that starts past the line gives its start."""
    curve = prune(points)
    return [curve[0], *(point for point in curve if point.precision >= point.recall)][-1]


def recall_at_full_precision(points: Iterable[Point]) -> float:
    return max((point.recall for point in points if point.precision == 1), default=0.0)


def standings(curves: Mapping[str, Sequence[Point]]) -> dict[str, Standing]:
    """The paper judged by eye. This counts the recalls at which a curve is above or below all."""
    heights = {name: [_precision_at(c, r) for r in _RECALLS] for name, c in curves.items()}
    found: dict[str, Standing] = {}
    for name, own in heights.items():
        rivals = list(zip(*(row for other, row in heights.items() if other != name), strict=True))
        above = sum(mine > max(rest) for mine, rest in zip(own, rivals, strict=True)) / len(own)
        below = sum(mine < min(rest) for mine, rest in zip(own, rivals, strict=True)) / len(own)
        if above > GENERALLY:
            found[name] = "clear win" if above >= CLEARLY else "general win"
        elif below > GENERALLY:
            found[name] = "clear loss" if below >= CLEARLY else "general loss"
        else:
            found[name] = "unclear"
    return found


def _precision_at(curve: Sequence[Point], recall: float) -> float:
    return max((point.precision for point in curve if point.recall >= recall), default=0)
