"""The tables of docs/first-paper.md, from `emailvalet evaluate` on each mailbox of the corpus.

EMAILVALET_CORPUS=DIR python -m benchmarks.first_paper [--ablations]

The shipped prior has seen these mailboxes, so `valet` gets one built without the judged mailbox.
"""

import json
import resource
import subprocess
import sys
from collections import Counter
from statistics import mean
from typing import get_args

from benchmarks import prior
from emailvalet.cli.evaluate import LEARNERS, PAPER, judge_valet
from emailvalet.cli.evaluation_tables import BASELINE, figures
from emailvalet.learning.curves import Standing
from emailvalet.learning.evaluation import ABLATIONS, prepare
from emailvalet.learning.valet.prior import Prior
from emailvalet.schemas.profile import Profile
from emailvalet.services.classifier.valet import Valet
from tests.support.corpus import corpus, owner


def evaluate(name, *options):
    folder = corpus() / name
    command = [sys.executable, "-m", "emailvalet", "evaluate", folder / "inbox.mbox", "--json"]
    command += ["--sent", folder / "sent.mbox", *(f"--me={address}" for address in owner(name))]
    command += [f"--learner={learner}" for learner in PAPER]
    return json.loads(subprocess.check_output([*command, *options]))["learners"]


def valets(names):
    lessons = {name: list(prior.lessons(prior.read(name), owner(name))) for name in names}
    for name in names:
        others = [user for other in names if other != name for user in lessons[other]]
        history, profile = prior.read(name), Profile(addresses=owner(name))
        valet, split = Valet(Prior(**prior.train(others))), prepare(history, profile.timezone)
        yield name, figures(judge_valet(valet, history, profile, split))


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
    evaluate("btrfs-a")
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds, megabytes = used.ru_utime + used.ru_stime, used.ru_maxrss / 1024
    print(f"The five learners on btrfs-a: {seconds:.0f} s of CPU, {megabytes:.0f} MB.\n")
    found = {name: evaluate(name, *sys.argv[1:]) for name in prior.mailboxes()}
    for name, own in valets(list(found)):
        found[name]["valet"] = own
    break_evens(found)
    if "--ablations" in sys.argv:
        ablations(found)


if __name__ == "__main__":
    main()
