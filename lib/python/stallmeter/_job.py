"""What only Python can tell the library about the job, and do for it.

The library picks its store at first use, so prepare() comes before each use that may be the first.
"""

import operator
import os
import sys
from typing import Any

from stallmeter import _native


def prepare() -> None:
    """Joins the job if this process has not, and brings its rank and environment up to date."""
    if variables := _native.join_job(_rank_in_group(), _number_from_spawn()):
        os.environ.update(variables)


def set_rank(rank: int) -> None:
    """Labels what this process records from now on, in place of the rank that was detected."""
    if operator.index(rank) < 0:
        raise ValueError(f"rank is {rank}, and cannot be negative")
    _native.set_rank(rank)
    prepare()


def is_interactive() -> bool:
    """Whether this is a prompt or a notebook, which does nothing for as long as its user likes."""
    ipython = sys.modules.get("IPython")
    in_ipython = ipython and hasattr(ipython, "get_ipython") and ipython.get_ipython()
    return bool(hasattr(sys, "ps1") or sys.flags.interactive or in_ipython)


def _rank_in_group() -> int | None:
    distributed = sys.modules.get("torch.distributed")
    if distributed and hasattr(distributed, "get_rank") and distributed.is_initialized():
        return int(distributed.get_rank())
    return None


def _own_process() -> dict[str, Any]:
    multiprocessing = sys.modules.get("multiprocessing.process")
    return vars(multiprocessing.current_process()) if multiprocessing else {}


def _is_run_by(*modules: str) -> bool:
    return getattr(_own_process().get("_target"), "__module__", "") in modules


def is_in_pool() -> bool:
    return _is_run_by("multiprocessing.pool", "concurrent.futures.process")


def _number_from_spawn() -> int | None:
    """mp.spawn tells a rank its number only as an argument."""
    index = _own_process()["_args"][1] if _is_run_by("torch.multiprocessing.spawn") else None
    return index if isinstance(index, int) else None
