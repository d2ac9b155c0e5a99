"""Classifies a provider's error response: its kind, and how long to wait before a retry."""

import json
import re
import time
from collections.abc import Container, Mapping
from typing import Any, NamedTuple

from .._support.errors import ModelError
from .keys import WITHHELD


class ProviderError(ModelError):
    """An error that a provider reported."""

    status: int | None = None
    """The HTTP status of the response, if there was one."""
    response_text: str = ""
    """The provider's retry headers and body, which adaptations search."""
    fix: str = ""
    """Advice that replaces the usual advice for this kind of error."""


class Failure(NamedTuple):
    """A rule that gives `kind` to a response with one of `statuses` that matches `pattern`."""

    kind: str
    statuses: Container[int]
    pattern: str = ""
    fix: str = ""


_ANY = range(1000)
_SERVER = range(500, 1000)
# A response with status 429 quotes sizes and names that mean something else there.
_NOT_429 = {*_ANY} - {429}

# The first rule that matches wins. Rules with a pattern come first, because the status often
# misleads.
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
        _NOT_429,
        r"missing credentials|missing \w+ api.key|api.key.{0,40}(must be set|required)"
        r"|(no|didn't provide an) api.key|unable to locate credentials",
    ),
    Failure("server", _ANY, r"context size has been exceeded"),  # llama.cpp's shared cache is full
    Failure("server", _NOT_429, r"tool_use_failed|tool call validation failed"),  # The model erred.
    Failure(
        "context",
        _NOT_429,
        r"context[_ ]?(length|window|size)|prompt is too long|sequence length is greater"
        r"|exceeds the maximum number of tokens|cannot truncate prompt",
    ),
    Failure("bad_key", _NOT_429, r"invalid[_ ](x-)?api.key|api.key not valid|incorrect api.key"),
    Failure("format", _NOT_429, r"unexpected endpoint or method"),
    Failure(
        "unknown_model",
        _NOT_429,
        r"model_not_found|llm provider not provided|(invalid|unknown) model\b",
    ),
    Failure(
        "no_tools",
        _NOT_429,
        r"tools with reasoning_effort",
        'Set llm_options={"reasoning_effort": "none"}, or reach it by its own name through '
        'litellm, as in "openai/gpt-5.6", which keeps its reasoning.',
    ),
    Failure(
        "no_tools",
        _NOT_429,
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
    # These mean a conflict, a model that is still loading, or a lack of capacity.
    Failure("server", {409, 423, 424, 425, 498, 499}),
    Failure("server", _ANY, r"try again later|overloaded|temporarily unavailable"),
    Failure("bad_request", _ANY),
)

# Fields that repeat what a user or the model wrote. They are ignored, because that text may itself
# mention quotas or keys.
_ECHOED = re.compile(
    r"""["'](?:failed_generation|flagged_input|input)["']: ?(["'])(?:\\.|(?!\1).)*"""
)
_SECONDS = {"ms": 0.001, "milli": 0.001, "s": 1, "m": 60, "h": 3600}
# A duration such as "20s", "1m30.5s" or "250 ms".
_DURATION = r"((?:\d{1,9}(?:\.\d+)? ?(?:ms|milli|s|m|h))+)"
# The ways in which providers ask for a wait, other than the header Retry-After.
_WAITS = (
    r"retry-after-ms: (\d{1,12}(?:\.\d+)?)",
    rf"retryDelay\W+{_DURATION}",
    rf"(?:try again|retry) (?:in|after) {_DURATION}",
    *(rf"(?s)remaining-{what}: 0\n.*?reset-{what}: {_DURATION}" for what in ("requests", "tokens")),
)


def from_response(
    status: int, text: str, headers: Mapping[str, str] | None = None
) -> ProviderError:
    """Return the error for an HTTP response with this status, body and headers.

    Without `headers`, the status is taken for the caller's guess, and is not kept on the error.
    """
    is_response = headers is not None
    headers = {name.lower(): str(value) for name, value in (headers or {}).items()}
    retry_headers = [name for name in sorted(headers) if name.startswith(("retry", "x-rate"))]
    response_text = "".join(f"{name}: {headers[name]}\n" for name in retry_headers)
    response_text += _ECHOED.sub("", text[:100_000])[:10_000]
    failure = _classify(status, response_text)
    wait = _retry_after(headers.get("retry-after", ""))
    if wait is None and failure.kind in ("rate_limit", "server"):
        wait = _requested_wait(response_text)
    error = ProviderError(f"HTTP {status}: {_message(text)}", kind=failure.kind, retry_after=wait)
    error.status = status if is_response else None
    error.response_text = response_text
    error.fix = failure.fix
    return error


def _classify(status: int, response_text: str) -> Failure:
    for failure in FAILURES:
        if status in failure.statuses and re.search(failure.pattern, response_text, re.IGNORECASE):
            return failure
    return FAILURES[-1]


def _message(text: str) -> str:
    """Return the message in an error's body, with any cause that a gateway passes on."""
    try:
        data: Any = json.loads(text)
        data = data[0] if isinstance(data, list) else data
        error = data.get("error") or data
        if isinstance(error, str):
            return error
        cause = (error.get("metadata") or {}).get("raw")
        return f"{error['message']}: {_message(str(cause))}" if cause else str(error["message"])
    except (ValueError, AttributeError, LookupError, TypeError, RecursionError):
        return text or "no message"


def _retry_after(value: str) -> float | None:
    """Return the seconds that a Retry-After header asks for, as a number or as a date."""
    if not value:
        return None
    if re.fullmatch(r"\s*[0-9]+(\.[0-9]+)?\s*", value):
        return float(value)
    from email.utils import parsedate_to_datetime

    try:
        return max(parsedate_to_datetime(value).timestamp() - time.time(), 0)
    except ValueError:
        return None


def _requested_wait(response_text: str) -> float | None:
    """Return the seconds that a response asks to wait, in its body or in other headers."""
    for pattern in _WAITS:
        found = re.search(pattern, response_text, re.IGNORECASE)
        if found:
            parts = re.findall(r"([\d.]+) ?(ms|milli|s|m|h|$)", found[1].lower())
            return sum(float(number) * _SECONDS[unit or "ms"] for number, unit in parts)
    return None


def mark_as_sent_without_key(error: ProviderError, is_withheld: bool) -> None:
    """Correct the error of a request without a key. `is_withheld` means that its URL is why."""
    if error.kind in ("bad_key", "missing_key"):
        error.kind = "missing_key"
        if is_withheld:
            error.fix = WITHHELD
