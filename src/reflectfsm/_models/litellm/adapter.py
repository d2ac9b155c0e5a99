"""Every other provider, through litellm, which is imported on first use."""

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
from ..failures import Refusal, from_response
from ..providers import WELL_KNOWN, prefix
from . import prices
from .patches import called_stop, close_async_clients, litellm

_EDITED = ("messages", "tools", "response_format", "stream_options", "extra_body")
_NO_KEY = "none"  # given any key, litellm looks for no other
_CREDENTIALS = ("api_key", "aws_access_key_id", "aws_profile_name", "azure_ad_token", "vertex_cred")


class _Raw:
    """The provider's own reply, for when litellm fails to read a sound one (content in parts)."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._body: Any = None
        self.salvaged: Reply | None = None

    def note(self, details: Json) -> None:
        self._body = self._body or details.get("original_response")  # later it is the traceback

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> bool:
        if isinstance(error, Exception):
            with suppress(Exception):
                body = json.loads(self._body) if isinstance(self._body, str) else self._body
                self.salvaged = wire.reply(body, self._request)
        return self.salvaged is not None


class LiteLLM(Adapter):
    """The model `name` of any provider that litellm knows, such as `anthropic/claude-haiku-4-5`.

    Without an `api_key`, the provider's variable is sent, though not to another's `base_url`.
    `options` go to `litellm.completion`.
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
        self.name, self.loaded = name, False
        self._maker = prefix(name)
        self.route = "through litellm"
        self._options = {**endpoint.options, **{k: v for k, v in given.items() if v}}
        self.secrets = tuple(secrets_in(self._options.items()))
        self._lender = name
        self._sends_no_key = api_key == ""

    def sibling(self, name: str, options: Mapping[str, Any] | None = None) -> "LiteLLM | str":
        if prefix(name) != prefix(self.name):
            return name
        url, key = self._options.get("api_base"), self._options.get("api_key")
        lent = {k: v for k, v in connecting(self._options).items() if k != "api_key"}
        other = LiteLLM(name, base_url=url, api_key=key, options={**lent, **(options or {})})
        other._lender = name if url or prefix(name) else self.name
        return other

    def load(self) -> None:
        litellm()
        # Whose a name without a prefix is, only litellm can tell.
        if self._lender != self.name and _provider_of(self._lender) != _provider_of(self.name):
            lent = connecting(self._options)
            self._options = {k: v for k, v in self._options.items() if k not in lent}
        self._maker = self._maker or _provider_of(self.name)
        self._sends_no_key = self._sends_no_key or self._would_misdirect_a_key()
        if self._sends_no_key and self._maker.startswith("vertex"):  # which takes no key
            raise ModelError(
                f"Google's credentials are not sent to the base_url of {self.name!r} unasked. Set "
                "VERTEXAI_API_BASE to it, or give vertex_credentials in llm_options.",
                kind="setup",
            )
        self.loaded = True

    def _would_misdirect_a_key(self) -> bool:
        """litellm sends a provider's key to any address, and OpenAI's where another has none."""
        if any(option.startswith(_CREDENTIALS) for option in self._options):
            return False
        maker, own_key, listed_url = self._maker, None, None
        with suppress(Exception), hushed():
            if maker in (*litellm().openai_compatible_providers, "mistral"):
                *_, own_key, listed_url = litellm().get_llm_provider(self.name)
        if maker.removeprefix("text-completion-") == "openai":
            maker = "openai"
        if (url := self._options.get("api_base")) and not keys.is_home_of(maker, url, listed_url):
            return True
        like_openai = maker in litellm().openai_compatible_providers or maker.endswith("_openai")
        if maker in ("openai", "azure_ai") or not like_openai or not os.getenv("OPENAI_API_KEY"):
            return False
        return not (own_key or any(os.getenv(f"{maker}_{n}".upper()) for n in ("api_key", "key")))

    @property
    def provider(self) -> str:  # type: ignore[override]
        return WELL_KNOWN.get(self._maker, self._maker or "litellm")

    @property
    def address(self) -> str | None:
        for_openai = environment_url() if self._maker == "openai" else None
        return self._options.get("api_base") or for_openai

    def body(self, request: Request, stream: bool) -> Json:
        body = self.options_with(request.options) | wire.body(request, stream)
        return adapted(body, self.adaptations, self._maker)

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
        from ..direct.http_async import session  # litellm's own is capped, and never closed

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
    """All of one attempt but the waiting, which alone differs between sync and async."""

    def __init__(self, model: LiteLLM, request: Request, timeout: Deadline, stream: bool) -> None:
        self._model, self._chunks, self._open = model, wire.Chunks() if stream else None, stream
        self._request, self.raw = request, _Raw(request)
        self.response: Any = None
        self.reasons: list[str] = []
        # litellm edits what it is given, and this copy costs a fraction of a deepcopy.
        body = model.body(request, stream)
        body |= json.loads(json.dumps({name: body[name] for name in _EDITED if name in body}))
        ours = {"model": model.name, "timeout": timeout.seconds, "max_retries": 0}
        ours |= {"api_key": _NO_KEY} if model._sends_no_key else {}
        self.sends_no_key = model._sends_no_key
        self.arguments = {**body, **ours, "logger_fn": self.raw.note}

    @property
    def streams(self) -> bool:
        return self._open and not self.raw.salvaged

    def text_in(self, chunk: Any) -> str:
        """`None` is the end of the stream."""
        self._open = chunk is not None
        return self._chunks.add(chunk.model_dump()) if self._chunks and self._open else ""

    def reply(self) -> Reply:
        if self.raw.salvaged:
            return self.raw.salvaged
        if self._chunks:
            self._chunks.native_reason = next(iter(self.reasons), None)
            reply, usage, worked_out = self._chunks.reply(self._request), self._chunks.usage, None
        else:
            data = self.response.model_dump(warnings=False)
            reply, usage = wire.reply(data, self._request), data.get("usage")
            worked_out = self.response._hidden_params.get("response_cost")
        if (own := own_price(self._model._options, reply)) is not None:
            return replace(reply, cost=own)
        if reply.cost is not None and not worked_out:  # the provider's own figure
            return reply
        if (usage or {}).get("is_byok"):  # where litellm's figure is the gateway's fee alone
            return reply
        cost = prices.cost(self._model.name, usage or {}, worked_out)
        return replace(reply, cost=cost)


@contextmanager
def _calling(exchange: _Exchange) -> Iterator[None]:
    listening = called_stop.set(exchange.reasons)
    try:
        with hushed():
            yield
    except Exception as error:
        fault = _translated(error)
        if isinstance(fault, Refusal) and fault.kind == "bad_key" and exchange.sends_no_key:
            fault.kind, fault.fix = "missing_key", keys.WITHHELD
        raise fault from None
    finally:
        called_stop.reset(listening)


def _translated(error: Exception) -> Exception:
    chain: list[BaseException] = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    names = " ".join(type(link).__name__ for link in chain)
    if "Timeout" in names:
        return TimeoutError()
    if any(isinstance(link, OSError) for link in chain) or "ProtocolError" in names:
        return ModelError(str(chain[-1]), kind="network")
    status = getattr(error, "status_code", None)
    if not isinstance(status, int):  # it tripped over the provider's error, and may quote it
        known = from_response(400, str(error))
        return ModelError(str(error)) if known.kind == "bad_request" else known
    codes = [link.code for link in chain if isinstance(getattr(link, "code", None), str)]  # type: ignore[attr-defined]
    said = " ".join([str(error).partition("\nTraceback")[0], *dict.fromkeys(codes)])
    headers = getattr(error, "litellm_response_headers", None)
    for response in (getattr(link, "response", None) for link in reversed(chain)):
        with suppress(Exception):  # litellm drops the codes and the causes in the provider's body
            if response is not None and response.status_code >= 400 and response.text:
                return from_response(
                    response.status_code, response.text, headers or response.headers
                )
    return from_response(status, said, headers)
