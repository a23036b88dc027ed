"""Which store this process records in, and as which rank.

The library picks its store at first use, so prepare() comes before each use that may be the first.
The store is the first of these:

1. The one that STALLMETER_STORE names. A process sets it for its children once it has a store.
2. That of its family: a program with its forked children and multiprocessing workers. This finds
   siblings whose parent has no store yet, as under mp.spawn.
3. That of the other ranks that its launcher started.
4. A new one.
"""

import atexit
import contextlib
import operator
import os
import re
import sys
import threading
from collections.abc import Callable
from pathlib import Path

from stallmeter import _board, _native
from stallmeter._log import warn_once

_STORE = "STALLMETER_STORE"
_RANK_FOR_WORKERS = "STALLMETER_WORKER_RANK"
# The variables that tell one launch from another. The last of each group marks that launcher.
_LAUNCHERS = (
    ("TORCHELASTIC_RUN_ID", "MASTER_ADDR", "MASTER_PORT"),
    ("PMIX_NAMESPACE",),
    ("OMPI_MCA_ess_base_jobid",),
    ("SLURM_JOB_ID", "SLURM_STEP_ID"),
)
_DESCRIPTOR_PATH = re.compile(r"/proc/\d+/fd/\d+")
_WORKER_COMMAND = re.compile(rb"\0-c\0[^\0]*from multiprocessing\.(spawn|forkserver) import ")


def _parent_and_start(pid: int) -> tuple[int, int]:
    fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    return int(fields[1]), int(fields[19])


def _head_of_family() -> tuple[int, int, int]:
    """The pid, parent and start time of the nearest process that is no worker of its parent."""
    head = (os.getpid(), os.getppid(), 0)
    with contextlib.suppress(OSError):
        pid = head[0]
        while pid > 0:
            head = (pid, *_parent_and_start(pid))
            command, parents = (Path(f"/proc/{p}/cmdline").read_bytes() for p in head[:2])
            if command != parents and not _WORKER_COMMAND.search(command):
                break
            pid = head[1]
    return head


# Found at import, since a process may later change its title or lose its parent.
_HEAD, _HEADS_PARENT, _HEADS_START = _head_of_family()
_RANK_AT_IMPORT = os.environ.get("RANK")

_lock = threading.Lock()
_joined = False
_rank_is_fixed = False
_rank_in_group: int | None = None  # Still true once the process group is destroyed.
on_new_rank: list[Callable[[], None]] = []
_notices = contextlib.ExitStack()
atexit.register(_notices.close)


def _renew_lock() -> None:
    global _lock
    _lock = threading.Lock()


os.register_at_fork(after_in_child=_renew_lock)


def prepare() -> None:
    """Joins the job's store if this process has not, and brings its rank up to date."""
    global _joined
    if not _joined:
        with _lock:
            if not _joined:
                _join()
                _joined = True
    if not _rank_is_fixed and (rank := _find_rank()) is not None:
        _use_rank(rank)


def store_identity() -> object:
    """Equal in the processes that share this one's store, and in no others."""
    try:
        status = os.stat(_native.store_path())
    except OSError:
        return os.getpid()
    return status.st_dev, status.st_ino


def push_store_as(instance: str) -> None:
    """Names the store's pushes, unless `stallmeter run` has."""
    os.environ[_STORE] = _native.store_path()  # A forked child has its parent's path.
    os.environ.setdefault(_native.STORE_INSTANCE_VARIABLE, instance)


def set_rank(rank: int) -> None:
    """Labels what this process records from now on, in place of the rank that was detected."""
    global _rank_is_fixed
    if operator.index(rank) < 0:
        raise ValueError(f"rank is {rank}, and cannot be negative")
    prepare()
    _use_rank(rank)
    _rank_is_fixed = True


def _join() -> None:
    rank = _native.launcher_rank()
    rank_tag = _board.digest(rank, 6) if rank else ""
    family = ("family", _HEAD, _HEADS_START)
    launch = _launch(has_rank=bool(rank))
    topics = [family, launch] if launch else [family]
    with contextlib.ExitStack() as locks:
        for topic in topics:
            locks.enter_context(_board.lock(topic))
        named = _use_named_store()
        if not os.environ.get(_STORE):
            os.environ.pop(_native.STORE_INSTANCE_VARIABLE, None)  # It was another store's.
        if not named:
            notices = _board.read(family)
            if launch and not notices:
                notices = _board.read(launch)
                # A launch that has this rank already is another job with the same variables.
                if rank and any(notice.startswith(rank_tag) for notice in notices):
                    notices = []
            for text in notices:
                if _use_anonymous_store(text.partition(":")[2], os.geteuid()):
                    break
        if os.getpid() == _HEAD:
            os.environ.pop(_RANK_FOR_WORKERS, None)  # It was meant for another family.
        path = _native.store_path()
        os.environ.setdefault(_STORE, path)
        if _DESCRIPTOR_PATH.fullmatch(path):
            for topic in topics:
                if notice := _board.post(topic, f"{rank_tag}:{path}"):
                    _notices.enter_context(notice)


def _launch(*, has_rank: bool) -> tuple[object, ...] | None:
    """What the ranks of this launch have in common, or None if this process is no rank."""
    # Lightning starts its ranks without a RANK.
    if not has_rank and not {"WORLD_SIZE", "MASTER_PORT"} <= os.environ.keys():
        return None
    for variables in _LAUNCHERS:
        if variables[-1] in os.environ:
            return ("launch", *map(os.environ.get, variables))
    return ("children of", _HEADS_PARENT)


def _use_named_store() -> bool:
    path = os.environ.get(_STORE)
    if path is None:
        return False
    if not _DESCRIPTOR_PATH.fullmatch(path) or _use_anonymous_store(path, None):
        return True
    warn_once(f"the process that held the store {path} has gone; this one has a new store")
    del os.environ[_STORE]
    return False


def _use_anonymous_store(path: str, owner: int | None) -> bool:
    """Holds the store open for good, so that our children find it after its maker has gone."""
    try:
        if not _DESCRIPTOR_PATH.fullmatch(path):
            return False
        if not os.readlink(path).startswith("/memfd:stallmeter "):
            return False
        if owner not in (None, os.stat(path).st_uid):
            return False
        descriptor = os.open(path, os.O_RDONLY)
    except OSError:
        return False
    os.environ[_STORE] = f"/proc/{os.getpid()}/fd/{descriptor}"
    return True


def _find_rank() -> int | None:
    """The rank, where Python knows better than the variables that the library read."""
    global _rank_in_group
    distributed = sys.modules.get("torch.distributed")
    if distributed and hasattr(distributed, "get_rank") and distributed.is_initialized():
        _rank_in_group = int(distributed.get_rank())
    if _rank_in_group is not None:
        return _rank_in_group
    if (rank := os.environ.get("RANK", "")) != _RANK_AT_IMPORT and rank.isdecimal():
        return int(rank)
    if multiprocessing := sys.modules.get("multiprocessing.process"):
        # mp.spawn tells a rank its number only as an argument.
        process = vars(multiprocessing.current_process())
        if getattr(process.get("_target"), "__module__", "") == "torch.multiprocessing.spawn":
            index = process["_args"][1]
            if isinstance(index, int):
                return index
    if os.getpid() != _HEAD and (rank := os.environ.get(_RANK_FOR_WORKERS, "")).isdecimal():
        return int(rank)
    return None


def _use_rank(rank: int) -> None:
    if _native.rank() != str(rank):
        _native.set_rank(rank)
        os.environ[_RANK_FOR_WORKERS] = str(rank)
        for listener in on_new_rank:
            listener()
