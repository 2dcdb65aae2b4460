"""The long form of the fault suite: `make faults`."""

import argparse
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from tests.faults.trial import Trial
from tests.support.servers import Kafka, PostgreSQL

options = argparse.ArgumentParser(description=__doc__)
options.add_argument("--faults", type=int, default=100)
options.add_argument("--messages", type=int, default=100_000)
options.add_argument("--seed", type=int, default=0)
options.add_argument("--embedded", action="store_true")
given = options.parse_args()

with ExitStack() as stack:
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    servers = (
        [] if given.embedded else [stack.enter_context(kind()) for kind in (Kafka, PostgreSQL)]
    )
    trial = stack.enter_context(Trial(folder, *servers, seed=given.seed))
    faults, deck = trial.faults(), []
    for number in range(1, given.faults + 1):
        deck = deck or trial.dice.sample(list(faults), len(faults))
        name, start = deck.pop(), time.monotonic()
        try:
            wrong = trial.round(faults[name], given.messages // given.faults)
        except AssertionError as error:
            wrong = error
        print(
            f"{number:3} {name:20} {time.monotonic() - start:5.1f} s  {wrong or 'ok'}", flush=True
        )
        if wrong:
            sys.exit("".join(p.log.read_text()[-1500:] for p in trial.valet.processes))
    kept = trial.promises
    print(
        f"{len(kept.messages)} messages, {len(kept.labelled)} labels, {len(kept.answers)} answers"
    )
    if trial.resumptions:
        print("Paging resumed after a kill in:", *(f"{s:.1f}" for s in sorted(trial.resumptions)))
