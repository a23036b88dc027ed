"""The stallmeter command, which is a native program beside this file."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    # Python ignores these, and the job under `stallmeter run` would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(Path(__file__).with_name("_command"), ["stallmeter", *sys.argv[1:]])


if __name__ == "__main__":
    main()
