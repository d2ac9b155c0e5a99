"""Sorts a provider's failures into kinds, and says for each what happened and what to do."""

import json
import re
import time
from collections.abc import Iterable, Mapping
from typing import Any

from .._support.errors import ModelError
from .._support.text import clipped, described, printable, redacted

MOST_REPLY_CHARACTERS = 4_000_000

TRANSIENT = {"rate_limit", "server", "network", "timeout"}
AFFECTS_EVERY_RUN = {
    *("bad_key", "missing_key", "unknown_model", "quota", "no_tools", "format"),
    *("no_model", "setup", "unpriced"),
}

_KEY_FIX = "Pass api_key=, or set the provider's variable, such as OPENAI_API_KEY."
_ADVICE = {
    "missing_key": ("has no API key", _KEY_FIX),
    "bad_key": ("did not accept the API key", _KEY_FIX),
    "forbidden": ("refused access", "Check what this key may use."),
    "unknown_model": ("was not found", "Check the name, and base_url (which often ends in /v1)."),
    "quota": ("is out of quota", "Add credit, or raise the account's limit."),
    "context": ("cannot fit the request in its context", "Shorten it, or use a larger model."),
    "no_tools": ("cannot call tools", "Use a model that can, or remove tools=."),
    "filtered": ("blocked the request with its content filter", "Reword the prompt."),
    "bad_request": ("refused the request", "Check llm_options and the prompt."),
    "rate_limit": ("is rate-limited", "Wait, make fewer calls at once, or raise max_retries."),
    "server": ("had a server error", "Try again later, or raise max_retries."),
    "network": ("could not be reached", "Check base_url, any proxy, and that the server is up."),
    "timeout": ("did not answer in time", "Raise timeout=, or try again later."),
    "format": ("is no chat endpoint", "Check base_url (which often ends in /v1)."),
    "too_long": ("sent too much", 'Limit it, as in llm_options={"max_tokens": 4096}.'),
    "bad_return": ("gave no reply", "Return a str, a Reply, a pydantic object or a list of parts."),
}

# The wording comes before the status, since several faults wear the status of a passing one.
_WORDINGS = {
    "missing_key": r"missing credentials|missing \w+ api.key|api.key.{0,40}(must be set|required)"
    r"|(no|didn't provide an) api.key|unable to locate credentials",
    "quota": r"insufficient[_ ](quota|credits|balance)|credit balance is too low"
    r"|billing_hard_limit|budget has been exceeded",
    "context": r"context[_ ]?(length|window|size)|prompt is too long|sequence length is greater"
    r"|exceeds the maximum number of tokens",
    "bad_key": r"invalid[_ ](x-)?api.key|api.key not valid|incorrect api.key",
    "unknown_model": r"model_not_found|llm provider not provided|(invalid|unknown) model\b",
    "no_tools": r"not support (tool|function)|tool.?(use|call\w*|s) (is |are )?not supported"
    r"|enable-auto-tool-choice|not support parameters: \[[^\]]*'tools'|requires --jinja",
    "filtered": r"content[_ ]?(policy|filter|management policy)",
}
_BY_STATUS = {
    401: "bad_key",
    402: "quota",
    403: "forbidden",
    404: "unknown_model",
    405: "format",
    408: "timeout",
    413: "context",
    429: "rate_limit",
}


def from_response(status: int, text: str, headers: Mapping[str, str] | None = None) -> ModelError:
    kind = _kind(status, text[:10_000])
    return ModelError(
        f"HTTP {status}: {_message(text)}", kind=kind, retry_after=_retry_after(headers or {})
    )


def _kind(status: int, text: str) -> str:
    for kind, wording in _WORDINGS.items():
        passing = (status == 429 and kind != "quota") or (status >= 500 and kind == "filtered")
        if not passing and re.search(wording, text, re.IGNORECASE):
            return kind
    if status >= 500:
        return "bad_request" if re.search("response_format|json_schema", text) else "server"
    return _BY_STATUS.get(status, "format" if status < 400 else "bad_request")


def _message(text: str) -> str:
    try:
        data: Any = json.loads(text)
        data = data[0] if isinstance(data, list) else data
        error = data.get("error") or data
        return str(error if isinstance(error, str) else error["message"])
    except (ValueError, AttributeError, LookupError, TypeError, RecursionError):
        return text or "no message"


def _retry_after(headers: Mapping[str, str]) -> float | None:
    value = next((v for name, v in headers.items() if name.lower() == "retry-after"), None)
    if value is None:
        return None
    if re.fullmatch(r"\s*[0-9]+(\.[0-9]+)?\s*", value):
        return float(value)
    from email.utils import parsedate_to_datetime

    try:
        return max(parsedate_to_datetime(value).timestamp() - time.time(), 0)
    except ValueError:
        return None


def too_long() -> ModelError:
    return ModelError(f"the limit is {MOST_REPLY_CHARACTERS:,} characters", kind="too_long")


def as_model_error(error: Exception, timeout: float) -> ModelError:
    if isinstance(error, ModelError):
        return error
    if isinstance(error, TimeoutError):
        return ModelError(f"no whole reply in {timeout:g} s", kind="timeout")
    kind = "network" if isinstance(error, ConnectionError) else "other"
    return ModelError(described(error), kind=kind)


def explained(error: ModelError, model: str, secrets: Iterable[str], attempts: int) -> str:
    """The fault as the caller reads it: the model, the cause, the provider's words, the fix."""
    if error.kind in ("no_model", "setup"):
        return str(error)
    cause, fix = _ADVICE.get(error.kind, ("failed", ""))
    said = printable(clipped(" ".join(redacted(str(error), secrets).split()), 400))
    tried = f" after {attempts} attempts" if attempts > 1 else ""
    wait = f" It asks for a wait of {error.retry_after:.0f} s." if error.retry_after else ""
    return f"The model {model!r} {cause}{tried} ({said}).{wait} {fix}".strip()


def most_hopeful(errors: Iterable[ModelError]) -> ModelError:
    """Of the faults of several models, the one that decides whether and when to try again."""
    return min(
        errors,
        key=lambda e: (e.kind not in TRANSIENT, e.kind in AFFECTS_EVERY_RUN, e.retry_after or 0),
    )
