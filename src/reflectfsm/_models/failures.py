"""The table of failures: what a provider's refusal looks like, and its kind."""

import json
import re
import time
from collections.abc import Container, Mapping
from typing import Any, NamedTuple

from .._support.errors import ModelError


class Refusal(ModelError):
    """`said` is the provider's whole answer, and `fix` is advice in place of its kind's."""

    said = fix = ""


class Failure(NamedTuple):
    kind: str
    statuses: Container[int]
    wording: str = ""
    fix: str = ""


_ANY, _SERVER = range(1000), range(500, 1000)
_NO_LIMIT = {*_ANY} - {429}  # a 429 quotes sizes and names that mean something else there

# The first row that fits counts. Wording comes before status, which often misleads.
FAILURES = (
    Failure("rate_limit", {402}, r"in.flight|retry-after: \d"),
    Failure(
        "quota",
        _ANY,
        r"insufficient[_ ](quota|credits|balance)|credit balance is too low|billing_hard_limit"
        r"|budget has been exceeded|specified \w+ usage limits|exceeded_current_quota",
    ),
    Failure("quota", {429}, r"quotaId\W+\w*PerDay|\blimit: 0\b"),
    Failure(
        "context",
        {413, 429},
        r"request too large",
        "It is over the account's tokens a minute. Shorten it, or lower max_tokens.",
    ),
    Failure(
        "missing_key",
        _NO_LIMIT,
        r"missing credentials|missing \w+ api.key|api.key.{0,40}(must be set|required)"
        r"|(no|didn't provide an) api.key|unable to locate credentials",
    ),
    Failure("server", _ANY, r"context size has been exceeded"),  # llama.cpp's shared cache is full
    Failure("server", _NO_LIMIT, r"tool_use_failed|tool call validation failed"),  # a model's slip
    Failure(
        "context",
        _NO_LIMIT,
        r"context[_ ]?(length|window|size)|prompt is too long|sequence length is greater"
        r"|exceeds the maximum number of tokens|cannot truncate prompt",
    ),
    Failure("bad_key", _NO_LIMIT, r"invalid[_ ](x-)?api.key|api.key not valid|incorrect api.key"),
    Failure("format", _NO_LIMIT, r"unexpected endpoint or method"),
    Failure(
        "unknown_model",
        _NO_LIMIT,
        r"model_not_found|llm provider not provided|(invalid|unknown) model\b",
    ),
    Failure(
        "no_tools",
        _NO_LIMIT,
        r"tools with reasoning_effort",
        'Set llm_options={"reasoning_effort": "none"}, or reach it by its own name through '
        'litellm, as in "openai/gpt-5.6", which keeps its reasoning.',
    ),
    Failure(
        "no_tools",
        _NO_LIMIT,
        r"not support (tool|function)|tool.?(use|call\w*|s) (is |are )?not supported"
        r"|enable-auto-tool-choice|not support parameters: \[[^\]]*'tools'|requires --jinja"
        r"|no endpoints found that support tool",
    ),
    Failure("filtered", {*range(500)} - {429}, r"content[_ ]?(policy|filter|management policy)"),
    Failure("bad_request", _SERVER, r"response_format|json_schema|jinja|not support parameters"),
    Failure("bad_request", {404}, r"no endpoints found that (can handle|support)"),
    Failure("server", _SERVER),
    Failure("bad_key", {401}),
    Failure("quota", {402}),
    Failure("forbidden", {403}),
    Failure("unknown_model", {404}),
    Failure("format", {*range(400), 405}),
    Failure("timeout", {408}),
    Failure("context", {413}),
    Failure("rate_limit", {429}),
    Failure("server", {409, 423, 424, 425, 498, 499}),  # a clash, a model that loads, no capacity
    Failure("server", _ANY, r"try again later|overloaded|temporarily unavailable"),
    Failure("bad_request", _ANY),
)

# What a user or the model wrote, which may well speak of quotas and keys.
_ECHOED = re.compile(
    r"""["'](?:failed_generation|flagged_input|input)["']: ?(["'])(?:\\.|(?!\1).)*"""
)
_SECONDS = {"ms": 0.001, "milli": 0.001, "s": 1, "m": 60, "h": 3600}
_SPAN = r"((?:\d{1,9}(?:\.\d+)? ?(?:ms|milli|s|m|h))+)"
_WAITS = (
    r"retry-after-ms: (\d{1,12}(?:\.\d+)?)",
    rf"retryDelay\W+{_SPAN}",
    rf"(?:try again|retry) (?:in|after) {_SPAN}",
    *(rf"(?s)remaining-{what}: 0\n.*?reset-{what}: {_SPAN}" for what in ("requests", "tokens")),
)


def from_response(status: int, text: str, headers: Mapping[str, str] | None = None) -> Refusal:
    named = {name.lower(): str(value) for name, value in (headers or {}).items()}
    told = (f"{name}: {named[name]}\n" for name in sorted(named) if re.match("retry|x-rate", name))
    seen = "".join([*told, _ECHOED.sub("", text[:100_000])[:10_000]])
    fits = (f for f in FAILURES if status in f.statuses and re.search(f.wording, seen, re.I))
    failure = next(fits, FAILURES[-1])
    wait = _retry_after(named.get("retry-after", ""))
    if wait is None and failure.kind in ("rate_limit", "server"):
        wait = _other_wait(seen)
    refusal = Refusal(f"HTTP {status}: {_message(text)}", kind=failure.kind, retry_after=wait)
    refusal.said, refusal.fix = seen, failure.fix
    return refusal


def _message(text: str) -> str:
    """With the cause that a gateway passes on from the provider behind it."""
    try:
        data: Any = json.loads(text)
        data = data[0] if isinstance(data, list) else data
        error = data.get("error") or data
        if isinstance(error, str):
            return error
        beneath = (error.get("metadata") or {}).get("raw")
        return f"{error['message']}: {_message(str(beneath))}" if beneath else str(error["message"])
    except (ValueError, AttributeError, LookupError, TypeError, RecursionError):
        return text or "no message"


def _retry_after(value: str) -> float | None:
    if not value or re.fullmatch(r"\s*[0-9]+(\.[0-9]+)?\s*", value):
        return float(value) if value else None
    from email.utils import parsedate_to_datetime

    try:
        return max(parsedate_to_datetime(value).timestamp() - time.time(), 0)
    except ValueError:
        return None


def _other_wait(seen: str) -> float | None:
    for found in filter(None, (re.search(wait, seen, re.IGNORECASE) for wait in _WAITS)):
        parts = re.findall(r"([\d.]+) ?(ms|milli|s|m|h|$)", found[1].lower())
        return sum(float(number) * _SECONDS[unit or "ms"] for number, unit in parts)
    return None
