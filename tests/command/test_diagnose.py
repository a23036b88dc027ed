"""`stallmeter diagnose`, on profiles and on the running demo."""

import csv
import json
import os
import subprocess

import pytest
from support.hosts import command
from support.metrics import scrape
from support.servers import wait_for
from support.tools import STALLMETER, shared


def diagnose(*arguments):
    return subprocess.run(
        [STALLMETER, "diagnose", *arguments], capture_output=True, text=True, timeout=60
    )


def report(*arguments):
    done = diagnose("--json", *arguments)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def failure(*arguments):
    done = diagnose(*arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    return done.stderr


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_names_the_slow_op_of_simulated_pipelines():
    cases = shared("cases/pipelines")
    right = 0
    for case in rows(cases / "expected.csv"):
        found = report(cases / case["file"])
        right += found["slow_op_id"] == int(case["slow_op_id"])
        root = found["findings"][0]["ops"][-1]["id"]
        assert found["verdict"] == ("ok" if found["slow_op_id"] == root else "input_bound")
    assert right >= 98


@pytest.mark.parametrize(("number", "named"), [(0, {4}), (1, {1}), (2, {0}), (3, {2, 3})])
def test_agrees_with_mindinsight(tmp_path, number, named):
    ops = []
    for row in rows(shared(f"cases/mindspore/summary_{number}.csv")):
        op = {"op_id": int(row["op_id"]), "op_type": row["op_type"]}
        op["children"] = json.loads(row["children_id"] or "null")
        if sizes := row["output_queue_size"]:
            queue = {"size": json.loads(sizes), "length": int(row["output_queue_length"])}
            op["metrics"] = {"output_queue": queue}
        ops.append(op)
    (tmp_path / "p.json").write_text(json.dumps({"op_info": ops}))
    found = report(tmp_path / "p.json")
    assert found["slow_op_id"] in named
    assert found["verdict"] == ("ok" if named == {0} else "input_bound")
    assert named == {0} or all(f"(op {op})" in found["text"] for op in named)


@pytest.mark.parametrize("name", ["job1", "job2", "image_folder"])
def test_mindspores_short_profiles_are_read_and_not_guessed_at(name):
    found = report(shared(f"cases/mindspore/{name}.json"))
    assert (found["verdict"], found["slow_op_id"]) == ("unknown", None)
    means = {op["id"]: op["mean_size"] for op in found["findings"][0]["ops"] if op["capacity"]}
    expected = dict.fromkeys((1, 2, 3), 20)
    if name == "image_folder":
        summary = rows(shared("cases/mindspore/image_folder_summary.csv"))
        expected = {int(r["op_id"]): float(r["output_queue_average_size"]) for r in summary}
    assert means == pytest.approx(expected)


def test_a_bad_file_gets_its_fault(tmp_path):
    path = tmp_path / "p.json"
    assert f"{path}: No such file" in failure(path)
    path.write_text('{"op_info": [{"op_id"')
    assert f"{path}: it is truncated" in failure(path)
    os.truncate(path, 1 << 30)
    assert "over 64 MiB" in failure(path)


@pytest.mark.slow  # Which also keeps it from the sanitizers, whose own memory passes its limit.
def test_a_large_profile_takes_memory_in_proportion(tmp_path):
    queue = {"length": 8, "size": [8] * 8_000_000}
    op = {"op_id": 0, "op_type": "read", "metrics": {"output_queue": queue}}
    path = tmp_path / "p.json"
    path.write_text(json.dumps({"op_info": [op]}))
    limit = f"--data={8 * path.stat().st_size}"
    assert subprocess.check_output(["prlimit", limit, STALLMETER, "diagnose", path]).startswith(
        b"pipeline/p: ok"
    )


@pytest.fixture
def data(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "file").write_bytes(bytes(20 << 20))
    return tmp_path / "data"


@pytest.mark.parametrize(
    ("stage", "verdict", "op"),
    [
        ("read", "input_bound", "read"),
        ("compress", "input_bound", "compress"),
        ("batch", "input_bound", "batch"),
        ("host", "host_bound", "train"),
        ("device", "device_bound", "train"),
    ],
)
def test_finds_the_demos_slow_stage_in_every_place(data, stage, verdict, op):
    def agree():
        found = report(demo.url)
        metrics = scrape(demo.url)
        return (
            [(f["verdict"], f["slow_op_type"]) for f in found["findings"]] == [(verdict, op)] * 2
            and metrics.total("stallmeter_verdict", verdict=verdict) == 2
            and [s.labels["op_type"] for s in metrics.matching("stallmeter_slow_op")]
            == ([op] if verdict == "input_bound" else [])
            and diagnose(f"{demo.address}/metrics").stdout.startswith(f"iterator/demo: {verdict}\n")
        )

    with command("demo", data, "--slow", stage) as demo:
        wait_for(agree, verdict)


def test_gives_the_bearer_token(data, tmp_path):
    token, config = tmp_path / "token", tmp_path / "config.yaml"
    token.write_text("secret\n")
    config.write_text(f"server: {{bearer_token_file: {token}}}\n")
    with command("demo", data, "--config", config) as demo:
        assert "--bearer-token-file" in failure(demo.url)
        assert report(demo.url, "--bearer-token-file", token)["subject"] == "iterator/demo"
    assert "cannot connect" in failure(demo.url)


def test_run_ends_with_the_diagnosis_of_a_job_that_has_gone(data):
    job = [STALLMETER, "demo", data, "--slow", "batch", "--duration", "3s"]
    with command("run", "--", *job, stderr=subprocess.PIPE, env={**os.environ, "RANK": "3"}) as run:
        text = run.stderr.read()
    assert text.startswith("iterator/demo, rank 3: input_bound\n")
    assert "The slow op is batch (op 2)" in text
    assert "Advice: batch has 1 worker; with " in text


def test_the_demo_rests_on_an_empty_folder(tmp_path):
    with command("demo", tmp_path) as demo:
        calls = wait_for(lambda: report(demo.url)["findings"][0]["per_second"], "a rate")
    assert calls < 20
