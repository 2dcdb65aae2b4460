"""The counterparts of the first paper's Tables 1 to 4, for a terminal, a page or a file."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple, get_args

from emailvalet.learning import curves
from emailvalet.learning.curves import Point
from emailvalet.learning.evaluation import ABLATIONS, Result, Split

Row = dict[str, Any]

BASELINE = "forward-everything"


class Table(NamedTuple):
    name: str
    title: str
    rows: list[Row]


@dataclass(frozen=True)
class Findings:
    split: Split
    results: dict[str, Result]
    ablated: dict[str, dict[str, Result]]  # by learner, then by the features used

    @property
    def base_rate(self) -> float:
        return _share(self.split.wanted)

    def facts(self) -> Row:
        learners = {
            row.pop("learner"): row for row in self._break_evens() if row["learner"] != BASELINE
        }
        for name, result in self.results.items():
            learners[name] |= {"vocabulary": result.vocabulary} if result.vocabulary else {}
        for name, own in self.ablated.items():
            standings = _standings(own)
            learners[name]["ablations"] = {
                used: figures(result) | {"standing": standings[used]}
                for used, result in own.items()
            }
        return {**self._mailbox(), "learners": learners | {BASELINE: self._baseline()}}

    def tables(self) -> list[Table]:
        sizes = [
            {"learner": name, "vocabulary": result.vocabulary}
            for name, result in self.results.items()
            if result.vocabulary
        ]
        tables = [
            Table("mailbox", "Table 1. The mailbox, after its first 5%", [self._mailbox()]),
            Table("vocabulary", "Table 2. Vocabulary sizes", sizes),
            Table("break-even", "Table 3. Break-even points", self._break_evens()),
            Table("ablations", "Table 4. Removing the body and the date", self._standings()),
            Table("ablation-break-even", "Break-even points without them", self._ablations()),
        ]
        return [table for table in tables if table.rows]

    def curve_points(self) -> list[Row]:
        whole = {name: {ABLATIONS[0]: result} for name, result in self.results.items()}
        return [
            {"learner": name, **_features(used), **_rounded(point)}
            for name, own in (whole | self.ablated).items()
            for used, result in own.items()
            for point in curves.prune(result.points)
        ]

    def _mailbox(self) -> Row:
        known, wanted = self.split.known, self.split.wanted
        return {
            "messages": len(known) + len(wanted),
            "judged": len(wanted),
            "wanted_share": _share(known + wanted),
            "wanted_in_training": _share(known),
            "wanted_in_judged": _share(wanted),
        }

    def _baseline(self) -> Row:
        """It has no threshold to move. Forwarding a random share of the mail breaks even here."""
        everything = Point(1.0, self.base_rate)
        at_random = dict.fromkeys(("break_even", "closest"), self.base_rate)
        return figures(Result([everything], everything)) | at_random

    def _break_evens(self) -> list[Row]:
        rows = {name: figures(result) for name, result in self.results.items()}
        return [{"learner": n} | row for n, row in (rows | {BASELINE: self._baseline()}).items()]

    def _standings(self) -> list[Row]:
        counts = Counter(pair for own in self.ablated.values() for pair in _standings(own).items())
        kinds = get_args(curves.Standing)
        return [
            _features(used) | {kind.replace(" ", "_"): counts[used, kind] for kind in kinds}
            for used in (ABLATIONS if counts else ())
        ]

    def _ablations(self) -> list[Row]:
        return [
            _features(used)
            | {name: round(own[used].break_even.mean, 4) for name, own in self.ablated.items()}
            for used in (ABLATIONS if self.ablated else ())
        ]


def figures(result: Result) -> Row:
    return {
        "break_even": round(result.break_even.mean, 4),
        **_rounded(result.break_even),
        "closest": round(curves.closest(result.points).mean, 4),
        "recall_at_full_precision": round(curves.recall_at_full_precision(result.points), 4),
    }


def _standings(own: dict[str, Result]) -> dict[str, curves.Standing]:
    return curves.standings({used: result.points for used, result in own.items()})


def _features(ablation: str) -> Row:
    """Not "+body-date", which a spreadsheet would take for a formula."""
    return {part: "yes" if f"+{part}" in ablation else "no" for part in ("body", "date")}


def _rounded(point: Point) -> Row:
    return {name: round(value, 4) for name, value in point._asdict().items()}


def _share(labels: list[bool]) -> float:
    return round(sum(labels) / len(labels), 4)
