"""Timers for work on a device."""

import functools
import sys
from collections.abc import Hashable
from typing import Any

from stallmeter import _native
from stallmeter._log import warn_once
from stallmeter._native import Scope
from stallmeter._scopes import Begin, End


def device_op(
    name: str, device: Hashable, *, stream: object = None, blocking: bool = False
) -> Scope[None]:
    """Times the work that a block or a function gives to `device`, without synchronising.

    `device` is a name such as "cuda:0", or a torch.device. A CPU is timed by the host's clock, and
    a CUDA device on PyTorch's current stream or on `stream`: a torch.cuda.Stream, a CuPy stream or
    a raw handle. `blocking=True` uses the host's clock for any device, for code that itself waits
    for the result. Anything else is not measured. The time also goes to the current request.
    """
    handle = None if stream is None else _raw_stream(stream)
    return Scope(_timer_for(name, device, handle, blocking))


@functools.lru_cache(maxsize=4096)
def _timer_for(
    name: str, given_device: Hashable, stream: int | None, blocking: bool
) -> Begin[None] | _native.DeviceOp:
    device = str(given_device)
    kind, _, number = _native.device_label(device).partition(":")
    if blocking or kind == "cpu":
        return _op(name, device)
    # PyTorch's bare "cuda" is its current device.
    index = int(number) if device.rstrip()[-1].isdecimal() else None

    def on_stream() -> tuple[None, End]:
        if torch := _torch_with_cuda():
            gpu = torch.cuda.current_device() if index is None else index
            # The default stream is that of whichever device is current.
            with torch.cuda.device(gpu):
                raw = torch.cuda.current_stream().cuda_stream if stream is None else stream
                return None, _op(name, f"gpu:{gpu}").time_stream(raw)
        if stream is not None:
            return None, _op(name, device).time_stream(stream)
        return unmeasured("while PyTorch is not using CUDA")

    def unmeasured(when: str = "unless the work is blocking=True") -> tuple[None, End]:
        warn_once(f"device_op does not time {device} {when}")
        return None, lambda _: None

    return on_stream if kind == "gpu" else unmeasured


_op = functools.lru_cache(maxsize=4096)(_native.DeviceOp)


def _raw_stream(stream: object) -> int:
    handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if not isinstance(handle, int):
        raise TypeError(f"stream is {stream!r}, not a CUDA stream or its handle")
    return handle


def _torch_with_cuda() -> Any:
    """Never starts CUDA itself, after which the host could no longer fork."""
    torch = sys.modules.get("torch")
    return torch if torch and torch.version.cuda and torch.cuda.is_initialized() else None
