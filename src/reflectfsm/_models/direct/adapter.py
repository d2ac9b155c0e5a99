"""Calls any OpenAI-compatible endpoint directly, without litellm."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import aclosing, closing
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from ..._machine.values import Reply, Request
from ..._support.deadline import Deadline
from ..._support.errors import ModelError
from ..._support.text import secrets_in
from ..._support.types import Json
from .. import keys, wire
from ..adaptations import CUT, adapted
from ..base import Adapter, AsyncPieces, Pieces
from ..caching import with_cache_marks
from ..endpoint import (
    PRICES,
    as_sent,
    checked_headers,
    checked_key,
    checked_url,
    own_price,
    require_one_reply,
)
from ..failures import from_response, mark_as_sent_without_key
from ..faults import MAX_REPLY_CHARACTERS, too_long
from ..providers import PROVIDER_AT, prefix
from ..truncation import is_cut, may_be_cut, truncation_error
from .http import Head, Post, proxy_for, require_http

_COMPACT = json.JSONEncoder(separators=(",", ":"))
_MAX_BYTES = 8 * MAX_REPLY_CHARACTERS  # This leaves room for JSON's escapes.


class OpenAICompatible(Adapter):
    """A model at an OpenAI-compatible endpoint, such as Ollama, vLLM or a gateway.

    Args:
        name: The model's name, exactly as the server expects it.
        base_url: The address of the API, such as `http://localhost:11434/v1`.
        api_key: The key to send. By default, `OPENAI_API_KEY` is sent, but only to OpenAI or to the
            address in `OPENAI_BASE_URL`.
        options: Fields for the body of each request, such as `temperature`. Three are not sent in
            the body: `extra_headers` adds HTTP headers, and `input_cost_per_token` and
            `output_cost_per_token` set the prices.

    Raises:
        ValueError: If the URL, the key or a header is malformed, or `options` asks for several
            replies.
    """

    def __init__(
        self,
        name: str,
        *,
        base_url: str,
        api_key: str | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.name = name
        self._tokens_before = 0  # The prompt tokens of the attempt that looked truncated.
        self.base_url = checked_url(base_url)
        self._is_home = keys.is_home_of("openai", self.base_url)
        if api_key is None and self._is_home:
            api_key = os.getenv("OPENAI_API_KEY")
        self._key = checked_key(api_key or "")
        self._options: Json = dict(options or {})
        require_one_reply(self._options)
        self.secrets = (self._key, *secrets_in(self._options.items()))
        self._extra_headers = checked_headers(self._options.pop("extra_headers", {}))
        self._prices = {name: self._options.pop(name, None) for name in PRICES}
        self._options |= self._options.pop("extra_body", {})
        self._headers = {"Content-Type": "application/json", "User-Agent": "reflectfsm"}
        if self._key:
            self._headers["Authorization"] = f"Bearer {self._key}"
        self._headers |= self._extra_headers
        parts = urlsplit(self.base_url)
        path = parts.path.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
        self._url = parts._replace(path=path).geturl()
        self._proxy = proxy_for(self._url)
        self.provider = PROVIDER_AT.get(parts.hostname or "", "openai")
        self.route = f"directly at {parts._replace(query='', fragment='').geturl()}"

    @property
    def address(self) -> str:
        return self.base_url

    def sibling(self, name: str) -> "OpenAICompatible | str":
        if prefix(name) != prefix(self.name):
            return name
        options = {"extra_headers": self._extra_headers}
        return OpenAICompatible(name, base_url=self.base_url, api_key=self._key, options=options)

    def send(self, request: Request, timeout: Deadline, stream: bool) -> Pieces:
        from .http_sync import post  # Each HTTP client is imported only when it is needed.

        response = _Response(has_key=bool(self._key), is_home=self._is_home)
        with closing(post(self._post(request, stream), timeout)) as parts:
            for part in parts:
                yield from response.take(part)
        yield self._reply(response, request)

    async def asend(self, request: Request, timeout: Deadline, stream: bool) -> AsyncPieces:
        from .http_async import post

        response = _Response(has_key=bool(self._key), is_home=self._is_home)
        async with aclosing(post(self._post(request, stream))) as parts:
            async for part in parts:
                for text in response.take(part):
                    yield text
        yield self._reply(response, request)

    def body(self, request: Request, stream: bool) -> Json:
        options = self.options_with(as_sent(request.options))
        options.pop("extra_body", None)
        body = {"model": self.name, **options, **wire.body(request, stream)}
        return adapted(with_cache_marks(body, self.name), self.adaptations, "")

    def _post(self, request: Request, stream: bool) -> Post:
        require_http(self._proxy)
        encoded = _COMPACT.encode(self.body(request, stream)).encode()
        return Post(self._url, self._headers, encoded, self._proxy)

    def _require_whole_prompt(self, request: Request, tokens: int, is_ollama: bool) -> None:
        """Raise `ModelError` if the count of prompt tokens suggests that it was truncated."""
        if CUT in self.adaptations:  # This attempt repeated the prompt with a few more words.
            is_suspect = is_cut(request, tokens, self._tokens_before, is_ollama=is_ollama)
        else:
            is_suspect = may_be_cut(request, tokens, is_ollama=is_ollama)
        if is_suspect:
            self._tokens_before = tokens
            raise truncation_error(request, tokens)

    def _reply(self, response: "_Response", request: Request) -> Reply:
        reply = response.reply(request)
        is_ollama = response.fingerprint == "fp_ollama"
        # Hosted providers reject a prompt that is too long, and never truncate it.
        if is_ollama or self._url.startswith("http:"):
            self._require_whole_prompt(request, reply.input_tokens or 0, is_ollama)
        cost = own_price(self._prices, reply)
        if cost is None and reply.cost is None:
            cost = self._listed_cost(response.usage, response.service_tier)
        return reply if cost is None else replace(reply, cost=cost)

    def _listed_cost(self, usage: Json, service_tier: object) -> float | None:
        """Return the cost by a list of prices. No list applies to an unknown endpoint."""
        return None


class _Response:
    """Reads a response as it arrives: one JSON body, or server-sent events."""

    def __init__(self, has_key: bool, is_home: bool) -> None:
        self._has_key = has_key
        self._is_home = is_home
        self._head = Head(0, {})
        self._chunks: wire.Chunks | None = None
        self._buffer = bytearray()
        self.fingerprint: object = None
        self.usage: Json = {}
        self.service_tier: object = None

    def take(self, part: Head | bytes) -> Iterator[str]:
        """Add the head or some bytes of the body, and yield any streamed text in them."""
        if isinstance(part, Head):
            self._head = part
            if part.status == 200 and "event-stream" in part.headers.get("Content-Type", ""):
                self._chunks = wire.Chunks()
            return
        self._buffer += part
        if len(self._buffer) > _MAX_BYTES:
            raise too_long()
        if self._chunks and b"\n" in part:
            *lines, self._buffer = self._buffer.split(b"\n")
            yield from filter(None, (_add_event(self._chunks, line) for line in lines))

    def reply(self, request: Request) -> Reply:
        """Return the reply once the response has ended, or raise the error that it reports."""
        status, headers = self._head
        if status != 200:
            error = from_response(status, self._buffer.decode(errors="replace"), headers)
            if not self._has_key:
                mark_as_sent_without_key(error, is_withheld=not self._is_home)
            raise error
        if self._chunks:
            _add_event(self._chunks, self._buffer)
            self.fingerprint = self._chunks.fingerprint
            self.usage = self._chunks.usage or {}
            self.service_tier = self._chunks.service_tier
            return self._chunks.reply(request)
        data = _parse_json(self._buffer)
        reply = wire.reply(data, request)
        self.fingerprint = data.get("system_fingerprint")
        self.usage = data.get("usage") or {}
        self.service_tier = data.get("service_tier")
        return reply


def _add_event(chunks: wire.Chunks, line: bytearray) -> str:
    """Add one line of server-sent events to `chunks`, and return the text in it."""
    field, _, data = line.partition(b":")
    if field == b"error":  # Older versions of llama.cpp report an error this way.
        return chunks.add({"error": _parse_json(data)})
    if field != b"data" or not data.strip():
        return ""
    if data.strip() == b"[DONE]":
        chunks.ended = True
        return ""
    return chunks.add(_parse_json(data))


def _parse_json(data: bytearray) -> Json:
    """Parse a body. Broken JSON is a server error, and other text means a wrong endpoint."""
    text = data.decode(errors="replace").removeprefix("\ufeff")
    try:
        parsed: Json = json.loads(text)
    except (ValueError, RecursionError):
        broken = text.lstrip()[:1] in ("", "{")
        raise ModelError(f"not JSON: {text[:999]}", kind="server" if broken else "format") from None
    return parsed
