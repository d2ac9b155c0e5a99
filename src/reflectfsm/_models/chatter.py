"""Keeps what dependencies log about our calls out of the log. About other calls they still may."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_TALKERS = (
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
    token = _hushed.set(True)
    try:
        yield
    finally:
        _hushed.reset(token)


for _name in _TALKERS:
    logging.getLogger(_name).addFilter(lambda record: not _hushed.get())
