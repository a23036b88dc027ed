"""watch(), and its stand-in for an iterable that no framework owns."""

import functools
import operator
import sys
from collections.abc import Iterable, Iterator
from types import GeneratorType
from typing import Any, TypeVar, cast

from stallmeter import _torch
from stallmeter._passes import Size, Watch
from stallmeter._views import View, original_of

_IterableT = TypeVar("_IterableT", bound=Iterable[Any])


def watch(source: _IterableT, name: str, *, size: Size | None = None) -> _IterableT:
    """Returns `source` with each fetch timed, as the iterator `name`.

    A DataLoader or a tf.data.Dataset is still one afterwards, and `source` itself is left as it is.
    Bytes are counted through nested tensors, arrays, mappings, sequences and dataclasses, unless
    `size` gives a batch's bytes. Exhaustion or `break` ends an epoch.
    """
    reusable = size is None and isinstance(name, str)
    return cast(_IterableT, apply(_plain_watch(name) if reusable else Watch(name, size), source))


# A loop calls watch() in every epoch, and each new Watch of a DataLoader costs a new class.
_plain_watch = functools.lru_cache(maxsize=16)(Watch)


def apply(watch: Watch, source: Any) -> Any:
    source = original_of(source)
    if (watched := _torch.try_to_watch(source, watch)) is not None:
        return watched
    if "tensorflow" in sys.modules:
        from stallmeter import _tensorflow

        if (watched := _tensorflow.try_to_watch(source, watch)) is not None:
            return watched
    kind = type(source)
    if not hasattr(kind, "__iter__") and not hasattr(kind, "__getitem__"):
        raise TypeError(f"cannot watch {kind.__name__!r}, which is not iterable")
    offered = tuple(name for name in _PROTOCOL if hasattr(kind, name))
    if kind is GeneratorType:
        offered += ("__class__",)  # Keras accepts no other kind of iterator.
    return _proxy_class(hasattr(kind, "__next__"), offered)(source, watch)


# Python and Lightning look these up on the class, where __getattr__ is not asked.
_PROTOCOL = (
    "__len__",
    "__getitem__",
    "__contains__",
    "__bool__",
    "state_dict",
    "load_state_dict",
)


class _Proxy(View):
    __slots__ = ("__weakref__", "_stallmeter_original", "_stallmeter_pass", "_stallmeter_watch")

    def __init__(self, source: Any, watch: Watch) -> None:
        object.__setattr__(self, "_stallmeter_original", source)
        object.__setattr__(self, "_stallmeter_watch", watch)
        object.__setattr__(self, "_stallmeter_pass", [])

    def __iter__(self) -> Iterator[Any]:
        # The loop is the pass's only owner, so that a `break` ends the epoch.
        if self._stallmeter_pass:
            return cast(Iterator[Any], self._stallmeter_pass.pop())
        return self._stallmeter_watch.begin(functools.partial(iter, self._stallmeter_original))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stallmeter_original, name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self._stallmeter_original, name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        return apply, (self._stallmeter_watch, self._stallmeter_original)

    def __repr__(self) -> str:
        return f"watch({self._stallmeter_original!r}, {self._stallmeter_watch.name!r})"


class _IteratorProxy(_Proxy):
    __slots__ = ()

    def __next__(self) -> Any:
        held = self._stallmeter_pass
        if not held:
            held.append(iter(self))
        return next(held[0])


@functools.cache
def _proxy_class(is_iterator: bool, offered: tuple[str, ...]) -> type[_Proxy]:
    members = {
        name: property(operator.attrgetter(f"_stallmeter_original.{name}")) for name in offered
    }
    base = _IteratorProxy if is_iterator else _Proxy
    return type("Watched", (base,), {"__slots__": (), **members})
