"""Every other provider, through litellm, which is imported on first use."""

import json
from collections.abc import Iterator, Mapping
from contextlib import aclosing, closing, contextmanager, suppress
from dataclasses import replace
from typing import Any

from ..._core.values import Json, Reply, Request
from ..._support.deadline import Deadline
from ..._support.errors import ModelError
from ..._support.keywords import require
from ..._support.text import secrets_in
from .. import wire
from ..base import Adapter, AsyncPieces, Pieces
from ..chatter import hushed
from ..endpoint import Endpoint, checked_headers, checked_key, checked_url, connecting
from ..faults import from_response
from ..providers import prefix
from .patches import close_async_clients, litellm

_PRICES = ("input_cost_per_token", "output_cost_per_token")


class _Raw:
    """The provider's own reply, for when litellm fails to read a sound one (content in parts)."""

    def __init__(self) -> None:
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
                self.salvaged = wire.reply(body)
        return self.salvaged is not None


class LiteLLM(Adapter):
    """The model `name` of any provider that litellm knows, such as `anthropic/claude-haiku-4-5`.

    `api_key` is the provider's variable by default. `options` go to `litellm.completion`.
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
        self.provider = name.partition("/")[0] if "/" in name else "litellm"
        self._options = {**endpoint.options, **{k: v for k, v in given.items() if v}}
        self.secrets = tuple(secrets_in(self._options.items()))
        self._lender = name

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
        self.loaded = True

    def send(self, request: Request, timeout: Deadline, stream: bool) -> Pieces:
        exchange = _Exchange(self, request, timeout, stream)
        with _calling(), timeout.enforced(), exchange.raw:
            exchange.response = litellm().completion(**exchange.arguments)
        if exchange.streams:
            with closing(exchange.response) as chunks:
                while exchange.streams:
                    with _calling(), timeout.enforced():
                        chunk = next(chunks, None)
                    yield exchange.text_in(chunk)
        yield exchange.reply()

    async def asend(self, request: Request, timeout: Deadline, stream: bool) -> AsyncPieces:
        from ..direct.http_async import session  # litellm's own is capped, and never closed

        exchange, pool = (
            _Exchange(self, request, timeout, stream),
            await session(close_async_clients),
        )
        with _calling(), exchange.raw:
            exchange.response = await litellm().acompletion(
                **exchange.arguments, shared_session=pool
            )
        if exchange.streams:
            async with aclosing(exchange.response) as chunks:
                while exchange.streams:
                    with _calling():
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
        self.raw = _Raw()
        self.response: Any = None
        # litellm edits what it is given, and this copy costs a fraction of a deepcopy.
        body = json.loads(json.dumps(wire.body(request, stream)))
        ours = {"model": model.name, "timeout": timeout.seconds, "max_retries": 0}
        self.arguments = {**model._options, **body, **ours, "logger_fn": self.raw.note}

    @property
    def streams(self) -> bool:
        return self._open and not self.raw.salvaged

    def text_in(self, chunk: Any) -> str:
        """`None` is the end of the stream."""
        self._open = chunk is not None
        return self._chunks.add(chunk.model_dump()) if self._chunks and self._open else ""

    def reply(self) -> Reply:
        if self.raw.salvaged or not self._chunks:
            return self.raw.salvaged or _whole(self.response)
        reply = self._chunks.reply()
        prices = {side: self._model._options.get(side) for side in _PRICES}
        with suppress(Exception), hushed():  # litellm raises a bare Exception for an unknown price
            costs = litellm().cost_per_token(
                model=self._model.name,
                prompt_tokens=reply.input_tokens,
                completion_tokens=reply.output_tokens,
                custom_cost_per_token=None if None in prices.values() else prices,
            )
            return replace(reply, cost=sum(costs))
        return reply


def _whole(response: Any) -> Reply:
    data = response.model_dump(warnings=False)
    for choice in data["choices"]:
        message = choice["message"]
        message.setdefault(
            "refusal", (message.get("provider_specific_fields") or {}).get("refusal")
        )
    reply = wire.reply(data)
    cost = response._hidden_params.get("response_cost")
    return reply if cost is None else replace(reply, cost=cost)


@contextmanager
def _calling() -> Iterator[None]:
    try:
        with hushed():
            yield
    except Exception as error:
        raise _translated(error) from None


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
    if not isinstance(status, int):
        return ModelError(str(error))
    codes = [link.code for link in chain if isinstance(getattr(link, "code", None), str)]  # type: ignore[attr-defined]
    said = " ".join([str(error).partition("\nTraceback")[0], *dict.fromkeys(codes)])
    return from_response(status, said, getattr(error, "litellm_response_headers", None))
