"""Who may spend the key: programs on this machine, or whoever has the token. Never a web page."""

import hmac
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from aiohttp import web

from .errors import Refusal

TOKEN = "REFLECTFSM_SERVE_TOKEN"


def is_loopback(host: str | None) -> bool:
    with suppress(ValueError):
        return host == "localhost" or ip_address(host or "").is_loopback
    return False


def host_of(url: str) -> str | None:
    with suppress(ValueError):
        return urlsplit(url).hostname
    return None


def require_access(request: web.BaseRequest, token: str) -> None:
    if token:
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        ours, theirs = (text.strip().encode(errors="replace") for text in (token, given))
        is_right = scheme.lower() == "bearer" and hmac.compare_digest(ours, theirs)
        if not is_right and request.path != "/health":
            raise Refusal(401, "invalid_api_key", f"Give the server's {TOKEN} as the API key.")
    elif not is_loopback(host_of("//" + request.headers.get("Host", ""))):  # as in DNS rebinding
        said = f"Call this server as 127.0.0.1 or localhost, or start it with {TOKEN}."
        raise Refusal(403, "host_not_allowed", said)
    elif "Origin" in request.headers or request.headers.get("Sec-Fetch-Site") == "cross-site":
        said = "A web page may not call this server. Call it from your own backend."
        raise Refusal(403, "origin_not_allowed", said)
