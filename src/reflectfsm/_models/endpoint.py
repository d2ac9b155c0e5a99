"""Holds and validates a model's URL, API key and options."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from .._machine.values import Reply
from .._support.text import redacted, secrets_in

PRICES = ("input_cost_per_token", "output_cost_per_token")
TOKEN_LIMITS = ("max_tokens", "max_completion_tokens")
_CONNECTION_OPTIONS = ("extra_headers", "api_version", "organization", "aws_", "azure_", "vertex_")
# Options that the library sets itself, each with the setting to use instead.
_RESERVED_OPTIONS = {
    **dict.fromkeys(("max_retries", "num_retries"), "Agent(max_retries=)"),
    **dict.fromkeys(("api_base", "base_url"), "Agent(base_url=)"),
    **dict.fromkeys(("tools", "tool_choice"), "Agent(tools=)"),
    "headers": 'llm_options={"extra_headers": ...}',
    "api_key": "Agent(api_key=)",
    "model": "Agent(llm=)",
    "timeout": "Agent(timeout=)",
    "messages": "the prompt",
    "stream": "agent.stream()",
    "response_format": "output_type=",
}


@dataclass(frozen=True, repr=False)
class Endpoint:
    """The `base_url`, `api_key` and `llm_options` that were given for a model."""

    base_url: str | None = None
    api_key: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.base_url is not None:
            checked_url(self.base_url)
        if self.api_key is not None:
            checked_key(self.api_key)
        checked_headers(self.options.get("extra_headers", {}))
        reserved = self.options.keys() & _RESERVED_OPTIONS.keys()
        if reserved:
            name = min(reserved)
            raise ValueError(
                f"llm_options cannot set {name!r}. Use {_RESERVED_OPTIONS[name]} for that."
            )
        require_one_reply(self.options)

    def sampling(self) -> dict[str, Any]:
        """Return the options that affect the answer, without those for connecting."""
        return {k: v for k, v in self.options.items() if not _is_for_connecting(k, v)}


def checked_call_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Validate the `llm_options` of one call, and return a copy.

    They are stored in the call's trace, so they may not include secrets or connection settings.
    """
    harmless = {*Endpoint(options=options).sampling(), "prompt_cache_key"}.difference(PRICES)
    forbidden = options.keys() - harmless
    if forbidden:
        name = min(forbidden)
        raise ValueError(f"A call's llm_options cannot set {name!r}. Give it to the Agent.")
    return dict(options)


def token_limit(options: Mapping[str, Any]) -> int | None:
    """Return the limit on output tokens, under either of its names, or `None`."""
    return next(filter(None, map(as_sent(options).get, TOKEN_LIMITS)), None)


def overlaid(defaults: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Return a model's options, overridden by a call's.

    The token limit keeps the name that the model uses, because providers reject both names at once.
    """
    limit_name = next((name for name in TOKEN_LIMITS if name in defaults), None)
    options = dict(defaults)
    for name, value in overrides.items():
        if limit_name and name in TOKEN_LIMITS:
            name = limit_name
        options[name] = value
    return options


def as_sent(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options as the provider sees them, with `extra_body` merged in."""
    return {**options, **(options.get("extra_body") or {})}


def require_one_reply(options: Mapping[str, Any]) -> None:
    """Raise `ValueError` if the options ask for several replies to one request."""
    count = as_sent(options).get("n")
    if count not in (None, 1):
        raise ValueError(
            f'The option "n": {count!r} would pay for several replies and keep one. To have them '
            "vote, write ReflectionConfig(critic=Agreement()). See docs/agreement.md."
        )


def is_repeatable(options: Mapping[str, Any]) -> bool:
    """Return whether the options make the model give the same reply to the same request."""
    sent = as_sent(options)
    is_greedy = sent.get("temperature") == 0 or sent.get("top_p") == 0 or sent.get("top_k") == 1
    return is_greedy or sent.get("seed") not in (None, -1)


def _is_for_connecting(option: str, value: object) -> bool:
    return option.startswith(_CONNECTION_OPTIONS) or bool(secrets_in([(option, value)]))


def connecting(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the connection options, which other models of the same provider need too."""
    return {k: v for k, v in options.items() if _is_for_connecting(k, v)}


def own_price(options: Mapping[str, Any], reply: Reply) -> float | None:
    """Return the cost of a reply, if the user has given both prices per token."""
    price_in, price_out = map(options.get, PRICES)
    if price_in is None or price_out is None or reply.input_tokens is None:
        return None
    output_tokens = reply.output_tokens or 0
    return float(reply.input_tokens * price_in + output_tokens * price_out)


def environment_url() -> str | None:
    """Return the OpenAI-compatible URL that the environment sets, if any."""
    return os.getenv("OPENAI_API_BASE") or os.getenv("OPENAI_BASE_URL")


def checked_url(base_url: str) -> str:
    """Return the URL without surrounding spaces, or raise `ValueError` if it is unusable."""
    parts = urlsplit(str(base_url).strip())
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError(
            f"base_url={redacted(str(base_url))!r} is not an HTTP address. "
            'Write it like "http://localhost:11434/v1".'
        )
    if parts.username:
        raise ValueError("base_url holds a user name. Pass api_key=, or extra_headers, instead.")
    return parts.geturl()


def checked_headers(headers: Mapping[str, str]) -> dict[str, str]:
    """Return the headers, with each value validated like a key."""
    return {name: checked_key(value, f"The header {name}") for name, value in headers.items()}


def checked_key(api_key: str, what: str = "The API key") -> str:
    """Return the key without surrounding spaces, or raise `ValueError` if it is malformed.

    An HTTP client would reject it too, but with an error that reveals the key.
    """
    key = api_key.strip() if isinstance(api_key, str) else None
    if key is None or not (key.isascii() and key.isprintable()):
        raise ValueError(f"{what} must be one line of ASCII text. Copy it again.")
    return key
