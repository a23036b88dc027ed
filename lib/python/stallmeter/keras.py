"""The adapter for Keras 3 on TensorFlow: `fit(data, callbacks=[stallmeter.keras.Callback()])`.

Keras fetches inside its compiled step, where no clock can be read. It also takes batches from a
plain Python iterator, so the callback fetches each one just before the step and hands it over.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import keras

from stallmeter._passes import Size, Watch
from stallmeter._views import watch_of

__all__ = ["Callback"]


class _Feed:
    """Feeds one of a model's step functions from whichever iterator Keras is using."""

    def __init__(self, function_name: str, watch: Watch) -> None:
        self._function_name = function_name
        self._default = self._watch = watch
        self._iterator: object = None
        self._batches: Iterator[Any] = iter(())

    def take_next_step(self, model: Any) -> None:
        """Stands in for one call only, so that an exception leaves the model as it was."""
        function = getattr(model, self._function_name)

        def step(iterator: Iterator[Any]) -> Any:
            vars(model)[self._function_name] = function
            return self._step(function, iterator, model.steps_per_execution)

        vars(model)[self._function_name] = step

    def end_epoch(self) -> None:
        self._watch.end_epochs()
        self._iterator, self._batches = None, iter(())

    def _step(self, function: Callable[[Any], Any], iterator: Iterator[Any], count: int) -> Any:
        if iterator is not self._iterator:
            own = watch_of(iterator)
            self._iterator, self._watch = iterator, own or self._default
            self._batches = iterator if own else self._default.begin(lambda: iterator)
        batches = itertools.islice(self._batches, count)
        first = next(batches)  # Keras takes StopIteration for the end of the data.
        return function(itertools.chain([first], batches))


class Callback(keras.callbacks.Callback):  # type: ignore[misc]
    """Measures how long fit() and evaluate() wait for their data, whatever its kind.

    A dataset that is watched already keeps its name. `size` is as for stallmeter.watch().
    """

    def __init__(self, train: str = "train", val: str = "val", *, size: Size | None = None) -> None:
        if keras.backend.backend() != "tensorflow":
            raise RuntimeError(
                f"on {keras.backend.backend()}, Keras fetches in Python and needs no callback: "
                "give fit() the result of stallmeter.watch()"
            )
        super().__init__()
        self._train = _Feed("train_function", Watch(train, size))
        self._test = _Feed("test_function", Watch(val, size))

    def on_train_batch_begin(self, batch: int, logs: object = None) -> None:
        self._train.take_next_step(self.model)

    def on_test_batch_begin(self, batch: int, logs: object = None) -> None:
        self._test.take_next_step(self.model)

    def on_epoch_end(self, epoch: int, logs: object = None) -> None:
        self._train.end_epoch()

    def on_test_end(self, logs: object = None) -> None:
        self._test.end_epoch()
