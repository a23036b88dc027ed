"""Each case lists all the alerts that fire, so it also shows that the others stay quiet."""

import re

import pytest
import yaml
from dashboards.promtool import JOB, assert_firing, latencies, run_test, series
from support.tools import ROOT

RULES = ROOT / "dashboards" / "alerts.yaml"
ALERTS = {
    rule["alert"]: rule
    for rule in yaml.safe_load(RULES.read_text())["groups"][0]["rules"]
    if "alert" in rule
}


def verdict(name, values, **labels):
    return [series("stallmeter_verdict", values, subject="iterator/train", verdict=name, **labels)]


def stall(cause, **labels):
    return [
        *verdict("stalled", "1+0x9", **labels),
        series("stallmeter_cause", "1+0x9", subject="iterator/train", cause=cause, **labels),
    ]


def training(values, **labels):
    return [series("stallmeter_training", values, **labels)]


def idle_loop(values, **labels):
    return [series("stallmeter_loop_idle_seconds", values, loop=1, **labels)]


def requests(**outcomes):
    return [
        series("stallmeter_requests_total", values, model="m", outcome=outcome)
        for outcome, values in outcomes.items()
    ]


def waits(*ratios, **labels):
    """One rank in each pod."""
    return [
        series(
            "stallmeter_input_wait_ratio",
            f"{ratio}+0x30",
            **{"instance": f"pod{rank}", "rank": rank, "subject": "iterator/train", **labels},
        )
        for rank, ratio in enumerate(ratios)
    ]


def target(up, build_info):
    return [series("up", up), series("stallmeter_build_info", build_info)]


def dropped(values):
    return [series("stallmeter_dropped_total", values, reason="series_limit")]


def reloaded(values):
    return [series("stallmeter_config_last_reload_successful", values)]


# name: (series, minute, alerts)
CASES = {
    "a stall": (verdict("stalled", "0 1+0x9"), 3, ["Stalled a"]),
    "a stall of one minute": (verdict("stalled", "0 0 1 1 0"), 3, []),
    "a stall in the input": (stall("input"), 6, ["Stalled a"]),
    "some requests that hang": (stall("some_requests"), 6, ["RequestsStuck a"]),
    "nothing after an epoch": (stall("between_epochs"), 6, ["IdleBetweenEpochs a"]),
    "nothing, though epochs remain": (
        stall("between_epochs") + training("1+0x9"),
        6,
        ["Stalled a"],
    ),
    "nothing, while epochs remain for another job": (
        stall("between_epochs")
        + training("1+0x9", instance="b")
        + idle_loop("0+0x9", instance="b"),
        6,
        ["IdleBetweenEpochs a"],
    ),
    "a rank that waits for another host's checkpoint": (
        stall("between_epochs", rank=8)
        + training("1+0x9", rank=8)
        + idle_loop("0+0x9", instance="b", rank=0),
        6,
        [],
    ),
    "a rank that waits for another host that hangs": (
        stall("between_epochs", rank=8)
        + training("1+0x9", rank=8)
        + idle_loop("60+60x9", instance="b", rank=0),
        6,
        ["Stalled a"],
    ),
    "a server that fails": (verdict("failing", "1+0x9"), 3, ["Failing a"]),
    "failures for one minute": (verdict("failing", "0 0 1 1 0"), 3, []),
    "healthy verdicts": (
        verdict("stalled", "0+0x30")
        + verdict("backlogged", "0+0x30")
        + verdict("input_bound", "0+0x30")
        + verdict("device_bound", "1+0x30"),
        30,
        [],
    ),
    "a backlog": (verdict("backlogged", "1+0x9"), 5, ["Backlog a"]),
    "a burst that drains": (verdict("backlogged", "1 1 1 0 1 1 1"), 6, []),
    "slow input": (verdict("input_bound", "1+0x30"), 15, ["InputBound a"]),
    "slow input while caches warm": (verdict("input_bound", "1+0x10 0+0x10"), 15, []),
    "slow input that is pushed": (
        [*verdict("input_bound", "1+0x30"), series("push_time_seconds", "0+60x30")],
        15,
        ["InputBound a"],
    ),
    "the last push of a job that has ended": (
        verdict("input_bound", "1+0x30")
        + verdict("stalled", "1+0x30")
        + verdict("backlogged", "1+0x30")
        + verdict("failing", "1+0x30")
        + reloaded("0+0x30")
        + [series("stallmeter_straggler", "1+0x30"), series("push_time_seconds", "0+0x30")],
        15,
        [],
    ),
    "2% errors": (requests(ok="0+980x90", error="0+20x90"), 10, ["ErrorBurn"]),
    "2% timeouts": (requests(ok="0+980x90", timeout="0+20x90"), 10, ["ErrorBurn"]),
    "2% lost": (requests(ok="0+980x90", lost="0+20x90"), 10, ["ErrorBurn"]),
    "1% errors for hours": (requests(ok="0+990x400", error="0+10x400"), 370, ["ErrorBurn"]),
    "1% errors for ten minutes": (requests(ok="0+990x400", error="0+0x360 0+10x40"), 370, []),
    "0.5% errors": (requests(ok="0+995x90", error="0+5x90"), 70, []),
    "errors that ended": (requests(ok="0+900x90", error="0+100x10 1000+0x80"), 45, []),
    "one error in little traffic": (requests(ok="0+1x30", error="0+0x10 1+0x20"), 14, []),
    "clients that cancel": (requests(ok="0+9x30", error="0+0x30", cancelled="0+90x30"), 20, []),
    "no requests": (
        requests(ok="0+0x30", error="0+0x30") + latencies("0+0x30", "0+0x30", "1"),
        20,
        [],
    ),
    "20% slow": (latencies("0+80x30", "0+100x30", "1.0"), 10, ["LatencyBurn"]),
    "20% slow, with le as a whole number": (
        latencies("0+80x30", "0+100x30", "1"),
        10,
        ["LatencyBurn"],
    ),
    "20% slow, beside the bucket of 100 s": (
        [*latencies("0+80x30", "0+100x30", "1"), latencies("0+100x30", "", "100")[0]],
        10,
        ["LatencyBurn"],
    ),
    "2% slow": (latencies("0+98x30", "0+100x30", "1.0"), 20, []),
    "a straggler that its endpoint names": (
        [series("stallmeter_straggler", "1+0x30", subject="iterator/train", rank=3)],
        15,
        ["Straggler a"],
    ),
    "a straggler among eight pods": (waits(*[0.02] * 5, 0.2, 0.03, 0.01), 15, ["Straggler pod5"]),
    "a straggler of two pods": (waits(0.02, 0.15), 15, ["Straggler pod1"]),
    "a rank that waits behind its device": (
        [
            *waits(0.02, 0.15),
            series(
                "stallmeter_verdict",
                "1+0x30",
                subject="iterator/train",
                rank=1,
                verdict="device_bound",
            ),
        ],
        20,
        [],
    ),
    "ranks that all wait": (waits(0.5, 0.55, 0.45), 20, []),
    "two jobs that differ": (waits(0.02, 0.02) + waits(0.5, 0.5, job="other"), 20, []),
    "replicas without ranks": (waits(0.02, 0.5, rank=""), 20, []),
    "a target that went down": (target("1 1 0+0x200", "1 1 stale"), 180, ["TargetDown a"]),
    "a target that restarts": (target("1 1 0 0 1+0x9", "1 1 stale _ 1+0x9"), 8, []),
    "another program that is down": ([series("up", "0+0x30")], 20, []),
    "drops now": (dropped("0+0x20 5+0x9"), 23, ["MetricsDropped a"]),
    "drops before the first scrape": (dropped("3+0x9"), 5, ["MetricsDropped a"]),
    "drops long ago": (dropped("3+0x60"), 30, []),
    "no drops": (dropped("0+0x9"), 5, []),
    "a bad config": (reloaded("1 0+0x9"), 6, ["ReloadFailed a"]),
    "a bad config, soon mended": (reloaded("1 0 0 1+0x9"), 6, []),
}


@pytest.mark.parametrize("case", CASES)
def test_alerts_fire_or_stay_quiet(case, tmp_path):
    assert_firing(RULES, tmp_path, *CASES[case])


def test_every_alert_has_a_case_that_fires_it():
    fired = {alert.split()[0] for _, _, alerts in CASES.values() for alert in alerts}

    assert {f"Stallmeter{name}" for name in fired} == set(ALERTS)


def test_only_stalls_errors_and_backlog_page():
    paging = {name for name, rule in ALERTS.items() if rule["labels"]["severity"] == "critical"}

    assert paging == {
        f"Stallmeter{name}" for name in ("Stalled", "Failing", "ErrorBurn", "Backlog")
    }


def test_the_runbook_has_an_entry_for_each_alert():
    headings = re.findall(r"^### (\w+)$", (ROOT / "docs" / "alerts.md").read_text(), re.MULTILINE)

    assert {f"docs/alerts.md#{heading.lower()}" for heading in headings} == {
        rule["annotations"]["runbook"] for rule in ALERTS.values()
    }


def test_a_summary_names_the_subject_pod_and_rank(tmp_path):
    labels = {"job": JOB, "instance": "a", "rank": "3", "subject": "iterator/train"}
    alert = {
        "exp_labels": {**labels, "verdict": "stalled", "severity": "critical"},
        "exp_annotations": {
            "summary": "iterator/train on a rank 3 has open work and makes no progress.",
            "runbook": "docs/alerts.md#stallmeterstalled",
        },
    }
    check = {"alertname": "StallmeterStalled", "eval_time": "5m", "exp_alerts": [alert]}

    test = {"input_series": verdict("stalled", "1+0x9", rank=3), "alert_rule_test": [check]}
    run_test(RULES, tmp_path, test)
