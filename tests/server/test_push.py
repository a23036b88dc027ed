import json
import socket
import subprocess

import pytest
from support.hosts import command, recorder
from support.metrics import scrape
from support.servers import free_port, pushgateway, wait_for
from support.tools import BUILD


@pytest.fixture
def gateway():
    with pushgateway() as url:
        yield url


def pushing(tmp_path, settings, **options):
    config = tmp_path / "config.yaml"
    config.write_text(f"push: {{{settings}}}")
    return recorder(STALLMETER_CONFIG=config, **options)


def finish(host):
    host.stdin.close()
    assert host.wait(60) == 0


def test_pushes_periodically_to_a_group_whose_names_stay_text(gateway, tmp_path):
    settings = f"url: '{gateway}', interval: 100ms, job: 'a/b c', grouping: {{team: '../?é'}}"
    with pushing(tmp_path, settings) as host:
        host.record("histogram", "app_seconds", [0.05, 3])
        wait_for(lambda: scrape(gateway).total("app_seconds_count") == 2, "a push")
        assert scrape(gateway).total("app_seconds_bucket", le="0.1", job="a/b c", team="../?é") == 1


def test_each_rank_pushes_its_last_totals_at_shutdown(gateway, tmp_path):
    for rank in (0, 1):
        with pushing(tmp_path, f"url: '{gateway}', interval: 1h, timeout: 30s", RANK=rank) as host:
            host.record("counter", "app_total", [rank + 1])
            finish(host)
    pushed = scrape(gateway)
    assert [pushed.total("app_total", rank=rank) for rank in "01"] == [1, 2]


@pytest.mark.parametrize("given", [False, True], ids=["found", "given"])
@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_ranks_that_share_a_store_push_it_once(gateway, tmp_path, given, order):
    settings = f"url: '{gateway}', interval: 100ms, timeout: 30s"
    store = {"STALLMETER_STORE": tmp_path / "store"} if given else {}
    with (
        pushing(tmp_path, settings, RANK=0, **store) as first,
        recorder(STALLMETER_CONFIG=tmp_path / "config.yaml", RANK=1, **store) as second,
    ):
        assert first.url == second.url
        for rank in order:
            (first, second)[rank].record("counter", "app_total", [10])
            finish((first, second)[rank])
    pushed = scrape(gateway).matching("app_total")
    assert [sample.value for sample in pushed] == [10, 10]
    assert len({sample.labels["instance"] for sample in pushed}) == 1


def test_a_rank_that_is_set_after_a_push_leaves_no_second_group(gateway, tmp_path):
    with pushing(tmp_path, f"url: '{gateway}', interval: 100ms, timeout: 30s") as host:
        host.record("counter", "app_total", [1])
        wait_for(lambda: scrape(gateway).total("app_total") == 1, "a push")
        host.record("counter", "app_total", [10], set_rank=3)
        finish(host)
    wait_for(lambda: scrape(gateway).total("app_total", rank="3") == 10, "the last push")
    wait_for(lambda: scrape(gateway).total("app_total") == 11, "the old group to go", seconds=10)


def test_the_last_push_has_the_device_work_that_ended_just_before(gateway, tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text(f"push: {{url: '{gateway}', timeout: 30s}}")
    subprocess.run([BUILD / "bin" / "last_kernels"], env={"STALLMETER_CONFIG": config}, check=True)
    assert scrape(gateway).total("stallmeter_device_events_total") == 10


@pytest.mark.parametrize(("store", "instance"), [("$STALLMETER_STORE", "{}"), ("", "{}/1")])
def test_a_rank_under_run_is_pushed_once(gateway, tmp_path, store, instance):
    """A rank on another host has a store of its own, as one with no STALLMETER_STORE does."""
    config = tmp_path / "config.yaml"
    config.write_text(f"push: {{url: '{gateway}', timeout: 30s}}")
    rank = ["sh", "-c", f'RANK=1 STALLMETER_STORE={store} "$0"', BUILD / "bin" / "recorder"]
    with command("run", "--config", config, "--", *rank, stdin=subprocess.PIPE) as run:
        print(json.dumps({"type": "counter", "name": "app_total", "values": ["5"]}), file=run.stdin)
        finish(run)
    pushed = [(s.labels["instance"], s.value) for s in scrape(gateway).matching("app_total")]
    assert pushed == [(instance.format(socket.gethostname()), 5)]


def test_a_dead_gateway_is_counted_and_logged_once(tmp_path):
    settings = f"url: '127.0.0.1:{free_port()}', interval: 100ms"
    with pushing(tmp_path, settings, stderr=subprocess.PIPE) as host:
        wait_for(
            lambda: scrape(host.url).total("stallmeter_dropped_total", reason="push_failed") > 2,
            "failed pushes",
        )
        finish(host)
        (line,) = host.stderr.readlines()
    assert "cannot connect" in line


def test_a_silent_gateway_does_not_hold_the_exit(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        settings = f"url: '127.0.0.1:{silent.getsockname()[1]}', timeout: 200ms"
        with pushing(tmp_path, settings, stderr=subprocess.PIPE) as host:
            finish(host)
            assert "push_failed" in host.stderr.read()
