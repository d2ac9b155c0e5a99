"""Lists the kinds of `ModelError`, and explains to the user the cause and the fix of each."""

from collections.abc import Iterable

from .._support.errors import ModelError
from .._support.text import clipped, describe_error, printable, redacted
from .keys import WITHHELD

MAX_REPLY_CHARACTERS = 4_000_000

# These kinds are retried.
TRANSIENT = {"rate_limit", "server", "network", "timeout"}
# These kinds would fail any other run of the same agent too.
AFFECTS_EVERY_RUN = {
    *("bad_key", "missing_key", "unknown_model", "quota", "no_tools", "format"),
    *("no_model", "setup", "unpriced"),
}

_KEY_FIX = "Pass api_key=, or set the provider's variable, such as OPENAI_API_KEY."
# For each kind: the cause, which completes "The model ...", and the fix.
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
    "format": ("is not a chat endpoint", "Check base_url (which often ends in /v1)."),
    "too_long": ("sent too much", 'Limit it, as in llm_options={"max_tokens": 4096}.'),
    "bad_return": ("gave no reply", "Return a str, a Reply, a pydantic object or a list of parts."),
}


def too_long() -> ModelError:
    """Return the error for a reply that exceeds `MAX_REPLY_CHARACTERS`."""
    return ModelError(f"the limit is {MAX_REPLY_CHARACTERS:,} characters", kind="too_long")


def as_model_error(error: Exception, timeout: float) -> ModelError:
    """Return any exception from an attempt as a `ModelError` of the right kind."""
    if isinstance(error, ModelError):
        return error
    if isinstance(error, TimeoutError):
        return ModelError(f"no complete reply in {timeout:g} s", kind="timeout")
    kind = "network" if isinstance(error, ConnectionError) else "other"
    return ModelError(describe_error(error), kind=kind)


def has_advice(kind: str) -> bool:
    """Return whether `advice` knows the cause and the fix of this kind of error."""
    return kind in _ADVICE


def advice(kind: str, message: str) -> str:
    """Return the cause and the fix of an error, without the provider's words in its `message`."""
    cause, fix = _ADVICE.get(kind, ("failed", ""))
    if kind == "missing_key" and WITHHELD in message:
        fix = WITHHELD
    return f"The model {cause}. {fix}".strip()


def explain_error(error: ModelError, model: str, secrets: Iterable[str], attempts: int) -> str:
    """Return the message for the user: the model, the cause, the provider's words and the fix."""
    if error.kind in ("no_model", "setup"):
        return str(error)
    cause, fix = _ADVICE.get(error.kind, ("failed", ""))
    fix = getattr(error, "fix", "") or fix
    details = printable(clipped(" ".join(redacted(str(error), secrets).split()), 400))
    tried = f" after {attempts} attempts" if attempts > 1 else ""
    wait = f" It asks for a wait of {error.retry_after:.0f} s." if error.retry_after else ""
    return f"The model {model!r} {cause}{tried} ({details}).{wait} {fix}".strip()


def most_retryable(errors: Iterable[ModelError]) -> ModelError:
    """Return, of several models' errors, the one that decides whether and when to retry."""
    return min(
        errors,
        key=lambda e: (e.kind not in TRANSIENT, e.kind in AFFECTS_EVERY_RUN, e.retry_after or 0),
    )
