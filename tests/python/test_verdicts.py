"""Real jobs, on real threads and the real clock. programs/known_jobs.py has them."""

import contextlib
import json
import os
import pty
import signal
import subprocess
import time
from pathlib import Path

import pytest
from python.ranks import PROGRAMS
from support.metrics import scrape
from support.servers import get, serving, wait_for
from support.tools import shared

pytestmark = pytest.mark.slow

CONFIG = "diagnosis: {window: 4s, stall_after: 2s}"


@pytest.fixture(autouse=True)
def quick_config(outside_the_checkout, monkeypatch):
    Path("quick.yaml").write_text(CONFIG)
    monkeypatch.setenv("STALLMETER_CONFIG", "quick.yaml")


@contextlib.contextmanager
def job(python, name, prefix=(), **options):
    command = [*prefix, python, PROGRAMS / "known_jobs.py", name]
    with serving(command, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def wait_until_it_says(process, word):
    assert any(line.strip() == word for line in process.stdout)


def finding(process):
    findings = json.loads(get(process.url + "/diagnosis"))["findings"]
    return next((each for each in findings if each["subject"] == "iterator/train"), {})


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("spins_in_a_step", "consumer"),
        ("spins_behind_a_progress_bar", "consumer"),
        ("hangs_in_its_first_step", "consumer"),
        ("polls_for_a_lock_after_an_epoch", "between_epochs"),
        ("waits_for_a_child_that_hangs", "between_epochs"),
    ],
)
def test_a_hang_has_its_cause(bare, name, cause):
    with job(bare, name) as process:
        wait_for(lambda: finding(process).get("cause") == cause, cause)


def test_lightning_hangs_in_its_checkpoint_while_epochs_remain(with_torch):
    with job(with_torch, "lightning_hangs_in_its_checkpoint") as process:
        wait_for(lambda: finding(process).get("cause") == "between_epochs", "the hang", 120)
        assert scrape(process.url).total("stallmeter_training") == 1


def assert_no_alarm(process):
    wait_until_it_says(process, "done")
    wait_for(lambda: finding(process), "a finding")
    end = time.monotonic() + 3.5
    while time.monotonic() < end:
        assert finding(process)["verdict"] != "stalled", finding(process)["evidence"]
        time.sleep(0.2)


@pytest.mark.parametrize(
    "name",
    [
        "computes_after_its_epochs",
        "writes_a_slow_checkpoint",
        "uploads_a_slow_checkpoint",
        "waits_for_a_child_that_works",
        "waits_for_a_thread_that_works",
        "sleeps_in_a_pause",
        "sleeps_after_training",
        "takes_some_batches_then_computes",
        "looks_at_one_batch",
    ],
)
def test_a_sound_job_that_stops_fetching_raises_no_alarm(bare, name):
    with job(bare, name) as process:
        assert_no_alarm(process)


@pytest.mark.parametrize("name", ["lightning_ends", "lightning_without_us_stops_early"])
def test_nor_does_lightning_once_it_has_ended(with_torch, name):
    with job(with_torch, name) as process:
        assert_no_alarm(process)


def test_nor_does_a_question_at_the_terminal(bare):
    terminal, keyboard = pty.openpty()
    with open(terminal), open(keyboard) as stdin, job(bare, "asks_a_question", stdin=stdin) as asks:
        assert_no_alarm(asks)


def test_nor_does_a_prompt(bare):
    with serving([bare, "-i", PROGRAMS / "known_jobs.py", "returns"], stdin=subprocess.PIPE) as job:
        assert_no_alarm(job)


@pytest.mark.parametrize("from_outside", [False, True])
def test_a_stop_inside_a_fetch_is_no_wait_for_input(bare, from_outside):
    prefix = [bare.with_name("stallmeter"), "run", "--"] if from_outside else []
    with job(bare, "is_stopped_in_a_fetch", prefix) as process:
        wait_until_it_says(process, "done")
        assert scrape(process.url).total("stallmeter_iterator_busy_seconds_total") > 3
        assert finding(process)["verdict"] == "ok", finding(process)["evidence"]


def test_run_ends_with_the_stall_that_its_job_died_in(bare):
    prefix = [bare.with_name("stallmeter"), "run", "--"]
    with job(bare, "hangs_on_its_device", prefix, stderr=subprocess.PIPE) as process:
        wait_for(lambda: finding(process).get("cause") == "device", "the hang")
        process.terminate()
        summary = process.stderr.read()
    assert "iterator/train: stalled" in summary
    assert "Cause: device" in summary


def test_a_killed_worker_is_said(with_torch):
    with job(with_torch, "loses_a_worker") as process:
        wait_until_it_says(process, "done")
        wait_for(lambda: "calls failed" in finding(process)["evidence"], "a word of it")


def test_a_pipeline_named_after_a_watched_loader_has_the_slow_op(with_torch):
    with job(with_torch, "describes_its_loader") as process:
        wait_for(lambda: finding(process).get("slow_op_type") == "Decode", "the slow op")


def test_the_reference_jobs_all_get_their_verdicts(bare, monkeypatch):
    monkeypatch.delenv("STALLMETER_CONFIG")
    done = subprocess.run([bare, shared("cases/verdicts.py")], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
