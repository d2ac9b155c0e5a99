"""Imports litellm, and mends what stands between it and our promises.

Each mend reaches into litellm or httpcore, does nothing if its place has moved, and is held by a
test. Those that wrap a method act only during our own calls.
"""

import asyncio
import atexit
import os
import threading
import warnings
from contextlib import suppress
from contextvars import ContextVar
from functools import cache, wraps
from importlib import import_module
from typing import Any

from ..._support.deadline import current_deadline
from ..chatter import hushed

called_stop: ContextVar[list[str] | None] = ContextVar("reflectfsm_called_stop", default=None)


@cache
def litellm() -> Any:
    # Without these it downloads price lists and tokenizers, and reads any .env file it finds.
    os.environ.setdefault("LITELLM_OFFLINE_MODE", "true")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
    with hushed():
        module: Any = import_module("litellm")
    module.suppress_debug_info = True
    # Under -W error this warning about litellm's own code would break every stream.
    warnings.filterwarnings("ignore", "Accessing the 'model_", DeprecationWarning, "litellm")
    for core in ("httpcore", "httpcore2"):
        with suppress(ImportError, AttributeError):
            _honour_deadline(import_module(f"{core}._backends.sync").SyncStream)
    with suppress(ImportError, AttributeError):
        _start_no_loop(module, import_module("litellm._service_logger").ServiceLogging)
    with suppress(ImportError, AttributeError):  # it trusts certifi alone, and not the system
        if not os.getenv("SSL_VERIFY"):
            handler = import_module("litellm.llms.custom_httpx.http_handler")
            handler.get_ssl_configuration().load_default_certs()
    with suppress(ImportError, AttributeError):
        helpers: Any = import_module("litellm.litellm_core_utils.core_helpers")
        helpers._FINISH_REASON_MAP = _Overheard(helpers._FINISH_REASON_MAP)
    with suppress(ImportError, AttributeError):
        groq = import_module("litellm.llms.groq.chat.transformation")
        _keep_groq_usage(groq.GroqChatCompletionStreamingHandler)
    with suppress(AttributeError):
        _keep_twins(module.in_memory_llm_clients_cache)
    atexit.register(_close_sync_clients)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_forget_clients)
    return module


class _Overheard(dict[str, str]):
    """In a stream, litellm turns a finish reason such as "error" into "stop", and keeps no note."""

    def get(self, reason: str, default: Any = None) -> Any:
        if (heard := called_stop.get()) is not None and super().get(reason, "stop") == "stop":
            heard += [reason] * (reason != "stop")
        return super().get(reason, default)


def _keep_groq_usage(handler_class: Any) -> None:
    """It drops the counts at the end of Groq's streams, and guesses, without the reasoning."""
    parse = handler_class.chunk_parser

    def with_usage(self: Any, chunk: dict[str, Any]) -> Any:
        usage = called_stop.get() is not None and (chunk.get("x_groq") or {}).get("usage")
        return parse(self, chunk | {"usage": usage} if usage else chunk)

    handler_class.chunk_parser = with_usage


def _keep_twins(clients: Any) -> None:
    """Threads that begin at once each make a client. One that lost its place is never closed."""
    store, lock = clients.set_cache, threading.Lock()

    def beside(key: str, value: Any, *args: Any, **kwargs: Any) -> Any:
        if current_deadline.get() is None:
            return store(key, value, *args, **kwargs)
        with lock:
            is_taken = clients.get_cache(key) is not None
            return store(f"{id(value)} {key}" if is_taken else key, value, *args, **kwargs)

    clients.set_cache = beside


def _honour_deadline(stream_class: Any) -> None:
    """Cap each socket read at what is left of our deadline.

    litellm's timeout starts again with every byte, and it takes no one client for all providers.
    A watchdog thread could give up waiting, but could not close the connection.
    """
    read = stream_class.read

    @wraps(read)
    def capped(self: Any, max_bytes: int, timeout: float | None = None) -> Any:
        if not (deadline := current_deadline.get()):
            return read(self, max_bytes, timeout)
        with deadline.reading(self.get_extra_info("socket")) as seconds:
            return read(self, max_bytes, seconds)

    stream_class.read = capped


def _start_no_loop(module: Any, logging_class: Any) -> None:
    """A sync call opens an event loop, never closed, to tell its timing to nobody."""
    dispatch = logging_class._dispatch_from_sync

    def if_heard(hook: Any) -> None:
        if current_deadline.get() is None or module.service_callback:
            dispatch(hook)

    logging_class._dispatch_from_sync = staticmethod(if_heard)


async def close_async_clients() -> None:
    """As a loop ends. Some providers ignore `shared_session`, and keep a client for each loop."""
    with suppress(AttributeError):
        clients = litellm().in_memory_llm_clients_cache
        of_this_loop = clients.update_cache_key_with_event_loop("")
        for key in [key for key in list(clients.cache_dict) if key.endswith(of_this_loop)]:
            close = getattr(clients.cache_dict.pop(key), "close", None)
            if close and asyncio.iscoroutine(closing := close()):
                await closing
    with suppress(AttributeError, KeyError):  # and one for streams, which opens a new session
        session = vars(litellm())["module_level_aclient"].client._transport.client
        if session._loop is asyncio.get_running_loop():
            await session.close()


def _forget_clients() -> None:
    """A forked child must not read from its parent's connections."""
    with suppress(AttributeError):
        litellm().in_memory_llm_clients_cache.cache_dict.clear()


def _close_sync_clients() -> None:
    with suppress(AttributeError):
        for client in list(litellm().in_memory_llm_clients_cache.cache_dict.values()):
            if hasattr(client, "close") and asyncio.iscoroutine(closing := client.close()):
                closing.close()
