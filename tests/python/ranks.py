"""For the tests that run programs/rank.py."""

from pathlib import Path

from support.metrics import scrape

PROGRAMS = Path(__file__).parent / "programs"
TORCHRUN = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "29500", "WORLD_SIZE": "2"}
SRUN = {"SLURM_JOB_ID": "1", "SLURM_STEP_ID": "0"}


def finish(process):
    process.stdin.close()
    assert process.wait(60) == 0


def steps(url):
    """By rank. A series that a process has taken to another store stays behind at 0."""
    samples = scrape(url).matching("steps_total")
    return {sample.labels.get("rank"): sample.value for sample in samples if sample.value}
