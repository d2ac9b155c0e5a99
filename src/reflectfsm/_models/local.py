"""Runs a model named `local/<Hugging Face id or folder>` in this process, on mistral.rs."""

import atexit
import json
import os
import queue
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

from .._machine.values import Reply, Request
from .._support.deadline import Deadline
from .._support.errors import ModelError
from .._support.text import describe_error
from .._support.threads import in_thread, spawn
from .._support.types import Json
from .._text.messages import text_of
from .base import Adapter, AsyncPieces, Pieces
from .failures import from_response

T = TypeVar("T")

DEFAULT = "local/HuggingFaceTB/SmolLM2-1.7B-Instruct"
DEFAULT_DOWNLOAD = "3.4 GB"

_FILES = ["*.json", "*.jinja", "model*.safetensors", "tokenizer.model"]
_DEFAULT_MAX_TOKENS = 1024
_loading = threading.Lock()
_running: set[Future[Any]] = set()


class Local(Adapter):
    """The adapter for the embedded runtime."""

    provider = "mistralrs"
    route = "in the embedded runtime"
    calls_tools = False

    def __init__(self, name: str, options: Mapping[str, Any]) -> None:
        self.name = name
        self.loaded = False
        self._options = {"max_tokens": _DEFAULT_MAX_TOKENS, **options}

    def load(self) -> None:
        with _loading:
            self._runner = _runner(self.name.removeprefix("local/"))
        self.loaded = True

    def send(self, request: Request, timeout: Deadline, stream: bool) -> Pieces:
        yield from self._pieces(request, timeout, threading.Event())

    async def asend(self, request: Request, timeout: Deadline, stream: bool) -> AsyncPieces:
        stop = threading.Event()
        pieces = self._pieces(request, timeout, stop)
        try:
            while (piece := await in_thread(partial(next, pieces, None))) is not None:
                yield piece
        finally:
            stop.set()

    def _pieces(self, request: Request, timeout: Deadline, stop: threading.Event) -> Pieces:
        """Yield the pieces of a reply, which another thread generates.

        The runtime cannot be interrupted during a token, so only a separate thread lets us time
        out.
        """
        ready: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        work = _start_in_runtime(partial(self._generate, request, ready, stop))
        work.add_done_callback(lambda _: ready.put(None))
        try:
            while (text := ready.get(timeout=max(timeout.left(), 0))) is not None:
                yield text
            yield work.result()
        except queue.Empty:
            raise TimeoutError from None
        except ValueError as error:
            raise from_response(400, str(error)) from None
        finally:
            stop.set()

    def _generate(
        self, request: Request, ready: queue.SimpleQueue[str | None], stop: threading.Event
    ) -> Reply:
        """Generate a reply, putting each piece into `ready`, until it ends or `stop` is set."""
        import mistralrs

        options = self.options_with(request.options)
        if request.schema:
            options |= {"grammar_type": "json_schema", "grammar": _grammar(request)}
        messages = [{"role": m["role"], "content": _text_only(m)} for m in request.messages]
        call = mistralrs.ChatCompletionRequest(messages, "default", stream=True, **options)
        text = ""
        for chunk in self._runner.send_chat_completion_request(call):
            choice = chunk.choices[0]
            if stop.is_set():
                break
            if choice.delta.content:
                text += choice.delta.content
                ready.put(choice.delta.content)
            if choice.finish_reason:
                return Reply(
                    text,
                    "length" if choice.finish_reason == "length" else "stop",
                    input_tokens=chunk.usage.prompt_tokens,
                    output_tokens=chunk.usage.completion_tokens,
                    cost=0.0,
                )
        raise ModelError("generation stopped before the end", kind="server")


def _start_in_runtime(work: Callable[[], T]) -> Future[T]:
    """Start work in the runtime, on a thread that the program waits for when it exits.

    Python aborts if it exits while a thread is inside the runtime.
    """
    future = spawn(work)
    _running.add(future)
    future.add_done_callback(_running.discard)
    return future


@atexit.register
def _let_the_runtime_finish() -> None:
    wait(list(_running))


def _text_only(message: Json) -> str:
    content = message.get("content")
    if isinstance(content, list) and any(part.get("type") != "text" for part in content):
        raise ModelError("the embedded runtime reads text only, not images or files")
    return text_of(message)


def _grammar(request: Request) -> str:
    """Return the schema that constrains generation.

    Without limits on length and spacing, small models ramble and pad JSON with endless spaces.
    """
    schema = (
        _with_length_limits(request.schema or {})
        if request.role == "critic"
        else request.schema or {}
    )
    spacing = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
    return json.dumps({**schema, "x-guidance": spacing})


def _with_length_limits(schema: Json, characters: int = 400) -> Json:
    """Return the schema with limits on the lengths of its strings and arrays."""
    match schema.get("type"):
        case "object":
            return schema | {
                "properties": {k: _with_length_limits(v) for k, v in schema["properties"].items()}
            }
        case "array":
            return schema | {"items": _with_length_limits(schema["items"], 160), "maxItems": 2}
        case "string":
            return schema | {"maxLength": characters}
    return schema


def is_installed() -> bool:
    """Return whether the embedded runtime is installed."""
    return find_spec("mistralrs") is not None


@cache
def _runner(source: str) -> Any:
    """Load a model, once for each process, or raise a `ModelError` that says what is missing."""
    if not is_installed():
        raise ModelError(
            f"The model 'local/{source}' needs the embedded runtime. Install reflectfsm with its "
            'extra "local": in a clone, pip install ".[local]".',
            kind="setup",
        )
    os.environ.setdefault("RUST_LOG", "off")  # It would otherwise log to standard output.
    import mistralrs

    try:
        which = mistralrs.Which.Plain(model_id=_folder(source))
        return _start_in_runtime(partial(mistralrs.Runner, which, in_situ_quant="Q8_0")).result()  # type: ignore[arg-type]
    except Exception as error:
        raise ModelError(
            f"The model 'local/{source}' could not be loaded ({describe_error(error)}). "
            "After local/, name a Hugging Face model that has safetensors weights, or a folder "
            "that holds one.",
            kind="setup",
        ) from None


def _folder(source: str) -> str:
    """Return the folder that holds the model, after downloading it if necessary."""
    folder = Path(source).expanduser()
    if folder.is_dir():
        return str(folder.resolve())
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import snapshot_download

    return str(snapshot_download(source, allow_patterns=_FILES))  # It shows a progress bar.
