"""What the two HTTP clients have in common: each takes a `Post`, and yields a `Head`, then bytes.

Neither retries, follows a redirect (which could lead a key to another host) or keeps cookies.
"""

import os
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

if TYPE_CHECKING:
    import ssl


class Post(NamedTuple):
    url: str
    headers: Mapping[str, str]
    body: bytes
    proxy: str | None


class Head(NamedTuple):
    status: int
    headers: Mapping[str, str]


def proxy_for(url: str) -> str | None:
    """The proxy that the environment names for this address, if any."""
    if not any(name.lower().endswith("_proxy") for name in os.environ):
        return None
    from urllib.request import getproxies, proxy_bypass

    parts, proxies = urlsplit(url), getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(parts.netloc):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


@cache
def tls() -> "ssl.SSLContext":
    """Trusts the system's certificates (or `SSL_CERT_FILE`), and certifi's where it has none."""
    import ssl

    context = ssl.create_default_context()
    if not context.cert_store_stats()["x509_ca"]:
        import certifi

        context.load_verify_locations(certifi.where())
    return context
