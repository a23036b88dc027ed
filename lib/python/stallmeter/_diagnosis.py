"""What limits the job."""

from stallmeter import _job, _native
from stallmeter._native import Scope
from stallmeter._scopes import End


def diagnose() -> list[_native.Finding]:
    """The verdicts on the job's iterators, pipelines and models; the weightiest comes first."""
    _job.prepare()
    return _native.diagnose()


def pause() -> Scope[None]:
    """Leaves a block or a function, such as a checkpoint, out of this rank's diagnosis."""

    def begin() -> tuple[None, End]:
        _job.prepare()
        paused = _native.Pause()
        return None, lambda _: paused.end()

    return Scope(begin)


def training() -> Scope[None]:
    """Says that epochs remain in a block or a function, and that training ends with it."""

    def begin() -> tuple[None, End]:
        _job.prepare()
        running = _native.Training()
        return None, lambda _: running.end()

    return Scope(begin)
