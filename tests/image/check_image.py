#!/usr/bin/python3
"""Builds the Dockerfile with Buildah, and runs the demo in the image.

It needs root, buildah and debootstrap, and compiles the command afresh. It reaches no image
registry: a debootstrap root stands for Debian's image.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.metrics import scrape
from support.servers import serving, wait_for
from support.tools import ROOT

SUITE = "bookworm"


class Buildah:
    def __init__(self, work):
        self.command = ["buildah", "--storage-driver=vfs"]
        self.command += [f"--root={work}/storage", f"--runroot={work}/run"]

    def __call__(self, *arguments):
        return subprocess.check_output([*self.command, *arguments], text=True).strip()


def build(buildah):
    base = buildah("from", "scratch")
    subprocess.run(["debootstrap", "--variant=minbase", SUITE, buildah("mount", base)], check=True)
    buildah("commit", "--rm", base, f"debian:{SUITE}-slim")
    buildah("build", "--pull-never", "--tag=stallmeter", ROOT)


def last_descendant(pid):
    children = subprocess.run(["pgrep", "--parent", str(pid)], capture_output=True).stdout.split()
    return last_descendant(int(children[-1])) if children else pid


def check(buildah):
    config = json.loads(buildah("inspect", "--type=image", "stallmeter"))["OCIv1"]["config"]
    container = buildah("from", "--pull-never", "stallmeter")
    files = Path(buildah("mount", container)).rglob("*")
    size = sum(path.lstat().st_size for path in files if not path.is_dir())
    command = config["Entrypoint"] + config["Cmd"]
    # The container shares this machine's network, so the demo stays on loopback.
    command[command.index("--listen") + 1] = "127.0.0.1:0"

    with serving([*buildah.command, "run", container, "--", *command]) as demo:
        wait_for(lambda: scrape(demo.url).total("stallmeter_iterator_epochs_total"), "an epoch")
        metrics = scrape(demo.url)
        # Buildah would pass a SIGTERM on as SIGKILL.
        inside = last_descendant(demo.pid)
        uid = Path(f"/proc/{inside}").stat().st_uid
        os.kill(inside, signal.SIGTERM)
        assert demo.wait(timeout=10) == 0, "SIGTERM should stop it cleanly"
    assert metrics.total("stallmeter_iterator_fetched_bytes_total") > 0
    assert metrics.total("stallmeter_iterator_errors_total") == 0
    assert uid != 0
    print(f"The image has {size / 1e6:.1f} MB of files. Its demo served metrics as user {uid}.")


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    os.environ.setdefault("BUILDAH_ISOLATION", "chroot")  # This works inside a container too.
    with tempfile.TemporaryDirectory(prefix="stallmeter-image-") as folder:
        builder = Buildah(folder)
        build(builder)
        check(builder)
