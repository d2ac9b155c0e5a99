"""Which characters of a file are prose, by markdown-it's reading of it."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

from markdown_it import MarkdownIt, rules_inline
from markdown_it.helpers import parseLinkLabel
from markdown_it.rules_inline import StateInline
from mdit_py_plugins.admon import admon_plugin
from mdit_py_plugins.deflist import deflist_plugin
from mdit_py_plugins.footnote import footnote_plugin
from mdit_py_plugins.front_matter import front_matter_plugin
from mdit_py_plugins.myst_blocks import myst_block_plugin

from ..._support.types import Span
from ..._text.edits import Edit, Edits, merged
from . import dialects

_CODE_TAGS = "code|codeblock|kbd|math|pre|samp|script|style|svg|textarea|tt|var"
_CODE_IN_HTML = rf"<(?P<tag>{_CODE_TAGS})\b.*?(?:</(?P=tag)\s*>|\Z)"
_CODE = re.compile(_CODE_IN_HTML, re.DOTALL | re.IGNORECASE)
_CLOSED_CODE = re.compile(_CODE_IN_HTML.replace(r"|\Z", ""), re.DOTALL | re.IGNORECASE)
_HTML = re.compile(
    rf"""<!--.*?(?:-->|\Z)|{_CODE_IN_HTML}|<[/!?a-z](?:"[^"<]*+"|'[^'<]*+'|[^<>])*+>""",
    re.DOTALL | re.IGNORECASE,
)
# What no parser marks: bare URLs, addresses and paths, entities, maths, and marks of other tools.
BARE = re.compile(
    r"(?:\b(?:https?|ftp|file)://|\bwww\.)(?:[^\s<>()|`]|\([^\s<>()]*+\))*(?<![.,;:!?'\"*_\]])"
    r"|(?<![\w.+-])[\w.+-]++@[\w-]++(?:\.[\w-]++)++|&#?\w{1,30};|\[[\^!][\w-]{1,50}\]"
    r"|\{\{[^{}\n]{0,200}\}\}|\{[%#][^{}\n]{0,200}\}|[\ufeff\ufffc]|\[\[[^\[\]\n]{1,200}\]\]"
    r"|\$\$[^$]{1,2000}\$\$|\$(?![\s\d])[^$\n]{1,200}(?<!\s)\$(?!\d)"
    r"|\\\(.{1,2000}?\\\)|\\\[.{1,2000}?\\\]|\\begin\{(?P<math>\w+\*?)\}.{1,5000}?\\end\{(?P=math)\}"
    r"|(?<![^\s(])(?:[.~]{0,2}(?:/[\w.-]++){2,}|(?:[\w.-]++/)++[\w-]++\.\w++)",
    re.IGNORECASE | re.DOTALL,
)
_MAY_BE_BARE = re.compile(r"[@&{$/\\\ufeff\ufffc]|[wW]{3}\.|\[[\^!\[]")
# A link's label, whose target may be defined in another file, or by the generator.
_LABEL = re.compile(r"(?<=\])\[[^\[\]]{0,200}+\]|(?<!\\)\[[^\[\]]{1,200}+\](?:\[\]|(?![(\[]))")
_CLOSED_HTML = re.compile(_HTML.pattern.replace(r"|\Z", ""), _HTML.flags)
_HEADING_IN_HTML = re.compile(r"<h[1-6]\b.{0,2000}?</h[1-6]>", re.DOTALL | re.IGNORECASE)
_QUOTE_MARKS = re.compile(r"(?m)^[ \t]*+>[ \t>]*")
_CELL = re.compile(r"(?:\\.|[^|])+")
_TOML_MATTER = re.compile(r"\+\+\+[ \t]*\r?\n.*?\n\+\+\+[ \t]*(?=\r?\n|\Z)", re.DOTALL)
_BLOCKS = ("paragraph_open", "heading_open", "tr_open", "dt_open", "html_block")
_MARKUP = re.compile(r"[`<\[\\]")


class Block(NamedTuple):
    start: int
    end: int
    is_heading: bool = False


class Layout(NamedTuple):
    blocks: list[Block]
    """The lines of each paragraph, heading, table row and piece of HTML. The rest is no prose."""
    inline: list[Span]
    """Nor are these parts of them, which may overlap: code, link targets, URLs and tags."""
    structure: list[str]
    headings: list[Span]


def line_starts(text: str) -> list[int]:
    return [0, *(end.end() for end in re.finditer(r"\r\n?|\n", text))]


def of_text(text: str) -> Layout:
    paragraphs = re.finditer(r"\S(?:[^\r\n]++|(?:\r\n?+|\n)(?![ \t]*+[\r\n]))*+", text)
    blocks = [Block(*paragraph.span()) for paragraph in paragraphs]
    comments = re.finditer(r"<!--[^<>]*-->", text)
    inline = [match.span() for match in (*BARE.finditer(text), *comments)]
    return Layout(blocks, inline, ["paragraph"] * len(blocks), [])


def of_markdown(text: str, *, is_mdx: bool = False) -> Layout:
    starts = [*line_starts(text), len(text)]
    body = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
    if matter := _TOML_MATTER.match(body):
        body = re.sub(r"[^\n]", " ", matter[0]) + body[matter.end() :]
    env: dict[str, Any] = {}
    tokens = _parser(is_mdx).parse(dialects.for_the_parser(body), env)
    blocks, inline, code = list[Block](), list[Span](), []
    for token in (token for token in tokens if token.map):
        first, last = token.map or (0, 0)
        start, end = (starts[min(line, len(starts) - 1)] for line in (first, max(last, first + 1)))
        if token.type in _BLOCKS and not (blocks and start < blocks[-1].end):
            blocks.append(Block(start, end, token.type == "heading_open"))
            inline += _within(text, start, end, token.type, env)
        elif token.type in ("fence", "front_matter"):
            code.append((start, end))
    inline += _across_blocks(text, code + [span for span in inline if text[span[0]] == "`"])
    headings = [(block.start, block.end) for block in blocks if block.is_heading]
    headings += [heading.span() for heading in _HEADING_IN_HTML.finditer(text)]
    return Layout(blocks, inline, [token.type + token.tag for token in tokens], headings)


def _across_blocks(text: str, code: list[Span]) -> list[Span]:
    """A template's marks, or a tag, may have blank lines within."""
    text = _blanked(text, code)
    marks = list(dialects.not_prose(text))
    text = _blanked(text, marks)
    return marks + [
        found.span() for kind in (_CLOSED_HTML, _LABEL) for found in kind.finditer(text)
    ]


def _blanked(text: str, spans: list[Span]) -> str:
    return Edits(Edit(start, end, "_" * (end - start)) for start, end in merged(spans)).applied(
        text
    )


def _within(text: str, start: int, end: int, kind: str, env: dict[str, Any]) -> Iterator[Span]:
    """The parser gives no places within a block, so its inline rules are run on the source."""
    source = text[start:end].replace("\r\n", " \n").replace("\r", "\n")
    if ">" in source:
        source = _QUOTE_MARKS.sub(lambda marks: " " * len(marks[0]), source)
    cells = _CELL.finditer(source) if kind == "tr_open" else None
    parts = [(cell.start(), cell[0]) for cell in cells] if cells else [(0, source)]
    found = [(at + a, at + b) for at, part in parts for a, b in _inline(part, env)]
    found += [tag.span() for tag in _HTML.finditer(source)] if kind == "html_block" else []
    for first, last in found:
        # A <pre> may go on past a blank line, which ends its block.
        code = kind == "html_block" and _CLOSED_CODE.match(text, start + first)
        yield start + first, code.end() if code else start + last
    if _MAY_BE_BARE.search(source):
        for first, last in found:  # a URL in a link's target must not run on past it
            source = source[:first] + " " * (last - first) + source[last:]
        yield from ((start + bare.start(), start + bare.end()) for bare in BARE.finditer(source))


def _inline(source: str, env: dict[str, Any]) -> list[Span]:
    found: list[Span] = []
    if _MARKUP.search(source):
        _parser().inline.parse(source, _parser(), env | {"found": found, "source": source}, [])
    return found


def _noting(rule: Callable[[StateInline, bool], bool]) -> Callable[[StateInline, bool], bool]:
    def noting(state: StateInline, silent: bool) -> bool:
        start, count = state.pos, len(state.tokens)
        if not rule(state, silent):
            return False
        if not silent and len(state.tokens) > count and state.src is state.env["source"]:
            state.env["found"] += _not_prose(state, start)
        return True

    return noting


def _not_prose(state: StateInline, start: int) -> list[Span]:
    source, end = state.src, state.pos
    if source[start] in "`<":
        code = _CODE.match(source, start)
        return [(start, code.end() if code else end)]
    label = start + 1 + (source[start] == "!")
    close = parseLinkLabel(state, label - 1)
    if source[close:end] in ("]", "][]"):  # its text is its target's name
        return [(start, end)]
    inner = _inline(source[label:close], dict(state.env)) if source[start] == "!" else []
    return [(start, label), *((label + first, label + last) for first, last in inner), (close, end)]


def _plain_run(state: StateInline, silent: bool) -> bool:
    """In place of the rule for text, which goes a character at a time."""
    stop = re.compile(r"[`<\[\]\\!]").search(state.src, state.pos, state.posMax)
    start, state.pos = state.pos, stop.start() if stop else state.posMax
    return state.pos > start


@cache
def _parser(is_mdx: bool = False) -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"maxNesting": 100}).enable("table")
    for plugin in (
        front_matter_plugin,
        admon_plugin,
        deflist_plugin,
        footnote_plugin,
        myst_block_plugin,
    ):
        parser.use(plugin)
    parser.disable(["code"] if is_mdx else [])  # where indentation means nothing
    parser.validateLink = lambda url: True  # type: ignore[method-assign]
    parser.normalizeLink = lambda url: url  # type: ignore[method-assign]
    parser.core.ruler.enableOnly(["normalize", "block"])
    noted = {"backticks": rules_inline.backtick, "html_inline": rules_inline.html_inline}
    noted |= {name: getattr(rules_inline, name) for name in ("link", "image", "autolink")}
    parser.inline.ruler.enableOnly(["text", "escape", *noted])
    parser.inline.ruler2.enableOnly([])
    parser.inline.ruler.at("text", _plain_run)
    for name, rule in noted.items():
        parser.inline.ruler.at(name, _noting(rule))
    return parser
