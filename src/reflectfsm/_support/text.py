"""Makes text from users and models safe to show and to store."""

import hashlib
import os
import re
from collections.abc import Iterable

# Control characters except tab and line feed, text direction overrides, and lone surrogates.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SECRET_NAME = re.compile(
    r"(KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS?|AUTH|AUTHORIZATION)(?![A-Z])", re.IGNORECASE
)
_SECRET_SHAPE = re.compile(
    # A key with a known prefix. It must also have a random-looking part or a mask of asterisks,
    # which a name like hf_hub_download lacks.
    r"\b(?:sk-|gsk_|hf_|xai-|AIza)(?=[\w*.-]{0,40}?(?:[^\W_]{16}|\*{3}|\d[^\W_]{2}\d|[a-z][A-Z]\w*\d))"
    r"[\w*.-]{12,}"
    # A bearer token.
    r"|(?<=Bearer )(?=[A-Za-z._-]{0,40}\d)[\w*.~+/=-]{8,}"
    # A user and password, or a long token, before the host in a URL.
    r"|(?<=://)(?:[^/\s@:]{0,200}:[^/\s@]{1,200}|[^/\s@]{20,200})(?=@)"
    # A key in a query string.
    r"|(?:(?<=[?&-]key=)|(?<=api_key=))[\w.%-]{8,}"
)
_MIN_SECRET_LENGTH = 8  # Shorter ones are placeholders such as "none", which are also words.


def printable(text: str) -> str:
    """Return the text with control characters escaped, so that they cannot act on a terminal."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def clipped(text: str, max_length: int) -> str:
    """Return the text, shortened with "..." if it is longer than `max_length`."""
    return text if len(text) <= max_length else text[: max_length - 3] + "..."


def names_a_secret(name: str) -> bool:
    """Return whether the name of a setting suggests that its value is a secret."""
    return bool(_SECRET_NAME.search(name))


def secrets_in(settings: Iterable[tuple[str, object]]) -> list[str]:
    """Return the values whose names suggest a secret, including those in nested dicts."""
    found = []
    for name, value in settings:
        if isinstance(value, dict):
            found += secrets_in(value.items())
        elif isinstance(value, str) and names_a_secret(name):
            # The last word alone is the token in a value such as "Bearer abc".
            found += [value.strip(), value.strip().rpartition(" ")[2]]
    return found


def redacted(text: str, secrets: Iterable[str] = ()) -> str:
    """Return the text without these secrets, the environment's, or anything shaped like a key."""
    return _SECRET_SHAPE.sub(
        "[redacted]", without_secrets(text, {*secrets, *secrets_in(os.environ.items())})
    )


def without_secrets(text: str, secrets: Iterable[str]) -> str:
    """Return the text with "[redacted]" in place of exactly these secrets."""
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _MIN_SECRET_LENGTH:
            text = text.replace(secret, "[redacted]")
    return text


def describe_error(error: BaseException) -> str:
    """Return an exception as a short, redacted phrase for a message, a trace or a prompt."""
    return clipped(redacted(f"{type(error).__name__}: {error}".removesuffix(": ")), 2000)


def paired(text: str) -> str:
    """Return the text with its surrogate pairs joined, as a round trip through JSON joins them.

    A stream may send the two halves of an emoji in separate pieces.
    """
    if text.isascii():
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")


def digest(text: str) -> str:
    """Return a short hash that identifies a text in a stored record."""
    return hashlib.sha256(paired(text).encode(errors="surrogatepass")).hexdigest()[:16]
