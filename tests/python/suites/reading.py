"""What this process's own scrape says."""

import stallmeter
from support.metrics import Metrics


def now():
    return Metrics(stallmeter.scrape()[0].decode())


def total(metric, **labels):
    return now().total(metric, **labels)


def own(metric, **labels):
    return total("stallmeter_" + metric, **labels)


def iterator(name):
    """The figures of one iterator; each is None if it has no series."""
    metrics = now()
    names = {
        "calls": "get_next_duration_seconds_count",
        "waited": "get_next_duration_seconds_sum",
        "busy": "busy_seconds_total",
        "first": "first_call_seconds_total",
        "bytes": "fetched_bytes_total",
        "errors": "errors_total",
        "epochs": "epochs_total",
        "open": "open_epochs",
        "active": "active_calls",
    }
    return {k: metrics.total(f"stallmeter_iterator_{v}", iterator=name) for k, v in names.items()}


def expect(name, **figures):
    found = iterator(name)
    assert {key: found[key] for key in figures} == figures
