"""Decides who may call the server, and so spend its owner's API key.

If a token is set, whoever has it may call. Otherwise only programs on this machine may, and never a
web page.
"""

import hmac
from ipaddress import ip_address
from urllib.parse import urlsplit

from aiohttp import web

from .errors import ApiError

TOKEN_VARIABLE = "REFLECTFSM_SERVE_TOKEN"


def is_loopback(host: str | None) -> bool:
    """Return whether the host is `localhost` or a loopback address."""
    if host == "localhost":
        return True
    try:
        return ip_address(host or "").is_loopback
    except ValueError:
        return False


def host_of(url: str) -> str | None:
    """Return the host of a URL, or `None` if it has none or is malformed."""
    try:
        return urlsplit(url).hostname
    except ValueError:
        return None


def require_access(request: web.BaseRequest, token: str) -> None:
    """Raise `ApiError` unless the caller may use the server.

    Args:
        request: The incoming request.
        token: The secret that clients must send, or an empty string if none is set.
    """
    if token:
        if not _has_token(request, token) and request.path != "/health":
            message = f"Give the value of the server's {TOKEN_VARIABLE} as the API key."
            raise ApiError(401, "invalid_api_key", message)
        return
    # After DNS rebinding, a web page reaches this machine under the page's own host name.
    if not is_loopback(host_of("//" + request.headers.get("Host", ""))):
        message = f"Call this server as 127.0.0.1 or localhost, or start it with {TOKEN_VARIABLE}."
        raise ApiError(403, "host_not_allowed", message)
    if "Origin" in request.headers or request.headers.get("Sec-Fetch-Site") == "cross-site":
        message = "A web page may not call this server. Call it from your own backend."
        raise ApiError(403, "origin_not_allowed", message)


def _has_token(request: web.BaseRequest, token: str) -> bool:
    scheme, _, credentials = request.headers.get("Authorization", "").partition(" ")
    offered = [request.headers.get("X-Api-Key", "")]  # as Anthropic's clients send it
    if scheme.lower() == "bearer":
        offered.append(credentials)
    expected = token.strip().encode(errors="replace")
    received = [key.strip().encode(errors="replace") for key in offered if key.strip()]
    return any(hmac.compare_digest(expected, key) for key in received)
