"""Counts in workers that the start method in argv[1] makes, and prints the endpoint's scrape.

With argv[2] "early", the workers record before the parent first uses the library.
"""

import multiprocessing
import sys
import urllib.request

import stallmeter


def work(depth, started=None, served=None):
    stallmeter.Counter("work_total", "Work.").inc()
    list(stallmeter.watch([b"ab"], "worker"))
    if depth:
        run_workers(depth - 1)
    if started:
        started.wait()
        served.wait()


def start_workers(*arguments):
    context = multiprocessing.get_context(sys.argv[1])
    workers = [context.Process(target=work, args=arguments) for _ in range(2)]
    for worker in workers:
        worker.start()
    return workers


def run_workers(depth):
    for worker in start_workers(depth):
        worker.join()


if __name__ == "__main__":
    if sys.argv[2] == "early":
        context = multiprocessing.get_context(sys.argv[1])
        started, served = context.Barrier(3), context.Event()
        early = start_workers(1, started, served)
        started.wait()
        server = stallmeter.serve()
        served.set()
        for worker in early:
            worker.join()
    else:
        server = stallmeter.serve()
        stallmeter.set_rank(3)
        run_workers(1)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    print(direct.open(server.url + "/metrics").read().decode())
