"""A watched DataLoader, and its workers as a pipeline. Nothing here imports PyTorch."""

import copy
import functools
import gc
import sys
from collections.abc import Iterator
from types import FrameType, GeneratorType
from typing import Any

from stallmeter._log import warn_once
from stallmeter._native import LOADER_OPS
from stallmeter._passes import Pass, Watch
from stallmeter._pipelines import Pipeline
from stallmeter._views import View, original_of, view_of


def try_to_watch(source: object, watch: Watch) -> Any:
    """None for what is not PyTorch's."""
    data = sys.modules.get("torch.utils.data")
    if data and isinstance(source, data.DataLoader):
        return view_of(source, _WatchedLoader, watch, heritable=True)
    if data and isinstance(source, data.IterableDataset):
        return view_of(source, _WatchedDataset, watch)
    return None


class _Copyable(View):
    __slots__ = ()

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return try_to_watch, (original_of(self), self._stallmeter_watch)

    def __copy__(self) -> Any:
        return try_to_watch(copy.copy(original_of(self)), self._stallmeter_watch)


class _WatchedDataset(_Copyable):
    __slots__ = ()

    def __iter__(self) -> Iterator[Any]:
        watch = self._stallmeter_watch
        if sys.modules["torch.utils.data"].get_worker_info() is None:
            return watch.begin(functools.partial(iter, original_of(self)))
        watch.warn_unseen("a DataLoader's workers read it ahead of the training loop")
        return iter(original_of(self))


class _LoaderPass(Pass):
    @property  # type: ignore[misc]
    def __class__(self) -> type[Any]:
        """Lightning leaves a DataLoader's iterators out of its pickles by isinstance."""
        return type(self.__wrapped__)

    def __len__(self) -> int:
        return len(self.__wrapped__)

    def __bool__(self) -> bool:
        return True


class _RebuildWarning:
    """accelerate reads this attribute of a loader before it builds another in its place."""

    def __get__(self, loader: View | None, owner: type) -> None:
        if loader is not None:
            warn_once(
                f"accelerate rebuilds {loader._stallmeter_watch.name!r}, which ends its watch. "
                "Watch what prepare() returns, or call stallmeter.accelerate.watch(accelerator)."
            )
        raise AttributeError("_is_accelerate_prepared")


class _WatchedLoader(_Copyable):
    __slots__ = ()

    _is_accelerate_prepared = _RebuildWarning()

    def __iter__(self) -> Iterator[Any]:
        watch = self._stallmeter_watch
        on_epoch = None
        if getattr(self, "num_workers", 0):
            on_epoch = functools.partial(_worker_pipeline, watch.name)
        return watch.begin(functools.partial(iter, original_of(self)), _LoaderPass, on_epoch)

    # accelerate looks for a loader in its list of those that it has prepared.
    def __eq__(self, other: object) -> bool:
        return bool(original_of(self) == original_of(other))

    def __hash__(self) -> int:
        return hash(original_of(self))


def _worker_pipeline(name: str, iterator: object) -> Pipeline | None:
    """None where PyTorch's internals are not as expected."""
    try:
        # Only its state is kept: the iterator's own end is what stops the workers.
        state = vars(next(_worker_iterators(iterator, depth=6)))
        _ready_batches(state)
        workers = state["_num_workers"]
        pipeline = Pipeline(name)
        loader_type, consumer_type = LOADER_OPS
        loader = pipeline.add_op(
            loader_type,
            workers=workers,
            capacity=workers * state["_prefetch_factor"],
            queue_size=functools.partial(_ready_batches, state),
        )
        pipeline.add_op(consumer_type, [loader])
    except Exception as error:
        warn_once(f"the workers of {name!r} are not measured, though its wait is: {error!r}")
        return None
    return pipeline


def _worker_iterators(holder: object, depth: int) -> Iterator[object]:
    """accelerate and Fabric keep the DataLoader's iterator in a generator's local variable."""
    if isinstance(holder, sys.modules["torch.utils.data.dataloader"]._BaseDataLoaderIter):
        yield getattr(holder, "__wrapped__", holder)
    elif depth > 0 and isinstance(holder, GeneratorType | FrameType):
        for held in gc.get_referents(holder):
            yield from _worker_iterators(held, depth - 1)


def _ready_batches(state: dict[str, Any]) -> int:
    """Those in the queue, and those that came early and were set aside."""
    early = sum(len(task) == 2 for task in list(state["_task_info"].values()))
    return int(state["_data_queue"].qsize() + early)
