"""Finds the blocks of code in a reply."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from .._support.types import Span

_FENCED = re.compile(
    r"(?:^|(?<=:))(?P<indent>[ \t]*+)(?P<fence>`{3,}+|~{3,}+)"
    r"[ \t]*+(?P<language>[\w+#-]*+)[^\n`]*+\n"
    r"(?P<code>.*?)(?:^(?P=indent)?[ ]{0,3}(?P=fence)[`~]*+[ \t\r]*+$|```\s*+\Z|\Z)",
    re.MULTILINE | re.DOTALL,
)
# What opens a string or a comment of several lines. A string on one line is matched to pass it by.
_OPENER = re.compile(
    r"""(?P<quotes>"{3}|'{3})|(?P<comment>^[ \t]*+/\*)|\br(?P<raw>\#++)"|"""
    r"""<<[-~]?["']?(?P<heredoc>[A-Z]{3,}+)\b(?![^\n]*[;)}])|`[^`\n]{1,200}+`"""
    r"""|"[^"\n]{0,200}+"|(?<!\w)'[^'\n]{0,200}+'""",
    re.MULTILINE,
)


class Block(NamedTuple):
    span: Span
    language: str
    code: str
    is_indented: bool


def fenced_blocks(text: str) -> Iterator[Block]:
    """A fence within a program's string or comment is a part of that program."""
    for block in _FENCED.finditer(_without_long_strings(text)):
        code = text[slice(*block.span("code"))]
        yield Block(block.span(), block["language"], code, bool(block["indent"]))


def _without_long_strings(text: str) -> str:
    """Of the same length, with no fence in them."""
    pieces, done, at, unclosed = [], 0, 0, set()
    while opened := _OPENER.search(text, at):
        at = opened.end()
        closers = {"comment": "*/", "raw": f'"{opened["raw"]}'}
        closers["heredoc"] = f"\n{opened['heredoc']}"
        closer = opened.lastgroup and closers.get(opened.lastgroup, opened[opened.lastgroup])
        if not closer or closer in unclosed:
            continue
        if (end := text.find(closer, at)) < 0:
            unclosed.add(closer)
            continue
        pieces += [text[done:at], re.sub("[`~]", " ", text[at:end])]
        done, at = end, end + len(closer)
    return "".join([*pieces, text[done:]])


def unfenced(text: str) -> str:
    """What is inside the text's one fence, unless the text is bare JSON."""
    if text.count("```") != 2 or text.lstrip().startswith(("{", "[", '"')):
        return text
    if blocks := [block.code for block in fenced_blocks(text) if "```" not in block.code]:
        return blocks[0].strip()
    return re.sub(r"\Ajson\b|\A\w*\n", "", text.split("```")[1]).strip()  # amid a line
