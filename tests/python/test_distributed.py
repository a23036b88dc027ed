"""Real two-rank jobs under torchrun."""

import json
from pathlib import Path

import pytest
from python.building import run
from support.metrics import Metrics
from support.servers import free_port, get, serving, wait_for
from support.tools import ROOT

pytestmark = pytest.mark.slow


def torchrun(python):
    address = ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    return [python, "-m", "torch.distributed.run", "--nproc-per-node=2", *address]


def test_each_rank_sees_the_same_samples_with_and_without_us(with_torch):
    run([*torchrun(with_torch), Path(__file__).parent / "programs" / "sharding.py"])
    ranks = [json.loads(Path(f"rank{rank}.json").read_text()) for rank in "01"]
    metrics = Metrics(Path("scrape.txt").read_text())
    assert len(ranks[0]) == 6
    for job in ranks[0]:
        for rank, results in enumerate(ranks):
            without, watched = results[job]
            assert watched == without, job
            labels = {"iterator": job, "rank": str(rank)}
            assert metrics.total("stallmeter_iterator_fetched_bytes_total", **labels) == 16 * 8, job
        assert sorted(ranks[0][job][1] + ranks[1][job][1]) == sorted([*range(16)] * 2), job


def test_stallmeter_run_names_the_rank_with_the_slow_loader(with_torch):
    command = with_torch.with_name("stallmeter")
    Path("quick.yaml").write_text("diagnosis: {window: 3s}")
    job = [
        *torchrun(with_torch),
        ROOT / "examples/python/train.py",
        "--slow-rank=1",
        "--epochs=200",
    ]
    with serving([command, "run", "--config=quick.yaml", "--", *job]) as process:

        def stragglers():
            assert process.poll() is None
            findings = json.loads(get(process.url + "/diagnosis"))["findings"]
            return [(f["subject"], f["rank"], f["verdict"]) for f in findings if f["straggler"]]

        expected = [("iterator/train", "1", "input_bound")]
        wait_for(lambda: stragglers() == expected, "rank 1 to be named", seconds=180)
        assert "rank 1" in run([command, "diagnose", process.url])
