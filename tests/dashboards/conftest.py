"""Real programs, scraped at once by a Prometheus with classic histograms and one with native."""

import contextlib
import functools
import http.client
import http.server
import math
import os
import random
import re
import subprocess
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
from support.servers import QueryApi, prometheus, serving, wait_for
from support.tools import BUILD, STALLMETER

SHORTEST_WINDOW = 20
# A scrape that began before a moment may be stored up to its timeout later.
SETTLING = 2
DIAGNOSED = (
    'count(stallmeter_verdict{subject="iterator/demo", rank="0", verdict="device_bound"} == 1)'
    ' and count(stallmeter_verdict{subject="iterator/demo", rank="1", verdict="input_bound"} == 1)'
    ' and count(stallmeter_slow_op{rank="1"} == 1) and min(up) == 1'
)


@dataclass(frozen=True)
class Recording:
    """Before `window` and at its `end` the servers are quiet. Between, each gets a known load."""

    api: QueryApi
    native: bool
    end: float
    window: int
    instances: dict

    # What the example server is sent.
    REQUESTS = 50
    REQUEST_BYTES = 1000

    def query(self, promql):
        return self.api.call("query", query=promql, time=self.end)["result"]


@contextlib.contextmanager
def demo_rank(folder, rank, slow):
    data, config = folder / "data", folder / "config.yaml"
    data.mkdir(parents=True)
    for number in range(32):
        (data / str(number)).write_bytes(random.Random(number).randbytes(50_000))
    config.write_text("diagnosis: {window: 10s}")
    command = [STALLMETER, "demo", data, "--slow", slow, "--config", config, "--listen=127.0.0.1:0"]
    with serving(command, env={**os.environ, "RANK": str(rank)}) as process:
        yield process


@contextlib.contextmanager
def example_server():
    environment = {**os.environ, "STALLMETER_LISTEN": "127.0.0.1:0"}
    with serving([BUILD / "bin" / "model_server", "--port", "0"], env=environment) as process:
        process.infer_address = re.search(r"http://([^/]+)", process.stdout.readline())[1]
        yield process


class DcgmPage(http.server.BaseHTTPRequestHandler):
    """dcgm-exporter runs only beside a GPU, so a page in its format stands for it."""

    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/plain; version=0.0.4")
        self.end_headers()
        self.wfile.write((Path(__file__).parent / "dcgm_metrics.txt").read_bytes())

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def dcgm_page():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), DcgmPage) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def wait_for_scrapes(apis, targets):
    scraped = f"count(timestamp(up) > {time.time()} and up == 1) == {targets}"
    wait_for(lambda: all(api.query(scraped) for api in apis), "a scrape of each target")


def send_load(server, scripted):
    for _ in range(Recording.REQUESTS):
        with contextlib.closing(http.client.HTTPConnection(server.infer_address)) as client:
            client.request("POST", "/infer", b"x" * Recording.REQUEST_BYTES)
            response = client.getresponse()
            assert response.read() and response.status == 200
    print(file=scripted.stdin, flush=True)
    assert scripted.stdout.readline() == "played\n"


def diagnosed_moment(apis, earliest):
    moment = time.time() - SETTLING
    found = (api.call("query", query=DIAGNOSED, time=moment)["result"] for api in apis)
    return moment >= earliest and all(found) and moment


@pytest.fixture(scope="session")
def recordings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    with contextlib.ExitStack() as stack:
        start = stack.enter_context
        server = start(example_server())
        scripted = start(serving([BUILD / "bin" / "scripted_model"], stdin=subprocess.PIPE))
        ranks = [
            start(demo_rank(folder / slow, n, slow)) for n, slow in enumerate(("device", "read"))
        ]
        jobs = {
            "demo": [rank.address for rank in ranks],
            "example": [server.address],
            "scripted": [scripted.address],
            "dcgm": [start(dcgm_page())],
        }
        classic = start(prometheus(folder / "classic", jobs))
        native = start(prometheus(folder / "native", jobs, ["native-histograms"]))
        scrape_all = functools.partial(
            wait_for_scrapes, (classic, native), sum(map(len, jobs.values()))
        )

        scrape_all()
        begin = time.time()
        scrape_all()
        send_load(server, scripted)
        scrape_all()
        earliest = max(time.time(), begin + SHORTEST_WINDOW)
        end = wait_for(lambda: diagnosed_moment((classic, native), earliest), "verdicts", 120)
        window = math.ceil(end - begin)
        yield {
            "classic": Recording(classic, False, end, window, jobs),
            "native": Recording(native, True, end, window, jobs),
        }


@pytest.fixture(params=["classic", "native"])
def recording(recordings, request):
    return recordings[request.param]
