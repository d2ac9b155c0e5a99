"""Imports litellm, and patches the behaviour that would break our guarantees.

Each patch reaches into the internals of litellm or httpcore, does nothing if its target has moved,
and is covered by a test. The patches that wrap a method act only during our own calls.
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

_RESPONSES_BRIDGE = "litellm.completion_extras.litellm_responses_transformation.transformation"

# During one of our calls, this collects the finish reasons that litellm replaces with "stop".
replaced_finish_reasons: ContextVar[list[str] | None] = ContextVar(
    "reflectfsm_replaced_finish_reasons", default=None
)


@cache
def litellm() -> Any:
    """Return the litellm module, which the first call imports and patches."""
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
    with suppress(ImportError, AttributeError):  # litellm trusts only certifi, not the system.
        if not os.getenv("SSL_VERIFY"):
            handler = import_module("litellm.llms.custom_httpx.http_handler")
            handler.get_ssl_configuration().load_default_certs()
    with suppress(ImportError, AttributeError):
        helpers: Any = import_module("litellm.litellm_core_utils.core_helpers")
        helpers._FINISH_REASON_MAP = _RecordingFinishReasons(helpers._FINISH_REASON_MAP)
    with suppress(ImportError, AttributeError):
        groq = import_module("litellm.llms.groq.chat.transformation")
        _keep_groq_usage(groq.GroqChatCompletionStreamingHandler)
    with suppress(ImportError, AttributeError):
        bridge = import_module(_RESPONSES_BRIDGE)
        _skip_commentary(bridge.LiteLLMResponsesTransformationHandler)
        _skip_streamed_commentary(bridge.OpenAiResponsesToChatCompletionStreamIterator)
    with suppress(AttributeError):
        _keep_duplicate_clients(module.in_memory_llm_clients_cache)
    atexit.register(_close_sync_clients)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_forget_clients)
    return module


class _RecordingFinishReasons(dict[str, str]):
    """litellm's table of finish reasons, which also records those that it turns into "stop".

    In a stream, litellm does that to a reason such as "error", and keeps no trace of it.
    """

    def get(self, reason: str, default: Any = None) -> Any:
        replaced = replaced_finish_reasons.get()
        if replaced is not None and reason != "stop" and super().get(reason, "stop") == "stop":
            replaced.append(reason)
        return super().get(reason, default)


def _keep_groq_usage(handler_class: Any) -> None:
    """Keep the token counts that end Groq's streams.

    litellm drops them, and its own estimate leaves out the reasoning.
    """
    parse = handler_class.chunk_parser

    def with_usage(self: Any, chunk: dict[str, Any]) -> Any:
        usage = replaced_finish_reasons.get() is not None and (chunk.get("x_groq") or {}).get(
            "usage"
        )
        return parse(self, chunk | {"usage": usage} if usage else chunk)

    handler_class.chunk_parser = with_usage


def _is_commentary(item: Any) -> bool:
    """Return whether an item of OpenAI's Responses API is the model's remark on its own work."""
    phase = item.get("phase") if isinstance(item, dict) else getattr(item, "phase", None)
    return replaced_finish_reasons.get() is not None and phase == "commentary"


def _skip_commentary(handler_class: Any) -> None:
    """Keep a model's commentary out of its reply. litellm joins it to the final answer."""
    convert = handler_class._convert_response_output_to_choices

    def without_commentary(output_items: Any, *args: Any, **kwargs: Any) -> Any:
        return convert([item for item in output_items if not _is_commentary(item)], *args, **kwargs)

    handler_class._convert_response_output_to_choices = staticmethod(without_commentary)


def _skip_streamed_commentary(iterator_class: Any) -> None:
    """Replace each event about a model's commentary with an empty chunk."""
    parse = iterator_class.chunk_parser
    empty_chunk = iterator_class._empty_content_chunk

    def without_commentary(self: Any, event: Any) -> Any:
        skipped = vars(self).setdefault("_reflectfsm_commentary", set())
        index = event.get("output_index")
        if index is not None and _is_commentary(event.get("item")):
            skipped.add(index)
        return empty_chunk() if index in skipped else parse(self, event)

    iterator_class.chunk_parser = without_commentary


def _keep_duplicate_clients(clients: Any) -> None:
    """Keep every client in litellm's cache, so that all of them are closed at exit.

    Threads that start at the same time each make a client, and one that is overwritten would leak.
    """
    store = clients.set_cache
    lock = threading.Lock()

    def store_without_overwriting(key: str, value: Any, *args: Any, **kwargs: Any) -> Any:
        if current_deadline.get() is None:
            return store(key, value, *args, **kwargs)
        with lock:
            is_taken = clients.get_cache(key) is not None
            return store(f"{id(value)} {key}" if is_taken else key, value, *args, **kwargs)

    clients.set_cache = store_without_overwriting


def _honour_deadline(stream_class: Any) -> None:
    """Limit each socket read to the time left before our deadline.

    litellm's timeout restarts with every byte, and it accepts no single client for all providers. A
    watchdog thread could stop waiting, but could not close the connection.
    """
    read = stream_class.read

    @wraps(read)
    def capped(self: Any, max_bytes: int, timeout: float | None = None) -> Any:
        deadline = current_deadline.get()
        if deadline is None:
            return read(self, max_bytes, timeout)
        with deadline.reading(self.get_extra_info("socket")) as seconds:
            return read(self, max_bytes, seconds)

    stream_class.read = capped


def _start_no_loop(module: Any, logging_class: Any) -> None:
    """Stop sync calls from opening an event loop to report timings that nobody listens to.

    litellm never closes that loop.
    """
    dispatch = logging_class._dispatch_from_sync

    def dispatch_if_needed(hook: Any) -> None:
        if current_deadline.get() is None or module.service_callback:
            dispatch(hook)

    logging_class._dispatch_from_sync = staticmethod(dispatch_if_needed)


async def close_async_clients() -> None:
    """Close litellm's clients for the running loop, which is shutting down.

    Some providers ignore `shared_session`, and keep their own client for each loop.
    """
    with suppress(AttributeError):
        clients = litellm().in_memory_llm_clients_cache
        of_this_loop = clients.update_cache_key_with_event_loop("")
        for key in [key for key in list(clients.cache_dict) if key.endswith(of_this_loop)]:
            close = getattr(clients.cache_dict.pop(key), "close", None)
            if close and asyncio.iscoroutine(closing := close()):
                await closing
    with suppress(AttributeError, KeyError):  # The client for streams has its own session.
        session = vars(litellm())["module_level_aclient"].client._transport.client
        if session._loop is asyncio.get_running_loop():
            await session.close()


def _forget_clients() -> None:
    """Drop the clients in a forked child, which must not use its parent's connections."""
    with suppress(AttributeError):
        litellm().in_memory_llm_clients_cache.cache_dict.clear()


def _close_sync_clients() -> None:
    with suppress(AttributeError):
        for client in list(litellm().in_memory_llm_clients_cache.cache_dict.values()):
            if hasattr(client, "close") and asyncio.iscoroutine(closing := client.close()):
                closing.close()
