"""The Python side of the native Counter, Gauge and Histogram."""

import time
from typing import Any

from stallmeter._native import Histogram, Scope
from stallmeter._scopes import End


def redeclare(kind: type[Any], arguments: list[object], label_values: list[str]) -> object:
    """Unpickles a metric, so that a dataset may take one to its workers."""
    family = kind(*arguments)
    return family.labels(*label_values) if label_values else family


def timed(histogram: Histogram) -> Scope[None]:
    def begin() -> tuple[None, End]:
        start = time.perf_counter()
        return None, lambda _: histogram.observe(time.perf_counter() - start)

    return Scope(begin)
