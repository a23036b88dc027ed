"""Runs rule files on made-up series with `promtool test rules`."""

import json
import subprocess

from support.tools import tool

JOB = "ml/job-stallmeter"


def series(name, values, **labels):
    """`values` is in promtool's notation, one a minute: 0+60x10 rises by 60 ten times."""
    labels = {"job": JOB, "instance": "a", **labels}
    matchers = ",".join(f'{key}="{value}"' for key, value in labels.items())
    return {"series": f"{name}{{{matchers}}}", "values": values}


def latencies(fast, total, le):
    """Requests that succeeded, of which `fast` are in the bucket `le`."""
    name, labels = "stallmeter_request_duration_seconds", {"model": "m", "outcome": "ok"}
    return [
        series(f"{name}_bucket", fast, le=le, **labels),
        series(f"{name}_count", total, **labels),
    ]


def run_test(rules, folder, test):
    path = folder / "test.json"
    path.write_text(json.dumps({"rule_files": [str(rules)], "tests": [{"interval": "1m", **test}]}))
    result = subprocess.run(
        [tool("promtool"), "test", "rules", path], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr


def assert_firing(rules, folder, inputs, minute, expected):
    """`expected` is every alert that fires then, as "Name" or "Name instance"."""
    samples = []
    for alert in expected:
        name, _, instance = alert.partition(" ")
        where = f',instance="{instance}"' if instance else ""
        samples.append({"labels": f'{{alertname="Stallmeter{name}"{where}}}', "value": 1})
    firing = {
        "expr": 'count by (alertname, instance) (ALERTS{alertstate="firing"})',
        "eval_time": f"{minute}m",
        "exp_samples": samples,
    }
    run_test(rules, folder, {"input_series": inputs, "promql_expr_test": [firing]})
