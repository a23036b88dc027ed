"""A scrape of 8 processes with 1,000 series each, beside prometheus_client's multiprocess mode."""

import contextlib
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time

from support.hosts import command, recorder
from support.metrics import Metrics
from support.servers import serving

PROCESSES, SERIES = 8, 1000
PEER_WRITER = f"""
import prometheus_client
counter = prometheus_client.Counter("app", "Help.", ["n"])
for n in range({SERIES}):
    counter.labels(n).inc(n)
"""
PEER_SERVER = """
import wsgiref.simple_server as wsgi
import prometheus_client.multiprocess
registry = prometheus_client.CollectorRegistry()
prometheus_client.multiprocess.MultiProcessCollector(registry)
server = wsgi.make_server("127.0.0.1", 0, prometheus_client.make_wsgi_app(registry))
print(f"http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
"""


def timed_scrape(server):
    """On a bare socket, since urllib takes as long as our whole answer."""
    start = time.perf_counter()
    with socket.socket() as connection:
        connection.connect(("127.0.0.1", int(server.address.split(":")[1])))
        connection.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
        response = b"".join(iter(lambda: connection.recv(1 << 20), b""))
    seconds = time.perf_counter() - start
    body = response.split(b"\r\n\r\n")[1].decode()
    assert Metrics(body).total("app_total") == PROCESSES * sum(range(SERIES))
    return seconds


with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
    peer_environment = {**os.environ, "PROMETHEUS_MULTIPROC_DIR": folder}
    for _ in range(PROCESSES):
        subprocess.run([sys.executable, "-c", PEER_WRITER], env=peer_environment, check=True)
        writer = stack.enter_context(recorder(STALLMETER_STORE=f"{folder}/store"))
        for n in range(SERIES):
            writer.record("counter", "app_total", [n], labels={"n": str(n)})
    ours = stack.enter_context(command("serve", "--store", f"{folder}/store"))
    peer_command = [sys.executable, "-c", PEER_SERVER]
    peer = stack.enter_context(
        serving(peer_command, env=peer_environment, stderr=subprocess.DEVNULL)
    )
    times = [(timed_scrape(ours), timed_scrape(peer)) for _ in range(31)]

our_time, peer_time = (statistics.median(side) * 1e3 for side in zip(*times, strict=True))
print("| Work | stallmeter | prometheus_client | Ratio | Target |\n|---|--:|--:|--:|---|")
print(
    f"| Sidecar scrape of {PROCESSES} processes, {SERIES:,} series each | {our_time:.2f} ms"
    f" | {peer_time:.1f} ms | {peer_time / our_time:.0f}x | 20x |"
)
