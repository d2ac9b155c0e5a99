"""Finds which characters of a file are prose, using the markdown-it parser."""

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

_InlineRule = Callable[[StateInline, bool], bool]

_CODE_TAGS = "code|codeblock|kbd|math|pre|samp|script|style|svg|textarea|tt|var"
# An HTML element that contains code. If it is never closed, it runs to the end of the text.
_CODE_IN_HTML = rf"<(?P<tag>{_CODE_TAGS})\b.*?(?:</(?P=tag)\s*>|\Z)"
_CODE = re.compile(_CODE_IN_HTML, re.DOTALL | re.IGNORECASE)
_CLOSED_CODE = re.compile(_CODE_IN_HTML.replace(r"|\Z", ""), re.DOTALL | re.IGNORECASE)
# An HTML comment, an element that contains code, or any single tag.
_HTML = re.compile(
    rf"""<!--.*?(?:-->|\Z)|{_CODE_IN_HTML}|<[/!?a-z](?:"[^"<]*+"|'[^'<]*+'|[^<>])*+>""",
    re.DOTALL | re.IGNORECASE,
)
_CLOSED_HTML = re.compile(_HTML.pattern.replace(r"|\Z", ""), _HTML.flags)
# Text that is not prose, although the parser does not mark it.
UNMARKED_SYNTAX = re.compile(
    # A URL, without the punctuation that follows it.
    r"(?:\b(?:https?|ftp|file)://|\bwww\.)(?:[^\s<>()|`]|\([^\s<>()]*+\))*(?<![.,;:!?'\"*_\]])"
    r"|(?<![\w.+-])[\w.+-]++@[\w-]++(?:\.[\w-]++)++"  # an email address
    r"|&#?\w{1,30};|\[[\^!][\w-]{1,50}\]"  # `&amp;`, `[^1]` or `[!NOTE]`
    r"|\{\{[^{}\n]{0,200}\}\}|\{[%#][^{}\n]{0,200}\}"  # `{{ name }}`, `{% tag %}` or `{#id}`
    r"|[\ufeff\ufffc]|\[\[[^\[\]\n]{1,200}\]\]"  # a byte order mark, a mask or a `[[wiki link]]`
    r"|\$\$[^$]{1,2000}\$\$|\$(?![\s\d])[^$\n]{1,200}(?<!\s)\$(?!\d)"  # `$$x$$` or `$x$`
    # LaTeX: `\(x\)`, `\[x\]` or an environment.
    r"|\\\(.{1,2000}?\\\)|\\\[.{1,2000}?\\\]|\\begin\{(?P<math>\w+\*?)\}.{1,5000}?\\end\{(?P=math)\}"
    # A path: `/usr/bin` or `docs/index.md`.
    r"|(?<![^\s(])(?:[.~]{0,2}(?:/[\w.-]++){2,}|(?:[\w.-]++/)++[\w-]++\.\w++)",
    re.IGNORECASE | re.DOTALL,
)
# A quick test that saves running the slow pattern above on most blocks.
_MAY_HAVE_UNMARKED_SYNTAX = re.compile(r"[@&{$/\\\ufeff\ufffc]|[wW]{3}\.|\[[\^!\[]")
# The label in `[text][label]` or `[label]`. Another file or the generator may define its target.
_LINK_LABEL = re.compile(r"(?<=\])\[[^\[\]]{0,200}+\]|(?<!\\)\[[^\[\]]{1,200}+\](?:\[\]|(?![(\[]))")
_HEADING_IN_HTML = re.compile(r"<h[1-6]\b.{0,2000}?</h[1-6]>", re.DOTALL | re.IGNORECASE)
_BLOCKQUOTE_MARKERS = re.compile(r"(?m)^[ \t]*+>[ \t>]*")
_TABLE_CELL = re.compile(r"(?:\\.|[^|])+")
_TOML_FRONT_MATTER = re.compile(r"\+\+\+[ \t]*\r?\n.*?\n\+\+\+[ \t]*(?=\r?\n|\Z)", re.DOTALL)
# A paragraph of plain text: everything up to the next blank line.
_PLAIN_PARAGRAPH = re.compile(r"\S(?:[^\r\n]++|(?:\r\n?+|\n)(?![ \t]*+[\r\n]))*+")
_PROSE_BLOCK_TOKENS = ("paragraph_open", "heading_open", "tr_open", "dt_open", "html_block")
_INLINE_MARKUP = re.compile(r"[`<\[\\]")
_END_OF_PLAIN_TEXT = re.compile(r"[`<\[\]\\!]")


class Block(NamedTuple):
    """The lines of one paragraph, heading, table row or piece of HTML."""

    start: int
    end: int
    is_heading: bool = False


class ProseMap(NamedTuple):
    """Where the prose of a text is."""

    blocks: list[Block]
    """The blocks that contain prose. Nothing outside them is prose."""
    inline: list[Span]
    """The parts of those blocks that are not prose, such as code and tags. They may overlap."""
    structure: list[str]
    """The types of the parser's block tokens, in order. An edit must not change them."""
    headings: list[Span]
    """The headings, whether they are written in Markdown or in HTML."""


def line_starts(text: str) -> list[int]:
    """Return the offset at which each line starts."""
    return [0, *(end.end() for end in re.finditer(r"\r\n?|\n", text))]


def parse_plain_text(text: str) -> ProseMap:
    """Return where the prose of a plain text is."""
    blocks = [Block(*paragraph.span()) for paragraph in _PLAIN_PARAGRAPH.finditer(text)]
    comments = re.finditer(r"<!--[^<>]*-->", text)
    inline = [match.span() for match in (*UNMARKED_SYNTAX.finditer(text), *comments)]
    return ProseMap(blocks, inline, structure=["paragraph"] * len(blocks), headings=[])


def parse_markdown(text: str, *, is_mdx: bool = False) -> ProseMap:
    """Return where the prose of a Markdown text is.

    Args:
        text: The text of the file.
        is_mdx: Whether the text is MDX, in which indented lines are not code.
    """
    starts = [*line_starts(text), len(text)]
    env: dict[str, Any] = {}
    tokens = _parser(is_mdx).parse(_parser_input(text), env)
    blocks: list[Block] = []
    inline: list[Span] = []
    code: list[Span] = []
    for token in tokens:
        if not token.map:
            continue
        first_line, end_line = token.map
        end_line = max(end_line, first_line + 1)
        start = starts[min(first_line, len(starts) - 1)]
        end = starts[min(end_line, len(starts) - 1)]
        is_nested = bool(blocks) and start < blocks[-1].end
        if token.type in _PROSE_BLOCK_TOKENS and not is_nested:
            blocks.append(Block(start, end, token.type == "heading_open"))
            inline += _syntax_in_block(text, start, end, token.type, env)
        elif token.type in ("fence", "front_matter"):
            code.append((start, end))
    code += [(start, end) for start, end in inline if text[start] == "`"]
    inline += _syntax_across_blocks(text, code)
    headings = [(block.start, block.end) for block in blocks if block.is_heading]
    headings += [heading.span() for heading in _HEADING_IN_HTML.finditer(text)]
    return ProseMap(blocks, inline, [token.type + token.tag for token in tokens], headings)


def _parser_input(text: str) -> str:
    """Return the text in a form that the parser understands, with the same line numbers."""
    body = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
    front_matter = _TOML_FRONT_MATTER.match(body)
    if front_matter:
        body = re.sub(r"[^\n]", " ", front_matter[0]) + body[front_matter.end() :]
    return dialects.to_plain_markdown(body)


def _syntax_across_blocks(text: str, code: list[Span]) -> list[Span]:
    """Return the spans of template syntax, tags and link labels, which may contain blank lines."""
    text = _blank_out(text, code)
    spans = list(dialects.template_spans(text))
    text = _blank_out(text, spans)
    for pattern in (_CLOSED_HTML, _LINK_LABEL):
        spans += [match.span() for match in pattern.finditer(text)]
    return spans


def _blank_out(text: str, spans: list[Span]) -> str:
    """Return the text with underscores in place of these spans."""
    edits = Edits(Edit(start, end, "_" * (end - start)) for start, end in merged(spans))
    return edits.applied(text)


def _syntax_in_block(
    text: str, start: int, end: int, token_type: str, env: dict[str, Any]
) -> Iterator[Span]:
    """Yield the spans within one block that are not prose.

    The parser reports no offsets within a block, so its inline rules are run on the source here.
    """
    source = text[start:end].replace("\r\n", " \n").replace("\r", "\n")
    if ">" in source:
        source = _BLOCKQUOTE_MARKERS.sub(lambda markers: " " * len(markers[0]), source)
    if token_type == "tr_open":
        spans = []
        for cell in _TABLE_CELL.finditer(source):
            spans += _shift(_inline_markup(cell[0], env), cell.start())
    else:
        spans = _inline_markup(source, env)
    is_html = token_type == "html_block"
    if is_html:
        spans += [tag.span() for tag in _HTML.finditer(source)]
    for first, last in _shift(spans, start):
        # A <pre> may continue past a blank line, although that ends its block.
        code = _CLOSED_CODE.match(text, first) if is_html else None
        yield first, code.end() if code else last
    if _MAY_HAVE_UNMARKED_SYNTAX.search(source):
        for first, last in spans:  # A URL in a link's target must not run on past the link.
            source = source[:first] + " " * (last - first) + source[last:]
        yield from _shift([match.span() for match in UNMARKED_SYNTAX.finditer(source)], start)


def _shift(spans: list[Span], offset: int) -> list[Span]:
    return [(start + offset, end + offset) for start, end in spans]


def _inline_markup(source: str, env: dict[str, Any]) -> list[Span]:
    """Return the spans of the inline code, tags and link syntax in a piece of source."""
    spans: list[Span] = []
    if _INLINE_MARKUP.search(source):
        _parser().inline.parse(source, _parser(), env | {"spans": spans, "source": source}, [])
    return spans


def _recording(rule: _InlineRule) -> _InlineRule:
    """Wrap an inline rule, so that it records the markup that it matches in `env["spans"]`."""

    def recording_rule(state: StateInline, silent: bool) -> bool:
        start = state.pos
        token_count = len(state.tokens)
        if not rule(state, silent):
            return False
        if not silent and len(state.tokens) > token_count and state.src is state.env["source"]:
            state.env["spans"] += _matched_markup(state, start)
        return True

    return recording_rule


def _matched_markup(state: StateInline, start: int) -> list[Span]:
    """Return the parts that are not prose of what an inline rule has just matched."""
    source = state.src
    end = state.pos
    if source[start] in "`<":
        code = _CODE.match(source, start)
        return [(start, code.end() if code else end)]
    is_image = source[start] == "!"
    label_start = start + len("![" if is_image else "[")
    label_end = parseLinkLabel(state, label_start - 1)
    if source[label_end:end] in ("]", "][]"):  # The link's text is also the name of its target.
        return [(start, end)]
    nested = _inline_markup(source[label_start:label_end], dict(state.env)) if is_image else []
    return [(start, label_start), *_shift(nested, label_start), (label_end, end)]


def _skip_plain_text(state: StateInline, silent: bool) -> bool:
    """Advance to the next markup. The parser's own rule for text goes one character at a time."""
    start = state.pos
    stop = _END_OF_PLAIN_TEXT.search(state.src, start, state.posMax)
    state.pos = stop.start() if stop else state.posMax
    return state.pos > start


@cache
def _parser(is_mdx: bool = False) -> MarkdownIt:
    """Return a parser that finds blocks, and whose inline rules only record where markup is."""
    parser = MarkdownIt("commonmark", {"maxNesting": 100}).enable("table")
    for plugin in (
        front_matter_plugin,
        admon_plugin,
        deflist_plugin,
        footnote_plugin,
        myst_block_plugin,
    ):
        parser.use(plugin)
    if is_mdx:  # Indentation has no meaning in MDX.
        parser.disable("code")
    parser.validateLink = lambda url: True  # type: ignore[method-assign]
    parser.normalizeLink = lambda url: url  # type: ignore[method-assign]
    parser.core.ruler.enableOnly(["normalize", "block"])
    recorded_rules = {
        "backticks": rules_inline.backtick,
        "html_inline": rules_inline.html_inline,
        "link": rules_inline.link,
        "image": rules_inline.image,
        "autolink": rules_inline.autolink,
    }
    parser.inline.ruler.enableOnly(["text", "escape", *recorded_rules])
    parser.inline.ruler2.enableOnly([])
    parser.inline.ruler.at("text", _skip_plain_text)
    for name, rule in recorded_rules.items():
        parser.inline.ruler.at(name, _recording(rule))
    return parser
