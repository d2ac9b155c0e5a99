"""Sends HTTP requests with urllib3, and enforces a total deadline without using a thread."""

import atexit
import http.client
import io
import os
import queue
import socket
import time
from collections.abc import Generator
from contextvars import ContextVar
from functools import cache, lru_cache
from typing import Any
from urllib.parse import unquote

import urllib3
from urllib3.connection import HTTPConnection, HTTPSConnection

from ..._support.deadline import Deadline, current_deadline
from ..._support.errors import ModelError
from ..chatter import hushed
from .http import STALE_AFTER, Head, Post, tls

_MAX_IDLE_CONNECTIONS = 1024
_was_idle = ContextVar("reflectfsm_was_idle", default=False)


def post(request: Post, deadline: Deadline) -> Generator[Head | bytes, None, None]:
    """Send the request, and yield the response's head and then its body in pieces."""
    pool, target = _route(request.proxy, request.url)
    try:
        with hushed(), deadline.enforced():
            response = _send(pool, target, request, deadline)
        try:
            yield Head(response.status, response.headers)
            while data := response.read1(65536, decode_content=True):
                yield data
        finally:
            response.close()  # A connection that was read to the end is already back in the pool.
            response.release_conn()
    except urllib3.exceptions.HTTPError as error:
        refused = isinstance(error, urllib3.exceptions.NewConnectionError)
        if isinstance(error, urllib3.exceptions.TimeoutError) and not refused:
            raise TimeoutError from None
        raise ModelError(str(error), kind="network") from None


def _send(pool: Any, target: str, request: Post, deadline: Deadline) -> Any:
    """Send the request, and send it again whenever a stale connection breaks."""
    while True:
        _was_idle.set(False)
        try:
            return pool.urlopen(
                "POST",
                target,
                body=request.body,
                headers=request.headers,
                timeout=urllib3.Timeout(total=deadline.left_or_raise()),
                retries=False,
                redirect=False,
                preload_content=False,
            )
        except (urllib3.exceptions.ProtocolError, urllib3.exceptions.SSLError):
            if not _was_idle.get():
                raise


class _Reader(io.RawIOBase):
    """Applies the deadline to a whole response. A socket's own timeout restarts at each read."""

    def __init__(self, raw: Any, sock: socket.socket) -> None:
        self._raw = raw
        self._socket = sock
        self._deadline = current_deadline.get() or Deadline(0)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> Any:
        with self._deadline.reading(self._socket) as seconds:
            self._socket.settimeout(seconds)
            return self._raw.readinto(buffer)

    def close(self) -> None:
        self._raw.close()
        super().close()


class _Response(http.client.HTTPResponse):
    def __init__(self, sock: socket.socket, *args: Any, **kwargs: Any) -> None:
        super().__init__(sock, *args, **kwargs)
        self.fp = io.BufferedReader(_Reader(self.fp.detach(), sock))


class _Connection(HTTPConnection):
    response_class = _Response


class _SecureConnection(HTTPSConnection):
    response_class = _Response


class _IdleConnections:
    """Holds idle connections. It replaces urllib3's queue, whose lock Ctrl-C can leave held."""

    def __init__(self, maxsize: int) -> None:
        self.maxsize = maxsize
        self._connections: list[Any] = []

    def put(self, connection: Any, block: bool = False) -> None:
        # urllib3 puts `None` for a free slot, which a pool that never blocks does not need.
        if connection is not None:
            if len(self._connections) >= self.maxsize:
                raise queue.Full
            connection.idle_since = time.monotonic()
            self._connections.append(connection)

    def get(self, block: bool = False, timeout: float | None = None) -> Any:
        try:
            connection = self._connections.pop()
        except IndexError:
            raise queue.Empty from None
        idle = time.monotonic() - connection.idle_since
        _was_idle.set(connection.sock is not None and idle > STALE_AFTER)
        return connection

    def qsize(self) -> int:
        return len(self._connections)


class _Pool(urllib3.HTTPConnectionPool):
    ConnectionCls = _Connection
    QueueCls = _IdleConnections  # type: ignore[assignment]


class _SecurePool(urllib3.HTTPSConnectionPool):
    ConnectionCls = _SecureConnection
    QueueCls = _IdleConnections  # type: ignore[assignment]


def _route(proxy: str | None, url: str) -> tuple[Any, str]:
    """Return the pool or proxy manager to send through, and the target to request from it.

    A host's pool is cached, because a manager would parse the URL and look it up on every call.
    """
    manager = _pool(proxy, url.startswith("https"))
    return (manager, url) if proxy else _hosts_pool(manager, url)


@lru_cache(maxsize=8)
def _hosts_pool(manager: urllib3.PoolManager, url: str) -> tuple[Any, str]:
    return manager.connection_from_url(url), urllib3.util.parse_url(url).request_uri


@cache
def _pool(proxy: str | None, secure: bool) -> urllib3.PoolManager:
    options: dict[str, Any] = {"maxsize": _MAX_IDLE_CONNECTIONS}
    if secure:
        options["ssl_context"] = tls()
    if proxy is None:
        manager = urllib3.PoolManager(**options)
    else:
        auth = urllib3.util.parse_url(proxy).auth
        headers = urllib3.make_headers(proxy_basic_auth=auth and unquote(auth))
        manager = urllib3.ProxyManager(proxy, proxy_headers=headers, **options)
    manager.pool_classes_by_scheme = {"http": _Pool, "https": _SecurePool}
    atexit.register(manager.clear)
    atexit.register(_hosts_pool.cache_clear)
    return manager


if hasattr(os, "register_at_fork"):  # A forked child must not use its parent's connections.
    os.register_at_fork(after_in_child=_pool.cache_clear)
