"""Decides where an API key from the environment may be sent.

It goes only to its provider, or to the URL that the environment sets for that provider.
"""

import os
import re
from urllib.parse import urlsplit

WITHHELD = (
    "A key from the environment goes only to its provider, so none was sent to this base URL. To "
    "send it, set the provider's variable for the URL, such as OPENAI_BASE_URL, in place of "
    "--base-url or base_url=. In Python, you can also pass api_key=."
)

# The host names of the main providers. litellm knows the addresses of most others.
_HOSTS = {
    "openai": r"([\w-]+\.)?api\.openai\.com",
    "anthropic": r"api\.anthropic\.com",
    "azure": r"[\w.-]+\.(openai|cognitiveservices|ai|api\.cognitive)\.(azure|microsoft)"
    r"\.(com|us|cn)",
    "bedrock": r"([\w-]+\.)?bedrock[\w-]*\.[a-z]+-[\w-]+-\d\.((vpce\.)?amazonaws\.com|api\.aws)",
    "cohere": r"api\.cohere\.(com|ai)",
    "gemini": r"generativelanguage\.googleapis\.com",
    "ollama": r"ollama\.com",
    "openrouter": r"([\w-]+\.)?openrouter\.ai",
    "vertex": r"([\w-]+-)?aiplatform\.googleapis\.com",
}
_OTHER_VARIABLES = {"bedrock": "AWS_BEDROCK_RUNTIME_ENDPOINT", "vertex": "VERTEXAI_API_BASE"}


def is_home_of(provider: str, url: str, listed_url: str | None = None) -> bool:
    """Return whether the provider's key may be sent to `url`.

    `listed_url` is the provider's address according to litellm, if it knows one.
    """
    vendor = provider.partition("_")[0]
    parts = urlsplit(url)
    if parts.scheme == "https":
        host = _HOSTS.get(vendor) or re.escape(urlsplit(listed_url or "").hostname or "")
        if re.fullmatch(host, parts.hostname or "?"):
            return True
    variables = [
        f"{name}_{suffix}".upper()
        for name in (provider, vendor)
        for suffix in ("api_base", "base_url")
    ]
    if vendor in _OTHER_VARIABLES:
        variables.append(_OTHER_VARIABLES[vendor])
    configured_urls = filter(None, map(os.getenv, variables))
    return any(_address(url).startswith(_address(base)) for base in configured_urls)


def _address(url: str) -> str:
    """Return a URL in a normal form, without its default port or the standard API path."""
    parts = urlsplit(url.strip())
    host = parts.netloc.lower().removesuffix(":443" if parts.scheme == "https" else ":80")
    path = parts.path.rstrip("/").removesuffix("/chat/completions").removesuffix("/v1")
    return f"{parts.scheme}://{host}{path}/"
