"""What the two HTTP clients have in common: each takes a `Post`, and yields a `Head`, then bytes.

Neither retries, follows a redirect (which could lead a key to another host) or keeps cookies.
"""

import os
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from ..._support.errors import ModelError

if TYPE_CHECKING:
    import ssl

STALE_AFTER = 0.25
"""Seconds of idleness, after which a connection that breaks before any response counts as stale.
The request then goes out on another, within the same attempt."""


class Post(NamedTuple):
    url: str
    headers: Mapping[str, str]
    body: bytes
    proxy: str | None


class Head(NamedTuple):
    status: int
    headers: Mapping[str, str]


def proxy_for(url: str) -> str | None:
    """The proxy that the environment or the system's settings name for this address, if any."""
    from urllib.request import getproxies, proxy_bypass

    parts, proxies = urlsplit(url), getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(parts.netloc):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def require_http(proxy: str | None) -> None:
    """aiohttp would speak plain HTTP to any other kind, key and all."""
    if proxy and (scheme := urlsplit(proxy).scheme) not in ("http", "https"):
        raise ModelError(
            f"The proxy is of the kind {scheme}, which is not supported. Set HTTPS_PROXY to an "
            "http:// proxy, or add the model's host to NO_PROXY.",
            kind="setup",
        )


@cache
def tls() -> "ssl.SSLContext":
    """Trusts the system's certificates, or certifi's where it has none.

    `SSL_CERT_FILE` and `SSL_CERT_DIR` count, and so does litellm's `SSL_VERIFY`: a file, or false.
    """
    import ssl

    verify = os.getenv("SSL_VERIFY", "").strip()
    context = ssl.create_default_context(cafile=verify if os.path.isfile(verify) else None)
    if verify.lower() == "false":
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if not context.cert_store_stats()["x509_ca"]:
        import certifi

        context.load_verify_locations(certifi.where())
    return context
