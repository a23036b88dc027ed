"""The dashboards as files: current, valid for Grafana, and fit for provisioning."""

import copy
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from dashboards.boards import BOARDS, FILES, PANELS
from support.tools import ROOT, tool

# Grafana's schema takes any string or key for these.
UNITS = {
    "none",
    "short",
    "s",
    "percent",
    "percentunit",
    "ops",
    "reqps",
    "Bps",
    "mbytes",
    "watt",
    "celsius",
}
TARGET_KEYS = {
    "refId",
    "datasource",
    "expr",
    "legendFormat",
    "format",
    "instant",
    "range",
    "exemplar",
}
GRAFANA_VARIABLES = {"__rate_interval", "__range", "__all", "__url_time_range", "__value"}


def test_the_committed_files_are_what_the_source_writes(tmp_path):
    generator = ROOT / "dashboards" / "source" / "generate.py"
    subprocess.run([sys.executable, generator, "--root", tmp_path], check=True)

    written = {path.relative_to(tmp_path) for path in tmp_path.rglob("*.*")}
    assert {path.relative_to(ROOT) for path in FILES} < written
    stale = [p for p in written if (tmp_path / p).read_text() != (ROOT / p).read_text()]
    assert not stale, f"run {generator}"


def test_there_are_four_dashboards_and_their_links_lead_to_them():
    assert set(BOARDS) == {"overview", "input-pipeline", "serving", "devices"}
    linked = set(re.findall(r'"/d/([\w-]+)\?', json.dumps(BOARDS)))
    assert linked | {"stallmeter-overview"} == {board["uid"] for board in BOARDS.values()}
    for board in BOARDS.values():
        assert board["links"][0]["tags"] == board["tags"]


@pytest.mark.parametrize("name", BOARDS)
def test_a_provisioned_dashboard_leaves_nothing_unresolved(name):
    board = BOARDS[name]
    defined = [variable["name"] for variable in board["templating"]["list"]]
    used = set(re.findall(r"\$\{?([A-Za-z_]\w*)", json.dumps(board)))

    assert defined[:3] == ["datasource", "job", "instance"]
    assert used - GRAFANA_VARIABLES == set(defined)
    assert "id" not in board
    assert re.fullmatch(r"[\w-]{1,40}", board["uid"])


def test_panels_are_described_and_follow_the_variables():
    for name, panel in PANELS.items():
        assert panel["description"].endswith("."), name
        assert panel["fieldConfig"]["defaults"]["unit"] in UNITS, name
        for target in panel["targets"]:
            assert set(target) <= TARGET_KEYS, name
            assert target["datasource"] == panel["datasource"], name
            assert target["datasource"]["uid"] == "${datasource}", name
            for matchers in re.findall(r"stallmeter_\w+(\{.*?\})?", target["expr"]):
                assert matchers.startswith('{job=~"$job", instance=~"$instance"'), name


@pytest.fixture(scope="module")
def schema_problems(tmp_path_factory):
    folder = tmp_path_factory.mktemp("grafana") / "schema"
    shutil.copytree(Path(__file__).parent / "schema", folder)
    install = [tool("npm"), "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline"]
    subprocess.run(install, cwd=folder, check=True)

    def check(files):
        return json.loads(subprocess.check_output([tool("node"), folder / "validate.js", *files]))

    return check


@pytest.mark.slow
def test_the_dashboards_pass_grafanas_schema(schema_problems):
    assert schema_problems(FILES) == {str(path): [] for path in FILES}


@pytest.mark.slow
def test_the_schema_notices_mistakes_at_each_depth(schema_problems, tmp_path):
    panel = copy.deepcopy(PANELS["serving/Latency"])
    panel["descripton"] = "misspelt"
    panel["options"]["legend"]["placement"] = "nowhere"
    panel["fieldConfig"]["defaults"]["custom"]["fillOpacity"] = "some"
    path = tmp_path / "wrong.json"
    path.write_text(json.dumps({**BOARDS["serving"], "panels": [panel]}))

    report = "\n".join(schema_problems([path])[str(path)])

    assert all(key in report for key in ("descripton", "placement", "fillOpacity"))
