"""One wheel, and the environments that it is installed in. Each fixture gives a Python."""

import os

import pytest
from python.building import build_wheel, install
from support.servers import free_port
from support.tools import ROOT


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    return build_wheel(tmp_path_factory.mktemp("wheel"))


@pytest.fixture(scope="session")
def bare(wheel, tmp_path_factory):
    return install(wheel, tmp_path_factory.mktemp("bare"), "torch", bare=True)


@pytest.fixture(scope="session")
def with_torch(wheel, tmp_path_factory):
    return install(wheel, tmp_path_factory.mktemp("torch"), "torch")


@pytest.fixture(scope="session")
def with_tensorflow(wheel, tmp_path_factory):
    return install(wheel, tmp_path_factory.mktemp("tensorflow"), "tensorflow")


@pytest.fixture(autouse=True)
def outside_the_checkout(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("STALLMETER_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("STALLMETER_LISTEN", f"127.0.0.1:{free_port()}")
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"))
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setenv("TF_CPP_MIN_LOG_LEVEL", "2")
