"""Prometheus metrics for machine-learning jobs, and what limits them.

    server = stallmeter.serve()
    for batch in stallmeter.watch(loader, "train"):
        with stallmeter.device_op("step", "cuda:0"):
            train_step(batch)

The adapters in stallmeter.lightning, stallmeter.accelerate and stallmeter.keras are imported
separately, so that importing this package imports no framework.
"""

from stallmeter._devices import device_op
from stallmeter._diagnosis import diagnose, pause, training
from stallmeter._job import set_rank
from stallmeter._native import (
    Advice,
    Counter,
    Finding,
    Gauge,
    Histogram,
    OpSummary,
    PhaseRun,
    Phases,
    Scope,
    __version__,
)
from stallmeter._pipelines import Pipeline, PipelineOp
from stallmeter._requests import (
    Model,
    Outcome,
    Request,
    RequestStats,
    bind_request,
    current_request,
)
from stallmeter._serving import Pusher, Server, configure, push, scrape, serve
from stallmeter._watch import watch

__all__ = [
    "Advice",
    "Counter",
    "Finding",
    "Gauge",
    "Histogram",
    "Model",
    "OpSummary",
    "Outcome",
    "PhaseRun",
    "Phases",
    "Pipeline",
    "PipelineOp",
    "Pusher",
    "Request",
    "RequestStats",
    "Scope",
    "Server",
    "__version__",
    "bind_request",
    "configure",
    "current_request",
    "device_op",
    "diagnose",
    "pause",
    "push",
    "scrape",
    "serve",
    "set_rank",
    "training",
    "watch",
]
