"""Exits while daemon threads are inside the library, and with every kind of work open."""

import queue
import sys
import threading
import time

import stallmeter


class Slow:
    def __iter__(self):
        time.sleep(0.001)
        return (time.sleep(0.001) for _ in range(2))

    def __str__(self):
        time.sleep(0.001)
        return "slow"


def forever(work):
    def loop():
        while True:
            work()

    threading.Thread(target=loop, daemon=True).start()


stallmeter.serve()
for _ in range(4):
    forever(lambda: list(stallmeter.watch(Slow(), "background")))
forever(lambda: list(stallmeter.watch([1], "sized", size=lambda _: time.sleep(0.001) or 1)))
model = stallmeter.Model("background")
forever(lambda: model.receive(id=Slow()))
forever(model.request()(stallmeter.device_op("background", "cpu")(lambda: time.sleep(0.001))))
forever(stallmeter.scrape)
forever(stallmeter.diagnose)
pipeline = stallmeter.Pipeline("open")
pipeline.add_op("Read", capacity=1, queue_size=queue.Queue().qsize)
batches = stallmeter.watch(iter([1, 2]), "open")
next(batches)
scopes = [stallmeter.Model("open").request(), stallmeter.device_op("open", "cpu")]
for scope in [*scopes, stallmeter.pause()]:
    scope.__enter__()
time.sleep(0.1)
sys.exit(7)
