"""PromQL over stallmeter's metrics, for the dashboards and the alert rules alike."""

from __future__ import annotations

from dataclasses import dataclass, replace

# The labels that tell one copy of a job's work from another.
PLACE = ("instance", "rank")
# Replicas and ranks of one job. Pods found by annotation share `job`, hence `namespace`.
JOB = ("job", "namespace")
STRAGGLER_MARGIN = 0.1
FAILED = "error|timeout|lost"


def aggregate(operator: str, expression: str, by: tuple[str, ...]) -> str:
    grouping = f" by ({', '.join(by)}) " if by else ""
    return f"{operator}{grouping}({expression})"


@dataclass(frozen=True)
class Scope:
    """The series that a query may see, and the window of its rates.

    A histogram that Prometheus stores as native has no _bucket, _sum or _count, so each histogram
    method asks for the native form `or` the classic one.
    """

    matchers: tuple[str, ...]
    window: str = "$__rate_interval"

    def where(self, *matchers: str) -> Scope:
        return replace(self, matchers=self.matchers + matchers)

    def over(self, window: str) -> Scope:
        return replace(self, window=window)

    def select(self, full_name: str) -> str:
        return f"{full_name}{{{', '.join(self.matchers)}}}" if self.matchers else full_name

    def series(self, name: str) -> str:
        return self.select(f"stallmeter_{name}")

    def sum(self, gauge: str, *by: str) -> str:
        return aggregate("sum", self.series(gauge), by)

    def max(self, gauge: str, *by: str) -> str:
        return aggregate("max", self.series(gauge), by)

    def rate(self, counter: str, *by: str) -> str:
        return aggregate("sum", f"rate({self.series(counter)}[{self.window}])", by)

    def increase(self, counter: str, *by: str) -> str:
        return aggregate("sum", f"increase({self.series(counter)}[{self.window}])", by)

    def count_rate(self, histogram: str, *by: str) -> str:
        return self._rate_of_part("count", histogram, by)

    def sum_rate(self, histogram: str, *by: str) -> str:
        return self._rate_of_part("sum", histogram, by)

    def mean(self, histogram: str, *by: str) -> str:
        return f"{self.sum_rate(histogram, *by)} / {self.count_rate(histogram, *by)}"

    def quantile(self, level: float, histogram: str, *by: str) -> str:
        native = self.rate(histogram, *by)
        classic = self.rate(f"{histogram}_bucket", *by, "le")
        return f"histogram_quantile({level}, {native}) or histogram_quantile({level}, {classic})"

    def share_within(self, bound: str, histogram: str, *by: str) -> str:
        """The share of observations up to `bound`, which is one of the classic buckets' bounds."""
        # A whole bound is stored as 1 or 1.0, by scrape format and Prometheus version.
        within = self.where(f'le=~"{bound}([.]0)?"').rate(f"{histogram}_bucket", *by)
        return (
            f"histogram_fraction(0, {bound}, {self.rate(histogram, *by)})"
            f" or {within} / {self.rate(f'{histogram}_count', *by)}"
        )

    def _rate_of_part(self, part: str, histogram: str, by: tuple[str, ...]) -> str:
        native = f"histogram_{part}({self.rate(histogram, *by)})"
        return f"({native} or {self.rate(f'{histogram}_{part}', *by)})"


def error_share(scope: Scope, *by: str) -> str:
    """Failures among the requests that the server took on, and their clients did not cancel."""
    errors = scope.where(f'outcome=~"{FAILED}"').rate("requests_total", *by)
    answered = scope.where(f'outcome=~"ok|{FAILED}"').rate("requests_total", *by)
    return f"{errors} / {answered}"


def stragglers(scope: Scope) -> str:
    """Ranks that an endpoint names, and ranks that stand out only beside other endpoints'."""
    peers = (*JOB, "subject")
    wait = scope.where('rank!=""').series("input_wait_ratio")
    # The median of two would lie halfway to the straggler itself.
    usual = (
        f"{aggregate('min', wait, peers)} and {aggregate('count', wait, peers)} == 2"
        f" or {aggregate('quantile', f'0.5, {wait}', peers)}"
    )
    # A rank that waits behind a busy device holds nobody up.
    device_bound = scope.where('verdict="device_bound"').series("verdict")
    return (
        f"{scope.series('straggler')} == 1"
        f" or {wait} - on ({', '.join(peers)}) group_left () ({usual}) > {STRAGGLER_MARGIN}"
        f" unless on ({', '.join(peers)}, rank) {device_bound} == 1"
    )


def known_targets(scope: Scope) -> str:
    """`up` of the targets that served stallmeter's metrics within the scope's window."""
    seen = f"last_over_time({scope.series('build_info')}[{scope.window}])"
    return f"{scope.select('up')} and on (job, instance) {seen}"
