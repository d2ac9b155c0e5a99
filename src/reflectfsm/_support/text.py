"""Makes text from users and models safe to show."""

import hashlib
import os
import re
from collections.abc import Iterable

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SECRET_NAME = re.compile(
    r"(KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS?|AUTH|AUTHORIZATION)(?![A-Z])", re.IGNORECASE
)
_SECRET_SHAPE = re.compile(
    # After its prefix, a key has a long run or a mask, which a name like hf_hub_download lacks.
    r"\b(?:sk-|gsk_|hf_|xai-|AIza)(?=[\w*.-]{0,40}?(?:[^\W_]{16}|\*{3}|\d[^\W_]{2}\d|[a-z][A-Z]\w*\d))"
    r"[\w*.-]{12,}"
    r"|(?<=Bearer )(?=[A-Za-z._-]{0,40}\d)[\w*.~+/=-]{8,}"
    r"|(?<=://)(?:[^/\s@:]{0,200}:[^/\s@]{1,200}|[^/\s@]{20,200})(?=@)"
    r"|(?:(?<=[?&-]key=)|(?<=api_key=))[\w.%-]{8,}"
)
_SHORTEST_SECRET = 8  # shorter ones are placeholders such as "none", which are also words


def printable(text: str) -> str:
    """For a terminal: control characters are spelled out, so that they cannot act."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def names_a_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def secrets_in(settings: Iterable[tuple[str, object]]) -> list[str]:
    """The values whose names suggest a secret, also within dicts such as headers."""
    found = []
    for name, value in settings:
        if isinstance(value, dict):
            found += secrets_in(value.items())
        elif isinstance(value, str) and names_a_secret(name):
            found += [value.strip(), value.strip().rpartition(" ")[2]]
    return found


def redacted(text: str, secrets: Iterable[str] = ()) -> str:
    """Without these secrets, those in the environment, or anything shaped like a key."""
    return _SECRET_SHAPE.sub(
        "[redacted]", without_secrets(text, {*secrets, *secrets_in(os.environ.items())})
    )


def without_secrets(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "[redacted]")
    return text


def describe_error(error: BaseException) -> str:
    """An exception as one phrase that may go into a message, a trace or a prompt."""
    return clipped(redacted(f"{type(error).__name__}: {error}".removesuffix(": ")), 2000)


def paired(text: str) -> str:
    """With the halves of each emoji joined, as JSON would join them. A stream may split one."""
    if text.isascii():
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")


def digest(text: str) -> str:
    """Stands for a text in a record."""
    return hashlib.sha256(paired(text).encode(errors="surrogatepass")).hexdigest()[:16]
