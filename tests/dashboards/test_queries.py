"""Every query that the dashboards, rules and docs hold, on a real Prometheus."""

import math
import re

import pytest
import yaml
from dashboards.boards import BOARDS, PANELS
from dashboards.promtool import run_test, series
from support.tools import ROOT

pytestmark = pytest.mark.slow

RULES = {
    rule.get("alert") or rule["record"]: rule["expr"]
    for rule in yaml.safe_load((ROOT / "dashboards" / "alerts.yaml").read_text())["groups"][0][
        "rules"
    ]
}
LATENCY_OBJECTIVE, MEAN_CONCURRENCY = re.findall(
    r"```promql\n(.*?)```", (ROOT / "docs" / "dashboards.md").read_text(), re.DOTALL
)
# The scripted model's 300 requests take 160 ms each, and 30 of them 2 s more.
SCRIPTED_SECONDS = 300 * 0.16 + 30 * 2


def interpolate(recording, board, text, **chosen):
    """Fills in the variables as Grafana does, with "All" for those that are not chosen."""
    values = {v["name"]: v.get("allValue") for v in BOARDS[board]["templating"]["list"]}
    window = f"{recording.window}s"
    values |= {"__rate_interval": window, "__range": window, **chosen}
    return re.sub(r"\$([a-z_]+)", lambda match: values[match[1]], text)


def ask(recording, panel, **chosen):
    """What each of the panel's queries returns."""
    board = panel.partition("/")[0]
    expressions = (target["expr"] for target in PANELS[panel]["targets"])
    return [recording.query(interpolate(recording, board, e, **chosen)) for e in expressions]


def numbers(result, label=None):
    return {each["metric"].get(label): float(each["value"][1]) for each in result}


def number(result):
    [only] = result
    return float(only["value"][1])


def over_the_window(recording, promql):
    return recording.query(re.sub(r"\[\d+[mhd]\]", f"[{recording.window}s]", promql))


def assert_rate_of(recording, job, rate, total):
    """rate() stretches what it sampled towards the window's edges, by less than their distance."""
    [scrapes] = recording.query(f'up{{job="{job}"}}[{recording.window}s]')
    times = [time for time, value in scrapes["values"] if value == "1"]
    assert total / recording.window * 0.999 <= rate <= total / (times[-1] - times[0]) * 1.001


def unknown_metrics(recording, promql):
    """A query that has an `or` can return data although one of its metrics is gone."""

    def family(name):
        return re.sub("_(bucket|sum|count)$", "", name)

    stored = {family(name) for name in recording.api.call("label/__name__/values")}
    return {family(name) for name in re.findall(r"(?<!:)stallmeter_\w+", promql)} - stored


def test_the_two_servers_store_different_forms(recording):
    assert bool(recording.query("stallmeter_request_duration_seconds")) == recording.native
    assert bool(recording.query("stallmeter_request_duration_seconds_count")) != recording.native


@pytest.mark.parametrize("panel", PANELS)
def test_each_panel_has_data(recording, panel):
    results = ask(recording, panel)

    if PANELS[panel]["type"] == "heatmap":
        native, classic = results
        assert (bool(native), bool(classic)) == (recording.native, not recording.native)
        assert all(float(each["histogram"][1]["count"]) > 0 for each in native)
        assert recording.native or numbers(classic, "le")["+Inf"] > 0
    else:
        for result in results:
            assert any(math.isfinite(float(each["value"][1])) for each in result)
    for target in PANELS[panel]["targets"]:
        assert not unknown_metrics(recording, target["expr"])


def test_legends_tell_a_panels_lines_apart(recording):
    for name, panel in PANELS.items():
        if panel["type"] in ("timeseries", "state-timeline"):
            legends = [
                re.sub(
                    "{{(\\w+)}}",
                    lambda m, s=line: s["metric"].get(m[1], ""),
                    target["legendFormat"],
                )
                for target, result in zip(panel["targets"], ask(recording, name), strict=True)
                for line in result
            ]
            assert len(set(legends)) == len(legends), name
            assert all(legend.strip() for legend in legends), name


@pytest.mark.parametrize("board", BOARDS)
def test_each_variable_offers_values(recording, board):
    for variable in BOARDS[board]["templating"]["list"][1:]:
        query = interpolate(recording, board, variable["query"])
        selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", query).groups()

        offered = recording.api.call(f"label/{label}/values", **{"match[]": selector})

        assert offered, variable["name"]
        if label == "job":
            assert offered == ["demo", "example", "scripted"]


@pytest.mark.parametrize("rule", RULES)
def test_each_rule_reads_metrics_that_exist(recording, rule):
    result = recording.query(RULES[rule])

    assert not unknown_metrics(recording, RULES[rule])
    assert result or rule.startswith("Stallmeter")


def test_a_renamed_metric_is_noticed_even_where_the_query_has_data(recording):
    renamed = RULES["StallmeterStraggler"].replace("stallmeter_straggler", "stallmeter_laggard")

    assert recording.query(renamed)
    assert unknown_metrics(recording, renamed) == {"stallmeter_laggard"}


def test_the_overview_names_the_verdict_rank_and_op(recording):
    states = PANELS["overview/Verdict"]["fieldConfig"]["defaults"]["mappings"][0]["options"]
    [verdicts] = ask(recording, "overview/Verdict by subject", job="demo")
    by_rank = {
        each["metric"]["rank"]: states[each["value"][1]]["text"]
        for each in verdicts
        if each["metric"]["subject"] == "iterator/demo"
    }
    assert by_rank == {"0": "device_bound", "1": "input_bound"}

    [[worst]] = ask(recording, "overview/Verdict", job="demo")
    assert states[worst["value"][1]]["text"] == "input_bound"

    slow_rank = recording.instances["demo"][1]
    [[straggler]] = ask(recording, "overview/Stragglers")
    assert straggler["metric"]["instance"] == slow_rank

    [[slow]] = ask(recording, "overview/Slow op", instance=slow_rank)
    assert (slow["metric"]["rank"], slow["metric"]["op_type"].lower()) == ("1", "read")


def test_the_input_pipeline_shows_the_slow_op_free_and_its_queue_empty(recording):
    rank = {"instance": recording.instances["demo"][1]}

    def by_op(panel):
        values = numbers(ask(recording, panel, **rank)[0], "op_type")
        return {op.lower(): value for op, value in values.items()}

    free = by_op("input-pipeline/Free to work")
    assert max(free, key=free.get) == "read"
    assert by_op("input-pipeline/Queue fill")["read"] < 0.5
    busy = by_op("input-pipeline/Workers busy")
    assert max(busy, key=busy.get) == "read"


def test_serving_counts_what_the_example_server_was_sent(recording):
    [requests] = ask(recording, "serving/Requests", job="example")
    received, _ = ask(recording, "serving/Bytes", job="example")

    assert_rate_of(recording, "example", number(requests), recording.REQUESTS)
    total_bytes = recording.REQUESTS * recording.REQUEST_BYTES
    assert_rate_of(recording, "example", number(received), total_bytes)


@pytest.mark.parametrize(
    ("panel", "expected"),
    [
        ("overview/Targets down", [0]),
        ("overview/Processes", [1]),
        ("serving/Errors", [0.1]),
        ("serving/Where the time goes", [SCRIPTED_SECONDS / 300, 0.04, 0.1]),
        ("serving/Batch size", [3]),
        ("serving/Padding", [0.25]),
        ("devices/GPU utilisation", [87]),
        ("devices/GPU memory", [4096]),
    ],
)
def test_panels_give_the_scripted_values(recording, panel, expected):
    results = ask(recording, panel, job="scripted")

    assert [number(result) for result in results] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("panel", "total"),
    [
        ("serving/Mean concurrency", SCRIPTED_SECONDS),
        ("serving/Output items", 600),
        ("devices/Device busy", 10),
        ("devices/Device time by op", 10),
    ],
)
def test_panels_give_the_scripted_rates(recording, panel, total):
    [result] = ask(recording, panel, job="scripted")

    assert_rate_of(recording, "scripted", number(result), total)


def test_rejections_do_not_shorten_the_mean_request(tmp_path):
    name = "stallmeter_request_duration_seconds"
    inputs = [
        series(f"{name}_{part}", f"0+{step}x9", model="m", outcome=outcome)
        for outcome, seconds in (("ok", 120), ("rejected", 0))
        for part, step in (("sum", seconds), ("count", 60))
    ]
    total = PANELS["serving/Where the time goes"]["targets"][0]["expr"]
    check = {
        "expr": re.sub(r"\$\w+", ".*", total.replace("$__rate_interval", "5m")),
        "eval_time": "9m",
        "exp_samples": [{"labels": '{model="m"}', "value": 2}],
    }

    rules = ROOT / "dashboards" / "alerts.yaml"
    run_test(rules, tmp_path, {"input_series": inputs, "promql_expr_test": [check]})


def test_latency_is_as_close_as_the_buckets_allow(recording):
    p50, _, p99 = map(number, ask(recording, "serving/Latency", job="scripted"))

    if recording.native:
        assert (p50, p99) == pytest.approx((0.16, 2.16), rel=0.09)
    else:
        assert 0.1 < p50 <= 0.25 and 1 < p99 <= 2.5


def test_the_burn_rules_record_the_scripted_shares(recording):
    def share(kind):
        rule = RULES[f"model:stallmeter_requests_{kind}:ratio_rate5m"]
        return numbers(over_the_window(recording, rule), "job")["scripted"]

    assert (share("failed"), share("slow")) == pytest.approx((30 / 300, 30 / 270))


def test_the_documented_queries_give_the_scripted_values(recording):
    assert number(over_the_window(recording, LATENCY_OBJECTIVE)) == pytest.approx(240 / 270)

    concurrency = number(over_the_window(recording, MEAN_CONCURRENCY))
    assert_rate_of(recording, "scripted", concurrency, SCRIPTED_SECONDS)
    assert number(recording.query(MEAN_CONCURRENCY.replace("resnet50", "absent"))) == 0
