#!/usr/bin/python3
"""Carries out the Dockerfile without a container engine, and runs the demo in what it builds.

Each stage is a folder: a debootstrap root stands for Debian's image, and RUN runs in a chroot.
It needs root and the network, and compiles the command afresh.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.metrics import scrape
from support.servers import serving, wait_for
from support.tools import ROOT

ENVIRONMENT = {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}


@dataclass
class Stage:
    root: Path
    settings: dict = field(default_factory=dict)


def instructions(dockerfile):
    for line in dockerfile.read_text().replace("\\\n", "").splitlines():
        if line and not line.startswith("#"):
            yield line.split(maxsplit=1)


def contained(root, command, user="0:0"):
    """Runs in `root` with the /proc and /dev that an engine gives; they go when it ends."""
    enter = (
        'mkdir -p "$0/proc" "$0/dev" && mount -t proc proc "$0/proc" && mount --rbind /dev "$0/dev"'
        f' && exec chroot --userspec={user} "$0" "$@"'
    )
    return ["unshare", "--mount", "sh", "-c", enter, root, *command]


def copy_into(source, target):
    target.mkdir(parents=True, exist_ok=True)
    subprocess.run(["cp", "--archive", f"{source}/.", target], check=True)


def copy_context(target):
    """.dockerignore names only top-level entries, so this needs none of its pattern rules."""
    ignored = (ROOT / ".dockerignore").read_text().split()
    assert all(re.fullmatch(r"[\w.-]+", name) for name in ignored), ignored
    shutil.copytree(
        ROOT, target, symlinks=True, ignore=lambda at, _: ignored if Path(at) == ROOT else []
    )


def start_stage(image, root):
    root.mkdir(mode=0o755)
    if image != "scratch":
        suite = re.fullmatch(r"debian:(\w+)-slim", image).group(1)
        subprocess.run(["debootstrap", "--variant=minbase", suite, root], check=True)
    return Stage(root)


def build(work):
    stages = {}
    for verb, rest in instructions(ROOT / "Dockerfile"):
        print(f"==> {verb} {rest}", flush=True)
        match verb, rest.split():
            case "FROM", [image, *alias]:
                name = alias[-1] if alias else "final"
                stage = stages[name] = start_stage(image, work / name)
            case "RUN", _:
                subprocess.run(
                    contained(stage.root, ["sh", "-c", rest]), env=ENVIRONMENT, check=True
                )
            case "COPY", [".", target]:
                copy_context(stage.root / target.lstrip("/"))
            case "COPY", [origin, source, target]:
                earlier = stages[origin.removeprefix("--from=")]
                copy_into(earlier.root / source.lstrip("/"), stage.root / target.lstrip("/"))
            case "USER" | "EXPOSE" | "ENTRYPOINT" | "CMD", _:
                stage.settings[verb] = rest
            case _:
                sys.exit(f"this script does not know: {verb} {rest}")
    return stage


def check(image):
    size = sum(path.lstat().st_size for path in image.root.rglob("*") if not path.is_dir())
    user = image.settings["USER"]
    command = json.loads(image.settings["ENTRYPOINT"]) + json.loads(image.settings["CMD"])
    # A chroot shares this machine's network, so the demo stays on loopback.
    command[command.index(f"0.0.0.0:{image.settings['EXPOSE']}")] = "127.0.0.1:0"

    with serving(contained(image.root, command, user), env=ENVIRONMENT) as demo:
        wait_for(lambda: scrape(demo.url).total("stallmeter_iterator_epochs_total"), "an epoch")
        metrics = scrape(demo.url)
        uid = Path(f"/proc/{demo.pid}").stat().st_uid
    assert metrics.total("stallmeter_iterator_fetched_bytes_total") > 0
    assert metrics.total("stallmeter_iterator_errors_total") == 0
    assert uid != 0
    assert demo.returncode == 0, "SIGTERM should stop it cleanly"
    print(f"The image has {size / 1e6:.1f} MB of files. Its demo served metrics as user {uid}.")


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory(prefix="stallmeter-image-") as folder:
        check(build(Path(folder)))
