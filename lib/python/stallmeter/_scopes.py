"""A measurement that is both a context manager and a decorator."""

import contextlib
import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from contextvars import ContextVar
from threading import get_ident
from types import TracebackType
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

if TYPE_CHECKING:
    from stallmeter._requests import Request

_T = TypeVar("_T")
_FunctionT = TypeVar("_FunctionT", bound=Callable[..., Any])

# Takes the exception that ended the scope, if any.
End = Callable[[BaseException | None], object]

CURRENT_REQUEST: "ContextVar[Request | None]" = ContextVar("stallmeter.request", default=None)


def swap_request(request: "Request | None") -> "Request | None":
    """Unlike a token, the result can be put back in another context, where a generator may end."""
    previous = CURRENT_REQUEST.get()
    CURRENT_REQUEST.set(request)
    return previous


class Scope(Generic[_T]):
    """Measures a `with` block, or each call of the function that it decorates.

    A coroutine or a generator is measured from its first step to its last.
    """

    __slots__ = ("_begin", "_open")

    def __init__(self, begin: Callable[[], tuple[_T, End]]) -> None:
        self._begin = begin
        self._open: list[tuple[int, End]] = []

    def __enter__(self) -> _T:
        value, end = self._begin()
        self._open.append((get_ident(), end))
        return value

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        entries = self._open[:]
        entry = entries.pop()
        # Threads may share a scope, and a generator may end on another thread than it began on.
        if entries and entry[0] != get_ident():
            entry = {each[0]: each for each in entries}.get(get_ident(), entry)
        self._open.remove(entry)
        entry[1](error)

    def __call__(self, function: _FunctionT) -> _FunctionT:
        begin = self._begin

        def call(*args: Any, **kwargs: Any) -> Any:
            with Scope(begin):
                return function(*args, **kwargs)

        async def call_async(*args: Any, **kwargs: Any) -> Any:
            with Scope(begin):
                return await function(*args, **kwargs)

        # A generator runs in its consumer's context, so the two take turns at the current request.
        def generate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            consumers = CURRENT_REQUEST.get()
            with contextlib.ExitStack() as stack:
                stack.callback(lambda: swap_request(consumers))
                stack.enter_context(Scope(begin))
                items = function(*args, **kwargs)
                step, sent = items.send, None
                while True:
                    try:
                        item = step(sent)
                    except StopIteration as stop:
                        return stop.value
                    ours = swap_request(consumers)
                    try:
                        step, sent = items.send, (yield item)
                    except BaseException as thrown:
                        step, sent = items.throw, thrown
                    consumers = swap_request(ours)

        async def generate_async(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
            consumers = CURRENT_REQUEST.get()
            with contextlib.ExitStack() as stack:
                stack.callback(lambda: swap_request(consumers))
                stack.enter_context(Scope(begin))
                items = function(*args, **kwargs)
                step, sent = items.asend, None
                while True:
                    try:
                        item = await step(sent)
                    except StopAsyncIteration:
                        return
                    ours = swap_request(consumers)
                    try:
                        step, sent = items.asend, (yield item)
                    except BaseException as thrown:
                        step, sent = items.athrow, thrown
                    consumers = swap_request(ours)
                    # The event loop may have closed `items` already, and athrow would then return.
                    if isinstance(sent, GeneratorExit):
                        await items.aclose()
                        raise sent

        wrapper: Callable[..., Any] = call
        if inspect.iscoroutinefunction(function):
            wrapper = call_async
        elif inspect.isgeneratorfunction(function):
            wrapper = generate
        elif inspect.isasyncgenfunction(function):
            wrapper = generate_async
        return cast(_FunctionT, functools.wraps(function)(wrapper))
