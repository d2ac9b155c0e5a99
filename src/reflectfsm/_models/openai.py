"""Calls OpenAI's chat models directly, wherever litellm would send the same request.

Importing litellm takes seconds, and each call through it costs several times the CPU. The rules
here therefore list what is known to be the same on both routes, and everything else goes through
litellm. A test compares the two routes for every model in litellm's table.
"""

import asyncio
import os
import re
import sys
from contextlib import aclosing
from urllib.parse import urlsplit

from .._machine.values import Request
from .._support.deadline import Deadline
from .._support.types import Json, Message, evolve
from .._text.messages import parts
from .base import AsyncPieces, Pieces
from .direct.adapter import OpenAICompatible
from .direct.http import proxy_for
from .endpoint import PRICES, TOKEN_LIMITS, Endpoint, environment_url
from .gpt import gpt_version
from .litellm import table
from .litellm.adapter import LiteLLM

_URL = "https://api.openai.com/v1"
# litellm rewrites the messages and options of the o-series, so only the GPT models are named here.
_NAME = re.compile(r"(?:openai/)?(gpt-\d[-\w.]*)")
_SPECIALISED = re.compile(r"audio|search|cyber|gpt-5-chat")

_OPTIONS_OF_ALL = {
    *TOKEN_LIMITS,
    *PRICES,
    *("seed", "user", "prompt_cache_key", "tool_choice", "parallel_tool_calls", "extra_headers"),
}
_SAMPLING = {"temperature", "top_p", "stop", "logit_bias", "presence_penalty", "frequency_penalty"}
_MESSAGE_FIELDS = {"role", "content", "name", "tool_calls", "tool_call_id"}
_PART_FIELDS = {"type", "text", "image_url", "prompt_cache_breakpoint"}

# Settings that only litellm and its OpenAI client honour.
_VARIABLES = re.compile(
    r"OPENAI_(ORG|PROJECT|CUSTOM)|SSL_(VERIFY|CERTIFICATE)|USE_LITELLM|LITELLM_(PROXY|ROUTE)"
)
_LITELLM_GLOBALS = (
    *("api_base", "api_key", "openai_key", "organization", "headers", "model_alias_map"),
    *("client_session", "aclient_session", "use_litellm_proxy"),
)


def is_chat_model(name: str) -> bool:
    """Return whether litellm lists this name as one of OpenAI's ordinary chat models."""
    match = _NAME.fullmatch(name)
    if not match or _SPECIALISED.search(name):
        return False
    facts = table.entry(match[1])
    return (
        (facts.get("litellm_provider"), facts.get("mode")) == ("openai", "chat")
        and "/v1/chat/completions" in facts.get("supported_endpoints", ["/v1/chat/completions"])
        and all(price in facts for price in PRICES)
    )


class OpenAIByName(LiteLLM):
    """One of OpenAI's chat models. Each request takes the direct route if it can."""

    def __init__(self, name: str, endpoint: Endpoint) -> None:
        super().__init__(name, **vars(endpoint))
        self._endpoint = endpoint
        self._direct: _Direct | None = None

    def load(self) -> None:
        url = self._endpoint.base_url or environment_url() or _URL
        direct = _Direct(self.name.removeprefix("openai/"), url, self._endpoint)
        if _needs_litellm(url) or not direct.has_key or not direct.takes(Request(())):
            super().load()
            return
        self._direct = direct
        self._vendor = "openai"
        self.secrets += direct.secrets
        self.route = direct.route
        self.loaded = True

    def send(self, request: Request, timeout: Deadline, stream: bool) -> Pieces:
        if direct := self._direct_for(request):
            return direct.send(request, timeout, stream)
        if self._direct:
            super().load()
        return super().send(request, timeout, stream)

    async def asend(self, request: Request, timeout: Deadline, stream: bool) -> AsyncPieces:
        direct = self._direct_for(request)
        if self._direct and not direct:
            await asyncio.to_thread(super().load)
        send = direct.asend if direct else super().asend
        async with aclosing(send(request, timeout, stream)) as pieces:
            async for piece in pieces:
                yield piece

    def _direct_for(self, request: Request) -> "_Direct | None":
        """Return the direct adapter, if both routes would send this request in the same form."""
        if self._direct and self._direct.takes(request):
            return evolve(self._direct, adaptations=self.adaptations)
        return None


class _Direct(OpenAICompatible):
    """The direct route, with what litellm knows of the model."""

    def __init__(self, name: str, url: str, endpoint: Endpoint) -> None:
        super().__init__(name, base_url=url, api_key=endpoint.api_key, options=endpoint.options)
        self.has_key = bool(self._key)
        self._given_options = dict(endpoint.options)
        self._facts = table.entry(name)
        self._version = gpt_version(name)
        self._reasons = self._version >= (5, 0)

    def takes(self, request: Request) -> bool:
        """Return whether litellm would pass this request on as it is, to the same API."""
        options = self._given_options | dict(request.options)
        has_tools = bool(request.tools)
        if not all(map(_is_plain, request.messages)):
            return False
        if request.schema and not self._facts.get("supports_response_schema"):
            return False
        if has_tools and self._version >= (5, 6):  # These call tools in the Responses API.
            return False
        known = _OPTIONS_OF_ALL if self._reasons else _OPTIONS_OF_ALL | _SAMPLING
        is_usual_effort = options.get("reasoning_effort") in ("low", "medium", "high")
        if is_usual_effort and self._facts.get("supports_reasoning") and not has_tools:
            known = known | {"reasoning_effort"}
        return options.keys() <= known and None not in options.values()

    def body(self, request: Request, stream: bool) -> Json:
        body = super().body(request, stream)
        if self._reasons and "max_tokens" in body:
            body["max_completion_tokens"] = body.pop("max_tokens")
        return body

    def _listed_cost(self, usage: Json, service_tier: object) -> float | None:
        return table.cost(self._facts, usage, service_tier)


def _needs_litellm(url: str) -> bool:
    """Return whether the user has set something for the connection that only litellm honours."""
    imported = sys.modules.get("litellm")
    return (
        any(_VARIABLES.match(variable) for variable in os.environ)
        or any(vars(imported).get(name) for name in _LITELLM_GLOBALS if imported)
        or (urlsplit(url).hostname or "").endswith(".api.openai.com")  # A region has other prices.
        or str(proxy_for(url)).startswith("socks")
    )


def _is_plain(message: Message) -> bool:
    """Return whether a message has only text, images and tool calls, which litellm leaves alone."""
    if message["role"] == "developer":  # litellm renames it.
        return False
    return message.keys() <= _MESSAGE_FIELDS and all(
        part.keys() <= _PART_FIELDS and isinstance(part.get("image_url", {}), dict)
        for part in parts(message)
    )
