"""Counts one step, serves, prints the URL, and counts another when its input ends.

Each line of input is a new rank for it, which it echoes.
"""

import sys

import stallmeter

steps = stallmeter.Counter("steps_total", "Steps.")
steps.inc()
print(stallmeter.serve(*sys.argv[1:2]).url, flush=True)
for line in sys.stdin:
    stallmeter.set_rank(int(line))
    print(line.strip(), flush=True)
steps.inc()
