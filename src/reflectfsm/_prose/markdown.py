"""Which characters of a file are prose, by markdown-it's reading of it."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

from markdown_it import MarkdownIt, rules_inline
from markdown_it.helpers import parseLinkLabel
from markdown_it.rules_inline import StateInline
from mdit_py_plugins.front_matter import front_matter_plugin

from .._core.values import Span
from .edits import line_starts

_CODE_IN_HTML = r"<(?P<tag>code|pre|kbd|samp|script|style)\b.*?(?:</(?P=tag)\s*>|\Z)"
_CODE = re.compile(_CODE_IN_HTML, re.DOTALL | re.IGNORECASE)
_HTML = re.compile(
    rf"""<!--.*?(?:-->|\Z)|{_CODE_IN_HTML}|<[/!?a-z](?:"[^"<]*+"|'[^'<]*+'|[^<>])*+>""",
    re.DOTALL | re.IGNORECASE,
)
# What no parser marks: bare URLs and addresses, entities, and the marks of notes and templates.
_BARE = re.compile(
    r"(?:\b(?:https?|ftp|file)://|\bwww\.)(?:[^\s<>()|`]|\([^\s<>()]*+\))*(?<![.,;:!?'\"*_\]])"
    r"|(?<![\w.+-])[\w.+-]++@[\w-]++(?:\.[\w-]++)++|&#?\w{1,30};|\[[\^!][\w-]{1,50}\]"
    r"|\{\{[^{}\n]{0,200}\}\}|\{[%#][^{}\n]{0,200}\}|[\ufeff\ufffc]",
    re.IGNORECASE,
)
_MAY_BE_BARE = re.compile(r"[@&{\ufeff\ufffc]|://|[wW]{3}\.|\[[\^!]")
_TOML_MATTER = re.compile(r"\+\+\+[ \t]*\r?\n.*?\n\+\+\+[ \t]*(?=\r?\n|\Z)", re.DOTALL)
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


def of_text(text: str) -> Layout:
    paragraphs = re.finditer(r"\S(?:[^\r\n]++|(?:\r\n?+|\n)(?![ \t]*+[\r\n]))*+", text)
    blocks = [Block(*paragraph.span()) for paragraph in paragraphs]
    comments = re.finditer(r"<!--[^<>]*-->", text)
    inline = [match.span() for match in (*_BARE.finditer(text), *comments)]
    return Layout(blocks, inline, ["paragraph"] * len(blocks))


def of_markdown(text: str) -> Layout:
    starts = [*line_starts(text), len(text)]
    body = text.removeprefix("\ufeff")
    if matter := _TOML_MATTER.match(body):
        body = re.sub(r"[^\r\n]", " ", matter[0]) + body[matter.end() :]
    env: dict[str, Any] = {}
    tokens = _parser().parse(body, env)
    blocks, inline = [], list[Span]()
    for token in tokens:
        if token.type in ("paragraph_open", "heading_open", "tr_open", "html_block") and token.map:
            start, end = (starts[min(line, len(starts) - 1)] for line in token.map)
            blocks.append(Block(start, end, token.type == "heading_open"))
            found = _within(text[start:end], token.type == "html_block", env)
            inline += [(start + first, start + last) for first, last in found]
    return Layout(blocks, inline, [token.type + token.tag for token in tokens])


def _within(source: str, is_html: bool, env: dict[str, Any]) -> Iterator[Span]:
    """The parser gives no places within a block, so its inline rules are run on the source."""
    found = list(_inline(source.replace("\r", " "), env)) if not is_html else []
    yield from (match.span() for match in _HTML.finditer(source)) if is_html else found
    if _MAY_BE_BARE.search(source):
        for start, end in found:  # a URL in a link's target must not run on past it
            source = source[:start] + " " * (end - start) + source[end:]
        yield from (match.span() for match in _BARE.finditer(source))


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
def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"maxNesting": 100}).enable("table").use(front_matter_plugin)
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
