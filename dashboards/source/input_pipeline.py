"""Iterators, and the ops and queues that feed them."""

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
    table,
    variable,
)
from promql import PLACE

ITERATORS = SELECTED.where('iterator=~"$iterator"')
PIPELINES = SELECTED.where('pipeline=~"$pipeline"')
ITERATOR = ("iterator", *PLACE)
OP = ("pipeline", "op_type", "op_id")


def _throughput() -> list[Json]:
    calls = graph_by(
        "Fetches",
        "Finished GetNext calls a second.",
        "ops",
        ITERATORS.count_rate("iterator_get_next_duration_seconds", *ITERATOR),
        ITERATOR,
    )
    fetched = graph_by(
        "Bytes fetched",
        "Size of the elements that each iterator hands over, a second.",
        "Bps",
        ITERATORS.rate("iterator_fetched_bytes_total", *ITERATOR),
        ITERATOR,
    )
    return [common.input_wait(), calls, fetched]


def _latency() -> list[Json]:
    duration = "iterator_get_next_duration_seconds"
    return [
        percentiles(
            "Fetch time", "How long a GetNext call waits.", ITERATORS, duration, "iterator"
        ),
        heatmap(
            "Fetch time distribution",
            "Two bands mean that some calls find an element ready and the rest wait for one.",
            ITERATORS,
            duration,
        ),
        percentiles(
            "Time between fetches",
            "From the end of one call to the start of the next: the consumer's step.",
            ITERATORS,
            "iterator_gap_seconds",
            "iterator",
        ),
    ]


def _progress() -> list[Json]:
    name = legend(*ITERATOR)
    ages = graph(
        "Time without progress",
        "A rising open call is a hang in the input. A rising time since the last call, with no "
        "call open, is a hang in the consumer.",
        "s",
        {
            f"open call {name}": ITERATORS.max("iterator_oldest_call_age_seconds", *ITERATOR),
            f"since last call {name}": ITERATORS.max("iterator_last_stop_age_seconds", *ITERATOR),
        },
    )
    first_calls = graph_by(
        "Epoch start-up",
        "Share of time spent in the first call of an epoch, while workers start and queues fill.",
        "percentunit",
        ITERATORS.rate("iterator_first_call_seconds_total", *ITERATOR),
        ITERATOR,
    )
    errors = graph_by(
        "Fetch errors",
        "Calls that failed or were abandoned, a second.",
        "ops",
        ITERATORS.rate("iterator_errors_total", *ITERATOR),
        ITERATOR,
    )
    return [ages, first_calls, errors]


def _state_share(title: str, about: str, state: str) -> Json:
    seconds = "op_state_seconds_total"
    in_state = PIPELINES.where(f'state="{state}"').rate(seconds, *OP)
    return graph_by(title, about, "percentunit", f"{in_state} / {PIPELINES.rate(seconds, *OP)}", OP)


def _states() -> list[Json]:
    return [
        _state_share(
            "Free to work",
            "Share of time with input to take and room for output. The op that is nearly always "
            "free is the slow one.",
            "free",
        ),
        _state_share("Starved", "Share of time with an empty input queue.", "starved"),
        _state_share("Blocked", "Share of time with a full output queue.", "blocked"),
    ]


def _load() -> list[Json]:
    fill = graph_by(
        "Queue fill",
        "Mean size of each op's output queue over its capacity. Queues are full before the slow "
        "op and empty after it.",
        "percentunit",
        PIPELINES.rate("connector_occupancy_seconds_total", *OP)
        + f" / ({PIPELINES.sum('connector_capacity', *OP)} > 0)",
        OP,
    )
    workers = graph_by(
        "Workers busy",
        "Share of its workers' time that an op spends working, for ops that report it.",
        "percentunit",
        PIPELINES.rate("op_busy_seconds_total", *OP)
        + f" / ({PIPELINES.sum('op_workers', *OP)} > 0)",
        OP,
    )
    items = graph_by(
        "Items",
        "Items that an op finishes a second, for ops that report them.",
        "ops",
        PIPELINES.rate("op_items_total", *OP),
        OP,
    )
    return [fill, workers, items]


def build() -> Json:
    tree = table(
        "Ops",
        "Each op and the parent that takes its output. The op with no parent is the root.",
        PIPELINES.max("op_info", *OP, "parent_id"),
        (*OP, "parent_id"),
        empty="-",
    )
    return dashboard(
        "Input pipeline",
        "How long a job waits for data, and which op it waits for.",
        [
            variable("iterator", SELECTED.series("iterator_active_calls")),
            variable("pipeline", SELECTED.series("op_info")),
        ],
        [
            "Iterators",
            _throughput(),
            _latency(),
            _progress(),
            "Ops and queues",
            [common.slow_op(PIPELINES), tree],
            _states(),
            _load(),
        ],
    )
