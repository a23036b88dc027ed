"""Requests to model servers."""

import common_panels as common
from grafana import (
    SELECTED,
    Json,
    dashboard,
    graph,
    graph_by,
    heatmap,
    legend,
    percentiles,
    red_from,
    stat,
    variable,
)
from promql import error_share

MODELS = SELECTED.where('model=~"$model"', 'version=~"$version"')
SUCCEEDED = MODELS.where('outcome="ok"')
ADMITTED = MODELS.where('outcome!="rejected"')
DURATION = "request_duration_seconds"
QUEUE = "request_queue_duration_seconds"
MODEL = legend("model")


def _headline() -> list[Json]:
    return [
        stat("Requests", "Finished requests a second.", "reqps", MODELS.rate("requests_total")),
        stat(
            "Errors",
            "Errors, timeouts and lost requests, among all but the cancelled and rejected.",
            "percentunit",
            error_share(MODELS),
            red_from(0.01),
        ),
        stat(
            "p99 latency",
            "99% of the requests that succeeded took at most this, queue included.",
            "s",
            SUCCEEDED.quantile(0.99, DURATION),
        ),
        stat(
            "Mean concurrency",
            "Requests queued or running, averaged over time: the figure to autoscale on.",
            "short",
            MODELS.sum_rate(DURATION),
        ),
    ]


def _time_spent() -> list[Json]:
    means = graph(
        "Where the time goes",
        "Means for a request that was not rejected. Device time adds up over partitions, and each "
        "member of a batch counts all of the batch's, so it can exceed the total.",
        "s",
        {
            f"total {MODEL}": ADMITTED.mean(DURATION, "model"),
            f"queue {MODEL}": MODELS.mean(QUEUE, "model"),
            f"device {MODEL}": MODELS.mean("request_device_runtime_seconds", "model"),
        },
    )
    distribution = heatmap(
        "Latency distribution",
        "Requests that succeeded, by duration. Dots are exemplars, with request and trace ids.",
        SUCCEEDED,
        DURATION,
    )
    return [distribution, means]


def _backlog() -> list[Json]:
    active = graph_by(
        "Open requests",
        "Requests queued and running at each scrape.",
        "short",
        MODELS.sum("requests_active", "state", "instance"),
        ("state", "instance"),
    )
    oldest = graph_by(
        "Oldest open request",
        "Rises while a server is stuck, when latency shows nothing because nothing finishes.",
        "s",
        MODELS.max("request_oldest_age_seconds", "model", "instance"),
        ("model", "instance"),
    )
    wait = percentiles("Queue time", "From arrival to the start of work.", MODELS, QUEUE, "model")
    return [active, oldest, wait]


def _batches() -> list[Json]:
    padding = MODELS.rate("batch_padding_total", "model")
    size = graph_by(
        "Batch size",
        "Mean number of requests in a batch, without padding.",
        "short",
        MODELS.mean("batch_size", "model"),
        ("model",),
    )
    padded = graph_by(
        "Padding",
        "Share of batch slots that hold no request.",
        "percentunit",
        f"{padding} / ({padding} + {MODELS.sum_rate('batch_size', 'model')})",
        ("model",),
    )
    traffic = graph(
        "Bytes",
        "Size of inputs and outputs, a second.",
        "Bps",
        {
            f"in {MODEL}": MODELS.rate("request_input_bytes_total", "model"),
            f"out {MODEL}": MODELS.rate("request_output_bytes_total", "model"),
        },
    )
    return [size, padded, traffic]


def _streams() -> list[Json]:
    first = percentiles(
        "Time to first output",
        "From arrival to the first streamed output. Empty until a model streams.",
        MODELS,
        "request_first_output_seconds",
        "model",
    )
    between = percentiles(
        "Time between outputs",
        "From one streamed output to the next. Empty until a model streams.",
        MODELS,
        "request_output_interval_seconds",
        "model",
    )
    items = graph_by(
        "Output items",
        "Streamed items, such as tokens, a second. Empty until a model streams.",
        "ops",
        MODELS.rate("request_output_items_total", "model"),
        ("model",),
    )
    return [first, between, items]


def build() -> Json:
    return dashboard(
        "Serving",
        "Traffic, latency, backlog and batching of model servers.",
        [
            variable("model", SELECTED.series("requests_active")),
            variable("version", SELECTED.where('model=~"$model"').series("requests_active")),
        ],
        [
            _headline(),
            [common.requests(MODELS), common.latency(MODELS)],
            _time_spent(),
            "Backlog",
            _backlog(),
            "Batches",
            _batches(),
            "Streamed output",
            _streams(),
        ],
    )
