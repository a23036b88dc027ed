"""The ways out for the metrics: the endpoint, a push, and the host's own server."""

import atexit
import contextlib
import json
import os
import socket
import sys
import threading
from collections.abc import Mapping
from typing import NamedTuple, TypeVar

from stallmeter import _board, _job, _native
from stallmeter._log import warn_once

Config = str | os.PathLike[str] | Mapping[str, object]
_DutyT = TypeVar("_DutyT", bound="_Duty")

_RETRY_SECONDS = 0.2


class _Notice(NamedTuple):
    """How the process that does a duty shows that to the others."""

    listen: str  # A digest of the address that was asked for.
    config: str  # A digest too.
    rank: str
    url: str


class _Duty:
    """Work on a whole store, which one of its processes does while the others stand by."""

    def __init__(self, listen: str, *, anywhere: bool) -> None:
        self._pid = os.getpid()
        self._topic = (type(self).__name__, _job.store_identity())
        self._config = _board.digest(_native.config_yaml(), 6)
        self._closed = threading.Event()
        self._service: _native.Server | _native.Pusher | None = None  # If it runs here.
        self._posted: socket.socket | None = None
        self._line: socket.socket | None = None
        self._standby: threading.Thread | None = None
        wanted = _board.digest(listen, 6)
        with _board.lock(self._topic):
            others = [n for n in self._notices() if anywhere or n.listen == wanted]
            self._notice = (
                others[0] if others else _Notice(wanted, self._config, _native.rank(), "")
            )
            if not others:
                self._begin(listen)
        # With another config, a successor might serve without the bearer token.
        if others and self._notice.config == self._config:
            self._standby = threading.Thread(target=self._stand_by, name="stallmeter", daemon=True)
            self._standby.start()
        _close_at_exit(self)

    def close(self) -> None:
        """Ends this process's part, after a last push if one is configured. Exit does the same."""
        if self._pid != os.getpid() or self._closed.is_set():
            return
        self._closed.set()
        _open.remove(self)
        if self._standby:
            if self._line:
                with contextlib.suppress(OSError):
                    self._line.shutdown(socket.SHUT_RDWR)
            self._standby.join()
        with _board.lock(self._topic):
            if self._standby and _native.pushes() and not self._find_holder():
                self._push_as_the_first_did()
                _native.Pusher().close()
            for held in (self._service, self._posted):
                if held:
                    held.close()

    def __enter__(self: _DutyT) -> _DutyT:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _start(self, listen: str) -> _native.Server | _native.Pusher:
        raise NotImplementedError

    def _notices(self) -> list[_Notice]:
        fields = (text.split("|") for text in _board.read(self._topic))
        return [_Notice(*each) for each in fields if len(each) == len(_Notice._fields)]

    def _find_holder(self) -> bool:
        """Whether a process still does this duty. Its rank may have changed."""
        for notice in self._notices():
            if notice._replace(rank=self._notice.rank) == self._notice:
                self._notice = notice
                return True
        return False

    def _begin(self, listen: str) -> None:
        self._service = self._start(listen)
        if isinstance(self._service, _native.Server):
            self._notice = self._notice._replace(url=self._service.url)
        self._posted = _board.post(self._topic, "|".join(self._notice))

    def _show_new_rank(self) -> None:
        """The first one's pushes go by its rank, which those that stand by must know."""
        with _board.lock(self._topic):
            if self._posted and not self._standby and not self._closed.is_set():
                self._posted.close()
                self._notice = self._notice._replace(rank=_native.rank())
                self._posted = _board.post(self._topic, "|".join(self._notice))

    def _stand_by(self) -> None:
        while not self._closed.is_set():
            with contextlib.suppress(OSError):
                self._line = _board.follow(self._topic, "|".join(self._notice))
                with self._line:
                    if not self._closed.is_set():
                        self._line.recv(1)
            if self._closed.is_set():
                return
            try:
                with _board.lock(self._topic):
                    if not self._find_holder():
                        self._push_as_the_first_did()
                        self._begin(self._notice.url.removeprefix("http://"))
                        return
            except OSError as error:
                warn_once(f"cannot yet take over from the process that served: {error}")
            self._closed.wait(_RETRY_SECONDS)

    def _push_as_the_first_did(self) -> None:
        """A push holds the whole store, so under a second name it would be counted twice."""
        if _native.pushes() and not _native.has_push_instance():
            _job.push_store_as("/".join(filter(None, (socket.gethostname(), self._notice.rank))))


class Server(_Duty):
    """The job's endpoint. It serves until close() or exit, whether or not this object is kept."""

    @property
    def url(self) -> str:
        """Such as "http://127.0.0.1:10464"."""
        return self._notice.url

    @property
    def port(self) -> int:
        """The port that is bound."""
        return int(self.url.rpartition(":")[2])

    def __repr__(self) -> str:
        return f"<stallmeter.Server at {self.url}>"

    def _start(self, listen: str) -> _native.Server:
        return _native.Server(listen)


class Pusher(_Duty):
    """Pushes the job's metrics until close() or exit, whether or not this object is kept."""

    def _start(self, listen: str) -> _native.Pusher:
        return _native.Pusher()


_open: list[_Duty] = []


def _close_all() -> None:
    for duty in _open[::-1]:
        duty.close()


def _close_at_exit(duty: _Duty) -> None:
    _open.append(duty)
    # This comes after multiprocessing has waited for its children, and in those that skip atexit.
    if util := sys.modules.get("multiprocessing.util"):
        util.Finalize(None, _close_all, exitpriority=-100)


def _show_new_rank() -> None:
    for duty in _open[:]:
        duty._show_new_rank()


if "multiprocessing.util" not in sys.modules:
    atexit.register(_close_all)
_job.on_new_rank.append(_show_new_rank)
os.register_at_fork(after_in_child=_open.clear)


def configure(config: Config) -> None:
    """Applies a YAML file, which is then watched for changes, or a mapping with the same keys.

    Workers that start later read the same file. Raises ValueError for a bad config.
    """
    _job.prepare()
    if isinstance(config, Mapping):
        _native.configure(json.dumps(config, ensure_ascii=False, default=_to_json))
    else:
        _native.load_config(os.fsencode(config))
        os.environ["STALLMETER_CONFIG"] = os.path.abspath(config)


def _to_json(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise ValueError(f"the config has {value!r}, which is no string, number, list or mapping")


def _set_up(config: Config | None) -> None:
    _job.prepare()
    if config is not None:
        configure(config)
    _native.check_config()


def serve(listen: str | None = None, config: Config | None = None) -> Server:
    """Serves /metrics for this process, its workers and the other ranks on this machine.

    `listen` is "address:port", in place of STALLMETER_LISTEN and the config's `server.listen`; port
    0 picks a free port. `config` is as for configure(). Every rank may call this: one listens, and
    another takes over if it ends first.

    Raises ValueError for a bad config, and OSError if the address cannot be bound.
    """
    if listen is not None and not isinstance(listen, str):
        raise TypeError(f'listen is {listen!r}, not a string such as "127.0.0.1:10464"')
    _set_up(config)
    address = listen or os.environ.get("STALLMETER_LISTEN") or _native.configured_listen()
    for duty in _open:
        if isinstance(duty, Server) and (
            not listen or duty._notice.listen == _board.digest(address, 6)
        ):
            return duty
    return Server(address, anywhere=not listen)


def push(config: Config | None = None) -> Pusher:
    """Pushes to the config's `push.url`, periodically and at exit, with no endpoint.

    serve() does this too. Raises ValueError if the config is bad or has no `push.url`.
    """
    _set_up(config)
    running = (duty for duty in _open if isinstance(duty, Pusher))
    return next(running, None) or Pusher("", anywhere=True)


def scrape(accept: str = "") -> tuple[bytes, str]:
    """For a host with its own HTTP server: the body and Content-Type for this Accept header."""
    _job.prepare()
    return _native.scrape(accept)
