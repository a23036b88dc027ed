"""The commands as users call them, from start to exit, on small and large inputs."""

import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from support.hosts import ANY_PORT
from support.servers import serving
from support.tools import BUILD, ROOT, STALLMETER

REPEATS = 7


def milliseconds(command, prints):
    def once():
        start = time.perf_counter()
        output = subprocess.check_output(command)
        elapsed = time.perf_counter() - start
        assert prints.encode() in output, output[:200]
        return elapsed * 1e3

    return statistics.median(once() for _ in range(REPEATS))


def row(work, size, elapsed):
    print(f"| {work} | {size} | {elapsed:,.1f} ms |", flush=True)


def time_check_config(path):
    default = ROOT / "config" / "default.yaml"
    elapsed = milliseconds([STALLMETER, "check-config", default], "limits:")
    row("`check-config`", "The default config", elapsed)
    for metrics in (380, 3800):
        lists = (f"  app_{n}_seconds: {list(range(1, 25))}\n" for n in range(metrics))
        path.write_text("buckets:\n" + "".join(lists))
        elapsed = milliseconds([STALLMETER, "check-config", path], f"app_{metrics - 1}_seconds")
        row("`check-config`", f"{metrics:,} lists of 24 bounds", elapsed)


def time_diagnose_file(path):
    for ops, samples in ((10, 6000), (1000, 3000), (10_000, 3000), (10, 3_000_000)):
        chain = [
            {
                "op_id": op,
                "op_type": "map",
                "children": [op - 1] if op else [],
                "metrics": {"output_queue": {"length": 8, "size": [8 if op < 5 else 0] * samples}},
            }
            for op in range(ops)
        ]
        path.write_text(json.dumps({"op_info": chain}, separators=(",", ":")))
        size = f"{ops:,} ops of {samples:,} samples, {path.stat().st_size / 2**20:.1f} MiB"
        row("`diagnose FILE`", size, milliseconds([STALLMETER, "diagnose", path], "map (op 5)"))


def time_diagnose_url():
    for iterators, ops in ((1, 4), (1000, 1000), (10_000, 10_000)):
        program = [BUILD / "bin" / "large_job", iterators, ops]
        with serving(program, stdin=subprocess.PIPE) as job:
            elapsed = milliseconds([STALLMETER, "diagnose", job.url], "The job waited")
        row("`diagnose URL`", f"{iterators:,} iterator(s) and {ops:,} ops", elapsed)


def time_run():
    command = ["echo", "done"]
    alone = milliseconds(command, "done")
    wrapped = milliseconds([STALLMETER, "run", "--listen", ANY_PORT, "--", *command], "done")
    row("`run`, added to a command", "`echo`", wrapped - alone)


print("| Command | Input | Time |\n|---|---|--:|")
with tempfile.TemporaryDirectory() as folder:
    time_check_config(Path(folder) / "config.yaml")
    time_diagnose_file(Path(folder) / "profile.json")
time_diagnose_url()
time_run()
