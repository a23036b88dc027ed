"""The chart against a real API server."""

import re

import pytest
import yaml
from support.tools import ROOT

pytestmark = pytest.mark.slow

SERVICE_MONITOR = {"scrape": {"method": "serviceMonitor"}, "alerts": {"enabled": True}}
OWN_WORKLOAD = {
    "port": 9500,
    "tokenSecret": "scrape-token",
    "imagePullSecrets": [{"name": "registry"}],
    "workload": {
        "replicas": 3,
        "image": "localhost/server:1",
        "command": ["model_server"],
        "args": ["--port", "8000"],
        "env": [{"name": "MODEL", "value": "resnet"}],
        "ports": [{"name": "http", "containerPort": 8000}],
        "resources": {"limits": {"nvidia.com/gpu": 1}},
        "readinessProbe": {"tcpSocket": {"port": "http"}},
        "volumes": [{"name": "scratch", "emptyDir": {}}],
        "volumeMounts": [{"name": "scratch", "mountPath": "/tmp"}],
        "podLabels": {"team": "vision", "app.kubernetes.io/name": "not-the-selector"},
        "podAnnotations": {"owner": "vision"},
        "serviceAccountName": "server",
        "nodeSelector": {"pool": "gpu"},
        "tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists"}],
    },
}
SCENARIOS = {
    "demo": [],
    "sidecar": ["sidecar"],
    "attach": ["attach", {"dashboards": {"enabled": True}}],
    "own-workload": [OWN_WORKLOAD],
    "demo-operator": ["kube-prometheus-stack"],
    "attach-operator": ["attach", "kube-prometheus-stack"],
    "attach-service-operator": ["attach", SERVICE_MONITOR, {"tokenSecret": "scrape-token"}],
    "own-sidecar-service-operator": [OWN_WORKLOAD, "sidecar", SERVICE_MONITOR],
}
# What the chart's attach example assumes that the user has.
MODEL_SERVER = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: model-server}
spec:
  selector: {matchLabels: {app: model-server}}
  template:
    metadata: {labels: {app: model-server}}
    spec:
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: server
          image: localhost/server:1
          env: [{name: MODEL, value: resnet}]
          ports: [{name: metrics, containerPort: 8000}]
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
"""


def create_and_patch_model_server(namespace, notes):
    namespace.create(yaml.safe_load(MODEL_SERVER))
    namespace.paste(re.search(r"^kubectl [^\n]* patch .*?^'$", notes, re.MULTILINE | re.DOTALL)[0])


def pod_template(namespace):
    [deployment] = namespace.find("deployment")
    return deployment["spec"]["template"]


def create_pods(namespace):
    """Does the Deployment controller's part, and adds a pod that no selector should match."""
    template = pod_template(namespace)
    for metadata in ({**template["metadata"], "name": "watched"}, {"name": "bystander"}):
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}
        namespace.create(pod)


def container_ports(pod):
    containers = pod["spec"]["containers"] + pod["spec"].get("initContainers", [])
    return {p["name"]: p["containerPort"] for c in containers for p in c.get("ports", [])}


def scraped_through_annotations(namespace):
    pods = [(pod, pod["metadata"].get("annotations", {})) for pod in namespace.find("pod")]
    return [
        (pod["metadata"]["name"], int(notes["prometheus.io/port"]))
        for pod, notes in pods
        if notes.get("prometheus.io/scrape") == "true"
    ]


def selected(namespace, labels, port_name):
    pods = namespace.find("pod", labels)
    return [(pod["metadata"]["name"], container_ports(pod)[port_name]) for pod in pods]


def scraped_through_monitors(namespace):
    targets = []
    for monitor in namespace.find("podmonitor"):
        [endpoint] = monitor["spec"]["podMetricsEndpoints"]
        targets += selected(namespace, monitor["spec"]["selector"]["matchLabels"], endpoint["port"])
    for monitor in namespace.find("servicemonitor"):
        [endpoint] = monitor["spec"]["endpoints"]
        [service] = namespace.find("service", monitor["spec"]["selector"]["matchLabels"])
        [port] = [p for p in service["spec"]["ports"] if p["name"] == endpoint["port"]]
        targets += selected(namespace, service["spec"]["selector"], port["targetPort"])
    return targets


def mounted_config(namespace):
    [volume] = [v for v in pod_template(namespace)["spec"]["volumes"] if "projected" in v]
    name = volume["projected"]["sources"][0]["configMap"]["name"]
    data = yaml.safe_load(namespace.kubectl("get", "configmap", name, "-oyaml"))["data"]
    return yaml.safe_load(data["config.yaml"])


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_installs_finds_its_pods_and_upgrades(scenario, namespace, request):
    values, with_operator = SCENARIOS[scenario], scenario.endswith("operator")
    if with_operator:
        request.getfixturevalue("operator_crds")

    notes = namespace.helm("install", values)
    if "attach" in values:
        create_and_patch_model_server(namespace, notes)
        [server] = pod_template(namespace)["spec"]["containers"]
        assert {each["name"] for each in server["env"]} == {"MODEL", "STALLMETER_CONFIG"}

    create_pods(namespace)
    targets = scraped_through_annotations(namespace)
    if with_operator:
        targets += scraped_through_monitors(namespace)
    host, port = mounted_config(namespace)["server"]["listen"].split(":")
    assert (host, targets) == ("0.0.0.0", [("watched", int(port))])

    before = pod_template(namespace)
    namespace.helm("upgrade", [*values, {"config": {"devices": {"exclude": ["gpu:1"]}}}])
    assert mounted_config(namespace)["devices"]["exclude"] == ["gpu:1"]
    assert pod_template(namespace) == before, "a new filter must not restart the pods"


def test_the_guides_helm_commands_work_as_written(namespace):
    guide = (ROOT / "docs" / "kubernetes.md").read_text().replace("\\\n", "")
    attach, demo, new_filter = re.findall(r"^helm .*", guide, re.MULTILINE)

    create_and_patch_model_server(namespace, namespace.paste(attach))
    namespace.paste(new_filter)
    assert mounted_config(namespace)["devices"]["exclude"] == ["gpu:1"]

    namespace.paste(demo)
    assert namespace.kubectl("get", "deployment/demo-stallmeter")


def test_upgrades_from_the_embedded_endpoint_to_the_sidecar(namespace):
    namespace.helm("install", [])
    namespace.helm("upgrade", ["sidecar"])

    spec = pod_template(namespace)["spec"]
    assert "ports" not in spec["containers"][0]
    assert spec["initContainers"][0]["ports"][0]["name"] == "stallmeter"


@pytest.mark.parametrize(
    ("workload", "complaint"),
    [
        ({"securityContext": {"allowPrivilegeEscalation": True}}, "PodSecurity"),
        ({"readinessProbe": {"tcpSockett": {"port": 1}}}, "tcpSockett"),
    ],
)
def test_the_server_notices_an_unsafe_pod_and_a_misspelt_field(namespace, workload, complaint):
    result = namespace.validate([{"workload": workload}])

    assert result.returncode != 0
    assert complaint in result.stderr


@pytest.mark.parametrize(
    ("values", "key"),
    [
        ({"prot": 1}, "prot"),
        ({"port": 70000}, "port"),
        ({"mode": "sidecar"}, "mode"),
        ({"mode": "attach"}, "podLabels"),
        ({"attach": {"owner": "deployment/x; rm"}}, "owner"),
        ({"workload": {"exporter": "both"}}, "exporter"),
        ({"scrape": {"interval": "often"}}, "interval"),
        ({"config": {"devices": {"exlcude": ["gpu:1"]}}}, "exlcude"),
        ({"config": {"devices": {"exclude": ["gpu 1"]}}}, "exclude"),
        ({"config": {"diagnosis": {"window": 60}}}, "window"),
        ({"config": {"labels": {"__team": "a"}}}, "__team"),
        ({"config": {"server": {"listen": "127.0.0.1:1"}}}, "config.server.listen"),
        ({"alerts": {"enabled": True}}, "alerts.job"),
        ({"alerts": {"disabled": ["StallmeterStaled"]}}, "disabled"),
        ({"alerts": {"errorObjective": 99.9}}, "errorObjective"),
        ({"alerts": {"enabled": True, "job": "a", "latencySeconds": 0.3}}, "alerts.latencySeconds"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_wrong_value_fails_the_install_with_its_key(namespace, values, key):
    result = namespace.try_helm("install", [values])

    assert result.returncode != 0
    assert key in result.stderr.partition("Error:")[2]
