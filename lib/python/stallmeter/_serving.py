"""The ways out for the metrics: the endpoint, a push, and the host's own server."""

import atexit
import json
import os
import sys
import threading
from collections.abc import Mapping
from typing import TypeVar

from stallmeter import _job, _native

Config = str | os.PathLike[str] | Mapping[str, object]
_ServiceT = TypeVar("_ServiceT", bound="_Service")


class _Service:
    """Runs until close() or exit, whether or not this object is kept."""

    def __init__(self, native: _native.Server | _native.Pusher) -> None:
        self._native = native
        _running.append(self)
        # After multiprocessing has waited for its children, and in those that skip atexit.
        if util := sys.modules.get("multiprocessing.util"):
            util.Finalize(None, _close_all, exitpriority=-100)
        _job.prepare()  # It may have moved to another store.

    def close(self) -> None:
        """Ends this process's part, after a last push if one is configured. Exit does the same."""
        if self in _running:
            _running.remove(self)
            self._native.close()

    def __enter__(self: _ServiceT) -> _ServiceT:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Server(_Service):
    """The job's endpoint. It serves until close() or exit, whether or not this object is kept."""

    def __init__(self, listen: str) -> None:
        self._server = _native.Server(listen)
        self._url = self._server.url
        self._listen = listen or os.environ.get("STALLMETER_LISTEN") or _native.configured_listen()
        super().__init__(self._server)

    @property
    def url(self) -> str:
        """Such as "http://127.0.0.1:10464"."""
        return self._url

    @property
    def port(self) -> int:
        """The port that is bound."""
        return int(self.url.rpartition(":")[2])

    def __repr__(self) -> str:
        return f"<stallmeter.Server at {self.url}>"


class Pusher(_Service):
    """Pushes the job's metrics until close() or exit, whether or not this object is kept."""

    def __init__(self) -> None:
        super().__init__(_native.Pusher())


_running: list[_Service] = []
_starting = threading.Lock()


def _close_all() -> None:
    for service in _running[::-1]:
        service.close()


def _forget_parents() -> None:
    global _starting
    _starting = threading.Lock()
    _running.clear()


if "multiprocessing.util" not in sys.modules:
    atexit.register(_close_all)
os.register_at_fork(after_in_child=_forget_parents)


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
    if _job.is_in_pool():
        _native.mark_in_pool()


def serve(listen: str | None = None, config: Config | None = None) -> Server:
    """Serves /metrics for this process, its workers and the other ranks on this machine.

    `listen` is "address:port", in place of STALLMETER_LISTEN and the config's `server.listen`; port
    0 picks a free port. `config` is as for configure(). Every rank may call this: one listens, and
    another takes over if it ends first. One that asks for another address or config gets that, and
    a store of its own.

    Raises ValueError for a bad config, and OSError if the address cannot be bound.
    """
    if listen is not None and not isinstance(listen, str):
        raise TypeError(f'listen is {listen!r}, not a string such as "127.0.0.1:10464"')
    _set_up(config)
    with _starting:
        for service in _running:
            if isinstance(service, Server) and listen in (None, "", service._listen):
                if config is None or service._server.listening:
                    return service
                service.close()  # Another process listens for it, and knows nothing of this config.
                break
        return Server(listen or "")


def push(config: Config | None = None) -> Pusher:
    """Pushes to the config's `push.url`, periodically and at exit, with no endpoint.

    serve() does this too. Raises ValueError if the config is bad or has no `push.url`.
    """
    _set_up(config)
    with _starting:
        pushers = (service for service in _running if isinstance(service, Pusher))
        return next(pushers, None) or Pusher()


def scrape(accept: str = "") -> tuple[bytes, str]:
    """For a host with its own HTTP server: the body and Content-Type for this Accept header."""
    _job.prepare()
    return _native.scrape(accept)
