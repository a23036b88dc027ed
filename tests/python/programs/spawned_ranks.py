"""Two ranks of mp.spawn that both serve, each with a worker that counts. Prints rank 0's scrape."""

import os
import sys

import stallmeter
import torch.multiprocessing as mp
from support.servers import get

samples = stallmeter.Counter("samples_total", "Samples.")


def load():
    stallmeter.Counter("loads_total", "Loads.").inc()


def train(index, barrier):
    server = stallmeter.serve()
    assert "RANK" not in os.environ
    samples.inc(10 + index)
    worker = mp.get_context("spawn").Process(target=load)
    worker.start()
    worker.join()
    barrier.wait()
    if index == 0:
        sys.stdout.write(get(server.url + "/metrics"))
    barrier.wait()


if __name__ == "__main__":
    mp.spawn(train, (mp.get_context("spawn").Barrier(2),), nprocs=2)
