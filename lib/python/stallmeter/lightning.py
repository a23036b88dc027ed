"""The adapter for Lightning: `Trainer(callbacks=[stallmeter.lightning.Callback()])`."""

import contextlib
import functools
import sys
from collections import defaultdict
from collections.abc import Callable
from typing import Any
from weakref import WeakSet

from stallmeter._diagnosis import training
from stallmeter._passes import Size, Watch
from stallmeter._views import watch_of
from stallmeter._watch import apply

__all__ = ["Callback"]

# The two distributions refuse each other's callbacks.
if "pytorch_lightning" in sys.modules and "lightning.pytorch" not in sys.modules:
    from pytorch_lightning import Callback as _Base
else:
    try:
        from lightning.pytorch import Callback as _Base
    except ModuleNotFoundError:
        from pytorch_lightning import Callback as _Base


class Callback(_Base):  # type: ignore[misc]
    """Watches each loader of a Trainer as "train", "val", "test" or "predict".

    It does so after Lightning has put its sampler in, and it ends each epoch when Lightning does.
    A loader that is watched already keeps its name. `size` is as for stallmeter.watch().
    """

    def __init__(self, size: Size | None = None) -> None:
        self._size = size
        self._watches: defaultdict[str, WeakSet[Watch]] = defaultdict(WeakSet)
        self._training = contextlib.ExitStack()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_training": contextlib.ExitStack()}

    def setup(self, trainer: Any, pl_module: Any, stage: str) -> None:
        strategy = trainer.strategy
        original = functools.partial(type(strategy).process_dataloader, strategy)
        strategy.process_dataloader = functools.partial(self._watch, trainer, original)

    def teardown(self, trainer: Any, pl_module: Any, stage: str) -> None:
        vars(trainer.strategy).pop("process_dataloader", None)
        for name, watches in list(self._watches.items()):
            self._end(name)
            for watch in watches:
                watch.is_ended_by_framework = False
        self._training.close()

    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        self._training.enter_context(training())

    def on_exception(self, trainer: Any, pl_module: Any, exception: BaseException) -> None:
        self.teardown(trainer, pl_module, "")

    def on_train_epoch_end(self, trainer: Any, pl_module: Any) -> None:
        self._end("train")

    def on_validation_epoch_end(self, trainer: Any, pl_module: Any) -> None:
        self._end("val")

    def on_test_epoch_end(self, trainer: Any, pl_module: Any) -> None:
        self._end("test")

    def on_predict_epoch_end(self, trainer: Any, pl_module: Any) -> None:
        self._end("predict")

    def _watch(self, trainer: Any, process: Callable[[Any], Any], loader: Any) -> Any:
        name = trainer.state.stage.dataloader_prefix
        watch = watch_of(loader) or Watch(name, self._size)
        watch.is_ended_by_framework = True
        self._watches[name].add(watch)
        return apply(watch, process(loader))

    def _end(self, name: str) -> None:
        for watch in self._watches[name]:
            watch.end_epochs()
