"""One wheel, and the environments that it is installed in. Each fixture gives a Python."""

import contextlib
import os
import subprocess

import pytest
from python.building import build_wheel, install
from python.ranks import PROGRAMS
from support.servers import free_port, pushgateway, serving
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


@pytest.fixture
def start_rank(bare):
    with contextlib.ExitStack() as stack:

        def start(*arguments, through=(), **variables):
            command = [*through, bare, PROGRAMS / "rank.py", *arguments]
            options = {"stdin": subprocess.PIPE, "env": {**os.environ, **variables}}
            return stack.enter_context(serving(command, **options))

        yield start


@pytest.fixture
def gateway(tmp_path, monkeypatch):
    with pushgateway() as url:
        (tmp_path / "push.yaml").write_text(f"push: {{url: '{url}', interval: 1h}}")
        monkeypatch.setenv("STALLMETER_CONFIG", str(tmp_path / "push.yaml"))
        yield url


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
