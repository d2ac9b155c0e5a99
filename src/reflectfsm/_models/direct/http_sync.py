"""Pooled HTTP for the sync runner, on urllib3, with a total deadline and no thread."""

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

_IDLE_CONNECTIONS = 1024
_was_idle = ContextVar("reflectfsm_was_idle", default=False)


def post(request: Post, deadline: Deadline) -> Generator[Head | bytes, None, None]:
    pool, target = _route(request.proxy, request.url)
    try:
        with hushed(), deadline.enforced():
            response = _opened(pool, target, request, deadline)
        try:
            yield Head(response.status, response.headers)
            while data := response.read1(65536, decode_content=True):
                yield data
        finally:
            response.close()  # a connection that was read to the end is back in the pool by now
            response.release_conn()
    except urllib3.exceptions.HTTPError as error:
        refused = isinstance(error, urllib3.exceptions.NewConnectionError)
        if isinstance(error, urllib3.exceptions.TimeoutError) and not refused:
            raise TimeoutError from None
        raise ModelError(str(error), kind="network") from None


def _opened(pool: Any, target: str, request: Post, deadline: Deadline) -> Any:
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
    """A socket's timeout starts again with each byte. This makes it cover the whole response."""

    def __init__(self, raw: Any, sock: socket.socket) -> None:
        self._raw, self._socket = raw, sock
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


class _Idle:
    """Connections that are not in use. urllib3's queue has a lock that Ctrl-C can leave held."""

    def __init__(self, maxsize: int) -> None:
        self.maxsize = maxsize
        self._connections: list[Any] = []

    def put(self, connection: Any, block: bool = False) -> None:
        if connection is not None:  # a free place, which a pool that never blocks has no use for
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
    QueueCls = _Idle  # type: ignore[assignment]


class _SecurePool(urllib3.HTTPSConnectionPool):
    ConnectionCls = _SecureConnection
    QueueCls = _Idle  # type: ignore[assignment]


def _route(proxy: str | None, url: str) -> tuple[Any, str]:
    """What to ask, and for what. A manager would parse the URL and find its pool for each call."""
    manager = _pool(proxy, url.startswith("https"))
    return (manager, url) if proxy else _hosts_pool(manager, url)


@lru_cache(maxsize=8)
def _hosts_pool(manager: urllib3.PoolManager, url: str) -> tuple[Any, str]:
    return manager.connection_from_url(url), urllib3.util.parse_url(url).request_uri


@cache
def _pool(proxy: str | None, secure: bool) -> urllib3.PoolManager:
    options: dict[str, Any] = {"maxsize": _IDLE_CONNECTIONS}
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


if hasattr(os, "register_at_fork"):  # a child must not read from its parent's connections
    os.register_at_fork(after_in_child=_pool.cache_clear)
