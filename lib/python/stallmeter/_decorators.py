"""A Scope as a decorator, for each kind of function."""

import contextlib
import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any

from stallmeter._native import DeviceOp, Scope
from stallmeter._requests import current_request, swap_request
from stallmeter._scopes import Begin


def decorate(function: Callable[..., Any], begin: Begin[object] | DeviceOp) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        with Scope(begin):
            return function(*args, **kwargs)

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        with Scope(begin):
            return await function(*args, **kwargs)

    # A generator runs in its consumer's context, so the two take turns at the current request.
    def generate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        consumers = current_request()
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
        consumers = current_request()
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
    return functools.wraps(function)(wrapper)
