"""Ties a judgement to the text that it was about."""

import hashlib


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]
