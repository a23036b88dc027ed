"""The example model server, under wrk and by hand."""

import concurrent.futures
import contextlib
import http.client
import os
import re
import subprocess
from collections import Counter

import pytest
from support.metrics import scrape
from support.servers import get, running, serving, wait_for
from support.tools import BUILD, missing, tool

SERVER = BUILD / "bin" / "model_server"
ENVIRONMENT = {**os.environ, "STALLMETER_LISTEN": "127.0.0.1:0"}
TRACE_ID = "4bf92f3577b34da6a3ce929d0e0e4736"

# Each thread has one connection, and stops between requests, so wrk sees the end of all it sends.
# A line of its tally is the status, the bytes sent and the bytes received.
WRK_SCRIPT = """
local threads = 0
function setup(thread)
  threads = threads + 1
  thread:set("number", threads)
end

local lines, seen, size = {}, {[200] = 0, [504] = 0}, 0
function request()
  size = (#lines * 131 + number) % 5000
  local query = seen[504] < seen[200] and "?timeout_ms=0" or ""
  return wrk.format("POST", "/infer" .. query, nil, string.rep("x", size))
end

function response(status, headers, body)
  table.insert(lines, status .. " " .. size .. " " .. #body)
  seen[status] = (seen[status] or 0) + 1
  if seen[504] < 25 then return end
  wrk.thread:stop()
  local file = io.open(number .. ".part", "w")
  file:write(table.concat(lines, "\\n"))
  file:close()
  os.rename(number .. ".part", number .. ".tally")
end
"""


@contextlib.contextmanager
def model_server(*arguments):
    if not os.path.isdir("/etc/OpenCL/vendors") or not os.listdir("/etc/OpenCL/vendors"):
        missing("an OpenCL platform")
    with serving([SERVER, "--port", "0", *arguments], env=ENVIRONMENT) as server:
        server.inference = re.search(r"http://([\d.]+:\d+)/infer", server.stdout.readline())[1]
        yield server
        server.terminate()
        assert server.wait(60) == 0


def send(server, path, body=b"hello", headers=None, method="POST"):
    connection = http.client.HTTPConnection(server.inference, timeout=60)
    connection.request(method, path, body, headers or {})
    return contextlib.closing(connection)


def answer(*arguments, **options):
    with send(*arguments, **options) as connection:
        response = connection.getresponse()
        return response.status, response.read()


def when_idle(server):
    """A scrape from after every gauge of open work has returned to 0."""
    gauges = ["requests_active", "request_oldest_age_seconds", "device_events_pending"]
    wait_for(
        lambda: all(scrape(server.url).total("stallmeter_" + name) == 0 for name in gauges),
        "the active gauges to return to 0",
    )
    return scrape(server.url)


def outcomes(metrics):
    samples = metrics.matching("stallmeter_requests_total")
    return {sample.labels["outcome"]: sample.value for sample in samples if sample.value}


def test_counts_and_bytes_equal_what_wrk_sent(tmp_path):
    connections = 12
    (tmp_path / "load.lua").write_text(WRK_SCRIPT)
    with model_server("--max-jobs", "6") as server:
        load = [tool("wrk"), f"-t{connections}", f"-c{connections}", "-d60", "--timeout=60"]
        load += ["-s", "load.lua", f"http://{server.inference}"]
        with running(load, cwd=tmp_path, stdout=subprocess.DEVNULL):
            wait_for(lambda: len(list(tmp_path.glob("*.tally"))) == connections, "wrk")
        metrics = when_idle(server)

    rows = [
        [int(field) for field in line.split()]
        for tally in tmp_path.glob("*.tally")
        for line in tally.read_text().splitlines()
    ]
    statuses, sent, received = zip(*rows, strict=True)
    names = {200: "ok", 503: "rejected", 504: "timeout"}
    expected = Counter(names[status] for status in statuses)
    assert set(expected) == set(names.values())
    assert outcomes(metrics) == expected
    assert metrics.total("stallmeter_request_duration_seconds_count") == len(rows)
    assert metrics.total("stallmeter_request_input_bytes_total") == sum(sent)
    assert metrics.total("stallmeter_request_output_bytes_total") == sum(received)
    batches = metrics.total("stallmeter_batch_size_count")
    assert metrics.total("stallmeter_device_events_total", outcome="ok") == batches
    assert batches < expected["ok"] <= metrics.total("stallmeter_batch_size_sum")
    assert metrics.total("stallmeter_request_device_runtime_seconds_count") >= expected["ok"]


def test_a_stream_reports_its_tokens_and_its_trace():
    headers = {"traceparent": f"00-{TRACE_ID}-00f067aa0ba902b7-01", "X-Request-Id": 'say "hi"'}
    with model_server() as server:
        status, body = answer(server, "/generate?tokens=5", headers=headers)
        metrics = when_idle(server)
        page = get(server.url + "/metrics", {"Accept": "application/openmetrics-text"})
    assert (status, len(body.split())) == (200, 5)
    assert metrics.total("stallmeter_request_output_items_total") == 5
    assert metrics.total("stallmeter_request_first_output_seconds_count") == 1
    assert metrics.total("stallmeter_request_output_interval_seconds_count") == 4
    assert metrics.total("stallmeter_request_output_bytes_total") == len(body)
    assert metrics.total("stallmeter_request_device_runtime_seconds_sum") == pytest.approx(
        metrics.total("stallmeter_device_busy_seconds_total")
    )
    assert f'trace_id="{TRACE_ID}"' in page
    assert r'request_id="say \"hi\""' in page


def test_streams_side_by_side_give_equal_tokens_for_equal_input():
    with model_server() as server, concurrent.futures.ThreadPoolExecutor(8) as pool:
        alone = answer(server, "/generate?tokens=8")
        together = pool.map(lambda _: answer(server, "/generate?tokens=8"), range(64))
        assert set(together) == {alone}
        assert outcomes(when_idle(server)) == {"ok": 65}


def test_a_client_that_leaves_a_stream_cancels_it():
    with model_server("--batch-wait-ms", "20") as server:
        with send(server, "/generate?tokens=4096") as connection:
            assert connection.getresponse().readline()
        assert outcomes(when_idle(server)) == {"cancelled": 1}


def test_a_stream_that_times_out_does_not_look_whole():
    with model_server() as server:
        with pytest.raises(http.client.IncompleteRead):
            answer(server, "/generate?timeout_ms=0")
        assert outcomes(when_idle(server)) == {"timeout": 1}


def test_bad_requests_are_errors():
    with model_server() as server:
        for query in ["tokens=0", "tokens=4097", "tokens=-1", "tokens=two", "timeout_ms="]:
            assert answer(server, "/generate?" + query)[0] == 400
        assert answer(server, "/infer", b"x" * (2**20 + 1))[0] == 413
        assert answer(server, "/infer", None, method="GET")[0] == 405
        assert outcomes(when_idle(server)) == {"error": 6}


def test_without_an_opencl_platform_it_says_so(tmp_path):
    environment = {**ENVIRONMENT, "OCL_ICD_VENDORS": str(tmp_path)}
    result = subprocess.run(
        [SERVER, "--port", "0"], env=environment, capture_output=True, text=True, timeout=60
    )
    assert result.returncode == 1
    assert "no OpenCL platform" in result.stderr
