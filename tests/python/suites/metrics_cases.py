"""Custom metrics, the config and the endpoint."""

import asyncio
import math
import pickle
import socket
import time
import types
import urllib.error

import pytest
import stallmeter
from python.suites.reading import now, own, total
from support.servers import get


def test_a_counter_takes_whole_and_real_amounts():
    counter = stallmeter.Counter("amounts_total", "Amounts.")
    assert total("amounts_total") == 0
    counter.inc()
    counter.inc(2)
    counter.inc(amount=0.5)
    counter.inc(True)
    assert total("amounts_total") == 4.5
    counter.inc(2**70)
    assert total("amounts_total") == pytest.approx(2**70)


@pytest.mark.parametrize("amount", [-1, -0.5, math.nan, math.inf])
def test_a_bad_amount_is_dropped_and_counted(amount):
    before = own("dropped_total", reason="invalid_value")
    stallmeter.Counter("bad_amounts_total", "Amounts.").inc(amount)
    assert total("bad_amounts_total") == 0
    assert own("dropped_total", reason="invalid_value") == before + 1


def test_labels_go_by_position_or_name_and_stay_text():
    family = stallmeter.Counter("labelled_total", "Labelled.", ["a", "b"])
    family.labels('x"\n\\', 7).inc()
    family.labels(b=7, a='x"\n\\').inc()
    family.labels("\udcff", b="é").inc()
    assert total("labelled_total", a='x"\n\\', b="7") == 2
    assert total("labelled_total", a="\\udcff", b="é") == 1


def test_wrong_calls_name_the_cause():
    family = stallmeter.Counter("misused_total", "Misused.", ["a", "b"])
    for call in (
        family.inc,
        lambda: family.labels("x"),
        lambda: family.labels("x", a="y"),
        lambda: family.labels("x", "y", c="z"),
    ):
        with pytest.raises(ValueError, match=r"misused_total takes \.labels\(a, b\)"):
            call()
    series = family.labels("x", "y")
    for call in (lambda: series.inc("1"), lambda: series.inc(1, 2), lambda: series.inc(by=1)):
        with pytest.raises(TypeError):
            call()
    with pytest.raises(ValueError, match="already a counter"):
        stallmeter.Histogram("misused_total", "Misused.")
    with pytest.raises(ValueError, match="not process, sum, max or min"):
        stallmeter.Gauge("misused", "Misused.", merge="mean")
    with pytest.raises(TypeError):
        stallmeter.Gauge("misused", "Misused.", "label")
    with pytest.raises(TypeError):
        stallmeter.Counter.__new__(stallmeter.Counter).inc()


def test_a_gauge_moves_and_can_be_removed():
    family = stallmeter.Gauge("depth", "Depth.", ["queue"])
    gauge = family.labels("in")
    gauge.set(5)
    gauge.inc()
    gauge.dec(2.5)
    assert total("depth", queue="in") == 3.5
    family.remove(queue="in")
    assert total("depth") is None


def test_a_histogram_has_inclusive_bounds():
    histogram = stallmeter.Histogram("sizes", "Sizes.", buckets=[1, 10])
    for value in (1, 1.5, 10, 11):
        histogram.observe(value)
    assert [sample.value for sample in now().matching("sizes_bucket")] == [1, 3, 4]
    assert total("sizes_sum") == 23.5


def test_a_timer_covers_a_block_a_function_and_a_whole_coroutine():
    histogram = stallmeter.Histogram("timed_seconds", "Timed.")

    @histogram.time()
    def function():
        """Kept."""
        time.sleep(0.01)
        return 1

    @histogram.time()
    async def coroutine():
        await asyncio.sleep(0.02)
        return 2

    with histogram.time():
        time.sleep(0.01)
    assert (function(), asyncio.run(coroutine()), function.__doc__) == (1, 2, "Kept.")
    assert total("timed_seconds_count") == 3
    assert total("timed_seconds_sum") >= 0.039


def test_metrics_can_be_pickled():
    counter = stallmeter.Counter("pickled_total", "Pickled.", ["a"]).labels("x")
    gauge = stallmeter.Gauge("pickled_level", "Pickled.", merge="max")
    histogram = stallmeter.Histogram("pickled_sizes", "Pickled.", ["a"], [1, 2])
    counter, gauge, histogram = pickle.loads(pickle.dumps((counter, gauge, histogram)))
    counter.inc()
    gauge.set(2)
    histogram.labels("y").observe(2)
    assert total("pickled_total", a="x") == 1
    assert total("pickled_level") == 2
    assert total("pickled_sizes_bucket", a="y", le="2.0") == 1


def test_scrape_obeys_the_accept_header():
    body, content_type = stallmeter.scrape("application/openmetrics-text;version=1.0.0")
    assert content_type.startswith("application/openmetrics-text")
    assert body.endswith(b"# EOF\n")


def test_a_server_is_started_once_and_closes():
    with stallmeter.serve("127.0.0.1:0") as server:
        assert server.url == f"http://127.0.0.1:{server.port}"
        assert stallmeter.serve() is server
        assert "stallmeter_build_info" in get(server.url + "/metrics")
    with pytest.raises(urllib.error.URLError):
        get(server.url + "/metrics")


def test_a_taken_port_is_an_error_that_names_it():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        with pytest.raises(OSError, match=f"{address}: Address already in use"):
            stallmeter.serve(address)


def test_the_config_is_a_file_or_a_mapping(tmp_path):
    path = tmp_path / "config.yaml"
    path.write_text("labelz: {}\n")
    with pytest.raises(ValueError, match=r"config\.yaml:1: .*labelz"):
        stallmeter.serve(config=path)
    with pytest.raises(ValueError, match=r"push\.url"):
        stallmeter.push()
    path.write_text("labels: {team: vision}\n")
    stallmeter.configure(path)
    assert own("build_info", team="vision") == 1
    stallmeter.configure({"labels": types.MappingProxyType({"team": "spéech"})})
    with pytest.raises(ValueError, match=r"the config has \{'CPU'\}"):
        stallmeter.configure({"devices": {"include": {"CPU"}}})
    assert own("build_info", team="spéech") == 1
    stallmeter.configure({})
