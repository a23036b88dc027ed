"""Trees of ops with queues between them."""

import math
import os
import random
import threading
import time
import weakref
from collections.abc import Callable, Iterable
from pathlib import Path

from stallmeter import _job, _native
from stallmeter._native import Scope
from stallmeter._scopes import End


class PipelineOp:
    """One op of a Pipeline."""

    def __init__(self, handle: _native.PipelineOp) -> None:
        self._handle = handle

    @property
    def id(self) -> int:
        """Ops are numbered from 0, in the order added."""
        return self._handle.id

    def set_queue_size(self, size: int) -> None:
        """For an op with no `queue_size` callback: samples take the last size set."""
        self._handle.set_queue_size(size)

    def set_workers(self, workers: int) -> None:
        """Changes its number of workers."""
        self._handle.set_workers(workers)

    def work(self, items: int = 1) -> Scope[None]:
        """Times one worker on `items` items. Leave its waits for the queues outside."""

        def begin() -> tuple[None, End]:
            work = self._handle.start_work()
            return None, lambda error: work.finish(items if error is None else 0)

        return Scope(begin)

    def add_work(self, seconds: float, items: int = 1) -> None:
        """The same for work that the caller has timed."""
        self._handle.add_work(seconds, items)


class Pipeline:
    """Samples the queues of a tree of ops, until it is closed or dropped."""

    def __init__(self, name: str) -> None:
        _job.prepare()
        self._handle = _native.Pipeline(name)
        self._name = name
        self._callbacks: list[tuple[PipelineOp, Callable[[], int]]] = []

    def __enter__(self) -> "Pipeline":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def add_op(
        self,
        type: str,
        inputs: Iterable[PipelineOp] = (),
        *,
        workers: int = 1,
        capacity: int = 0,
        queue_size: Callable[[], int] | None = None,
    ) -> PipelineOp:
        """Adds an op after its inputs.

        `capacity` is that of its output queue. Without one, the last op is the consumer, and any
        other runs inline. `queue_size`, such as a Queue's qsize, is called on another thread.
        """
        op = PipelineOp(self._handle.add_op(type, [i._handle for i in inputs], workers, capacity))
        if queue_size is not None:
            self._callbacks.append((op, queue_size))
            self._read_queues()
            _poller.add(self)
        return op

    def sample(self) -> None:
        """Takes a sample now, on this thread."""
        self._read_queues()
        self._handle.sample()

    def now(self) -> float:
        """The clock of the samples, in seconds."""
        return self._handle.now()

    def sizes(
        self, op: PipelineOp, start: float = -math.inf, end: float = math.inf
    ) -> list[tuple[float, int]]:
        """The op's (time, size) samples from `start` to `end`, both inclusive."""
        return self._handle.sizes(op._handle, start, end)

    def clear(self) -> None:
        """Forgets the history. The metrics go on."""
        self._handle.clear()

    def save(self, folder: str | os.PathLike[str], rank: int = 0) -> Path:
        """Writes the history in MindSpore's format, for `stallmeter diagnose FILE`."""
        return Path(os.fsdecode(self._handle.save(os.fsencode(folder), rank)))

    def close(self) -> None:
        """Ends the sampling and removes the gauges. The history stays."""
        self._callbacks = []
        self._handle.close()

    def _read_queues(self) -> None:
        # The library loses its samples once a size is this old, as behind a callback that hangs.
        good_for = max(1.0, 4 * _native.sample_interval())
        for op, queue_size in self._callbacks:
            try:
                op._handle.report_queue_size(queue_size(), good_for)
            except Exception as error:
                op._handle.report_queue_size(0, 0)
                _native.callback_failed(f"pipeline {self._name}", f"queue_size raised {error!r}")


class _Poller:
    """Calls the callbacks, so that the library's own sampler never has to wait for the GIL."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._pipelines: weakref.WeakSet[Pipeline] = weakref.WeakSet()
        self._running = False

    def add(self, pipeline: Pipeline) -> None:
        with self._lock:
            self._pipelines.add(pipeline)
            if not self._running:
                threading.Thread(target=self._run, name="stallmeter", daemon=True).start()
                self._running = True

    def _run(self) -> None:
        jitter = random.Random()  # Steps have a rhythm of their own, and the global one is seeded.
        while self._poll():
            time.sleep(_native.sample_interval() * jitter.uniform(0.5, 1.5))

    def _poll(self) -> bool:
        with self._lock:
            pipelines = [pipeline for pipeline in self._pipelines if pipeline._callbacks]
            self._running = bool(pipelines)
        for pipeline in pipelines:
            pipeline._read_queues()
        return bool(pipelines)


_poller = _Poller()
os.register_at_fork(after_in_child=_poller.reset)
