"""Silences what dependencies log during our calls, and leaves their other logs alone."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_NOISY_LOGGERS = (
    *(
        "LiteLLM",
        "httpx",
        "httpx2",
        "openai._base_client",
        "urllib3.connectionpool",
        "urllib3.util.retry",
    ),
    *(f"{core}.{part}" for core in ("httpcore", "httpcore2") for part in ("connection", "http11")),
)
_hushed = ContextVar("reflectfsm_hushed", default=False)


@contextmanager
def hushed() -> Iterator[None]:
    """Drop the log records that the listed dependencies emit inside the block."""
    token = _hushed.set(True)
    try:
        yield
    finally:
        _hushed.reset(token)


for _name in _NOISY_LOGGERS:
    logging.getLogger(_name).addFilter(lambda record: not _hushed.get())
