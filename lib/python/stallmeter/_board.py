"""Notices and locks by which the processes of a job find each other.

Each is the name of an abstract Unix socket, which the kernel takes down with its process: nothing
is left behind, however a job ends. No data passes through the sockets. Any local user can read and
post names, so a notice is a hint to check.
"""

import contextlib
import errno
import hashlib
import os
import socket
import time
import weakref
from collections.abc import Iterator
from pathlib import Path

_LOCK_PATIENCE_SECONDS = 5

_sockets: weakref.WeakSet[socket.socket] = weakref.WeakSet()


def _close_inherited() -> None:
    for inherited in list(_sockets):
        inherited.close()


os.register_at_fork(after_in_child=_close_inherited)


def digest(value: object, length: int) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:length]


def _name(topic: object, text: str) -> str:
    # Containers may share the network, and so the names, yet number their processes apart.
    processes = os.stat("/proc/self/ns/pid").st_ino
    return f"stallmeter/{digest((os.geteuid(), processes, topic), 16)}/{text}"


def _new_socket() -> socket.socket:
    made = socket.socket(socket.AF_UNIX)
    made.settimeout(None)  # Whatever default the host has set.
    _sockets.add(made)
    return made


def post(topic: object, text: str) -> socket.socket | None:
    """Shows `text` under `topic` until the result is closed. None if the system will not."""
    with contextlib.suppress(OSError), contextlib.ExitStack() as on_failure:
        notice = on_failure.enter_context(_new_socket())
        notice.bind("\0" + _name(topic, text))
        notice.listen(socket.SOMAXCONN)
        on_failure.pop_all()
        return notice
    return None


def read(topic: object) -> list[str]:
    """The texts under `topic`."""
    try:
        prefix = " @" + _name(topic, "")
        table = Path("/proc/net/unix").read_text("ascii", "replace")
    except OSError:
        return []
    return sorted({line.partition(prefix)[2] for line in table.split("\n") if prefix in line})


def follow(topic: object, text: str) -> socket.socket:
    """A socket whose recv() ends when that notice goes. Raises OSError if it has gone."""
    with contextlib.ExitStack() as on_failure:
        line = on_failure.enter_context(_new_socket())
        line.setblocking(False)
        line.connect("\0" + _name(topic, text))
        line.setblocking(True)
        on_failure.pop_all()
    return line


@contextlib.contextmanager
def lock(topic: object) -> Iterator[None]:
    """Excludes other processes and threads. A holder that is stuck is not waited for long."""
    deadline = time.monotonic() + _LOCK_PATIENCE_SECONDS
    with contextlib.ExitStack() as held:
        while time.monotonic() < deadline:
            try:
                held.enter_context(_new_socket()).bind("\0" + _name(("lock", topic), ""))
                break
            except OSError as error:
                held.close()
                if error.errno != errno.EADDRINUSE:
                    break
                time.sleep(0.005)
        yield
