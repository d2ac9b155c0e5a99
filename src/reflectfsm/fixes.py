"""Built-in fixes, which correct a draft in code before its checks run.

A fix costs no model call and no pass. Pass them as `ReflectionConfig(fixes=[...])`.
"""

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

# Other names that code fences use for a language, each with its usual name.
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
    """Return a fix that replaces words and phrases.

    It changes a word only in ordinary prose, and not in links, names or code. An initial capital is
    kept. If the change makes an article or a comma wrong, the fix corrects that too. If it cannot,
    it leaves the word alone.

    Args:
        mapping: Each word or phrase with its replacement, as in `{"utilize": "use"}`. An empty
            replacement deletes the word. Case is ignored, except that a key written all in capitals
            matches only capitals.

    Raises:
        ValueError: If `mapping` is empty, has a blank key, or holds anything but strings.
    """
    pairs = list(mapping.items()) if isinstance(mapping, Mapping) else []
    are_strings = all(
        isinstance(old, str) and old.strip() and isinstance(new, str) for old, new in pairs
    )
    require("replace()'s argument", mapping, bool(pairs) and are_strings, 'like {"utilize": "use"}')
    # Resuming a run compares fixes by name, so the name must identify the table yet stay short.
    digest = hashlib.sha256(ascii(sorted(pairs)).encode()).hexdigest()[:8]
    more = f" and {len(pairs) - 1} more, {digest}" if len(pairs) > 1 else ""
    return Fix(Replacements(pairs), f"replace({pairs[0][0]!r} by {pairs[0][1]!r}{more})")


def code_block(language: str | None = None) -> Fix:
    """Return a fix that keeps only the code of a fenced block, without the text around it.

    If there are several blocks, it takes the longest. A draft without a block is left unchanged.

    Args:
        language: Consider only blocks in this language, such as `"python"`. If there are none,
            blocks that name no language are considered instead. By default, all blocks are.
    """
    require_text(language=language)
    return Fix(partial(_extract_code, language), f"code_block({language or ''})")


def _extract_code(language: str | None, text: str) -> str:
    blocks = [block for block in fenced_blocks(text) if block.code.strip()]
    if language:
        named = [block for block in blocks if _usual_name(block.language) == _usual_name(language)]
        blocks = named or [block for block in blocks if not block.language]
    if not blocks:
        return text
    block = max(reversed(blocks), key=lambda block: len(block.code))
    return (textwrap.dedent(block.code) if block.is_indented else block.code).strip("\r\n")


def _usual_name(name: str) -> str:
    return _LANGUAGES.get(name.lower(), name.lower())


def json() -> Fix:
    """Return a fix that keeps only a draft's JSON value, without a fence or text around it.

    The value stays exactly as it is written. A draft with no value, or several, is left unchanged.
    """
    return Fix(_extract_json, "json()")


def _extract_json(text: str) -> str:
    try:
        source = sole_source(unfenced(text))
    except Malformed:
        return text
    return text if source == text.strip() else source
