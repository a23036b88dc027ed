import concurrent.futures
import contextlib
import itertools
import socket
import threading
import time
import urllib.error

import pytest
from support import formats
from support.hosts import recorder, resident_bytes
from support.metrics import scrape
from support.servers import fetch, get, wait_for


@pytest.fixture(scope="module")
def host():
    with recorder() as process:
        yield process


def status(url, headers=None, method="GET"):
    try:
        return fetch(url, headers, method).status
    except urllib.error.HTTPError as error:
        return error.status


def connect(host):
    address, port = host.address.split(":")
    return socket.create_connection((address, int(port)), 60)


def exchange(host, request):
    with connect(host) as connection:
        connection.sendall(request)
        return connection.makefile("rb").read()


def test_paths_and_methods(host):
    assert get(host.url + "/healthz") == "ok\n"
    assert status(host.url + "/metrics?a=b") == 200
    for path in ("/metrics/x", "/README.md", "/x.cgi", "/%2e%2e/CMakeLists.txt"):
        assert status(host.url + path) == 404
    for method in ("POST", "PUT", "DELETE", "OPTIONS"):
        assert status(host.url + "/metrics", method=method) == 405


def test_head_has_the_headers_and_no_body(host):
    head, body = exchange(host, b"HEAD /metrics HTTP/1.1\r\nHost: x\r\n\r\n").split(b"\r\n\r\n")
    assert b"\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n" in head
    assert body == b""


def test_an_old_client_gets_neither_chunks_nor_gzip(host):
    _, body = exchange(host, b"GET /metrics HTTP/1.0\r\n\r\n").split(b"\r\n\r\n")
    assert formats.decode(body, "text")[formats.key("stallmeter_processes_alive")] == 1


def test_a_body_that_trickles_in_is_not_waited_for(host):
    with connect(host) as connection:
        connection.sendall(b"POST /metrics HTTP/1.1\r\nHost: x\r\nContent-Length: 100000\r\n\r\n")
        with pytest.raises(ConnectionError):
            for _ in range(300):
                connection.sendall(b"x")
                time.sleep(0.1)


def test_process_metrics_are_this_processes(host):
    metrics = scrape(host.url)
    resident = metrics.total("process_resident_memory_bytes")
    assert resident == pytest.approx(resident_bytes(host.pid), rel=0.5)
    with open(f"/proc/{host.pid}/status") as lines:
        assert f"Threads:\t{metrics.total('process_threads'):.0f}\n" in lines
    assert scrape(host.url).total("stallmeter_scrapes_total") > metrics.total(
        "stallmeter_scrapes_total"
    )


def test_an_invalid_name_is_refused_and_spoils_nothing(host):
    assert "may have only" in host.record("counter", "bad name\n", [1])
    dropped = formats.key("stallmeter_dropped_total", reason="invalid_metric")
    assert formats.scrape(host.url, "openmetrics")[dropped] == 1


def test_a_bearer_token_guards_all_but_health(tmp_path):
    token, config = tmp_path / "token", tmp_path / "config.yaml"
    token.write_bytes(b"\xef\xbb\xbfsecret\r\n")
    config.write_text(f"server: {{bearer_token_file: '{token}'}}")
    with recorder(STALLMETER_CONFIG=config) as host:

        def with_header(value):
            return status(host.url + "/metrics", {"Authorization": value})

        assert status(host.url + "/healthz") == 200
        assert {status(host.url + path) for path in ("/", "/metrics", "/diagnosis")} == {401}
        wrong = ["Bearer secre", "Bearer secretsecret", "Bearer ", "Basic secret", "secret"]
        assert set(map(with_header, wrong)) == {401}
        assert with_header("bearer secret") == 200
        token.write_text("rotated")
        assert (with_header("Bearer secret"), with_header("Bearer rotated")) == (401, 200)
        token.unlink()
        assert with_header("Bearer rotated") == 500


def test_silent_connections_take_no_worker():
    with recorder() as host, contextlib.ExitStack() as stack:
        clients = [stack.enter_context(connect(host)) for _ in range(64)]
        assert get(host.url + "/healthz") == "ok\n"
        for client in clients:  # A worker would have given up on them, to get to that request.
            client.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
            assert client.makefile("rb").read().endswith(b"\r\n\r\nok\n")


@pytest.mark.parametrize(
    "sent", [b"GET /met", b"GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n"], ids=["halting", "deaf"]
)
def test_clients_that_stop_speaking_or_never_read_cannot_keep_a_scrape_out(sent):
    with recorder() as host, contextlib.ExitStack() as clients:
        for n in range(100):  # More than the sockets' buffers hold.
            host.record("histogram", "big", [], labels={"n": f"{n:4000}"})
        for _ in range(20):
            clients.enter_context(connect(host)).sendall(sent)
        assert get(host.url + "/metrics").count("big_count") == 100


@pytest.mark.slow
def test_ten_thousand_scrapes_during_recording_and_reloads(tmp_path):
    config, staged = tmp_path / "config.yaml", tmp_path / "staged.yaml"
    config.write_text("")
    done = threading.Event()

    def disturb(host):
        for n in range(10**6):
            if done.wait(0.002):
                return
            host.record("histogram", "h", [n % 97], labels={"n": str(n % 3)}, bounds=[1, 50])
            if n % 500 == 0:
                staged.write_text(["labels: {a: b}", "bad: key", "phases: {log: on}"][n // 500 % 3])
                staged.replace(config)

    def client(host, count):
        seen = 0
        for form in itertools.islice(itertools.cycle(formats.CONTENT_TYPES), count):
            now = formats.total(formats.scrape(host.url, form), "h_count")
            assert now >= seen
            seen = now

    with (
        recorder(STALLMETER_CONFIG=config) as host,
        concurrent.futures.ThreadPoolExecutor(17) as pool,
    ):
        formats.family_class()
        disturbing = pool.submit(disturb, host)
        try:
            list(pool.map(client, [host] * 16, [125] * 16))
            warm = resident_bytes(host.pid)
            list(pool.map(client, [host] * 16, [500] * 16))
            assert resident_bytes(host.pid) < warm + 2 * 2**20
            failures = "stallmeter_config_reload_failures_total"
            wait_for(lambda: scrape(host.url).total(failures), "a refused reload")
        finally:
            done.set()
        disturbing.result()
