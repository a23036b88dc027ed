"""Views: watched objects that a framework cannot tell from the originals.

A view's class is a subclass of the original's, and the two objects share one __dict__. So the view
passes isinstance checks, a change to either shows in both, and the original is not measured.
"""

import functools
from typing import Any

from stallmeter._passes import Watch


class View:
    """The base of the mixins. Each has empty __slots__, to fit any other base."""

    __slots__ = ()

    _stallmeter_base: type
    _stallmeter_original: Any
    _stallmeter_watch: Watch


@functools.lru_cache(maxsize=256)
def _view_class(mixin: type[View], base: type) -> type:
    members: dict[str, object] = {
        "__slots__": ("_stallmeter_original", "_stallmeter_watch", "_stallmeter_pass"),
        "_stallmeter_base": base,
    }
    if hasattr(base, "__del__"):
        # The shared state is the original's to finalise, so this only makes sure there is one.
        members["__del__"] = original_of
    return _subclass((mixin, base), members)


@functools.lru_cache(maxsize=16)
def _with_watch(kind: type, watch: Watch) -> type:
    return _subclass((kind,), {"__slots__": (), "_stallmeter_watch": watch})


def _subclass(bases: tuple[type, ...], members: dict[str, object]) -> type:
    base = bases[-1]
    made: type = type(base)(base.__name__, bases, {"__module__": __name__, **members})
    return made


def _sharing_state(kind: type, other: object) -> Any:
    made: object = object.__new__(kind)
    object.__setattr__(made, "__dict__", vars(other))
    return made


def view_of(source: Any, mixin: type[View], watch: Watch, *, heritable: bool = False) -> Any:
    """With `heritable`, a new object of the view's class, as Lightning makes, is watched too."""
    original = original_of(source)
    bases: tuple[Any, Any] = mixin, type(original)
    kind = _view_class(*bases)
    if heritable:
        kind = _with_watch(kind, watch)
    view = _sharing_state(kind, original)
    object.__setattr__(view, "_stallmeter_original", original)
    if not heritable:
        object.__setattr__(view, "_stallmeter_watch", watch)
    return view


def original_of(source: Any) -> Any:
    """`source` as it would be without watch()."""
    if not issubclass(type(source), View):
        return source
    try:
        return object.__getattribute__(source, "_stallmeter_original")
    except AttributeError:  # A framework made this one anew.
        original = _sharing_state(source._stallmeter_base, source)
        object.__setattr__(source, "_stallmeter_original", original)
        return original


def watch_of(source: Any) -> Watch | None:
    return source._stallmeter_watch if issubclass(type(source), View) else None
