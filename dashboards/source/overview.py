"""What limits each job, and where."""

import common_panels as common
from grafana import (
    SELECTED,
    Json,
    ValueColumn,
    dashboard,
    graph_by,
    named_values,
    red_from,
    stat,
    table,
    timeline,
)
from promql import PLACE, aggregate, known_targets, stragglers

# Least urgent first. Grafana colours and sorts numbers, so each verdict stands as its position.
VERDICTS = {
    "idle": "#6e6e6e",
    "unknown": "purple",
    "ok": "green",
    "device_bound": "blue",
    "host_bound": "yellow",
    "input_bound": "orange",
    "backlogged": "red",
    "failing": "semi-dark-red",
    "stalled": "dark-red",
}
VERDICT_STATES = named_values(dict(enumerate(VERDICTS.items(), 1)))


def most_urgent_verdict(*by: str) -> str:
    positions = (
        SELECTED.where(f'verdict="{verdict}"').series("verdict") + f" * {position}"
        for position, verdict in enumerate(VERDICTS, 1)
    )
    return aggregate("max", " or ".join(positions), by) + " > 0"


def _diagnosis() -> list[list[Json]]:
    subject = ("subject", "job", *common.TABLE_PLACE)
    worst = stat(
        "Verdict",
        "The most urgent verdict of any iterator, pipeline or model that is selected.",
        "none",
        most_urgent_verdict(),
        VERDICT_STATES,
    )
    each = table(
        "Verdict by subject",
        "Each iterator, pipeline and model in each pod and rank, most urgent first. An instance "
        "links to its details.",
        most_urgent_verdict(*subject),
        subject,
        ValueColumn("verdict", VERDICT_STATES),
        empty="-",
    )
    straggling = table(
        "Stragglers",
        "Ranks that wait for input much more than their peers, in the same pod or in others. "
        "Select all instances to compare across pods.",
        aggregate("group", stragglers(SELECTED), subject),
        subject,
    )
    history = timeline(
        "Verdicts over time",
        "When each subject's verdict changed.",
        most_urgent_verdict("subject", *PLACE),
        ("subject", *PLACE),
        VERDICT_STATES,
    )
    return [[worst], [each], [common.slow_op(SELECTED), straggling], [history]]


def _health() -> list[list[Json]]:
    targets = known_targets(SELECTED.over("$__range"))
    stats = [
        stat(
            "Targets down",
            "Targets that served these metrics in the time range and fail their scrape now.",
            "short",
            f"sum(1 - ({targets}))",
            red_from(1),
        ),
        stat(
            "Processes",
            "Live processes that record metrics.",
            "short",
            SELECTED.sum("processes_alive"),
        ),
        stat(
            "Bad configs",
            "Targets that refused their changed config file and keep the last good one.",
            "short",
            f"sum(1 - {SELECTED.series('config_last_reload_successful')})",
            red_from(1),
        ),
        stat(
            "Restarts needed",
            "Targets whose config changed in a key that is read only at start.",
            "short",
            SELECTED.sum("config_restart_needed"),
            red_from(1),
        ),
    ]
    dropped = graph_by(
        "Dropped",
        "Records that were refused or lost since each target started, by reason.",
        "short",
        SELECTED.sum("dropped_total", "reason"),
        ("reason",),
    )
    scrape_time = graph_by(
        "Scrape time",
        "Mean time that a target takes to answer a scrape.",
        "s",
        SELECTED.rate("scrape_seconds_total", "instance")
        + f" / {SELECTED.rate('scrapes_total', 'instance')}",
        ("instance",),
    )
    return [stats, [dropped, scrape_time]]


def build() -> Json:
    return dashboard(
        "Overview",
        "What limits each job, and in which pod, rank or op.",
        [],
        [
            *_diagnosis(),
            "Evidence",
            [common.input_wait(), common.device_busy(SELECTED)],
            [common.requests(SELECTED), common.latency(SELECTED)],
            "Exporter health",
            *_health(),
        ],
    )
