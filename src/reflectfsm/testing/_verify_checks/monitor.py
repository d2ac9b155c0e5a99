"""Watches one call of a user's function: whether it leaves the process, and whether it hangs."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import NoReturn

# The audit events that Python raises when code starts a program or uses the network.
_EXTERNAL_EVENTS = frozenset(
    {"subprocess.Popen", "os.system", "os.posix_spawn", "os.spawn", "os.fork"}
    | {"socket.connect", "socket.getaddrinfo", "http.client.send"}
)
_listeners: dict[object, list[str]] = {}


class TooSlow(BaseException):
    """A function used up its time. This is no `Exception`, so that the function cannot catch it."""


@contextmanager
def external_calls() -> Iterator[list[str]]:
    """Yield a list that gains an item whenever a program is started or the network is used."""
    _install_audit_hook()
    key = object()
    _listeners[key] = []
    try:
        yield _listeners[key]
    finally:
        del _listeners[key]


@cache
def _install_audit_hook() -> None:
    """Install the hook once. Python cannot remove it, but without a listener it does nothing."""

    def hook(event: str, arguments: object) -> None:
        if _listeners and event in _EXTERNAL_EVENTS:
            for events in list(_listeners.values()):
                events.append(event)

    sys.addaudithook(hook)


@contextmanager
def processor_limit(seconds: float) -> Iterator[None]:
    """Raise `TooSlow` in the block once it has used this much processor time.

    Only a signal can interrupt a regular expression that backtracks, so there is no limit on
    Windows or outside the main thread. Unlike the clock, processor time ignores a busy machine.
    """
    if not hasattr(signal, "setitimer") or threading.current_thread() != threading.main_thread():
        yield
        return

    def interrupt(*_: object) -> NoReturn:
        raise TooSlow

    previous = signal.signal(signal.SIGVTALRM, interrupt)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
