"""Our own programs, as the tests run them."""

import contextlib
import json
import os
import subprocess

from support.servers import serving
from support.tools import BUILD, STALLMETER

ANY_PORT = "127.0.0.1:0"


def command(name, *arguments, **options):
    """A serving subcommand, on a free port."""
    return serving([STALLMETER, name, "--listen", ANY_PORT, *arguments], **options)


@contextlib.contextmanager
def recorder(prefix=(), stderr=None, **variables):
    """tests/programs/recorder.cc. The process gains `record`, which returns its answer."""
    environment = {**os.environ, "STALLMETER_LISTEN": ANY_PORT}
    environment.update((name, str(value)) for name, value in variables.items())
    program = [*prefix, BUILD / "bin" / "recorder"]
    with serving(program, stdin=subprocess.PIPE, stderr=stderr, env=environment) as process:

        def record(kind, name, values, **more):
            if "bounds" in more:
                more["bounds"] = [repr(bound) for bound in more["bounds"]]
            line = {"type": kind, "name": name, "values": [repr(v) for v in values], **more}
            print(json.dumps(line), file=process.stdin, flush=True)
            return process.stdout.readline().strip()

        process.record = record
        yield process


def resident_bytes(pid):
    with open(f"/proc/{pid}/statm") as statm:
        return int(statm.read().split()[1]) * os.sysconf("SC_PAGESIZE")
