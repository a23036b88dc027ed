"""The rendered containers, run as local processes with folders for their volumes."""

import contextlib
import itertools
import subprocess
import urllib.error

import pytest
import yaml
from support.metrics import scrape
from support.servers import free_port, get, serving, wait_for
from support.tools import STALLMETER

pytestmark = pytest.mark.slow

FETCHES = "stallmeter_iterator_get_next_duration_seconds_count"
DEVICE_EVENTS = "stallmeter_device_events_total"
TOKEN = "a-token"


class Pod:
    def __init__(self, objects, folder):
        self.spec = objects["Deployment"][0]["spec"]["template"]["spec"]
        self.containers = self.spec.get("initContainers", []) + self.spec["containers"]
        self._folders = {v["name"]: folder / v["name"] for v in self.spec["volumes"]}
        self._versions = itertools.count()
        for path in self._folders.values():
            path.mkdir()
        [port] = [port for each in self.containers for port in each.get("ports", [])]
        self.url = f"http://127.0.0.1:{port['containerPort']}"
        self.project(objects)

    def project(self, objects):
        """Writes the config volume as the kubelet does: a new folder, then one link is swapped."""
        volume = self._folders["stallmeter-config"]
        version = volume / f"..{next(self._versions)}"
        version.mkdir()
        files = dict(objects["ConfigMap"][0]["data"])
        for source in self.spec["volumes"][0]["projected"]["sources"]:
            files |= {item["path"]: TOKEN for item in source.get("secret", {}).get("items", [])}
        for name, text in files.items():
            (version / name).write_text(self._localise(text, self.containers[0]))
            with contextlib.suppress(FileExistsError):
                (volume / name).symlink_to(f"..data/{name}")
        (volume / "..new").symlink_to(version.name)
        (volume / "..new").replace(volume / "..data")

    def start(self, container):
        arguments = [self._localise(each, container) for each in container["args"]]
        environment = {e["name"]: self._localise(e["value"], container) for e in container["env"]}
        return serving([STALLMETER, *arguments], env=environment)

    def total(self, name):
        return scrape(self.url).total(name) or 0

    def _localise(self, text, container):
        for mount in container["volumeMounts"]:
            text = text.replace(mount["mountPath"], str(self._folders[mount["name"]]))
        return text.replace("0.0.0.0:", "127.0.0.1:")


@pytest.fixture
def port():
    return {"port": free_port()}


def test_the_chart_is_for_this_version(chart):
    version = yaml.safe_load(chart.helm("show", "chart").stdout)["appVersion"]

    assert version in subprocess.check_output([STALLMETER, "--version"], text=True).split()


@pytest.mark.parametrize("examples", [[], ["attach"]])
def test_the_config_passes_check_config_with_its_values_intact(chart, tmp_path, examples):
    config = {
        "devices": {"include": "*", "exclude": ["cuda:1"]},
        "diagnosis": {"window": "30s"},
        "push": None,
        "labels": {"team": "no", "run": "010", "note": 'a: "b" {{ c }}'},
        "buckets": {"stallmeter_request_duration_seconds": [0.00001, 0.3, 2]},
        "limits": {"series_per_metric": 1_000_000},
    }
    [config_map] = chart.render(*examples, {"config": config})["ConfigMap"]
    path = tmp_path / "config.yaml"
    path.write_text(config_map["data"]["config.yaml"])

    printed = subprocess.check_output([STALLMETER, "check-config", path], text=True)

    effective = yaml.load(printed, yaml.BaseLoader)
    assert effective["server"]["listen"] == "0.0.0.0:10464"
    assert effective["devices"]["exclude"] == ["gpu:1"]
    assert effective["labels"] == config["labels"]
    assert effective["limits"]["series_per_metric"] == "1000000"
    [bounds] = effective["buckets"].values()
    assert [float(bound) for bound in bounds] == [0.00001, 0.3, 2]


@pytest.mark.parametrize("examples", [[], ["sidecar"]])
def test_the_pod_serves_metrics_and_takes_a_new_filter_as_it_runs(chart, tmp_path, port, examples):
    pod = Pod(chart.render(*examples, port), tmp_path)

    def device_is_ignored():
        before = scrape(pod.url)
        wait_for(lambda: pod.total(FETCHES) >= before.total(FETCHES) + 10, "ten more steps")
        return pod.total(DEVICE_EVENTS) == (before.total(DEVICE_EVENTS) or 0)

    with contextlib.ExitStack() as stack:
        for container in pod.containers:
            stack.enter_context(pod.start(container))
        wait_for(lambda: pod.total(DEVICE_EVENTS), "the demo's device step")
        assert not device_is_ignored()

        pod.project(chart.render(*examples, port, {"config": {"devices": {"exclude": ["*"]}}}))

        wait_for(device_is_ignored, "the new filter")


def test_the_sidecar_is_alive_before_the_workload_and_keeps_its_counts_after(chart, tmp_path, port):
    pod = Pod(chart.render("sidecar", port), tmp_path)
    sidecar, workload = pod.containers

    with pod.start(sidecar):
        assert get(pod.url + sidecar["livenessProbe"]["httpGet"]["path"])
        with pod.start(workload):
            fetches = wait_for(lambda: pod.total(FETCHES), "a fetch")
        assert pod.total(FETCHES) >= fetches


def test_the_endpoint_demands_the_secrets_token(chart, tmp_path, port):
    pod = Pod(chart.render(port, {"tokenSecret": "scrape-token"}), tmp_path)

    with pod.start(pod.containers[0]):
        assert FETCHES in get(f"{pod.url}/metrics", {"Authorization": f"Bearer {TOKEN}"})
        with pytest.raises(urllib.error.HTTPError, match="401"):
            get(f"{pod.url}/metrics")
