"""The syntax that site generators add to Markdown, and for which the parser has no plugin.

Text between an opening and a closing marker is treated as code, unless the marker is known to
contain prose. Together with `markdown`, this gives:

- MkDocs: The text of admonitions, tabs, definitions and footnotes is prose. Their types and titles,
  includes, icons and mkdocstrings blocks are not.
- Docusaurus: The text in `:::` admonitions and within JSX is prose. Imports, exports, attributes
  and expressions are not.
- Hugo: The text between paired `{{% %}}` shortcodes, and in `{{< >}}` callouts, is prose. The
  shortcodes themselves, the content of other shortcodes, and any shortcode that holds code are not.
- Jekyll: The text between Liquid tags is prose. The tags, and `highlight`, `raw`, `capture` and
  `comment` blocks, are not.
- MyST: The text of admonitions and tabs is prose. Other directives, options, roles, targets and
  comments are not.
"""

import re
from collections.abc import Iterator

from ..._support.types import Span

# The names of directives and shortcodes whose content is prose.
_CALLOUTS = (
    "admonition|alert|attention|callout|caution|danger|details|dropdown|error|hint|important|info"
    "|note|notice|pageinfo|seealso|tab-item|tab-set|tip|warning"
    "|card|deprecated|grid|grid-item|grid-item-card|versionadded|versionchanged"
)
# A content tab of MkDocs: `=== "Python"`.
_TAB = re.compile(r'(?m)^([ \t]*+)===[+!]{0,2}(?= +")')
# The line that opens a MyST directive, such as `:::{note}`, or a bare fence that may close one.
_DIRECTIVE = re.compile(
    r"(?m)^[ \t]*+(?P<fence>`{3,}+|:{3,}+)\{(?P<name>[\w:-]++)\}.*+"
    r"|^[ \t]*+(?P<end>`{3,}+|:{3,}+)\s*?$"
)
# A line that consists of syntax alone.
_SYNTAX_LINE = re.compile(
    r"(?m)^[ \t>]*+(?::{3,}|/{3,}|-+8<-+"  # `:::`, `///`, or the `--8<--` of an include
    r"|\*\[[^\]\n]++\]:"  # an abbreviation: `*[HTML]: ...`
    r"|\[(?!\^)[^\]\n]++\]:[ \t]++[^\s]++[ \t\r]*+$"  # a link definition: `[label]: url`
    r"|:[\w-]++:(?: [^\n.]*+)?$).*+"  # a directive's option: `:class: wide`
)
# A callout's opening marker (`!!! note`, `??? tip`) that follows a list marker, or that stands
# somewhere else where the parser's plugin does not recognise it.
_CALLOUT_OPENING = re.compile(
    r"(?m)(?<!\S)(?:!{3}|\?{3}\+?|={3}[+!]*|:{3,}+|/{3,}+)[ \t]*+[\w\"{].*+"
)
# `::: package.module` and its indented options, for mkdocstrings.
_API_OPTIONS = re.compile(r"(?m)^::: \w[\w.]*+\r?(?:\n[ \t]++\S.*+)++")
# A list of files to include, between two `--8<--` lines.
_INCLUDES = re.compile(r"(?ms)^[ \t]*+-+8<-+[ \t\r]*+$.*?^[ \t]*+-+8<-+")
# An `import` or `export` statement of MDX, with its continuation lines.
_MODULE_CODE = re.compile(
    r"""(?m)^(?:import\s(?:[\w\s{},*$]{1,2000}?\sfrom\s)?\s*+["']"""
    r"|export\s++(?:const|default|function|let|var|class|async|\{))"
    r".*+(?:\n(?:\s*\n)?(?:[ \t)}\]].*+)|\n\S.*+)*+"
)
# The start of a Hugo shortcode (`{{< name`, `{{% /name`) or of a Liquid tag (`{% endraw`).
_SHORTCODE = re.compile(
    r"\{\{(?P<kind>[<%])-?\s*+(?P<closes>/)?\s*+(?P<name>[\w/.-]++)"
    r"|\{%-?\s*+(?P<ends>end)?(?P<liquid>highlight|raw|comment|capture|katex|math|mermaid)\b"
)
_CODE_SHORTCODE = re.compile(r"(?i)code|highlight|mermaid|math|katex|chem|\blang\s*=")
_PROSE_SHORTCODE = re.compile(rf"(?:{_CALLOUTS}|blocks/\w+)\b|[^}}]*\btext=\"?true")
_MAX_BRACED_LENGTH = 20_000


def to_plain_markdown(text: str) -> str:
    """Return the text as Markdown that the parser understands, with the same line numbers.

    A tab becomes an admonition, and a line that consists of syntax alone becomes blank.
    """
    text = _INCLUDES.sub(lambda block: re.sub(r"[^\r\n]", " ", block[0]), text)
    text = _TAB.sub(r"\1!!!", text)
    text = _replace_directives(text)
    return _SYNTAX_LINE.sub("", text)


def _replace_directives(text: str) -> str:
    """Remove the fences of MyST directives that contain prose, and fence the others as code."""
    open_directives: list[tuple[str, bool]] = []

    def replace_fence(line: re.Match[str]) -> str:
        if line["fence"]:
            fence = line["fence"]
            contains_prose = bool(re.fullmatch(_CALLOUTS, line["name"]))
            open_directives.append((fence, contains_prose))
        elif open_directives and open_directives[-1][0] == line["end"]:
            fence, contains_prose = open_directives.pop()
        else:
            return line[0]
        if contains_prose:
            return ""
        return line[0].replace(fence, fence.replace(":", "~"), 1)

    return _DIRECTIVE.sub(replace_fence, text)


def template_spans(text: str) -> Iterator[Span]:
    """Yield the spans of generator syntax in a text whose code has already been blanked out."""
    for pattern in (_MODULE_CODE, _CALLOUT_OPENING, _API_OPTIONS):
        for match in pattern.finditer(text):
            yield match.span()
    yield from _braced_spans(text)
    yield from _code_shortcode_spans(text)


def _braced_spans(text: str) -> Iterator[Span]:
    """Yield the span of each pair of matching braces."""
    starts = []
    for brace in re.finditer("[{}]", text):
        if brace[0] == "{":
            starts.append(brace.start())
        elif starts:
            start = starts.pop()
            if brace.end() - start < _MAX_BRACED_LENGTH:
                yield start, brace.end()


def _code_shortcode_spans(text: str) -> Iterator[Span]:
    """Yield the span of each pair of shortcodes whose content is not prose."""
    open_by_name: dict[str, list[re.Match[str]]] = {}
    for marker in _SHORTCODE.finditer(text):
        openings = open_by_name.setdefault(marker["name"] or marker["liquid"], [])
        is_closing = marker["closes"] or marker["ends"]
        if not is_closing:
            openings.append(marker)
        elif openings:
            opening = openings.pop()
            if not _contains_prose(opening):
                yield opening.start(), marker.start()


def _contains_prose(opening: re.Match[str]) -> bool:
    """Return whether the shortcode that opens here is known to contain prose."""
    if opening["liquid"]:
        return False
    tag = opening.string[opening.start("name") : opening.end() + 500].partition("}}")[0]
    if _CODE_SHORTCODE.search(tag):
        return False
    return opening["kind"] == "%" or bool(_PROSE_SHORTCODE.match(tag))
