"""Helm, and a real API server on etcd. It has no kubelet, so no pod ever runs."""

import itertools
import json
import os
import secrets
import subprocess
from pathlib import Path

import pytest
import yaml
from support.servers import daemon, free_port, running, wait_for
from support.tools import ROOT, shared, tool

CHART = ROOT / "helm" / "stallmeter"


def run(program, *arguments, text=None):
    command = [tool(program, "kubernetes"), *map(str, arguments)]
    return subprocess.run(command, input=text, capture_output=True, text=True, timeout=120)


def output(result):
    assert result.returncode == 0, result.stderr
    return result.stdout


class Chart:
    """Values are a list of dicts and of names of the chart's examples; later ones win."""

    def __init__(self, folder):
        self._files = (folder / f"values-{number}.json" for number in itertools.count())

    def arguments(self, values):
        arguments = [CHART]
        for each in values:
            if isinstance(each, str):
                path = CHART / "examples" / f"{each}.yaml"
            else:
                path = next(self._files)
                path.write_text(json.dumps(each))
            arguments += ["--values", path]
        return arguments

    def helm(self, *command, values=()):
        return run("helm", *command, *self.arguments(values))

    def render(self, *values):
        """The objects of the release "job" in the namespace "ml", by kind."""
        result = self.helm("template", "--namespace=ml", "job", values=values)
        objects = {}
        for each in filter(None, yaml.safe_load_all(output(result))):
            objects.setdefault(each["kind"], []).append(each)
        return objects


class Namespace:
    """Enforces the "restricted" Pod Security level, and takes every warning for an error."""

    def __init__(self, kubeconfig, name, chart):
        self.kubeconfig, self.name, self._chart = kubeconfig, name, chart
        self._where = [f"--kubeconfig={kubeconfig}", f"--namespace={name}"]
        levels = {
            f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")
        }
        metadata = {"name": name, "labels": levels}
        self.create({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})

    def try_kubectl(self, *arguments, text=None):
        cache = f"--cache-dir={self.kubeconfig.parent / 'cache'}"
        return run("kubectl", *self._where, cache, "--warnings-as-errors", *arguments, text=text)

    def kubectl(self, *arguments, text=None):
        return output(self.try_kubectl(*arguments, text=text))

    def create(self, manifest):
        self.kubectl("create", "--validate=strict", "-f-", text=json.dumps(manifest))

    def find(self, kind, labels=None):
        selector = ",".join(f"{key}={value}" for key, value in (labels or {}).items())
        return json.loads(self.kubectl("get", kind, f"--selector={selector}", "-ojson"))["items"]

    def validate(self, values):
        """Helm passes what the server only warns of, so kubectl judges a twin of the release."""
        manifests = output(self._chart.helm("template", *self._where, "twin", values=values))
        strict = ["--dry-run=server", "--validate=strict"]
        return self.try_kubectl("create", *strict, "-f-", text=manifests)

    def paste(self, script):
        """Runs commands in a shell at the checkout's root, as a user would."""
        environment = {
            "HOME": str(self.kubeconfig.parent),
            "KUBECONFIG": str(self.kubeconfig),
            "HELM_NAMESPACE": self.name,
            "PATH": f"{Path(tool('helm', 'kubernetes')).parent}:{os.defpath}",
        }
        options = {"cwd": ROOT, "env": environment, "capture_output": True, "text": True}
        result = subprocess.run(["sh", "-ec", script], **options)
        assert "warn" not in result.stderr.lower(), result.stderr
        return output(result)

    def try_helm(self, verb, values):
        return self._chart.helm(verb, *self._where, "job", values=values)

    def helm(self, verb, values):
        """Installs or upgrades the release "job", and returns what Helm prints."""
        output(self.validate(values))
        result = self.try_helm(verb, values)
        assert "warn" not in result.stderr.lower(), result.stderr
        return output(result)


@pytest.fixture
def chart(tmp_path):
    return Chart(tmp_path)


def write_kubeconfig(folder, url, token):
    cluster = {"server": url, "certificate-authority": str(folder / "certs" / "apiserver.crt")}
    config = {
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    path = folder / "kubeconfig"
    path.write_text(json.dumps({"apiVersion": "v1", "kind": "Config", **config}))
    path.chmod(0o600)
    return path


@pytest.fixture(scope="session")
def etcd(tmp_path_factory):
    address, peer = f"127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}"
    command = [
        tool("etcd", "kubernetes"),
        f"--data-dir={tmp_path_factory.mktemp('etcd')}",
        "--unsafe-no-fsync",
        f"--listen-client-urls=http://{address}",
        f"--advertise-client-urls=http://{address}",
        f"--listen-peer-urls={peer}",
        f"--initial-advertise-peer-urls={peer}",
        f"--initial-cluster=default={peer}",
    ]
    with daemon(command, address, "/health") as url:
        yield url


@pytest.fixture(scope="session")
def kubeconfig(etcd, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kubernetes")
    port, token, key = free_port(), secrets.token_hex(), folder / "accounts.key"
    url = f"https://127.0.0.1:{port}"
    subprocess.run([tool("openssl"), "genrsa", "-out", key, "2048"], check=True)
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    command = [
        tool("kube-apiserver", "kubernetes"),
        f"--etcd-servers={etcd}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        f"--secure-port={port}",
        "--endpoint-reconciler-type=none",
        f"--cert-dir={folder / 'certs'}",
        f"--token-auth-file={folder / 'tokens.csv'}",
        "--authorization-mode=RBAC",
        f"--service-account-key-file={key}",
        f"--service-account-signing-key-file={key}",
        f"--service-account-issuer={url}",
        "--service-cluster-ip-range=10.0.0.0/24",
        "--disable-admission-plugins=ServiceAccount",
    ]
    path = write_kubeconfig(folder, url, token)
    with (folder / "log").open("w") as log, running(command, stdout=log, stderr=log):
        ask = ("kubectl", f"--kubeconfig={path}", "get", "--raw=/readyz")
        wait_for(lambda: run(*ask).returncode == 0, "kube-apiserver", seconds=180)
        yield path


@pytest.fixture(scope="session")
def operator_crds(kubeconfig):
    kubectl = ("kubectl", f"--kubeconfig={kubeconfig}", f"--cache-dir={kubeconfig.parent / 'crds'}")
    output(run(*kubectl, "apply", "--server-side", "-f", shared("crds")))
    output(run(*kubectl, "wait", "--for=condition=Established", "crd", "--all"))


@pytest.fixture
def namespace(kubeconfig, chart):
    return Namespace(kubeconfig, f"test-{secrets.token_hex(4)}", chart)
