"""Panels that the overview shares with the dashboard that has their detail."""

from grafana import SELECTED, Json, graph, graph_by, legend, percentiles, table
from promql import PLACE, Scope

# Tables have room for the pod's name, which an instance that is an address does not give.
TABLE_PLACE = ("instance", "pod", "rank")


def slow_op(scope: Scope) -> Json:
    labels = ("op_type", "op_id", "pipeline", *TABLE_PLACE)
    return table(
        "Slow op",
        "The op that limits each pipeline whose consumer waits. Give it more workers first.",
        f"{scope.max('slow_op', *labels)} == 1",
        labels,
    )


def input_wait() -> Json:
    labels = ("subject", *PLACE)
    return graph_by(
        "Waiting for input",
        "Share of wall time spent inside an iterator, over the diagnosis window. A rank well "
        "above the others holds them back.",
        "percentunit",
        SELECTED.max("input_wait_ratio", *labels),
        labels,
    )


def device_busy(scope: Scope) -> Json:
    labels = ("device", *PLACE, "process")
    return graph_by(
        "Device busy",
        "Share of time in which a process had measured work executing. CUDA timers include the "
        "gaps between launches, so there it is an upper bound.",
        "percentunit",
        scope.rate("device_busy_seconds_total", *labels),
        labels,
    )


def requests(scope: Scope) -> Json:
    return graph(
        "Requests by outcome",
        "Finished requests a second. Each counts once, under one outcome.",
        "reqps",
        {legend("outcome"): scope.rate("requests_total", "outcome")},
        stacked=True,
    )


def latency(scope: Scope) -> Json:
    return percentiles(
        "Latency",
        "From arrival to finish, queue included, of requests that succeeded.",
        scope.where('outcome="ok"'),
        "request_duration_seconds",
        "model",
    )
