"""The syntax that site generators add to Markdown, and for which the parser has no plugin.

What stands between two marks is no prose, unless it is known to be.
"""

import re
from collections.abc import Iterator

from ..._support.types import Span

_CALLOUTS = (
    "admonition|alert|attention|callout|caution|danger|details|dropdown|error|hint|important|info"
    "|note|notice|pageinfo|seealso|tab-item|tab-set|tip|warning"
    "|card|deprecated|grid|grid-item|grid-item-card|versionadded|versionchanged"
)
_TAB = re.compile(r'(?m)^([ \t]*+)===[+!]{0,2}(?= +")')
_DIRECTIVE = re.compile(
    r"(?m)^[ \t]*+(?P<fence>`{3,}+|:{3,}+)\{(?P<name>[\w:-]++)\}.*+"
    r"|^[ \t]*+(?P<end>`{3,}+|:{3,}+)\s*?$"
)
_WHOLE_LINE = re.compile(
    r"""(?m)^[ \t>]*+(?::{3,}|/{3,}|-+8<-+|\*\[[^\]\n]++\]:"""
    r"""|\[(?!\^)[^\]\n]++\]:[ \t]++[^\s]++[ \t\r]*+$"""
    r"|:[\w-]++:(?: [^\n.]*+)?$).*+"
)
# The same marks after a list's, or where the plugin does not take them.
_OPENS_A_BOX = re.compile(r"(?m)(?<!\S)(?:!{3}|\?{3}\+?|={3}[+!]*|:{3,}+|/{3,}+)[ \t]*+[\w\"{].*+")
_API_OPTIONS = re.compile(r"(?m)^::: \w[\w.]*+\r?(?:\n[ \t]++\S.*+)++")  # of mkdocstrings
_INCLUDES = re.compile(r"(?ms)^[ \t]*+-+8<-+[ \t\r]*+$.*?^[ \t]*+-+8<-+")
_MODULE_CODE = re.compile(
    r"""(?m)^(?:import\s(?:[\w\s{},*$]{1,2000}?\sfrom\s)?\s*+["']"""
    r"|export\s++(?:const|default|function|let|var|class|async|\{))"
    r".*+(?:\n(?:\s*\n)?(?:[ \t)}\]].*+)|\n\S.*+)*+"
)
_SHORTCODE = re.compile(
    r"\{\{(?P<kind>[<%])-?\s*+(?P<closes>/)?\s*+(?P<name>[\w/.-]++)"
    r"|\{%-?\s*+(?P<ends>end)?(?P<liquid>highlight|raw|comment|capture|katex|math|mermaid)\b"
)
_HOLDS_CODE = re.compile(r"(?i)code|highlight|mermaid|math|katex|chem|\blang\s*=")
_HOLDS_PROSE = re.compile(rf"(?:{_CALLOUTS}|blocks/\w+)\b|[^}}]*\btext=\"?true")
_LONGEST_BRACES = 20_000


def for_the_parser(text: str) -> str:
    """With the same lines. A tab is made an admonition, and a line of mere syntax is blank."""
    text = _INCLUDES.sub(lambda block: re.sub(r"[^\r\n]", " ", block[0]), text)
    opened: list[tuple[str, bool]] = []

    def directive(line: re.Match[str]) -> str:
        """MyST's. One that holds prose loses its fence, and any other is fenced as code."""
        if line["fence"]:
            opened.append((line["fence"], bool(re.fullmatch(_CALLOUTS, line["name"]))))
        elif not opened or opened[-1][0] != line["end"]:
            return line[0]
        fence, holds_prose = opened[-1] if line["fence"] else opened.pop()
        return "" if holds_prose else line[0].replace(fence, fence.replace(":", "~"), 1)

    return _WHOLE_LINE.sub("", _DIRECTIVE.sub(directive, _TAB.sub(r"\1!!!", text)))


def not_prose(text: str) -> Iterator[Span]:
    """In a text whose code is blank: all that is in braces, and what templates take for code."""
    yield from (
        found.span()
        for kind in (_MODULE_CODE, _OPENS_A_BOX, _API_OPTIONS)
        for found in kind.finditer(text)
    )
    starts = []
    for brace in re.finditer("[{}]", text):
        if brace[0] == "{":
            starts.append(brace.start())
        elif starts and brace.end() - (start := starts.pop()) < _LONGEST_BRACES:
            yield start, brace.end()
    opened: dict[str, list[re.Match[str]]] = {}
    for mark in _SHORTCODE.finditer(text):
        alike = opened.setdefault(mark["name"] or mark["liquid"], [])
        if not (mark["closes"] or mark["ends"]):
            alike.append(mark)
        elif alike and not _holds_prose(first := alike.pop()):
            yield first.start(), mark.start()


def _holds_prose(opening: re.Match[str]) -> bool:
    if opening["liquid"]:
        return False
    tag = opening.string[opening.start("name") : opening.end() + 500].partition("}}")[0]
    return not _HOLDS_CODE.search(tag) and (opening["kind"] == "%" or bool(_HOLDS_PROSE.match(tag)))
