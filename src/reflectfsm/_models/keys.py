"""A key from the environment goes only to its provider, or to the URL that is set for that one."""

import os
import re
from urllib.parse import urlsplit

WITHHELD = (
    "A key from the environment goes only to its provider. Pass api_key=, or name this address in "
    "the provider's variable, such as OPENAI_BASE_URL."
)

# litellm knows the address of most others.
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
    """Whether that provider's key may go to `url`. `listed_url` is its address, if known."""
    maker, parts = provider.partition("_")[0], urlsplit(url)
    if parts.scheme == "https":
        host = _HOSTS.get(maker) or re.escape(urlsplit(listed_url or "").hostname or "")
        if re.fullmatch(host, parts.hostname or "?"):
            return True
    names = [f"{n}_{end}".upper() for n in (provider, maker) for end in ("api_base", "base_url")]
    named = (os.getenv(name) for name in (*names, _OTHER_VARIABLES.get(maker, "")) if name)
    return any(_address(url).startswith(_address(base)) for base in named if base)


def _address(url: str) -> str:
    parts = urlsplit(url.strip())
    host = parts.netloc.lower().removesuffix(":443" if parts.scheme == "https" else ":80")
    path = parts.path.rstrip("/").removesuffix("/chat/completions").removesuffix("/v1")
    return f"{parts.scheme}://{host}{path}/"
