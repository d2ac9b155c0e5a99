"""Finds the fenced code blocks in a text."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from .._support.types import Span

_FENCED = re.compile(
    # The opening fence starts a line or follows a colon.
    r"(?:^|(?<=:))(?P<indent>[ \t]*+)(?P<fence>`{3,}+|~{3,}+)"
    r"[ \t]*+(?P<language>[\w+#-]*+)[^\n`]*+\n"
    # The code ends at a closing fence on its own line, or at the end of the text.
    r"(?P<code>.*?)"
    r"(?P<closer>^(?P=indent)?[ ]{0,3}(?P=fence)[`~]*+(?=[ \t\r]*+$)|```(?=\s*+\Z)|\Z)",
    re.MULTILINE | re.DOTALL,
)
# The start of a multi-line string or comment: triple quotes, /*, Rust's r#" or a heredoc. The
# alternatives without a name match one-line strings, so that the search skips what is in them.
_OPENER = re.compile(
    r"""(?P<quotes>"{3}|'{3})|(?P<comment>^[ \t]*+/\*)|\br(?P<raw>\#++)"|"""
    r"""<<[-~]?["']?(?P<heredoc>[A-Z]{3,}+)\b(?![^\n]*[;)}])|`[^`\n]{1,200}+`"""
    r"""|"[^"\n]{0,200}+"|(?<!\w)'[^'\n]{0,200}+'""",
    re.MULTILINE,
)


class Block(NamedTuple):
    """A fenced code block. Its `span` includes the fences, and its `code` does not."""

    span: Span
    language: str
    code: str
    is_indented: bool
    is_closed: bool


def fenced_blocks(text: str) -> Iterator[Block]:
    """Yield each code block. A fence inside a program's string or comment is part of the code."""
    for block in _FENCED.finditer(_mask_long_strings(text)):
        code = text[slice(*block.span("code"))]
        yield Block(
            block.span(), block["language"], code, bool(block["indent"]), bool(block["closer"])
        )


def closed_blocks(text: str) -> list[Block]:
    """Return only the code blocks that have a closing fence."""
    return [block for block in fenced_blocks(text) if block.is_closed]


def _mask_long_strings(text: str) -> str:
    """Return the text with spaces in place of fences inside multi-line strings and comments."""
    pieces = []
    copied_to = 0
    position = 0
    missing_closers = set()  # Searching for one of these again would take quadratic time.
    while opener := _OPENER.search(text, position):
        position = opener.end()
        closer = _closer_for(opener)
        if closer is None or closer in missing_closers:
            continue
        end = text.find(closer, position)
        if end < 0:
            missing_closers.add(closer)
            continue
        pieces += [text[copied_to:position], re.sub("[`~]", " ", text[position:end])]
        copied_to = end
        position = end + len(closer)
    return "".join([*pieces, text[copied_to:]])


def _closer_for(opener: re.Match[str]) -> str | None:
    """Return the text that ends what `_OPENER` matched, or `None` for a one-line string."""
    match opener.lastgroup:
        case "quotes":
            return opener["quotes"]
        case "comment":
            return "*/"
        case "raw":
            return '"' + opener["raw"]
        case "heredoc":
            return "\n" + opener["heredoc"]
    return None


def unfenced(text: str) -> str:
    """Return the contents of the text's only code block.

    The text is returned unchanged if it has no block, has several, or is bare JSON.
    """
    if text.count("```") != 2 or text.lstrip().startswith(("{", "[", '"')):
        return text
    for block in fenced_blocks(text):
        if "```" not in block.code:
            return block.code.strip()
    # The fence opens in the middle of a line. Drop the name of the language, if there is one.
    return re.sub(r"\Ajson\b|\A\w*\n", "", text.split("```")[1]).strip()
