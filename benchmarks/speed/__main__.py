"""Time EmailValet beside its peers: `make bench`, or `python -m benchmarks.speed ROW...`.

It needs what the tests need, bogofilter, and EMAILVALET_CORPUS. All traffic is on loopback.
"""

import sys

from benchmarks.speed import commands, latency, scale, throughput
from benchmarks.speed.bench import Bench

ROWS = {
    row.__name__: row for module in (throughput, latency, commands, scale) for row in module.ROWS
}

if unknown := set(sys.argv[1:]) - ROWS.keys():
    sys.exit(f"no such row: {', '.join(unknown)}; choose from {', '.join(ROWS)}")
for name in sys.argv[1:] or ROWS:
    print(f"\n{name}: {ROWS[name].__doc__}", flush=True)
    with Bench() as bench:
        ROWS[name](bench)
