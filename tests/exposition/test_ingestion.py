"""Real Prometheus and VictoriaMetrics scrape us and return what was recorded."""

import contextlib
import random
import statistics

import pytest
from support.hosts import recorder
from support.servers import QueryApi, daemon, free_port, prometheus, wait_for, write_scrape_config
from support.tools import tool

RANDOM = random.Random(1)
LATENCIES = [RANDOM.lognormvariate(-3, 1) for _ in range(5000)]
ODD_LABEL = 'a "b"\\\né'


@pytest.fixture(scope="module")
def host():
    with recorder() as process:
        process.record("counter", "app_tokens_total", [17, 0.5], labels={"model": ODD_LABEL})
        process.record("gauge", "app_temperature", [-1.25])
        process.record("histogram", "app_idle_seconds", [])
        process.record("histogram", "app_seconds", LATENCIES, labels={"kind": "many"})
        ids = {"trace_id": "4bf92f35", "request_id": "r-1"}
        process.record("histogram", "app_slow_seconds", [7], **ids)
        yield process


@pytest.fixture(scope="module")
def servers(host, tmp_path_factory):
    features = {"classic": [], "native": ["native-histograms"]}
    with contextlib.ExitStack() as stack:
        yield {
            name: stack.enter_context(
                prometheus(
                    tmp_path_factory.mktemp(name),
                    {"host": [host.address]},
                    [*flags, "exemplar-storage"],
                )
            )
            for name, flags in features.items()
        }


def assert_has_plain_values(api):
    (tokens,) = wait_for(lambda: api.query("app_tokens_total"), "a first scrape")
    assert (tokens["metric"]["model"], float(tokens["value"][1])) == (ODD_LABEL, 17.5)
    assert wait_for(lambda: api.value("app_temperature"), "the gauge") == -1.25


def assert_has_classic_histogram(api):
    assert wait_for(lambda: api.value("app_seconds_count"), "the count") == len(LATENCIES)
    assert api.value("app_seconds_sum") == pytest.approx(sum(LATENCIES))
    assert api.value('app_seconds_bucket{le="0.1"}') == sum(v <= 0.1 for v in LATENCIES)


def test_prometheus_has_classic_buckets(servers):
    assert_has_plain_values(servers["classic"])
    assert_has_classic_histogram(servers["classic"])


def test_prometheus_has_native_histograms_whose_p99_is_within_a_bucket(servers):
    api = servers["native"]
    assert_has_plain_values(api)
    assert api.value("histogram_count(app_seconds)") == len(LATENCIES)
    assert api.value("histogram_sum(app_seconds)") == pytest.approx(sum(LATENCIES))
    assert api.value("histogram_count(app_idle_seconds)") == 0
    p99 = statistics.quantiles(LATENCIES, n=100)[98]
    assert api.value("histogram_quantile(0.99, app_seconds)") == pytest.approx(p99, rel=0.09)


@pytest.mark.parametrize("mode", ["classic", "native"])
def test_exemplars_come_back_from_prometheus(servers, mode):
    query = '{__name__=~"app_slow_seconds.*"}'
    (series,) = wait_for(lambda: servers[mode].call("query_exemplars", query=query), "exemplars")
    (exemplar,) = series["exemplars"]
    assert exemplar["labels"] == {"trace_id": "4bf92f35", "request_id": "r-1"}
    assert float(exemplar["value"]) == 7


@pytest.mark.slow
def test_victoria_metrics(host, tmp_path):
    address = f"127.0.0.1:{free_port()}"
    command = [
        tool("victoria-metrics"),
        f"-httpListenAddr={address}",
        f"-storageDataPath={tmp_path / 'data'}",
        f"-promscrape.config={write_scrape_config(tmp_path, {'host': [host.address]})}",
        "-search.latencyOffset=1ms",
        "-search.disableCache",
    ]
    with daemon(command, address, "/health") as url:
        assert_has_plain_values(QueryApi(url))
        assert_has_classic_histogram(QueryApi(url))
