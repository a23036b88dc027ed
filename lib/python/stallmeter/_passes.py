"""What every kind of watched source is made of: its Watch, and one Pass over it at a time."""

import copy
import dis
import functools
import inspect
import sys
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from stallmeter import _job, _native
from stallmeter._log import warn_once

Size = Callable[[Any], int]

_FOR_ITER = dis.opmap["FOR_ITER"]


class Pass(_native.WatchedIterator):
    """An iterator whose fetches are timed. Its end, or its drop after a `break`, ends the epoch."""

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return copy.copy, (self.__wrapped__,)


class Watch:
    """The arguments of one watch() call."""

    def __init__(self, name: str, size: Size | None = None) -> None:
        if not isinstance(name, str):
            raise TypeError(f"name is {name!r}, not a string")
        if size is not None and not callable(size):
            raise TypeError(f"size is {size!r}, not a function from a batch to its bytes")
        self.name = name
        self.size = size
        self.is_ended_by_framework = False
        self._passes: weakref.WeakSet[Pass] = weakref.WeakSet()

    def __reduce__(self) -> tuple[type["Watch"], tuple[str, Size | None]]:
        return Watch, (self.name, self.size)

    def begin(
        self,
        open_source: Callable[[], Iterator[Any]],
        kind: type[Pass] = Pass,
        on_epoch: Callable[[Any], object] | None = None,
    ) -> Iterator[Any]:
        """Opens the source. What `on_epoch(iterator)` returns is kept until the epoch ends."""
        if self._is_read_ahead():
            return open_source()
        _job.prepare()
        if _job.is_interactive():
            _native.mark_interactive()
        series = _series(self.name)
        begun = kind(
            open_source, series, self.size, on_epoch, self._is_read_ahead, self._ends_with_loop
        )
        self._passes.add(begun)
        return begun

    def end_epochs(self) -> None:
        """For a framework that stops short of the end, and keeps the iterator."""
        for each in list(self._passes):
            each.end_epoch()

    def warn_unseen(self, why: str) -> None:
        warn_once(
            f"the wait for {self.name!r} is not measured, since {why}. "
            "Watch what the loop itself fetches, or give Keras a stallmeter.keras.Callback()."
        )

    def _ends_with_loop(self, has_one_owner: bool) -> bool:
        """Whether the pass that is being fetched from is sure to end when its loop is left."""
        if self.is_ended_by_framework:
            return True
        frame = sys._getframe().f_back if has_one_owner else None
        while frame is not None and frame.f_code.co_code[frame.f_lasti] == _FOR_ITER:
            if not frame.f_code.co_flags & inspect.CO_GENERATOR:
                return True
            # A wrapper such as tqdm goes with the statement. Any other generator may be kept.
            frame = frame.f_back if frame.f_code.co_name == "__iter__" else None
        return False

    def _is_read_ahead(self) -> bool:
        """Whether Dataset.from_generator is the caller, whose waits are not the training loop's."""
        frame = inspect.currentframe() if "tensorflow" in sys.modules else None
        while frame is not None:
            if frame.f_globals.get("__name__") == "tensorflow.python.data.ops.from_generator_op":
                self.warn_unseen("tf.data reads it ahead of the training loop")
                return True
            frame = frame.f_back
        return False


# Also keeps the gauges in the scrape between passes.
_series = functools.lru_cache(maxsize=1024)(_native.IteratorSeries)
