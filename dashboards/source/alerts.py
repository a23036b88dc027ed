"""The alert rules. docs/alerts.md has the runbook entry of each."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from promql import FAILED, JOB, Scope, error_share, known_targets, stragglers

PAGE = "critical"
TICKET = "warning"
MODEL = (*JOB, "model")
# (long window, short window, burn rate): 2% of a 30-day budget in an hour, or 5% in six hours.
BURNS = (("1h", "5m", 14.4), ("6h", "30m", 6))
# With little traffic, one failure would be a high enough share to page.
FEWEST_ERRORS = 5
OLDEST_PUSH_SECONDS = 600
# A loop that has been idle for less than this is at work.
IDLE_SECONDS = 30

TARGET = "{{ $labels.instance }}"
RANK = "{{ with $labels.rank }} rank {{ . }}{{ end }}"
SUBJECT = "{{ $labels.subject }} on " + TARGET + RANK
SHARE = "{{ $value | humanizePercentage }} of requests to {{ $labels.model }}"


@dataclass(frozen=True)
class Settings:
    """Text that goes into the rules: values, or markers that the chart replaces with its own."""

    job: str | None = None
    error_objective: str = "0.999"
    latency_objective: str = "0.99"
    latency_seconds: str = "1"


@dataclass(frozen=True)
class Alert:
    name: str
    severity: str
    lasting: str
    expression: str
    summary: str

    def lines(self) -> list[str]:
        return [
            f"- alert: {self.name}",
            *_expression_lines(self.expression),
            f"  for: {self.lasting}",
            "  labels:",
            f"    severity: {self.severity}",
            "  annotations:",
            f"    summary: {json.dumps(self.summary)}",
            f"    runbook: docs/alerts.md#{self.name.lower()}",
        ]


def _expression_lines(expression: str) -> list[str]:
    return [
        "  expr: |-",
        *(f"    {line}" for line in expression.replace(" or ", "\nor ").split("\n")),
    ]


def _recorded(kind: str, window: str) -> str:
    return f"model:stallmeter_requests_{kind}:ratio_rate{window}"


def _recording_rules(scope: Scope, settings: Settings) -> Iterator[str]:
    def slow_share(over: Scope) -> str:
        fast = over.where('outcome="ok"').share_within(
            settings.latency_seconds, "request_duration_seconds", *MODEL
        )
        return f"1 - ({fast})"

    shares: dict[str, Callable[[Scope], str]] = {
        "failed": lambda over: error_share(over, *MODEL),
        "slow": slow_share,
    }
    for kind, share in shares.items():
        for long, short, _ in BURNS:
            for window in (long, short):
                yield f"- record: {_recorded(kind, window)}"
                yield from _expression_lines(share(scope.over(window)))


def _burning(scope: Scope, kind: str, objective: str) -> str:
    def above(window: str, rate: float) -> str:
        return f"{scope.select(_recorded(kind, window))} > {rate} * (1 - {objective})"

    return " or ".join(
        f"({above(long, rate)}\n  and {above(short, rate)})" for long, short, rate in BURNS
    )


def _while_running(scope: Scope, expression: str) -> str:
    """A Pushgateway serves a job's last gauges for ever."""
    ended = f"time() - {scope.select('push_time_seconds')} > {OLDEST_PUSH_SECONDS}"
    return f"({expression})\nunless on (job, instance) {ended}"


def _stall_alerts(scope: Scope) -> list[Alert]:
    def cause(name: str) -> str:
        return scope.where(f'cause="{name}"').series("cause") + " == 1"

    # An endpoint sees only its own host's ranks, and one elsewhere may be saving the checkpoint.
    at_work = scope.where('rank!=""').series("loop_idle_seconds")
    ranked = scope.where('cause="between_epochs"', 'rank!=""').series("cause")
    waits_for_another = f"({ranked} and on ({', '.join(JOB)}) {at_work} < {IDLE_SECONDS})"
    between_epochs = f"({cause('between_epochs')} unless {waits_for_another})"
    rank = "job, instance, rank"
    epochs_remain = f"on ({rank}) {scope.series('training')} == 1"
    stalled = scope.where('verdict="stalled"').series("verdict") + " == 1"
    uncertain = scope.where('cause=~"some_requests|between_epochs"').series("cause")
    certain = f"({between_epochs} and {epochs_remain})"
    return [
        Alert(
            "StallmeterStalled",
            PAGE,
            "2m",
            _while_running(
                scope, f"{stalled}\nunless on ({rank}, subject) ({uncertain}\n  unless {certain})"
            ),
            f"{SUBJECT} has open work and makes no progress.",
        ),
        Alert(
            "StallmeterRequestsStuck",
            TICKET,
            "2m",
            _while_running(scope, cause("some_requests")),
            f"{SUBJECT} has requests that make no progress, while others finish.",
        ),
        Alert(
            "StallmeterIdleBetweenEpochs",
            TICKET,
            "5m",
            _while_running(scope, f"{between_epochs}\nunless {epochs_remain}"),
            f"{SUBJECT} has done nothing since its last epoch.",
        ),
    ]


def _job_alerts(scope: Scope, settings: Settings) -> list[Alert]:
    def verdict(name: str) -> str:
        return _while_running(scope, scope.where(f'verdict="{name}"').series("verdict") + " == 1")

    errors = scope.where(f'outcome=~"{FAILED}"').over("6h").increase("requests_total", *MODEL)
    failing = _burning(scope, "failed", settings.error_objective)
    return [
        *_stall_alerts(scope),
        Alert(
            "StallmeterFailing",
            PAGE,
            "2m",
            verdict("failing"),
            f"{SUBJECT} fails 5% of its work or more.",
        ),
        Alert(
            "StallmeterBacklog",
            PAGE,
            "5m",
            verdict("backlogged"),
            f"{SUBJECT} gets more requests than it can serve.",
        ),
        Alert(
            "StallmeterErrorBurn",
            PAGE,
            "2m",
            f"({failing})\nand {errors} >= {FEWEST_ERRORS}",
            f"{SHARE} fail.",
        ),
        Alert(
            "StallmeterLatencyBurn",
            TICKET,
            "2m",
            _burning(scope, "slow", settings.latency_objective),
            f"{SHARE} take over {settings.latency_seconds} s.",
        ),
        Alert(
            "StallmeterInputBound",
            TICKET,
            "15m",
            verdict("input_bound"),
            f"{SUBJECT} is limited by its input.",
        ),
        Alert(
            "StallmeterStraggler",
            TICKET,
            "15m",
            _while_running(scope, stragglers(scope)),
            f"{SUBJECT} waits for input more than the other ranks.",
        ),
    ]


def _exporter_alerts(scope: Scope, settings: Settings) -> list[Alert]:
    # Without a job's name, only its past metrics say that a target is one of ours.
    targets = scope.select("up") if settings.job else f"({known_targets(scope.over('1d'))})"
    dropped = scope.series("dropped_total")
    return [
        Alert(
            "StallmeterTargetDown",
            TICKET,
            "5m",
            f"{targets} == 0",
            f"{TARGET} cannot be scraped.",
        ),
        Alert(
            "StallmeterMetricsDropped",
            TICKET,
            "1m",
            # What is dropped at start-up, before the first scrape, never shows as an increase.
            f"increase({dropped}[15m]) > 0 or ({dropped} > 0 unless {dropped} offset 15m)",
            TARGET + " drops metrics: {{ $labels.reason }}.",
        ),
        Alert(
            "StallmeterReloadFailed",
            TICKET,
            "5m",
            _while_running(scope, f"{scope.series('config_last_reload_successful')} == 0"),
            f"{TARGET} refused its changed config and keeps the last good one.",
        ),
    ]


def rule_file(settings: Settings) -> str:
    scope = Scope((f'job="{settings.job}"',) if settings.job else ())
    lines = list(_recording_rules(scope, settings))
    for alert in (*_job_alerts(scope, settings), *_exporter_alerts(scope, settings)):
        lines += alert.lines()
    return (
        "# Written by dashboards/source/generate.py.\ngroups:\n  - name: stallmeter\n    rules:\n"
    ) + "".join(f"      {line}\n" for line in lines)
