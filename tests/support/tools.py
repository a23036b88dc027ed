"""Where the tests find the checkout, the build and other people's programs."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("STALLMETER_BUILD", "build")
STALLMETER = BUILD / "bin" / "stallmeter"
# ./dev installs each conda-forge environment of tests/environments/ in a folder of its name here.
TOOLS = Path(os.environ.get("STALLMETER_TOOLS", Path.home() / ".cache" / "stallmeter"))


def missing(what):
    """Skips by name, except in CI, which installs everything."""
    if os.environ.get("CI"):
        pytest.fail(f"{what} is not installed")
    pytest.skip(f"{what} is not installed")


def tool(name, environment=None):
    """The path of a program on PATH, or in the named conda-forge environment."""
    folder = str(TOOLS / environment / "bin") if environment else None
    return shutil.which(name, path=folder) or missing(name)


def shared(relative):
    """A path in the reference folder beside the checkout, which most users do not have."""
    path = ROOT.parent / "shared" / relative
    if not path.exists():
        pytest.skip(f"../shared/{relative} is absent")
    return path
