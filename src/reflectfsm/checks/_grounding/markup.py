"""Reduces HTML in the evidence to what a reader of the page would see.

Styles, scripts, attributes, comments and hidden elements are full of numbers that state nothing.
Headings, lists and tables become Markdown, so the search for evidence keeps their structure.
"""

import html
import json
import re
from contextlib import suppress
from typing import Any

from ..._support.caching import computed_once
from ..._text.words import is_json

_TAG = re.compile(r"</?([A-Za-z][A-Za-z\d-]*+(?::[A-Za-z]++)?)(?=\s|/?>)[^<>]*+>?")
_STYLED = re.compile(r"\b(?:class|style)\s*=")
_DOCUMENT = re.compile(r"(?i)<(?:!doctype html|html|head|body)[\s>]")
# Markdown code, or a "<" that opens no tag, as in "1 < 2".
_CODE_OR_STRAY_BRACKET = re.compile(
    r"(?s)(?P<code>```.*?```|`[^`\n]+`)|<(?![!?]|/?[A-Za-z][A-Za-z\d-]*+(?::[A-Za-z]++)?(?:\s|/?>))"
)
_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_HIDDEN_BY_STYLE = re.compile(r"(?i)display\s*:\s*none|visibility\s*:\s*hidden|line-through")
# A comment, or a rule such as `@media print { ... }` with the rules inside it.
_CSS_COMMENT_OR_AT_RULE = re.compile(r"(?s)/\*.*?\*/|@[^{};]*+(?:;|\{(?:[^{}]++|\{[^{}]*+\})*+\})")
_CSS_PROPERTY = re.compile(r"(?i)(?<![\w-])(display|visibility|text-decoration)[\w-]*\s*:[^;]*")
_STRUCK_OUT = frozenset({"del", "s", "strike"})
_LINK_TARGET = re.compile(r"(?i)(?:https?://|/[a-z]|mailto:|tel:)[\w./:?#&=%@+~-]*")
_NOT_SHOWN = frozenset(
    {"script", "style", "template", "noscript", "svg", "iframe", "object", "xml", "datalist"}
)
_INLINE = re.compile(
    "a|abbr|b|bdi|bdo|big|cite|code|data|dfn|em|font|i|ins|kbd|mark|nobr|q|samp|small|span"
    "|strong|sub|time|tt|u|var|wbr"
)
_SUPERSCRIPT = str.maketrans(
    "0123456789", "\u2070\u00b9\u00b2\u00b3\u2074\u2075\u2076\u2077\u2078\u2079"
)
_WHOLE_PAGE = ("html", "body")
_MAX_DEPTH = 200


@computed_once(maxsize=8)
def visible_texts(texts: tuple[str, ...]) -> tuple[str, ...]:
    """Return each visible text. They are cached together, so their number has no limit."""
    return tuple(map(visible_text, texts))


@computed_once(maxsize=64)
def visible_text(text: str) -> str:
    """Return the visible text of HTML, of Markdown with tags, or of JSON whose strings hold those.

    Any other text is returned as it is. That includes XML, whose attributes are data.
    """
    if "<" not in text and "\\u003" not in text:
        return text
    if is_json(text):
        return _JSON_STRING.sub(_visible_string, text)
    if not _has_html(text):
        return text
    from lxml import etree

    is_page = bool(_DOCUMENT.search(text)) and text.lstrip("\ufeff \t\r\n").startswith("<")
    if not is_page:
        text = "<body>" + _CODE_OR_STRAY_BRACKET.sub(_escape, text)
    parser = etree.HTMLParser(encoding="utf-8", huge_tree=True, no_network=True)
    root = etree.fromstring(text.lstrip("\ufeff").encode(errors="replace"), parser)
    if root is None:
        return ""
    _apply_style_sheets(root)
    shown = _render(root, depth=0, keeps_lines=not is_page)
    return re.sub(r"\n\s*\n\s*", "\n\n", shown).strip()


def _visible_string(string: re.Match[str]) -> str:
    value = json.loads(string[0])
    shown = visible_text(value)
    return string[0] if shown == value else json.dumps(shown, ensure_ascii=False)


def _has_html(text: str) -> bool:
    from lxml.html.defs import tags

    for tag in _TAG.finditer(text):
        name = tag[1].lower()
        if name in tags or name in _NOT_SHOWN or "-" in name or _STYLED.search(tag[0]):
            return True
    return "<!--" in text


def _escape(match: re.Match[str]) -> str:
    """Escape what Markdown shows as it is: code, and the bracket of <https://example.com>."""
    return html.escape(match[0], quote=False)


def _apply_style_sheets(root: Any) -> None:
    """Mark the elements that the page's own style sheets hide or strike out as hidden.

    The most specific rule for a property wins, and then the last. Rules under `@media` are ignored.
    """
    from cssselect import HTMLTranslator, SelectorError, parse

    css = _CSS_COMMENT_OR_AT_RULE.sub("", "".join(root.xpath("//style/text()")))
    if not _HIDDEN_BY_STYLE.search(css):
        return
    rules = []
    for rule in css.split("}"):
        selectors, _, body = rule.partition("{")
        for declaration in _CSS_PROPERTY.finditer(body):
            with suppress(SelectorError):  # A browser also skips a rule that it cannot read.
                for selector in parse(selectors):
                    if selector.pseudo_element is None and "|" not in selectors:
                        xpath = HTMLTranslator().selector_to_xpath(selector)
                        rules.append((selector.specificity(), xpath, declaration))
    styles = {}
    for _specificity, xpath, declaration in sorted(rules, key=lambda rule: rule[0]):
        for element in root.xpath(xpath):
            styles[element, declaration[1].lower()] = declaration[0]
    for (element, name), style in styles.items():
        is_overridden = name in element.get("style", "")
        # A page that hides all of itself is shown by a script once it has loaded.
        if _HIDDEN_BY_STYLE.search(style) and not is_overridden and element.tag not in _WHOLE_PAGE:
            element.set("hidden", "")


def _render(element: Any, depth: int, keeps_lines: bool) -> str:
    """Return the visible text of an element, as Markdown.

    With `keeps_lines`, the text outside any block is already Markdown, whose line breaks matter.
    """
    name = element.tag
    if not isinstance(name, str) or depth > _MAX_DEPTH or _is_hidden(element):
        return ""
    keeps_lines = name == "pre" or (keeps_lines and name not in ("p", "li", "table"))

    def spaced(text: str | None) -> str:
        return (text or "") if keeps_lines else re.sub(r"\s+", " ", text or "")

    pieces = [spaced(element.text)]
    for child in element:
        pieces += [_render(child, depth + 1, keeps_lines), spaced(child.tail)]
    return _as_markdown(element, "".join(pieces))


def _is_hidden(element: Any) -> bool:
    if element.tag in _NOT_SHOWN or element.tag in _STRUCK_OUT:
        return True
    has_hiding_style = _HIDDEN_BY_STYLE.search(element.get("style", ""))
    return element.get("hidden") is not None or bool(has_hiding_style)


def _as_markdown(element: Any, content: str) -> str:
    """Return an element's rendered content, with the Markdown that stands for its tag."""
    name = element.tag
    line = " ".join(content.split()) if len(content) < 10_000 else content
    if name == "a" and _LINK_TARGET.fullmatch(target := element.get("href", "")):
        return f"[{line}]({target})"
    if name == "sup":  # so that 30 with the footnote 1 is not 301
        return content.translate(_SUPERSCRIPT)
    if _INLINE.fullmatch(name):
        return content
    if name in ("br", "img"):
        return "\n" if name == "br" else " "
    if re.fullmatch(r"h[1-6]", name):
        return f"\n\n{'#' * int(name[1])} {line}\n\n"
    if name == "li":
        return f"\n- {content.strip()}"
    if name in ("td", "th"):
        return f" {line} |"
    if name == "tr":
        cells = [cell.tag for cell in element if cell.tag in ("td", "th")]
        ruler = "\n|" + "---|" * len(cells) if set(cells) == {"th"} else ""
        return f"\n| {line}{ruler}"
    if name in ("thead", "tbody", "tfoot"):
        return content.rstrip()
    return f"\n\n{content}\n\n"
