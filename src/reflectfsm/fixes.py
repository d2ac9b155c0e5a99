"""Ready fixes: they mend a draft in code, before its checks, for no call and no pass."""

import hashlib
import textwrap
from collections.abc import Mapping
from functools import partial

from ._support.keywords import require, require_text
from ._text.fences import fenced_blocks, unfenced
from ._text.loose_json import Malformed, sole_source
from ._text.replacing import Replacements
from ._user.fix import Fix

__all__ = ["code_block", "json", "replace"]

_LANGUAGES = {
    **dict.fromkeys(("py", "python3"), "python"),
    **dict.fromkeys(("sh", "shell", "zsh"), "bash"),
    **dict.fromkeys(("sqlite", "postgresql", "mysql"), "sql"),
    "js": "javascript",
    "ts": "typescript",
    "yml": "yaml",
    "rs": "rust",
    "c++": "cpp",
}


def replace(mapping: Mapping[str, str]) -> Fix:
    """Replaces words and phrases, and keeps a capital. One in capitals matches only those.

    It changes a word only where it plainly stands in a sentence, so not in links, names or code.
    It mends an article or a comma that this leaves wrong, and if it cannot, the word stays.
    """
    pairs = list(mapping.items()) if isinstance(mapping, Mapping) else []
    texts = all(isinstance(old, str) and old.strip() and isinstance(new, str) for old, new in pairs)
    require("replace()'s argument", mapping, bool(pairs) and texts, 'like {"utilize": "use"}')
    # The name tells one table from another, for resuming, and stays short for a long one.
    digest = hashlib.sha256(ascii(sorted(pairs)).encode()).hexdigest()[:8]
    more = f" and {len(pairs) - 1} more, {digest}" if len(pairs) > 1 else ""
    return Fix(Replacements(pairs), f"replace({pairs[0][0]!r} by {pairs[0][1]!r}{more})")


def code_block(language: str | None = None) -> Fix:
    """Takes the code out of its fence and the chat around it. Of several blocks, the longest.

    With a `language`, only blocks in that one count, or else those that name none.
    """
    require_text(language=language)
    return Fix(partial(_code, language), f"code_block({language or ''})")


def _code(language: str | None, text: str) -> str:
    blocks = [block for block in fenced_blocks(text) if block.code.strip()]
    if language:
        named = [block for block in blocks if _language(block.language) == _language(language)]
        blocks = named or [block for block in blocks if not block.language]
    if not blocks:
        return text
    block = max(reversed(blocks), key=lambda block: len(block.code))
    return (textwrap.dedent(block.code) if block.is_indented else block.code).strip("\r\n")


def _language(name: str) -> str:
    return _LANGUAGES.get(name.lower(), name.lower())


def json() -> Fix:
    """Takes the one JSON value out of its fence and the chat around it, as it is written."""
    return Fix(_json, "json()")


def _json(text: str) -> str:
    try:
        return text if (source := sole_source(unfenced(text))) == text.strip() else source
    except Malformed:
        return text
