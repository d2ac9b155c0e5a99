"""Calls a model through litellm, which is imported on first use."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import aclosing, closing, contextmanager, suppress
from dataclasses import replace
from typing import Any

from ..._machine.values import Reply, Request
from ..._support.deadline import Deadline
from ..._support.errors import ModelError
from ..._support.keywords import require
from ..._support.text import secrets_in
from ..._support.types import Json
from .. import keys, wire
from ..adaptations import adapted
from ..base import Adapter, AsyncPieces, Pieces
from ..caching import with_cache_marks
from ..chatter import hushed
from ..direct.http import proxy_for, require_http
from ..endpoint import (
    Endpoint,
    checked_headers,
    checked_key,
    checked_url,
    connecting,
    environment_url,
    own_price,
)
from ..failures import ProviderError, from_response, mark_as_sent_without_key
from ..providers import WELL_KNOWN, prefix
from . import prices
from .patches import close_async_clients, litellm, replaced_finish_reasons

# The arguments that litellm changes in place.
_EDITED = ("messages", "tools", "response_format", "stream_options", "extra_body")
_NO_KEY = "none"  # When it is given any key, litellm does not look in the environment.
_CREDENTIALS = ("api_key", "aws_access_key_id", "aws_profile_name", "azure_ad_token", "vertex_cred")


class _RawReply:
    """Recovers the provider's own reply when litellm fails to parse a valid one.

    That happens when the content comes in parts. As a context manager, this suppresses litellm's
    error if the reply can be read, and leaves the reply in `salvaged`.
    """

    def __init__(self, request: Request) -> None:
        self._request = request
        self._body: Any = None
        self.salvaged: Reply | None = None

    def note(self, details: Json) -> None:
        """Keep the first response that litellm logs. Later, that field holds a traceback."""
        if not self._body:
            self._body = details.get("original_response")

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> bool:
        if isinstance(error, Exception):
            with suppress(Exception):
                body = json.loads(self._body) if isinstance(self._body, str) else self._body
                self.salvaged = wire.reply(body, self._request)
        return self.salvaged is not None


class LiteLLM(Adapter):
    """A model of any provider that litellm supports.

    Args:
        name: The model's name in litellm's form, such as `anthropic/claude-haiku-4-5`.
        base_url: The address of the API. By default, it is the provider's own.
        api_key: The key to send. By default, the key in the provider's environment variable is
            sent, but never to a `base_url` that is not the provider's or set in its variables.
        options: Keyword arguments for `litellm.completion`, such as `temperature`.

    Raises:
        ValueError: If the name, the URL, the key or a header is malformed, or `options` sets
            something that the library controls, such as `stream`.
    """

    def __init__(
        self,
        name: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        require("name", name, isinstance(name, str) and bool(name.strip()), "a model's name")
        endpoint = Endpoint(base_url, api_key, dict(options or {}))
        given = {
            "api_base": base_url and checked_url(base_url),
            "api_key": api_key and checked_key(api_key),
            "extra_headers": checked_headers(endpoint.options.get("extra_headers", {})),
        }
        self.name = name
        self.loaded = False
        self._vendor = prefix(name)
        self.route = "through litellm"
        self._options = {**endpoint.options, **{k: v for k, v in given.items() if v}}
        self.secrets = tuple(secrets_in(self._options.items()))
        self._credentials_owner = name  # The model that the credentials were given for.
        self._sends_no_key = api_key == ""

    def sibling(self, name: str, options: Mapping[str, Any] | None = None) -> "LiteLLM | str":
        if prefix(name) != prefix(self.name):
            return name
        url = self._options.get("api_base")
        key = self._options.get("api_key")
        shared = {k: v for k, v in connecting(self._options).items() if k != "api_key"}
        other = LiteLLM(name, base_url=url, api_key=key, options={**shared, **(options or {})})
        other._credentials_owner = name if url or prefix(name) else self.name
        return other

    def load(self) -> None:
        litellm()
        # Only litellm knows the provider of a name without a prefix. If it turns out to differ from
        # the provider that the credentials were given for, drop them.
        if self._credentials_owner != self.name and _provider_of(
            self._credentials_owner
        ) != _provider_of(self.name):
            shared = connecting(self._options)
            self._options = {k: v for k, v in self._options.items() if k not in shared}
        if not self._vendor:
            self._vendor = _provider_of(self.name)
        if not self._sends_no_key:
            self._sends_no_key = self._would_misdirect_a_key()
        # Vertex AI uses no API key, so a placeholder would not keep its credentials back.
        if self._sends_no_key and self._vendor.startswith("vertex"):
            raise ModelError(
                f"Google's credentials are not sent to the base_url of {self.name!r} unasked. Set "
                "VERTEXAI_API_BASE to it, or give vertex_credentials in llm_options.",
                kind="setup",
            )
        self.loaded = True

    def _would_misdirect_a_key(self) -> bool:
        """Return whether litellm would send a key from the environment to the wrong host.

        It sends a provider's key to any address, and sends OpenAI's key to providers that have
        none.
        """
        if any(option.startswith(_CREDENTIALS) for option in self._options):
            return False
        vendor = self._vendor
        own_key = None
        listed_url = None
        with suppress(Exception), hushed():
            if vendor in (*litellm().openai_compatible_providers, "mistral"):
                *_, own_key, listed_url = litellm().get_llm_provider(self.name)
        if vendor.removeprefix("text-completion-") == "openai":
            vendor = "openai"
        url = self._options.get("api_base")
        if url and not keys.is_home_of(vendor, url, listed_url):
            return True
        like_openai = vendor in litellm().openai_compatible_providers or vendor.endswith("_openai")
        if vendor in ("openai", "azure_ai") or not like_openai or not os.getenv("OPENAI_API_KEY"):
            return False
        return not (own_key or any(os.getenv(f"{vendor}_{n}".upper()) for n in ("api_key", "key")))

    @property
    def provider(self) -> str:  # type: ignore[override]
        return WELL_KNOWN.get(self._vendor, self._vendor or "litellm")

    @property
    def address(self) -> str | None:
        from_environment = None
        if self._vendor == "openai":
            from_environment = environment_url()
        elif self._vendor == "anthropic":
            from_environment = os.getenv("ANTHROPIC_API_BASE") or os.getenv("ANTHROPIC_BASE_URL")
        return self._options.get("api_base") or from_environment

    def body(self, request: Request, stream: bool) -> Json:
        body = self.options_with(request.options) | wire.body(request, stream)
        return adapted(with_cache_marks(body, self.name), self.adaptations, self._vendor)

    def send(self, request: Request, timeout: Deadline, stream: bool) -> Pieces:
        exchange = _Exchange(self, request, timeout, stream)
        with _calling(exchange), timeout.enforced(), exchange.raw:
            exchange.response = litellm().completion(**exchange.arguments)
        if exchange.streams:
            with closing(exchange.response) as chunks:
                while exchange.streams:
                    with _calling(exchange), timeout.enforced():
                        chunk = next(chunks, None)
                    yield exchange.text_in(chunk)
        yield exchange.reply()

    async def asend(self, request: Request, timeout: Deadline, stream: bool) -> AsyncPieces:
        # litellm's own session limits the number of connections, and is never closed.
        from ..direct.http_async import session

        require_http(proxy_for(self._options.get("api_base") or "https://provider.invalid"))
        exchange = _Exchange(self, request, timeout, stream)
        pool = await session(close_async_clients)
        with _calling(exchange), exchange.raw:
            exchange.response = await litellm().acompletion(
                **exchange.arguments, shared_session=pool
            )
        if exchange.streams:
            async with aclosing(exchange.response) as chunks:
                while exchange.streams:
                    with _calling(exchange):
                        chunk = await anext(chunks, None)
                    yield exchange.text_in(chunk)
        yield exchange.reply()


def _provider_of(name: str) -> str:
    with suppress(Exception), hushed():
        return str(litellm().get_llm_provider(name)[1])
    return name


class _Exchange:
    """The state and logic of one attempt, which `send` and `asend` share."""

    def __init__(self, model: LiteLLM, request: Request, timeout: Deadline, stream: bool) -> None:
        self._model = model
        self._request = request
        self._chunks = wire.Chunks() if stream else None
        self._open = stream
        self.raw = _RawReply(request)
        self.response: Any = None
        self.reasons: list[str] = []
        # litellm edits what it is given, and this copy costs a fraction of a deepcopy.
        body = model.body(request, stream)
        body |= json.loads(json.dumps({name: body[name] for name in _EDITED if name in body}))
        fixed_arguments = {"model": model.name, "timeout": timeout.seconds, "max_retries": 0}
        if model._sends_no_key:
            fixed_arguments["api_key"] = _NO_KEY
        self.sends_no_key = model._sends_no_key
        self.arguments = {**body, **fixed_arguments, "logger_fn": self.raw.note}

    @property
    def streams(self) -> bool:
        """Return whether there are more chunks to read."""
        return self._open and not self.raw.salvaged

    def text_in(self, chunk: Any) -> str:
        """Add a chunk, and return its text. `None` marks the end of the stream."""
        self._open = chunk is not None
        return self._chunks.add(chunk.model_dump()) if self._chunks and self._open else ""

    def reply(self) -> Reply:
        """Return the finished reply, with the best available figure for its cost."""
        if self.raw.salvaged:
            return self.raw.salvaged
        if self._chunks:
            self._chunks.native_reason = next(iter(self.reasons), None)
            reply = self._chunks.reply(self._request)
            usage = self._chunks.usage
            litellm_cost = None
        else:
            data = self.response.model_dump(warnings=False)
            reply = wire.reply(data, self._request)
            usage = data.get("usage")
            litellm_cost = self.response._hidden_params.get("response_cost")
        users_cost = own_price(self._model._options, reply)
        if users_cost is not None:
            return replace(reply, cost=users_cost)
        if reply.cost is not None and not litellm_cost:  # The provider reported the cost.
            return reply
        if (usage or {}).get("is_byok"):  # litellm's figure would be only the gateway's fee.
            return reply
        cost = prices.cost(self._model.name, usage or {}, litellm_cost)
        return replace(reply, cost=cost)


@contextmanager
def _calling(exchange: _Exchange) -> Iterator[None]:
    """Wrap a call into litellm: silence its logs, record finish reasons and translate errors."""
    token = replaced_finish_reasons.set(exchange.reasons)
    try:
        with hushed():
            yield
    except Exception as error:
        fault = _translated(error)
        if isinstance(fault, ProviderError) and exchange.sends_no_key:
            mark_as_sent_without_key(fault, is_withheld="api_base" in exchange.arguments)
        raise fault from None
    finally:
        replaced_finish_reasons.reset(token)


def _translated(error: Exception) -> Exception:
    """Return our error for one of litellm's, based on the provider's response if it is kept."""
    chain: list[BaseException] = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    names = " ".join(type(link).__name__ for link in chain)
    if "Timeout" in names:
        return TimeoutError()
    if any(isinstance(link, OSError) for link in chain) or "ProtocolError" in names:
        return ModelError(str(chain[-1]), kind="network")
    status = getattr(error, "status_code", None)
    if not isinstance(status, int):  # litellm failed on the provider's error, and may quote it.
        known = from_response(400, str(error))
        return ModelError(str(error)) if known.kind == "bad_request" else known
    codes = [link.code for link in chain if isinstance(getattr(link, "code", None), str)]  # type: ignore[attr-defined]
    message = " ".join([str(error).partition("\nTraceback")[0], *dict.fromkeys(codes)])
    headers = getattr(error, "litellm_response_headers", None)
    for response in (getattr(link, "response", None) for link in reversed(chain)):
        # Prefer the provider's own body, because litellm drops the codes and causes in it.
        with suppress(Exception):
            if response is not None and response.status_code >= 400 and response.text:
                return from_response(
                    response.status_code, response.text, headers or response.headers
                )
    return from_response(status, message, headers)
