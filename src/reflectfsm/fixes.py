"""Ready fixes: they mend a draft in code, before its checks, for no call and no pass."""

import hashlib
import re
import textwrap
from collections.abc import Mapping
from functools import partial

from ._core.reading.loose_json import Malformed, sole_source
from ._support.keywords import require, require_text
from ._support.literals import Literals, fenced_blocks
from ._support.words import Plain, Term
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
    """Replaces whole words and phrases in any case, and keeps a capital. The longest match wins.

    Links, addresses, file names, code and the keys of JSON stay as they are.
    """
    pairs = list(mapping.items()) if isinstance(mapping, Mapping) else []
    texts = all(isinstance(old, str) and old.strip() and isinstance(new, str) for old, new in pairs)
    require("replace()'s argument", mapping, bool(pairs) and texts, 'like {"utilize": "use"}')
    terms = [(Term(old.strip(), through_markup=False), old.strip(), new) for old, new in pairs]
    # The name tells one table from another, for resuming, and stays short for a long one.
    digest = hashlib.sha256(ascii(sorted(pairs)).encode()).hexdigest()[:8]
    more = f" and {len(pairs) - 1} more, {digest}" if len(pairs) > 1 else ""
    return Fix(partial(_replaced, terms), f"replace({pairs[0][0]!r} by {pairs[0][1]!r}{more})")


def _replaced(terms: list[tuple[Term, str, str]], text: str) -> str:
    plain, pieces, at = Plain(text), [], 0
    hits = [(span, old, new) for term, old, new in terms for span in term.places(plain)]
    literals = Literals(text) if hits else None
    for (start, end), old, new in sorted(hits, key=lambda hit: (hit[0][0], -hit[0][1])):
        is_name = re.search(r"\w[./@_]\w", old)  # which is meant wherever it stands
        if start < at or (literals and not is_name and literals.cut_by(start, end)):
            continue
        found, before = text[start:end], text[at:start]
        if not new and text[end : end + 1] == " ":  # a deleted word takes a space along
            capital = found[0].isupper() and not old[0].isupper()
            new, end = text[end + 1 : end + 1 + capital].upper(), end + 1 + capital
        elif not new:
            before = before.removesuffix(" ")
        pieces += [before, _cased(new, old, found)]
        at = end
    return "".join([*pieces, text[at:]])


def _cased(new: str, old: str, found: str) -> str:
    """Capitals that the table spells out, as in a name, are its own affair."""
    if old[0].isupper() or not new.partition(" ")[0].islower():
        return new
    if found.isupper() and len(found) > 1:
        return new.upper()
    return new[0].upper() + new[1:] if found[0].isupper() else new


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
    fenced = _code("json", text) if text.count("```") == 2 else text
    try:
        return text if (source := sole_source(fenced)) == text.strip() else source
    except Malformed:
        return text
