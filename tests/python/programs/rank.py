"""Counts one step, serves, prints the URL, and counts another when its input ends."""

import sys

import stallmeter

steps = stallmeter.Counter("steps_total", "Steps.")
steps.inc()
print(stallmeter.serve(*sys.argv[1:]).url, flush=True)
sys.stdin.read()
steps.inc()
