"""What the chart renders from its values."""

import json
import subprocess
import sys

import pytest
import yaml
from dashboards.boards import BOARDS
from dashboards.promtool import JOB, assert_firing, latencies, series
from support.tools import ROOT

slow = pytest.mark.slow


def rendered_rules(chart, folder, **alerts):
    [rules] = chart.render("kube-prometheus-stack", {"alerts": alerts})["PrometheusRule"]
    path = folder / "rules.yaml"
    path.write_text(json.dumps(rules["spec"]))
    return path


def rules_in(path):
    return yaml.safe_load(path.read_text())["groups"][0]["rules"]


def test_the_values_schema_is_what_its_source_prints():
    source, committed = "helm/values_schema.py", "helm/stallmeter/values.schema.json"

    printed = subprocess.check_output([sys.executable, ROOT / source], text=True)

    assert printed == (ROOT / committed).read_text(), f"run {source} > {committed}"


@slow
def test_the_chart_passes_lint(chart):
    result = chart.helm("lint", "--strict", values=["sidecar", "kube-prometheus-stack"])

    assert result.returncode == 0, result.stdout


@slow
def test_the_defaults_need_no_operator(chart):
    assert set(chart.render()) == {"ConfigMap", "Deployment"}
    assert set(chart.render("attach")) == {"ConfigMap"}


@slow
def test_kube_prometheus_stack_gets_its_labels_and_the_dashboards(chart):
    objects = chart.render("kube-prometheus-stack")

    for each in objects["PodMonitor"] + objects["PrometheusRule"]:
        assert each["metadata"]["labels"]["release"] == "kube-prometheus-stack"
    maps = [
        m for m in objects["ConfigMap"] if m["metadata"]["labels"].get("grafana_dashboard") == "1"
    ]
    shipped = [json.loads(text) for each in maps for text in each["data"].values()]
    assert shipped == list(BOARDS.values())


@slow
def test_the_rules_are_the_plain_ones_for_the_monitors_job(chart, tmp_path):
    [monitor] = chart.render("kube-prometheus-stack")["PodMonitor"]
    relabelings = monitor["spec"]["podMetricsEndpoints"][0]["relabelings"]
    assert {"action": "replace", "targetLabel": "job", "replacement": JOB} in relabelings

    plain = rules_in(ROOT / "dashboards" / "alerts.yaml")
    for ours, theirs in zip(rules_in(rendered_rules(chart, tmp_path)), plain, strict=True):
        if ours.get("alert") != "StallmeterTargetDown":
            unscoped = ours["expr"].replace(f'{{job="{JOB}"}}', "").replace(f'job="{JOB}", ', "")
            assert {**ours, "expr": unscoped} == theirs


@slow
def test_the_rules_see_a_pod_that_never_answered_and_no_other_job(chart, tmp_path):
    inputs = [
        series("up", "0+0x9"),
        series("up", "0+0x9", job="other", instance="b"),
        series("stallmeter_verdict", "1+0x9", job="other", verdict="stalled"),
    ]

    assert_firing(rendered_rules(chart, tmp_path), tmp_path, inputs, 6, ["TargetDown a"])


@slow
@pytest.mark.parametrize(("objective", "firing"), [(0.999, ["LatencyBurn"]), ("0.9", [])])
def test_the_latency_objective_comes_from_values(chart, tmp_path, objective, firing):
    rules = rendered_rules(chart, tmp_path, latencySeconds=0.25, latencyObjective=objective)

    assert_firing(rules, tmp_path, latencies("0+98x30", "0+100x30", "0.25"), 10, firing)


@slow
def test_alerts_can_be_left_out_and_linked_to_a_runbook(chart, tmp_path):
    url = "https://wiki.example/alerts.md"
    rules = rendered_rules(chart, tmp_path, disabled=["StallmeterInputBound"], runbookUrl=url)

    alerts = {rule["alert"]: rule for rule in rules_in(rules) if "alert" in rule}

    assert "StallmeterInputBound" not in alerts
    assert alerts["StallmeterStalled"]["annotations"]["runbook_url"] == f"{url}#stallmeterstalled"


@slow
def test_a_key_that_is_read_at_start_restarts_the_workload(chart):
    [before] = chart.render()["Deployment"]
    [after] = chart.render({"config": {"buckets": {"stallmeter_batch_size": [1, 8]}}})["Deployment"]

    assert before["spec"]["template"] != after["spec"]["template"]


@slow
def test_the_sidecar_is_refused_where_kubernetes_would_wait_for_it_to_end(chart):
    result = chart.helm("template", "--kube-version=1.28.0", values=["sidecar"])

    assert "workload.exporter" in result.stderr
