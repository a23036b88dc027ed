"""Watched tf.data datasets and iterators. Only a fetch that runs eagerly can be timed."""

import functools
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from stallmeter._passes import Pass, Watch
from stallmeter._views import View, original_of, view_of


def try_to_watch(source: Any, watch: Watch) -> Any:
    """None for what is not TensorFlow's."""
    if isinstance(source, tf.data.Dataset | tf.distribute.DistributedDataset):
        return view_of(source, _WatchedDataset, watch)
    if isinstance(source, tf.data.Iterator | tf.distribute.DistributedIterator):
        return _watch_iterator(lambda: source, watch)
    return None


def _watch_iterator(open_source: Any, watch: Watch) -> Any:
    if not tf.executing_eagerly():
        watch.warn_unseen("a tf.function fetches it")
        return open_source()
    begun = watch.begin(open_source)
    if not isinstance(begun, Pass):
        return begun
    view = view_of(begun.__wrapped__, _WatchedIterator, watch)
    object.__setattr__(view, "_stallmeter_pass", begun)
    return view


class _WatchedDataset(View):
    __slots__ = ()

    def __iter__(self) -> Any:
        return _watch_iterator(functools.partial(iter, original_of(self)), self._stallmeter_watch)


class _WatchedIterator(View):
    """Still a tf.data.Iterator, so that it can be checkpointed or passed to a tf.function."""

    __slots__ = ()

    _stallmeter_pass: Pass

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        return next(self._stallmeter_pass if tf.executing_eagerly() else self._leave_to_graph())

    def get_next(self, *args: Any, **kwargs: Any) -> Any:
        if not tf.executing_eagerly():
            return self._leave_to_graph().get_next(*args, **kwargs)
        try:
            return next(self)
        except StopIteration:
            raise tf.errors.OutOfRangeError(None, None, "End of sequence") from None

    def get_next_as_optional(self) -> Any:
        if not tf.executing_eagerly():
            return self._leave_to_graph().get_next_as_optional()
        try:
            return tf.experimental.Optional.from_value(next(self))
        except StopIteration:
            return tf.experimental.Optional.empty(original_of(self).element_spec)

    @property
    def _type_spec(self) -> Any:
        """TensorFlow asks for this when the iterator is an argument of a tf.function."""
        return self._leave_to_graph()._type_spec

    def _leave_to_graph(self) -> Any:
        """An epoch left open while the fetches go unseen would look like a stall."""
        self._stallmeter_pass.end_epoch()
        self._stallmeter_watch.warn_unseen("a tf.function fetches it")
        return original_of(self)
