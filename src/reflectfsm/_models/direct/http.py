"""Holds what the sync and async HTTP clients share.

Each client takes a `Post`, and yields a `Head` and then the bytes of the body. Neither retries,
keeps cookies or follows redirects, which could send a key to another host.
"""

import os
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from ..._support.errors import ModelError

if TYPE_CHECKING:
    import ssl

# A connection that was idle for this many seconds, and then breaks before any response, was stale.
# The request is then sent on another connection, as part of the same attempt.
STALE_AFTER = 0.25


class Post(NamedTuple):
    """An HTTP POST request."""

    url: str
    headers: Mapping[str, str]
    body: bytes
    proxy: str | None


class Head(NamedTuple):
    """The status and headers of a response."""

    status: int
    headers: Mapping[str, str]


def proxy_for(url: str) -> str | None:
    """Return the proxy that the environment or the system sets for this URL, if any."""
    from urllib.request import getproxies, proxy_bypass

    parts = urlsplit(url)
    proxies = getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(parts.netloc):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def require_http(proxy: str | None) -> None:
    """Raise `ModelError` unless the proxy is an HTTP or HTTPS proxy.

    aiohttp would speak plain HTTP to any other kind, and so expose the key.
    """
    if not proxy:
        return
    scheme = urlsplit(proxy).scheme
    if scheme not in ("http", "https"):
        raise ModelError(
            f"The proxy is of the kind {scheme}, which is not supported. Set HTTPS_PROXY to an "
            "http:// proxy, or add the model's host to NO_PROXY.",
            kind="setup",
        )


@cache
def tls() -> "ssl.SSLContext":
    """Return a TLS context that trusts the system's certificates, or certifi's if it has none.

    It honours `SSL_CERT_FILE`, `SSL_CERT_DIR`, and litellm's `SSL_VERIFY`, which is a file or
    "false".
    """
    import ssl

    verify = os.getenv("SSL_VERIFY", "").strip()
    context = ssl.create_default_context(cafile=verify if os.path.isfile(verify) else None)
    if verify.lower() == "false":
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    if not context.cert_store_stats()["x509_ca"]:
        import certifi

        context.load_verify_locations(certifi.where())
    return context
