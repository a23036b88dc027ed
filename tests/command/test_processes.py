"""Many processes at one endpoint: `stallmeter serve` and `stallmeter run`."""

import concurrent.futures
import os
import random
import shlex
import signal
import struct
import subprocess
import time

import pytest
from support import formats
from support.hosts import command, recorder
from support.metrics import Metrics, scrape
from support.servers import running, serving, wait_for
from support.tools import BUILD, STALLMETER, tool

WORKER = BUILD / "bin" / "worker"
FOREVER = 10**7


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("STALLMETER_STORE", str(tmp_path / "store"))
    return tmp_path / "store"


@pytest.fixture
def tally(tmp_path):
    (tmp_path / "tally").write_bytes(bytes(4096))
    return tmp_path / "tally"


def unshared(*flags):
    prefix = [tool("unshare"), "--map-root-user", "--kill-child", *flags]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode != 0:
        assert not os.environ.get("CI"), "CI needs user namespaces"
        pytest.skip("this system allows no user namespaces")
    return prefix


def test_a_thousand_killed_workers_lose_nothing_and_leave_nothing(store, tally):
    def kill_workers(place, count):
        rng = random.Random(place)
        for _ in range(count):
            with subprocess.Popen([WORKER, tally, str(place), str(FOREVER)]) as worker:
                time.sleep(10 ** rng.uniform(-3.3, -1.3))  # Often while it still registers.
                worker.kill()

    def fill_every_slot():
        """How far each slot has got is chance, so give all eight their full size."""
        workers = [subprocess.Popen([WORKER, tally, str(n), str(FOREVER)]) for n in range(8)]
        try:
            wait_for(lambda: min(struct.unpack_from("16Q", tally.read_bytes())) > 200, "workers")
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()

    with command("serve") as sidecar, concurrent.futures.ThreadPoolExecutor(8) as pool:
        latest, sizes = {}, []
        for each in (6, 118):
            killers = [pool.submit(kill_workers, place, each) for place in range(8)]
            while not all(killer.done() for killer in killers):
                before, latest = latest, formats.scrape(sidecar.url)
                formats.assert_nothing_fell(before, latest)
            for killer in killers:
                killer.result()
            if not sizes:
                early = struct.unpack_from("16Q", tally.read_bytes())
                tally.write_bytes(bytes(4096))
                fill_every_slot()
            sizes.append((store.stat().st_size, store.stat().st_blocks))
        final = formats.scrape(sidecar.url, "openmetrics")

    counts = early + struct.unpack_from("16Q", tally.read_bytes())
    attempted, acknowledged = sum(counts[0::2]), sum(counts[1::2])
    assert acknowledged < attempted, "no worker was killed in the middle of a round"
    for name in ("rounds_total", "sizes_count", "stallmeter_iterator_fetched_bytes_total"):
        assert acknowledged <= formats.total(final, name) <= attempted
    for name in ("iterator_active_calls", "processes_alive", "dropped_total"):
        assert formats.total(final, "stallmeter_" + name) == 0
    assert sizes[0] == sizes[1]


def test_requests_of_killed_workers_are_lost_once_and_the_count_never_falls(store):
    def kill_workers(count):
        for _ in range(count):
            subprocess.run([BUILD / "bin" / "dying_server"])

    with command("serve") as sidecar, concurrent.futures.ThreadPoolExecutor(4) as pool:
        killers = [pool.submit(kill_workers, 50) for _ in range(4)]
        latest = {}
        while not all(killer.done() for killer in killers):
            before, latest = latest, formats.scrape(sidecar.url)
            formats.assert_nothing_fell(before, latest)
        for killer in killers:
            killer.result()
        metrics = scrape(sidecar.url)
    assert metrics.total("stallmeter_requests_total", outcome="lost") == 200 * 3
    assert metrics.total("stallmeter_requests_total") == 200 * 103


def test_a_sidecar_comes_late_reads_only_and_restarts_without_a_change(store):
    with recorder(RANK=3) as host:
        host.record("counter", "app_total", [0.1, 0.2])
        host.record("histogram", "app_seconds", [0.1, 0.2, 7])
        store.chmod(0o440)
        seen = []
        for _ in range(2):
            with command("serve", "--store", store) as sidecar:
                seen.append(formats.scrape(sidecar.url))
                opened = [
                    f for f in os.scandir(f"/proc/{sidecar.pid}/fd") if os.readlink(f) == str(store)
                ]
                assert [f.stat(follow_symlinks=False).st_mode & 0o200 for f in opened] == [0]
    assert seen[0] == seen[1]
    assert seen[0][formats.key("app_total", rank="3")] == 0.1 + 0.2
    assert not [name for name, _ in seen[0] if name.startswith("process_")]


def test_a_stopped_writer_is_served_and_its_open_call_ages(store, tally):
    def oldest():
        return scrape(sidecar.url).total("stallmeter_iterator_oldest_call_age_seconds") or 0

    def stopped_in_a_call():
        worker.send_signal(signal.SIGCONT)
        time.sleep(0.2)
        worker.send_signal(signal.SIGSTOP)
        os.waitpid(worker.pid, os.WUNTRACED)
        return oldest()

    began = time.monotonic()
    with command("serve") as sidecar, running([WORKER, tally, 0, FOREVER]) as worker:
        first = wait_for(stopped_in_a_call, "a stop within a call")
        time.sleep(0.3)
        assert first + 0.29 < oldest() < time.monotonic() - began
        worker.kill()


def test_writers_in_other_pid_namespaces_count_and_their_death_is_seen(store):
    prefix = unshared("--pid")
    with command("serve") as sidecar:
        with recorder(prefix) as first, recorder(prefix) as second:
            for host in (first, second):
                host.record("counter", "app_total", [1])
                host.record("gauge", "app_level", [5])
            assert len(scrape(sidecar.url).matching("app_level")) == 2
            first.kill()
            second.kill()
        wait_for(lambda: scrape(sidecar.url).total("stallmeter_processes_alive") == 0, "the deaths")
        assert scrape(sidecar.url).total("app_total") == 2
        assert scrape(sidecar.url).total("app_level") is None


@pytest.mark.parametrize("size", ["4k", "128k"])
def test_a_full_file_system_costs_the_host_one_log_line(tmp_path, size):
    script = f'mount -t tmpfs -o size={size} none {shlex.quote(str(tmp_path))} && exec "$0"'
    prefix = [*unshared("--mount"), "sh", "-c", script]
    with recorder(prefix, subprocess.PIPE, STALLMETER_STORE=tmp_path / "store") as host:
        for n in range(500):
            host.record("histogram", "h", [n], labels={"n": str(n)}, bounds=[])
        assert scrape(host.url).total("h_count") == 500
        host.stdin.close()
        (line,) = host.stderr.readlines()
    assert "No space left on device" in line


def test_run_serves_all_descendants_and_passes_on_the_status(tally):
    script = """RANK=0 "$0" "$1" 0 10 & RANK=1 "$0" "$1" 1 20; wait
        echo "$STALLMETER_STORE"; read -r _; exit 7"""
    with command("run", "--", "sh", "-c", script, WORKER, tally, stdin=subprocess.PIPE) as run:
        store = run.stdout.readline().strip()
        assert [scrape(run.url).total("rounds_total", rank=rank) for rank in "01"] == [10, 20]
        assert os.path.exists(store)
        run.stdin.close()
        assert run.wait(30) == 7
    assert not os.path.exists(store)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("launcher", "variable"),
    [
        (["mpirun.openmpi", "--oversubscribe", "--allow-run-as-root"], "OMPI_COMM_WORLD_RANK"),
        (["mpirun.mpich", "-hosts", "127.0.0.1"], "PMI_RANK"),
    ],
)
def test_run_keeps_the_ranks_of_mpirun_apart(tally, monkeypatch, launcher, variable):
    monkeypatch.setenv("SLURM_PROCID", "0")  # As in a batch script.
    # mpirun listens on every interface, so the job gets a network with only loopback.
    alone = [*unshared("--net"), "sh", "-c", '"$0" link set lo up && exec "$@"', tool("ip")]
    then_scrape = [
        "sh",
        "-c",
        '"$@" && "$0" --noproxy "*" -s 127.0.0.1:10464/metrics',
        tool("curl"),
    ]
    mpirun = [tool(launcher[0]), *launcher[1:], "-n", "3"]
    rank = ["sh", "-c", f'"$0" "$1" ${variable} 1${variable}', WORKER, tally]
    with serving([*alone, STALLMETER, "run", "--", *then_scrape, *mpirun, *rank]) as run:
        metrics = Metrics(run.stdout.read())
        assert run.wait(60) == 0
    assert [metrics.total("rounds_total", rank=rank) for rank in "012"] == [10, 11, 12]


@pytest.mark.parametrize("separator", [["--"], []])
def test_run_passes_on_arguments_as_they_are(separator):
    arguments = ["[0,1]", "[]", "", "a b", "--", "--listen", "++", "serve", "[[a]]"]
    with command("run", *separator, "printf", r"%s\n", *arguments) as run:
        assert run.stdout.read().splitlines() == arguments


@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGUSR1, 9), (signal.SIGTERM, 128 + signal.SIGTERM)]
)
def test_run_passes_on_signals(number, status):
    script = "trap 'exit 9' USR1; echo ready; for _ in $(seq 600); do sleep 0.1; done"
    with command("run", "--", "sh", "-c", script) as run:
        assert run.stdout.readline() == "ready\n"
        run.send_signal(number)
        assert run.wait(30) == status


def test_run_says_when_there_is_no_such_command():
    with command("run", "--", "no-such-program", stderr=subprocess.PIPE) as run:
        assert run.wait(30) == 127
        assert "no-such-program" in run.stderr.read()
