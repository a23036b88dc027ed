"""Requests to a model. The current one is a context variable, so it follows asyncio tasks."""

import sys
from collections.abc import Callable, Iterable
from types import TracebackType
from typing import Any, Literal, NamedTuple, TypeVar

from stallmeter import _job, _native
from stallmeter._native import CURRENT_REQUEST, Scope
from stallmeter._scopes import End

Outcome = Literal["ok", "error", "timeout", "lost", "cancelled", "rejected"]
_FunctionT = TypeVar("_FunctionT", bound=Callable[..., Any])


def outcome_of(error: BaseException | None) -> Outcome:
    if error is None:
        return "ok"
    futures = sys.modules.get("concurrent.futures")
    # Outside Exception are asyncio's cancellation, a generator's close and an interrupt.
    if not isinstance(error, Exception) or (futures and isinstance(error, futures.CancelledError)):
        return "cancelled"
    # Before Python 3.11, these two modules have a TimeoutError each.
    modules = (futures, sys.modules.get("asyncio"))
    timeouts = tuple(getattr(module, "TimeoutError", TimeoutError) for module in modules)
    return "timeout" if isinstance(error, (TimeoutError, *timeouts)) else "error"


class RequestStats(NamedTuple):
    """One request's own figures, in seconds and bytes. Those of an open request are as of now."""

    id: str
    trace_id: str
    access_id: int
    started: bool
    outcome: Outcome | None
    arrival: float
    queue_duration: float
    duration: float
    device_runtime: float
    first_output: float | None
    input_bytes: int
    output_bytes: int
    output_items: int
    batch_size: int


class Request:
    """A request, from Model.receive() to the first finish(). Dropped unfinished, it is cancelled.

    `with request:` starts it, makes it current, and finishes it according to how the block ends.
    """

    __slots__ = ("_ends", "_handle")

    def __init__(self, handle: _native.Request) -> None:
        self._handle = handle
        self._ends: list[End] = []

    def __bool__(self) -> bool:
        """False for what current_request() returns outside any request."""
        return bool(self._handle)

    def __enter__(self) -> "Request":
        self._ends.append(self._run()[1])
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._ends.pop()(error)

    def start(self) -> None:
        """Takes it from the queue."""
        self._handle.start()

    def finish(self, outcome: Outcome = "ok") -> None:
        """Only the first call counts, so a cancellation may race with the answer."""
        self._handle.finish(outcome)

    def as_current(self) -> Scope["Request"]:
        """Makes it current in a block or a function, without starting or finishing it."""
        return Scope(self._become_current)

    def add_input_bytes(self, count: int) -> None:
        """Adds to the size of what it brought."""
        self._handle.add_input_bytes(count)

    def add_output_bytes(self, count: int) -> None:
        """Adds to the size of its answer."""
        self._handle.add_output_bytes(count)

    def add_output(self, items: int = 1) -> None:
        """Records one piece of streamed output, such as a token."""
        self._handle.add_output(items)

    def add_device_runtime(self, seconds: float) -> None:
        """For device time that no device_op() measures."""
        self._handle.add_device_runtime(seconds)

    def stats(self) -> RequestStats:
        """Its own figures."""
        return RequestStats(**self._handle.stats())

    def _become_current(self) -> tuple["Request", End]:
        previous = swap_request(self)

        def step_down(error: BaseException | None) -> None:
            # A dropped generator may end its block in the middle of another request.
            if CURRENT_REQUEST.get() is self:
                CURRENT_REQUEST.set(previous)

        return self, step_down

    def _run(self) -> tuple["Request", End]:
        self._handle.start()
        step_down = self._become_current()[1]

        def end(error: BaseException | None) -> None:
            step_down(error)
            self._handle.finish(outcome_of(error))

        return self, end


_NO_REQUEST = Request(_native.Request())


class Model:
    """Measures the requests to one model. Objects with equal names add up in the same series."""

    def __init__(self, name: str, version: str = "") -> None:
        _job.prepare()
        self._handle = _native.Model(name, version)
        self._labels = (name, version)

    def __reduce__(self) -> tuple[type["Model"], tuple[str, str]]:
        return Model, self._labels

    def receive(
        self, id: object = "", trace_id: str | None = "", arrival: float | None = None
    ) -> Request:
        """A request that is queued until it starts.

        Ids go into exemplars. `arrival` is a time.monotonic() before this call.
        """
        return Request(self._handle.receive(id, trace_id, arrival))

    def request(
        self, id: object = "", trace_id: str | None = "", arrival: float | None = None
    ) -> Scope[Request]:
        """Receives and runs one request in a block, or in each call of a function."""
        return Scope(lambda: self.receive(id, trace_id, arrival)._run())

    def start_batch(self, requests: Iterable[Request], padded_size: int = 0) -> Request:
        """Starts the requests as one batch, and returns a Request that stands for them all."""
        handles = [request._handle for request in requests]
        return Request(self._handle.start_batch(handles, padded_size))


def current_request() -> Request:
    """The request that this task or thread works for; else a false one that records nothing."""
    request = CURRENT_REQUEST.get()
    return _NO_REQUEST if request is None else request


def swap_request(request: Request) -> Request:
    """Unlike a token, the result can be put back in another context, where a generator may end."""
    previous = current_request()
    CURRENT_REQUEST.set(request)
    return previous


def bind_request(function: _FunctionT) -> _FunctionT:
    """Wraps `function` so that on any thread its current request is the one that is current now."""
    return current_request().as_current()(function)
