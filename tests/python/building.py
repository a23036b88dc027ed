"""Builds the wheel and installs it, as a user would, with no package index."""

import os
import shutil
import subprocess
from pathlib import Path

from support.tools import ROOT, tool


def run(command, **options):
    """The output of a command that must succeed."""
    done = subprocess.run(
        [str(part) for part in command], capture_output=True, text=True, timeout=900, **options
    )
    assert done.returncode == 0, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def pip_build(python, arguments, base, **variables):
    """Paths under `base` are relative to ccache, so a clone reuses the checkout's objects."""
    environment = {**os.environ, "CMAKE_BUILD_PARALLEL_LEVEL": str(os.cpu_count()), **variables}
    if shutil.which("ccache"):
        environment |= {"CMAKE_CXX_COMPILER_LAUNCHER": "ccache", "CCACHE_BASEDIR": str(base)}
    options = ["--no-index", "--no-build-isolation", "--no-deps", "-Cbuild-dir=build/wheel"]
    options.append("-Ccmake.define.STALLMETER_WERROR=ON")
    run([python, "-m", "pip", *arguments, *options], env=environment, cwd="/")


def build_wheel(folder):
    pip_build(tool("python", "torch"), ["wheel", ROOT, "-w", folder], ROOT)
    (wheel,) = Path(folder).glob("stallmeter-*.whl")
    return wheel


def new_environment(folder, base, *, bare=False):
    """The Python of a virtual environment, which unless bare also sees the packages of `base`."""
    options = [] if bare else ["--system-site-packages"]
    run([tool("python", base), "-m", "venv", "--without-pip", *options, folder])
    return Path(folder) / "bin" / "python"


def install(wheel, folder, base, *, bare=False):
    python = new_environment(folder, base, bare=bare)
    run([tool("python", base), "-m", "pip", "--python", python, "install", "--no-index", wheel])
    return python
