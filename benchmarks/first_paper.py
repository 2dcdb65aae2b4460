"""The tables of docs/first-paper.md, from `emailvalet evaluate` on each mailbox of the corpus.

EMAILVALET_CORPUS=DIR python -m benchmarks.first_paper [--ablations]
"""

import json
import resource
import subprocess
import sys
from collections import Counter
from statistics import mean
from typing import get_args

from emailvalet.cli.evaluate import LEARNERS, PAPER
from emailvalet.cli.evaluation_tables import BASELINE
from emailvalet.learning.curves import Standing
from emailvalet.learning.evaluation import ABLATIONS
from tests.support.corpus import corpus, owner


def evaluate(name, *options):
    folder = corpus() / name
    command = [sys.executable, "-m", "emailvalet", "evaluate", folder / "inbox.mbox", "--json"]
    command += ["--sent", folder / "sent.mbox", *(f"--me={address}" for address in owner(name))]
    return json.loads(subprocess.check_output([*command, *options]))["learners"]


def table(head, rows):
    for cells in (head, ["---", *["--:"] * (len(head) - 1)], *rows):
        shown = (f"{100 * cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells)
        print(f"| {' | '.join(shown)} |")
    print()


def break_evens(found):
    columns = (*LEARNERS, BASELINE)

    def across(combine, figure):
        return [combine([box[learner][figure] for box in found.values()]) for learner in columns]

    rows = [[name, *(box[c]["break_even"] for c in columns)] for name, box in found.items()]
    rows += [
        ["Mean", *across(mean, "break_even")],
        ["Mean, closest point", *across(mean, "closest")],
        [
            "Boxes with 100% precision",
            *across(lambda r: sum(map(bool, r)), "recall_at_full_precision"),
        ],
        ["Best recall there", *across(max, "recall_at_full_precision")],
    ]
    table(["Mailbox", *columns], rows)


def ablations(found):
    runs = [box[learner]["ablations"] for box in found.values() for learner in PAPER]
    kinds, rows = get_args(Standing), []
    for used in ABLATIONS:
        counts = Counter(run[used]["standing"] for run in runs)
        average = mean(run[used]["break_even"] for run in runs)
        rows.append([used, *(counts[kind] for kind in kinds), average])
    table(["Features", *(kind.capitalize() for kind in kinds), "Mean break-even"], rows)


def main():
    evaluate("btrfs-a", *(f"--learner={learner}" for learner in PAPER))
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds, megabytes = used.ru_utime + used.ru_stime, used.ru_maxrss / 1024
    print(f"The five learners on btrfs-a: {seconds:.0f} s of CPU, {megabytes:.0f} MB.\n")
    names = sorted(path.parent.name for path in corpus().glob("*/owner.txt"))
    found = {name: evaluate(name, *sys.argv[1:]) for name in names}
    break_evens(found)
    if "--ablations" in sys.argv:
        ablations(found)


if __name__ == "__main__":
    main()
