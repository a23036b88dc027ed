"""The adapter for accelerate and the Trainer of transformers, which rebuild their loaders."""

import functools
import itertools
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from stallmeter._passes import Size, Watch
from stallmeter._views import original_of, watch_of
from stallmeter._watch import apply

__all__ = ["watch"]

_T = TypeVar("_T")
_TRAINER_NAMES = ("train", "eval", "test")


def watch(target: _T, *names: str, size: Size | None = None) -> _T:
    """Watches the loaders of an Accelerator or a Trainer from now on, and returns `target`.

    An Accelerator's loaders take `names` in the order in which they are prepared, and then "train",
    "eval" and "test" stand in for those not given. A Trainer's take them by their role. A loader
    that is watched already keeps its name. `size` is as for stallmeter.watch().
    """
    names += _TRAINER_NAMES[len(names) :]
    if hasattr(target, "get_train_dataloader"):
        _watch_trainer(target, [Watch(name, size) for name in names])
    elif hasattr(target, "prepare_data_loader"):
        more = (f"loader{number}" for number in itertools.count(len(names)))
        watches = (Watch(name, size) for name in itertools.chain(names, more))
        _replace(target, "prepare_data_loader", _keeping_watch, lambda: next(watches))
    else:
        raise TypeError(f"{type(target).__name__!r} is neither an Accelerator nor a Trainer")
    return target


def _watch_trainer(trainer: Any, watches: list[Watch]) -> None:
    for role, each in zip(_TRAINER_NAMES, watches, strict=False):
        _replace(trainer, f"get_{role}_dataloader", _watching_result, each)
    # A Trainer that resumes from a checkpoint rebuilds the loader once more.
    if hasattr(module := sys.modules.get("transformers.trainer"), "skip_first_batches"):
        _replace(module, "skip_first_batches", _keeping_watch, None)


def _replace(owner: object, name: str, wrapper: Callable[..., Any], setting: object) -> None:
    function = getattr(owner, name)
    if isinstance(function, functools.partial) and function.func is wrapper:
        function = function.args[0]
    setattr(owner, name, functools.partial(wrapper, function, setting))


def _watching_result(make: Callable[..., Any], watch: Watch, *args: Any, **kwargs: Any) -> Any:
    loader = make(*args, **kwargs)
    return apply(watch_of(loader) or watch, loader)


def _keeping_watch(
    rebuild: Callable[..., Any],
    next_watch: Callable[[], Watch] | None,
    data_loader: Any,
    *args: Any,
    **kwargs: Any,
) -> Any:
    default = next_watch() if next_watch else None
    watch = watch_of(data_loader) or default
    rebuilt = rebuild(original_of(data_loader), *args, **kwargs)
    return apply(watch, rebuilt) if watch else rebuilt
