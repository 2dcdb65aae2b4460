"""The counterparts of the second paper's Tables 3 to 6."""

import json
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

from emailvalet.cli.options import show_all
from emailvalet.cli.progress import progress
from emailvalet.learning.filters import transfer
from emailvalet.learning.filters.transfer import (
    VARIANTS,
    Mistakes,
    Retraining,
    Transfers,
    Users,
    compare,
    mean_error,
)

Row = dict[str, Any]
Retrainings = Mapping[tuple[str, int], Retraining]

TITLES = {
    "errors": "Table 3. Mean error in percent",
    "direct": "Table 4. Direct transfer: won-lost-tied and error ratio against the baseline",
    "pooled": "Table 4, continued. Transfer from all the other users",
    "retraining_errors": "Table 5. Error in percent after retraining with k of each class, by "
    "destination; the diagonal is cross-validated",
    "retraining": "Table 6. The source's examples plus k of each class, against those k alone",
}


def report(users: Users, as_json: bool) -> None:
    transfer.check(users)
    found = {
        name: transfer.transfer(users, VARIANTS[name]) for name in progress(VARIANTS, "Transfer")
    }
    runs = list(product(transfer.RETRAINED, transfer.retraining_sizes(users)))
    retrained = {run: transfer.retrain(users, *run) for run in progress(runs, "Retraining")}
    tables = {
        "errors": list(_errors(found)),
        "direct": list(_against_baseline(found, "direct")),
        "pooled": list(_against_baseline(found, "pooled")),
        "retraining_errors": list(_retraining_errors(retrained, found)),
        "retraining": list(_retraining(retrained)),
    }
    if as_json:
        print(json.dumps(tables))
        return
    for name, rows in tables.items():
        print(f"\n{TITLES[name]}")
        show_all("results, since the mailboxes are too small", rows, as_json=False)


def _errors(found: Mapping[str, Transfers]) -> Iterator[Row]:
    for name, own in found.items():
        yield {"learner": name} | {kind: _percent(*t.values()) for kind, t in vars(own).items()}


def _against_baseline(found: Mapping[str, Transfers], kind: str) -> Iterator[Row]:
    for name, own in found.items():
        if baseline := VARIANTS[name].baseline:
            moved, at_home = (
                compare(getattr(own, trials).values(), getattr(found[baseline], trials).values())
                for trials in (kind, "cross_validated")
            )
            yield {
                "learner": name,
                "baseline": baseline,
                "transfers": str(moved.by_trial),
                "messages": str(moved.by_message),
                "cv": str(at_home.by_trial),
                "cv_ratio": at_home.error_ratio and round(at_home.error_ratio, 2),
                "transfer_ratio": moved.error_ratio and round(moved.error_ratio, 2),
            }


def _retraining_errors(retrained: Retrainings, found: Mapping[str, Transfers]) -> Iterator[Row]:
    for (learner, size), result in retrained.items():
        at_home = found[learner].cross_validated
        trials = result.with_source | {(user, user): own for user, own in at_home.items()}
        for source in at_home:
            errors = {f"to {user}": _percent(trials[source, user]) for user in at_home}
            yield {"learner": learner, "k": size, "source": source} | errors


def _retraining(retrained: Retrainings) -> Iterator[Row]:
    for (learner, size), result in retrained.items():
        outcome = compare(result.with_source.values(), result.alone.values())
        yield {
            "learner": learner,
            "k": size,
            "transfers": str(outcome.by_trial),
            "messages": str(outcome.by_message),
            "error": _percent(*result.with_source.values()),
            "error_alone": _percent(*result.alone.values()),
        }


def _percent(*trials: Mistakes) -> float:
    return round(100 * mean_error(trials), 1)
