import os
import random
import signal
import subprocess

import pytest
from support.hosts import ANY_PORT, command
from support.metrics import scrape
from support.servers import prometheus, serving, wait_for
from support.tools import STALLMETER, tool


@pytest.fixture
def folder(tmp_path):
    """Holds 5,431,079 bytes in regular files, beside things that must not be read."""
    data = tmp_path / "data"
    (data / "a" / "b").mkdir(parents=True)
    sizes = {
        "empty": 0,
        "one": 7,
        "a/chunk": 131_072,
        "a/odd name\n": 300_000,
        "a/b/big": 5_000_000,
    }
    for name, size in sizes.items():
        (data / name).write_bytes(random.Random(size).randbytes(size))
    (data / "loop").symlink_to(data)
    (data / "link").symlink_to(data / "one")
    os.mkfifo(data / "pipe")
    return data


def after_epochs(demo, epochs):
    wait_for(
        lambda: scrape(demo.url).total("stallmeter_iterator_epochs_total") == epochs, "the work"
    )
    return scrape(demo.url)


def test_prometheus_returns_exactly_the_bytes_in_the_folder(folder, tmp_path):
    with command("demo", folder, "--epochs", 1) as demo:
        text = after_epochs(demo, 1).text
        with prometheus(tmp_path / "prometheus", {"demo": [demo.address]}) as api:
            query = "sum(stallmeter_iterator_fetched_bytes_total)"
            assert wait_for(lambda: api.value(query), "a scrape") == 5_431_079
    lint = subprocess.run(
        [tool("promtool"), "check", "metrics"], input=text, text=True, capture_output=True
    )
    assert (lint.returncode, lint.stdout + lint.stderr) == (0, "")


def test_an_unreadable_file_is_a_counted_error(folder):
    (folder / "one").chmod(0)
    # Root reads everything, unless it gives that up.
    drop = ["--bounding-set=-dac_override,-dac_read_search"]
    prefix = [tool("setpriv"), *drop] if os.geteuid() == 0 else []
    with serving([*prefix, STALLMETER, "demo", folder, "--epochs=3", "--listen", ANY_PORT]) as demo:
        metrics = after_epochs(demo, 3)
    assert metrics.total("stallmeter_iterator_errors_total") == 3
    assert metrics.total("stallmeter_iterator_fetched_bytes_total") == 3 * (5_431_079 - 7)


def test_it_ends_well_at_ctrl_c_or_after_its_duration(folder):
    with command("demo", folder) as demo:
        demo.send_signal(signal.SIGINT)
        assert demo.wait(30) == 0
    with command("demo", "--duration", "200ms", cwd=folder) as demo:
        assert demo.wait(30) == 0


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "subcommand"),
        (["demo", "--duration", "10"], 2, "with a unit"),
        (["demo", "--listen", "nowhere"], 2, "not an IP address"),
        (["serve", "--store", "", "--listen", ANY_PORT], 2, "--store: the path is empty"),
        (["demo", "no-folder"], 1, "no-folder: No such file"),
        (["demo", "--config", "bad.yaml"], 1, "bad.yaml:2: "),
        (["check-config", "bad.yaml"], 1, 'bad.yaml:2: phases: unknown key "lag"'),
        (["check-config", "none.yaml"], 1, "none.yaml: No such file"),
    ],
)
def test_mistakes_get_their_cause_and_status(tmp_path, arguments, status, message):
    (tmp_path / "bad.yaml").write_text("phases:\n  lag: true\n")
    done = subprocess.run(
        [STALLMETER, *arguments], cwd=tmp_path, capture_output=True, text=True, timeout=30
    )
    assert (done.returncode, done.stdout) == (status, "")
    assert message in done.stderr.splitlines()[0]
    assert status == 2 or done.stderr.count("\n") == 1


def test_output_that_cannot_be_written_is_a_failure():
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [STALLMETER, "check-config", os.devnull], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert (done.returncode, done.stderr) == (1, "stallmeter: cannot write to standard output\n")
