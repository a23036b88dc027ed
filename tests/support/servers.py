"""Real programs on loopback, started for a test and stopped after it."""

import contextlib
import json
import re
import socket
import subprocess
import time
import urllib.parse
import urllib.request

from support.tools import tool

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def fetch(url, headers=None, method="GET"):
    """The response to one request; raises HTTPError for an error status."""
    return _DIRECT.open(urllib.request.Request(url, headers=headers or {}, method=method), None, 30)


def get(url, headers=None):
    with fetch(url, headers) as response:
        return response.read().decode()


def wait_for(condition, what, seconds=60):
    """Polls until `condition` returns something true, and returns that."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            if result := condition():
                return result
        time.sleep(0.05)
    raise AssertionError(f"gave up waiting for {what}")


@contextlib.contextmanager
def running(command, **options):
    with subprocess.Popen([str(part) for part in command], text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(20)
            except subprocess.TimeoutExpired:
                process.kill()


@contextlib.contextmanager
def serving(command, **options):
    """Runs a program that prints its URL first; the process gains `url` and `address`."""
    with running(command, stdout=subprocess.PIPE, **options) as process:
        line = process.stdout.readline()
        match = re.search(r"http://([\d.]+:\d+)", line)
        assert match, f"no URL in {line!r}"
        process.url, process.address = match.group(0), match.group(1)
        yield process


class QueryApi:
    """The HTTP API that Prometheus and VictoriaMetrics share."""

    def __init__(self, url):
        self.url = url

    def call(self, path, **parameters):
        query = urllib.parse.urlencode(parameters, doseq=True)
        return json.loads(get(f"{self.url}/api/v1/{path}?{query}"))["data"]

    def query(self, promql):
        return self.call("query", query=promql)["result"]

    def value(self, promql):
        """The one number that `promql` returns, or None while it returns nothing."""
        result = self.query(promql)
        assert len(result) <= 1, result
        return float(result[0]["value"][1]) if result else None


def write_scrape_config(folder, jobs, **job_options):
    """Writes a config that scrapes `jobs`, a map from job name to addresses, every second."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "scrape.yml"
    scrapes = [
        {"job_name": job, "static_configs": [{"targets": targets}], **job_options}
        for job, targets in jobs.items()
    ]
    path.write_text(json.dumps({"global": {"scrape_interval": "1s"}, "scrape_configs": scrapes}))
    return path


@contextlib.contextmanager
def daemon(command, address, ready_path):
    """Runs a server until the block ends, and yields its URL once it is ready."""
    with running(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
        wait_for(lambda: get(f"http://{address}{ready_path}") is not None, command[0])
        yield f"http://{address}"


def pushgateway():
    address = f"127.0.0.1:{free_port()}"
    options = [f"--web.listen-address={address}", "--persistence.file="]
    return daemon([tool("prometheus-pushgateway"), *options], address, "/-/ready")


@contextlib.contextmanager
def prometheus(folder, jobs, features=(), **job_options):
    address = f"127.0.0.1:{free_port()}"
    command = [
        tool("prometheus"),
        f"--config.file={write_scrape_config(folder, jobs, **job_options)}",
        f"--storage.tsdb.path={folder / 'data'}",
        f"--web.listen-address={address}",
        *(f"--enable-feature={feature}" for feature in features),
    ]
    with daemon(command, address, "/-/ready") as url:
        yield QueryApi(url)
