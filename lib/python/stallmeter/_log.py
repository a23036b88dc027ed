"""Says what is not measured. It logs, since a host may turn warnings into exceptions."""

import functools
import logging


@functools.lru_cache(maxsize=256)
def warn_once(message: str) -> None:
    logging.getLogger("stallmeter").warning("stallmeter: %s", message)
