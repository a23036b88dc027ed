"""Which processes make one job, and what happens to one that asks for something else."""

import os
import signal
import subprocess
import urllib.error
from pathlib import Path

import pytest
from python.building import run
from python.ranks import PROGRAMS, TORCHRUN, finish, steps
from support.metrics import Metrics, scrape
from support.servers import free_port, get, running, serving, wait_for
from support.tools import tool

pytestmark = pytest.mark.slow

ANY_PORT = "127.0.0.1:0"
CHILDREN = ["subprocess", "fork", "spawn"]


def parent(python, *arguments, **options):
    command = [python, PROGRAMS / "parent.py", *arguments]
    return serving(command, stdin=subprocess.PIPE, **options)


@pytest.mark.parametrize("child", CHILDREN)
def test_a_child_with_its_own_config_has_that_and_a_store_of_its_own(bare, gateway, child):
    Path("token").write_text("secret")
    Path("own.yaml").write_text(
        f"server: {{bearer_token_file: token}}\npush: {{url: '{gateway}', job: child}}"
    )
    del os.environ["STALLMETER_CONFIG"]
    with parent(bare, "serve_twice", child, "own.yaml") as process:
        own = process.stdout.readline().strip()
        with pytest.raises(urllib.error.HTTPError, match="401"):
            scrape(own)
        shown = Metrics(get(own + "/metrics", {"Authorization": "Bearer secret"}))
        assert (shown.total("steps_total"), shown.total("level")) == (100, 7)
        assert (shown.total("sizes_count"), shown.total("sizes_sum")) == (2, 0.75)
        assert steps(process.url) == {None: 1}
        assert not scrape(process.url).total("level")
        finish(process)
    assert scrape(gateway).total("steps_total", job="child") == 100


@pytest.mark.parametrize("child", CHILDREN)
def test_a_store_that_is_given_is_shared_whatever_the_config(bare, monkeypatch, tmp_path, child):
    monkeypatch.setenv("STALLMETER_STORE", str(tmp_path / "store"))
    Path("own.yaml").write_text("labels: {team: vision}")
    with parent(bare, "serve_twice", child, "own.yaml") as process:
        own = process.stdout.readline().strip()
        assert scrape(own).total("steps_total", team="vision") == 101
        assert steps(process.url) == {None: 101}
        finish(process)


@pytest.mark.parametrize("child", CHILDREN)
def test_each_experiment_of_a_sweep_pushes_its_own_counts(bare, gateway, child):
    del os.environ["STALLMETER_CONFIG"]
    run([bare, PROGRAMS / "parent.py", "sweep", child, gateway])
    assert [scrape(gateway).total("steps_total", job=job) for job in "012"] == [100] * 3


@pytest.mark.parametrize("child", CHILDREN)
def test_a_child_that_only_counts_does_so_for_its_parent(bare, child):
    metrics = Metrics(run([bare, PROGRAMS / "parent.py", "collect", child]))
    assert metrics.total("steps_total") == 101


def test_children_that_ask_for_nothing_serve_their_parent_s_store(bare):
    assert (
        Metrics(run([bare, PROGRAMS / "parent.py", "collect_served", "subprocess"])).total(
            "steps_total"
        )
        == 101
    )


def test_a_child_on_another_port_shows_nothing_that_its_parent_s_token_guards(bare, gateway):
    Path("token").write_text("secret")
    with open("push.yaml", "a") as config:
        config.write("\nserver: {bearer_token_file: token}")
    Path("own.yaml").write_text("")
    with parent(bare, "serve_twice", "spawn", "own.yaml") as process:
        assert steps(process.stdout.readline().strip()) == {None: 100}
        finish(process)


def test_a_child_with_other_labels_does_not_replace_its_parent_s_push(bare, gateway):
    Path("own.yaml").write_text(Path("push.yaml").read_text() + "\nlabels: {team: vision}")
    with parent(bare, "serve_twice", "spawn", "own.yaml") as process:
        process.stdout.readline()
        finish(process)
    assert scrape(gateway).total("steps_total") == 101


@pytest.mark.parametrize(("jobs", "pushed"), [("aaa", [301]), ("abc", [100, 100, 101])])
def test_a_pool_s_workers_are_one_job_if_they_push_as_one(bare, gateway, jobs, pushed):
    del os.environ["STALLMETER_CONFIG"]
    run([bare, PROGRAMS / "parent.py", "pool", "fork", gateway, jobs])
    assert sorted(sample.value for sample in scrape(gateway).matching("steps_total")) == pushed


def test_a_worker_shares_an_endpoint_whose_config_has_changed_but_not_if_its_own_does(bare):
    program = """
import os, stallmeter
url = stallmeter.serve().url
stallmeter.configure({"labels": {"team": "vision"}})
if os.fork() == 0:
    print(stallmeter.serve().url == url)
    try:
        stallmeter.serve(config={"labels": {"team": "speech"}})
    except OSError as error:
        print(error)
else:
    os.wait()
"""
    shared, refusal = run([bare, "-c", program]).splitlines()
    assert shared == "True"
    assert "another process of this job serves" in refusal


def test_ranks_with_a_port_each_are_shown_once(start_rank, gateway):
    ranks = [start_rank(f"127.0.0.1:{free_port()}", **TORCHRUN, RANK=rank) for rank in "012"]
    assert [steps(rank.url) for rank in ranks] == [{"0": 1}, {"1": 1}, {"2": 1}]


def test_two_launchers_with_equal_variables_start_two_jobs(start_rank):
    launcher = ["sh", "-c", 'RANK=$0 "$@"; true']
    jobs = [start_rank(ANY_PORT, through=[*launcher, rank], **TORCHRUN) for rank in "01"]
    assert [steps(job.url) for job in jobs] == [{"0": 1}, {"1": 1}]
    for job in jobs:
        finish(job)


@pytest.mark.parametrize(
    ("arguments", "shared"),
    [(("--gpu=4", "--gpu=5"), True), (("--lr=0.1", "--lr=0.5"), False), (("a", "b"), False)],
)
def test_ranks_from_one_shell_are_one_job_if_they_run_one_command(start_rank, arguments, shared):
    ranks = [start_rank(ANY_PORT, arguments[n], **TORCHRUN, RANK=str(n)) for n in (0, 1)]
    assert (ranks[0].url == ranks[1].url) == shared


def test_ranks_share_though_each_has_a_script_round_it(start_rank):
    wrapper = ["sh", "-c", '"$@"; true', "sh"]
    ranks = [start_rank(through=wrapper, **TORCHRUN, RANK=rank) for rank in "01"]
    assert steps(ranks[0].url) == {"0": 1, "1": 1}
    for rank in ranks:
        finish(rank)


def test_a_worker_takes_over_though_the_config_file_changed_before_it_came(start_rank, monkeypatch):
    Path("job.yaml").write_text("labels: {team: vision}")
    monkeypatch.setenv("STALLMETER_CONFIG", "job.yaml")
    first = start_rank(**TORCHRUN, RANK="0")
    Path("job.yaml").write_text("labels: {team: speech}")
    second = start_rank(**TORCHRUN, RANK="1")
    finish(first)
    assert wait_for(lambda: scrape(second.url).total("steps_total", team="speech"), "it") == 3


def test_a_rank_without_the_token_s_config_never_serves_in_its_place(start_rank):
    Path("token").write_text("secret")
    Path("job.yaml").write_text("server: {bearer_token_file: token}")
    first = start_rank(**TORCHRUN, RANK="0", STALLMETER_CONFIG="job.yaml")
    second = start_rank(**TORCHRUN, RANK="1")
    third = start_rank(**TORCHRUN, RANK="2", STALLMETER_CONFIG="job.yaml")
    finish(first)
    wait_for(lambda: get(second.url + "/healthz"), "the third")
    with pytest.raises(urllib.error.HTTPError, match="401"):
        scrape(third.url)


@pytest.mark.parametrize("set_up", ["import", "preload", "run", None])
def test_gunicorn_s_totals_outlast_its_workers_or_a_line_says_how(with_torch, gateway, set_up):
    del os.environ["STALLMETER_CONFIG"]
    tool("gunicorn", "torch")
    Path("gunicorn.conf.py").write_text("import stallmeter" if set_up == "import" else "")
    address = f"127.0.0.1:{free_port()}"
    command = [with_torch, "-m", "gunicorn", "-b", address, "-w3", "--max-requests=15"]
    command += ["--pythonpath", PROGRAMS, "web_app:app"]
    if set_up == "preload":
        command.append("--preload")
    if set_up == "run":
        command = [with_torch.with_name("stallmeter"), "run", "--", *command]
    endpoint = "http://" + os.environ["STALLMETER_LISTEN"]
    with open("log", "w") as log, running(command, stdout=log, stderr=log) as server:
        for number in range(120):
            wait_for(lambda: get(f"http://{address}/"), "an answer")
            if number == 60:
                server.send_signal(signal.SIGHUP)
        if set_up:
            wait_for(lambda: steps(endpoint) == {None: 120}, "all of the requests")
    assert ("`import stallmeter` in gunicorn.conf.py" in Path("log").read_text()) == (not set_up)
