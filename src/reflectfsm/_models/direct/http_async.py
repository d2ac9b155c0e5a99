"""Sends HTTP requests with aiohttp. Each event loop has one pool, which closes with the loop."""

import asyncio
import atexit
import os
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

import aiohttp

from ..._support.errors import ModelError
from .http import STALE_AFTER, Head, Post, tls

_was_idle = ContextVar("reflectfsm_was_idle", default=False)
_Keeper = AsyncGenerator[aiohttp.ClientSession, None]
_Closer = Callable[[], Awaitable[None]]
_closers: dict[asyncio.AbstractEventLoop, set[_Closer]] = {}
_sessions: dict[asyncio.AbstractEventLoop, tuple[aiohttp.ClientSession, _Keeper]] = {}


async def post(request: Post) -> AsyncGenerator[Head | bytes, None]:
    """Send the request, and yield the response's head and then its body in pieces."""
    try:
        async with await _send(request) as response:
            yield Head(response.status, response.headers)
            while data := await response.content.readany():
                yield data
    except aiohttp.ClientError as error:
        raise ModelError(str(error) or type(error).__name__, kind="network") from None


async def _send(request: Post) -> aiohttp.ClientResponse:
    """Send the request, and send it again whenever a stale connection breaks."""
    pooled = await session()
    while True:
        _was_idle.set(False)
        try:
            return await pooled.post(
                request.url,
                data=request.body,
                headers=request.headers,
                proxy=request.proxy,
                allow_redirects=False,
            )
        except aiohttp.ClientConnectionError:
            if not _was_idle.get():
                raise


class _Connector(aiohttp.TCPConnector):
    """A connector that records in `_was_idle` whether a connection may be stale."""

    async def connect(self, *args: Any, **kwargs: Any) -> aiohttp.connector.Connection:
        connection = await super().connect(*args, **kwargs)
        now = time.monotonic()
        notes = vars(connection.protocol)
        _was_idle.set(now - notes.get("idle_since", now) > STALE_AFTER)
        connection.add_callback(lambda: notes.update(idle_since=time.monotonic()))
        return connection


async def session(also_close: _Closer | None = None) -> aiohttp.ClientSession:
    """Return the running loop's session. When it closes, `also_close` is awaited too."""
    loop = asyncio.get_running_loop()
    if also_close:
        _closers.setdefault(loop, set()).add(also_close)
    if loop not in _sessions:
        _close_abandoned()
        keeper = _keep_session(loop)
        _sessions[loop] = await anext(keeper), keeper
    return _sessions[loop][0]


async def _keep_session(loop: asyncio.AbstractEventLoop) -> _Keeper:
    """Yield a session, and close it when the loop shuts down.

    This is a generator because asyncio closes unfinished generators then, and has no other hook.
    """
    async with aiohttp.ClientSession(
        connector=_Connector(limit=0, ssl=tls()),
        timeout=aiohttp.ClientTimeout(),  # The runner enforces the deadline.
        cookie_jar=aiohttp.DummyCookieJar(),
    ) as pooled:
        try:
            yield pooled
        finally:
            _sessions.pop(loop, None)
            for close in _closers.pop(loop, ()):
                await close()


def _close_abandoned(*, exiting: bool = False) -> None:
    """Close the sessions of loops that were managed by hand and never shut down."""
    for loop, (_, keeper) in list(_sessions.items()):
        if loop.is_closed():
            with suppress(StopIteration, RuntimeError):
                keeper.aclose().send(None)
        elif exiting and not loop.is_running():
            loop.run_until_complete(keeper.aclose())


def _forget_parent_sessions() -> None:
    """In a forked child, forget the parent's sessions without ever closing them.

    The child shares the parent's connections and selectors. Closing them, at exit or through
    garbage collection, would break them for the parent, so a reference is leaked on purpose.
    """
    if _sessions:
        import ctypes

        ctypes.pythonapi.Py_IncRef(ctypes.py_object([dict(_sessions), dict(_closers)]))
    _sessions.clear()
    _closers.clear()


atexit.register(_close_abandoned, exiting=True)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parent_sessions)
