"""The parts of a reply that are no prose: fenced code, and names such as links and paths."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from .._core.values import Span

_FENCED = re.compile(
    r"^(?P<indent>[ \t]*+)(?P<fence>`{3,}+|~{3,}+)[ \t]*+(?P<language>[\w+#-]*+)[^\n`]*+\n"
    r"(?P<code>.*?)(?:^(?P=indent)[ ]{0,3}(?P=fence)[`~]*+[ \t\r]*+$|```\s*+\Z|\Z)",
    re.MULTILINE | re.DOTALL,
)
# What opens a string or a comment of several lines. A string on one line is matched to pass it by.
_OPENER = re.compile(
    r"""(?P<quotes>"{3}|'{3})|(?P<comment>^[ \t]*+/\*)|\br(?P<raw>\#++)"|"""
    r"""<<[-~]?["']?(?P<heredoc>[A-Z]{3,}+)\b|"[^"\n]{0,200}+"|(?<!\w)'[^'\n]{0,200}+'""",
    re.MULTILINE,
)
_NAMES = re.compile(
    r"(?<![`\\])(`{1,2}+)[^`\n]{1,500}+\1"  # inline code
    r"|\]\([^()\s]++|\]\[[^\]\n]{1,200}+\]|^ {0,3}\[[^\]\n]{1,200}+\]:.*+"  # a target or a label
    r"|</?[A-Za-z][^<>\n]{0,500}+>|\{\{?[\w. ]{1,80}+\}"  # a tag, or a slot in a template
    r'|[{,]\s{0,200}+"[^"\n]{1,200}+"(?=:)'  # a key in JSON
    r"|\b[a-z][a-z+]{1,9}+://[^\s<>\"]++"
    r"|(?<![\w./\\@=-])(?:[@#$/]|--|\.{1,2}+/?)\w[\w./\\@=-]*+"  # a handle, a flag or a path
    r"|(?<![\w./\\@=-])_*+[^\W_]++(?:-++[^\W_]++)*+(?:(?:[./\\@=_]|::)\w[\w./\\@=:?&#%-]*+|\(\))",
    re.MULTILINE | re.ASCII,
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
        closer = opened.lastgroup and closers.get(opened.lastgroup, opened[opened.lastgroup])
        if not closer or closer in unclosed:
            continue
        if (end := text.find(closer, at)) < 0:
            unclosed.add(closer)
            continue
        pieces += [text[done:at], re.sub("[`~]", " ", text[at:end])]
        done, at = end, end + len(closer)
    return "".join([*pieces, text[done:]])


class Literals:
    def __init__(self, text: str) -> None:
        blocks = [block.span for block in fenced_blocks(text)]
        self._spans = blocks, [name.span() for name in _NAMES.finditer(text)]

    def cut_by(self, start: int, end: int) -> bool:
        """Whether a change to this part of the text would change one of them."""
        for spans in self._spans:
            nearest = bisect_right(spans, (end, 0)) - 1
            if nearest >= 0 and spans[nearest][1] > start:
                return True
        return False
