"""The sidecar's scrape of many processes, beside prometheus_client's multiprocess mode."""

import contextlib
import os
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time

from support.hosts import command, recorder
from support.metrics import Metrics
from support.servers import serving

SERIES, ROUNDS, SCRAPES_A_TURN = 1000, 21, 3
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
    return time.perf_counter() - start, response


def turn(server, processes):
    """The first of some scrapes in a row, which finds the caches cold, and the others' median."""
    first, response = timed_scrape(server)
    warm = statistics.median(timed_scrape(server)[0] for _ in range(SCRAPES_A_TURN))
    body = response.split(b"\r\n\r\n")[1].decode()
    assert Metrics(body).total("app_total") == processes * sum(range(SERIES))
    return {"cold": first, "warm": warm}


def report(processes):
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        peer_environment = {**os.environ, "PROMETHEUS_MULTIPROC_DIR": folder}
        for _ in range(processes):
            subprocess.run([sys.executable, "-c", PEER_WRITER], env=peer_environment, check=True)
            writer = stack.enter_context(recorder(STALLMETER_STORE=f"{folder}/store"))
            for n in range(SERIES):
                writer.record("counter", "app_total", [n], labels={"n": str(n)})
            # It keeps its slot, but its own endpoint's threads must not share the core.
            writer.send_signal(signal.SIGSTOP)
            stack.callback(writer.send_signal, signal.SIGCONT)
        ours = stack.enter_context(command("serve", "--store", f"{folder}/store"))
        peer_command = [sys.executable, "-c", PEER_SERVER]
        peer = stack.enter_context(
            serving(peer_command, env=peer_environment, stderr=subprocess.DEVNULL)
        )
        turns = [(turn(ours, processes), turn(peer, processes)) for _ in range(ROUNDS)]

    for caches in ("cold", "warm"):
        times = [(own[caches], theirs[caches]) for own, theirs in turns]
        our_time, peer_time = (statistics.median(side) * 1e3 for side in zip(*times, strict=True))
        low, ratio, high = statistics.quantiles(theirs / own for own, theirs in times)
        print(
            f"| {processes} processes, {caches} caches | {our_time:.2f} ms | {peer_time:.1f} ms"
            f" | {ratio:.0f}x | {low:.0f}x to {high:.0f}x | 20x |"
        )


# Client and servers share one core, since waking another can take as long as our whole answer.
os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
print(f"A scrape of the sidecar, with {SERIES:,} series in each process\n")
print("| Work | stallmeter | prometheus_client | Ratio | Quartiles | Target |")
print("|---|--:|--:|--:|--:|---|")
report(8)
report(64)
