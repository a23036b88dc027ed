"""Runs each file of suites/ by the pytest of the environment that has its framework."""

import shutil
from pathlib import Path

import pytest
from python.building import run

pytestmark = pytest.mark.slow

SUITES = Path(__file__).parent / "suites"


def run_suite(python, name):
    run([python, "-m", "pytest", "-q", "-x", SUITES / f"{name}_cases.py"])


@pytest.mark.parametrize("name", ["metrics", "instruments", "watch", "torch"])
def test_with_torch(with_torch, name):
    run_suite(with_torch, name)


def test_with_tensorflow(with_tensorflow):
    run_suite(with_tensorflow, "tensorflow")


def test_with_cuda(with_torch):
    probe = "import torch; print(torch.cuda.is_available())"
    if not shutil.which("nvidia-smi") or "True" not in run([with_torch, "-c", probe]):
        pytest.skip("needs a GPU, and a PyTorch with CUDA")
    run_suite(with_torch, "cuda")
