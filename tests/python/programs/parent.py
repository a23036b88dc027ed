"""usage: parent.py WHAT HOW [ARGUMENT]

Counts one step, and has children of the kind HOW count 100 each.
"""

import multiprocessing
import os
import subprocess
import sys

import stallmeter


def count():
    stallmeter.Counter("steps_total", "Steps.").inc(60)
    stallmeter.Histogram("sizes", "Sizes.").observe(0.25)
    stallmeter.Gauge("level", "Level.").set(7)


def count_the_rest():
    stallmeter.Counter("steps_total", "Steps.").inc(40)
    stallmeter.Histogram("sizes", "Sizes.").observe(0.5)


def only_count():
    count()
    count_the_rest()


def serve_own(config):
    count()
    server = stallmeter.serve("127.0.0.1:0", config)
    count_the_rest()
    print(server.url, flush=True)
    os.read(0, 1)


def experiment(gateway, job):
    count()
    stallmeter.push({"push": {"url": gateway, "job": job}})
    count_the_rest()


def in_child(function, *arguments):
    how = sys.argv[2]
    if how == "subprocess":
        subprocess.run([sys.executable, __file__, function.__name__, *arguments], check=True)
        return
    child = multiprocessing.get_context(how).Process(target=function, args=arguments)
    child.start()
    child.join()
    assert child.exitcode == 0


def serve_twice(config):
    print(stallmeter.serve().url, flush=True)
    in_child(serve_own, config)


def sweep(gateway):
    for job in "012":
        in_child(experiment, gateway, job)


def pool(gateway, jobs):
    with multiprocessing.get_context(sys.argv[2]).Pool(1, maxtasksperchild=1) as workers:
        workers.starmap(experiment, [(gateway, job) for job in jobs], chunksize=1)
        workers.close()
        workers.join()


def serve_and_count():
    stallmeter.serve()
    only_count()


def collect_served():
    in_child(serve_and_count)
    print(stallmeter.scrape()[0].decode())


def collect():
    in_child(only_count)
    print(stallmeter.scrape()[0].decode())


if __name__ == "__main__":
    what = globals()[sys.argv[1]]
    if what in (serve_twice, sweep, pool, collect, collect_served):
        stallmeter.Counter("steps_total", "Steps.").inc()
        what(*sys.argv[3:])
    else:
        what(*sys.argv[2:])
