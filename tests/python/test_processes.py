"""Workers, ranks, and the interpreter's end."""

import contextlib
import os
import socket
import subprocess

import pytest
from python.building import run
from python.ranks import PROGRAMS, SRUN, TORCHRUN, finish, steps
from support.metrics import Metrics, scrape
from support.servers import serving, wait_for

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("when", ["late", "early"])
@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_workers_and_theirs_count_at_the_parent_s_endpoint(bare, method, when):
    metrics = Metrics(run([bare, PROGRAMS / "workers.py", method, when]))
    rank = {"rank": "3"} if when == "late" else {}
    assert metrics.total("work_total", **rank) == 2 + 4
    assert metrics.total("stallmeter_iterator_fetched_bytes_total", **rank) == 12


@pytest.mark.parametrize(
    ("variable", "launch"),
    [
        ("RANK", TORCHRUN),
        ("RANK", {}),
        ("OMPI_COMM_WORLD_RANK", {"PMIX_NAMESPACE": "job@1"}),
        ("PMI_RANK", {}),
        ("PMI_RANK", {"SLURM_PROCID": "0", "SLURM_JOB_ID": "1"}),
        ("PMIX_RANK", {"PMIX_NAMESPACE": "job@1"}),
        ("MV2_COMM_WORLD_RANK", {}),
        ("SLURM_PROCID", SRUN),
    ],
)
def test_ranks_share_one_endpoint(start_rank, variable, launch):
    ranks = [start_rank(**launch, **{variable: str(rank)}) for rank in range(3)]
    assert len({rank.url for rank in ranks}) == 1
    assert steps(ranks[0].url) == {"0": 1, "1": 1, "2": 1}


def test_ranks_that_start_together_agree_on_a_free_port(bare):
    with contextlib.ExitStack() as stack:
        ranks = [
            stack.enter_context(
                subprocess.Popen(
                    [bare, PROGRAMS / "rank.py", "127.0.0.1:0"],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    text=True,
                    env={**os.environ, **TORCHRUN, "RANK": str(rank)},
                )
            )
            for rank in range(8)
        ]
        (url,) = {rank.stdout.readline().strip() for rank in ranks}
        assert steps(url) == {str(rank): 1 for rank in range(8)}
        for rank in ranks:
            rank.stdin.close()
    assert [rank.returncode for rank in ranks] == [0] * 8


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({}, {}),
        ({"RANK": "0"}, {"RANK": "0"}),
        ({**TORCHRUN, "RANK": "0"}, {**TORCHRUN, "RANK": "1", "MASTER_PORT": "29501"}),
        ({**TORCHRUN, "RANK": "0"}, {**TORCHRUN, "RANK": "1", "STALLMETER_STORE": ""}),
        (
            {**TORCHRUN, **SRUN, "RANK": "0"},
            {**TORCHRUN, **SRUN, "RANK": "1", "SLURM_STEP_ID": "1"},
        ),
        ({**TORCHRUN, "RANK": "0"}, {**TORCHRUN, "RANK": "1", "TORCHELASTIC_RUN_ID": "b"}),
    ],
)
def test_unrelated_jobs_stay_apart(start_rank, first, second):
    jobs = [start_rank("127.0.0.1:0", **variables) for variables in (first, second)]
    assert [sum(steps(job.url).values()) for job in jobs] == [1, 1]


def test_another_rank_takes_over_the_endpoint_and_the_store(start_rank):
    first, second = (start_rank(**TORCHRUN, RANK=rank) for rank in "01")
    first.kill()
    first.wait()
    assert wait_for(lambda: steps(first.url), "the successor") == {"0": 1, "1": 1}
    third = start_rank(**TORCHRUN, RANK="2")
    finish(second)
    assert wait_for(lambda: steps(third.url), "the successor") == {"0": 1, "1": 2, "2": 1}


def test_a_stale_store_path_is_left_alone(start_rank, tmp_path):
    with open(tmp_path / "log", "w") as log:
        rank = start_rank(STALLMETER_STORE=f"/proc/{os.getpid()}/fd/{log.fileno()}")
        assert steps(rank.url) == {None: 1}
    assert (tmp_path / "log").read_bytes() == b""


def test_ranks_of_mp_spawn_share_one_endpoint(with_torch):
    metrics = Metrics(run([with_torch, PROGRAMS / "spawned_ranks.py"]))
    assert [metrics.total("samples_total", rank=rank) for rank in "01"] == [10, 11]
    assert [metrics.total("loads_total", rank=rank) for rank in "01"] == [1, 1]


def test_the_rank_in_a_process_group_outlasts_the_group(with_torch):
    program = """
import os, stallmeter, torch.distributed as dist
os.environ["RANK"] = "7"
dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
list(stallmeter.watch([b"a"], "train"))
dist.destroy_process_group()
list(stallmeter.watch([b"a"], "test"))
print(stallmeter.scrape()[0].decode())
"""
    metrics = Metrics(run([with_torch, "-c", program]))
    assert metrics.total("stallmeter_iterator_fetched_bytes_total", rank="0") == 2


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_the_last_rank_to_exit_pushes_every_count_once(start_rank, gateway, order):
    ranks = [start_rank(**TORCHRUN, RANK=rank) for rank in "01"]
    for rank in order:
        finish(ranks[rank])
    assert [sample.value for sample in scrape(gateway).matching("steps_total")] == [2, 2]


def test_a_successor_that_pushes_still_reloads_its_config(start_rank, gateway):
    first, second = (start_rank(**TORCHRUN, RANK=rank) for rank in "01")
    finish(first)
    wait_for(lambda: steps(second.url), "the successor")
    with open(os.environ["STALLMETER_CONFIG"], "a") as config:
        config.write("\nlabels: {team: vision}\n")
    wait_for(lambda: scrape(second.url).total("steps_total", team="vision"), "the reload")
    finish(second)
    assert scrape(gateway).total("steps_total") == 4


def test_a_forked_successor_pushes_to_its_parent_s_group(bare, gateway):
    program = """
import os, stallmeter
steps = stallmeter.Counter("steps_total", "Steps.")
steps.inc()
stallmeter.push()
(ready, say_ready), (orphaned, alive) = os.pipe(), os.pipe()
if os.fork() == 0:
    os.close(alive)
    stallmeter.set_rank(1)
    stallmeter.push()
    os.write(say_ready, b"!")
    os.read(orphaned, 1)
    steps.inc()
else:
    os.read(ready, 1)
"""
    run([bare, "-c", program])
    assert scrape(gateway).total("steps_total") == 2


def test_a_rank_on_another_host_than_run_has_a_group_of_its_own(start_rank, gateway):
    inherited = {"STALLMETER_STORE": "/proc/0/fd/3", "STALLMETER_STORE_INSTANCE": "first-host"}
    finish(start_rank(RANK="8", **inherited))
    assert scrape(gateway).total("steps_total", instance=f"{socket.gethostname()}/8") == 2


def test_a_successor_pushes_under_the_rank_that_the_first_one_learnt_late(start_rank, gateway):
    first = start_rank(**TORCHRUN, RANK="0")
    wait_for(lambda: scrape(gateway).total("steps_total"), "the first push")
    second = start_rank(**TORCHRUN, RANK="1")
    print(5, file=first.stdin, flush=True)
    first.stdout.readline()
    finish(first)
    finish(second)
    assert scrape(gateway).total("steps_total", instance=f"{socket.gethostname()}/5") == 4
    assert scrape(gateway).total("steps_total") == 4


@pytest.mark.parametrize("first", ["multiprocessing.util", "stallmeter"])
def test_the_last_push_waits_for_workers_that_were_not_joined(bare, gateway, first):
    program = f"""
import {first}
import multiprocessing, time, stallmeter
stallmeter.push()
steps = stallmeter.Counter("steps_total", "Steps.")
multiprocessing.get_context("fork").Process(target=lambda: time.sleep(0.5) or steps.inc()).start()
"""
    run([bare, "-c", program])
    assert scrape(gateway).total("steps_total") == 1


def test_a_job_with_no_endpoint_pushes_at_exit(bare, gateway):
    run([bare, "-c", "import stallmeter as s; s.push(); s.Counter('steps_total', 'S.').inc(5)"])
    assert scrape(gateway).total("steps_total") == 5


def test_scrapes_answer_while_python_holds_the_gil(bare):
    # PyDLL keeps the GIL during a call.
    program = """
import ctypes, stallmeter
def stuck():
    print(server.url, flush=True)
    yield ctypes.PyDLL(None).sleep(600)
server = stallmeter.serve()
list(stallmeter.watch(stuck(), "stuck"))
"""
    with serving([bare, "-c", program]) as process:
        age = "stallmeter_iterator_oldest_call_age_seconds"
        wait_for(lambda: scrape(process.url).total(age) > 0.5, "the hang to show")


def test_exit_is_clean_whatever_is_open(bare):
    for _ in range(5):
        command = [bare, "-X", "dev", PROGRAMS / "busy_at_exit.py"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert (done.returncode, done.stderr) == (7, "")
