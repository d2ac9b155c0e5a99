"""Finds citations such as `[2]` or `[returns.md]`, and the sources that they name."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from ..._support.types import Span

# "4", "2.1a" or "4-6".
_RANGE = r"\d+(?:\.\d+)*[a-z]?(?: ?[-\u2013] ?\d+(?:\.\d+)*)?(?![\w%])"
_LOCATION = (  # A location within a source, as in "p. 4", "pages 4, 7" or "section 2.1"
    rf"(?i:(?:\b(?:pp|pages|lines|sections)\.?:?\s?{_RANGE}(?:(?:, ?| and ){_RANGE}(?! \w))*)"
    r"|(?:\b(?:p|pg|page|s|seite|sec|section|line|para|paragraph|ch|chapter|clause|article|slide"
    rf"|table|figure|row)\.?:?|\u00a7)\s?{_RANGE})"
)
# "[1]", "[^1]" or the lenticular brackets that some models write, but not a link or an image.
_IN_SQUARE_BRACKETS = re.compile(
    r"[ \t]{0,3}(?:(?<![\\!])\[(?!!)\^?([^\[\]\n]{1,200})\](?!\()|\u3010([^\u3011\n]{1,200})\u3011)"
)
# "[FAQ](url)", "(see FAQ)", "(faq.md)" or "(FAQ, p. 4)". These cite only if they name a source.
_LINK_OR_PARENTHESIS = re.compile(
    r"[ \t]{0,3}(?:(?<![\\!])\[([^\[\]\n]{1,200})\]\([^()\s]*\)"
    r"|(?<![\w\]])\(((?i:sources?:? |see )[^()\n]{1,200}|[^()\s]{1,200}\.[a-z]{2,4}"
    rf"|[^()\n]{{1,200}}?{_LOCATION}[^()\n]{{0,200}})\))"
)
_CODE = re.compile(r"(?s)```.*?```|`[^`\n]+`")
_LABEL_PREFIX = re.compile(r"(?i)^(?:source|passage|doc(?:ument)?)s?:? *|^see |^#")
# What follows the name in "faq.pdf, p. 4", "faq.pdf (p. 4)", "faq.pdf#page=4" or "faq.md:12".
_LOCATION_IN_LABEL = re.compile(
    rf"(?<=\S)(?:[,;:]\s*|\s+(?:[-\u2013\u2014] |at |on )?){_LOCATION}| ?\({_LOCATION}\)"
    r"|(?<=\w)#[\w=-]+|(?<=[A-Za-z]{2}):\d+(?:-\d+)?(?![\w ])"
)
_LOCATION_AFTER_CITATION = re.compile(rf" ?\({_LOCATION}\)")
_PAGE_REFERENCE = re.compile(  # "(p. 4)" or "(Returns Policy, pp. 4-5)", but with no file's name
    r"(?i)[(\[](?:[^()\[\]\d.\n]{1,80}[,:]? )?"
    rf"(?P<pages>(?:pp?|pg|pages?|seite)\.?\s?{_RANGE}(?:(?:, ?| and ){_RANGE})*)[)\]]"
)
_QUOTATION = re.compile(r',\s*"([^"]*)"')


class Citation(NamedTuple):
    """A reference from a draft to its sources."""

    span: Span
    sources: tuple[str, ...]
    """The names of the sources that it cites."""
    unknown: tuple[str, ...]
    """The labels in it that name no source."""


def citations_in(
    text: str, evidence: Mapping[str, str], sources: Collection[str]
) -> list[Citation]:
    """Return the citations in a text in order, apart from those inside code."""
    prose = _CODE.sub(lambda code: "`" * len(code[0]), text)
    citations = list(_in_square_brackets(text, prose, evidence, sources))
    names = {name.casefold(): name for name in sources}
    for match in _LINK_OR_PARENTHESIS.finditer(prose):
        cited, unknown = _look_up(_without_quotations(match[1] or match[2], evidence), names)
        if not unknown:
            citations.append(Citation(match.span(), cited, ()))
    return sorted(citations)


def _in_square_brackets(
    text: str, prose: str, evidence: Mapping[str, str], sources: Collection[str]
) -> Iterator[Citation]:
    """Yield the citations in square brackets. `prose` is the text with its code blanked out.

    A checkbox is not one. Nor is "httpx[http2]", or what the evidence has in brackets itself.
    """
    names = {name.casefold(): name for name in evidence}
    for match in _IN_SQUARE_BRACKETS.finditer(prose):
        label = (match[1] or match[2].partition("\u2020")[0]).strip()
        cited, unknown = _look_up(_without_quotations(label, evidence), names)
        is_in_a_name = text[match.start() - 1 : match.start()].isalpha() and match[0][1].isalpha()
        is_checkbox = not any(map(str.isalnum, label.strip("xX")))
        if unknown and (is_in_a_name or is_checkbox):
            continue
        if unknown and any(f"[{label}]" in source for source in evidence.values()):
            if not label.isdigit():  # It is copied, like "[sic]".
                continue
            if not sources:  # The prompt numbers its own passages.
                unknown = ()
        location = _LOCATION_AFTER_CITATION.match(prose, match.end())
        yield Citation((match.start(), (location or match).end()), cited, unknown)


def locations_in(text: str, sources: Collection[str]) -> list[Span]:
    """Return the spans that point into a source, as in "page 4 of policy.pdf" or "(p. 4)"."""
    pages = [match.span("pages") for match in _PAGE_REFERENCE.finditer(text)]
    names = "|".join(re.escape(name) for name in sources if not name.isdigit())
    if not names:
        return pages
    name = rf"(?<!\w)(?i:{names})(?!\w)"
    pattern = rf"{name}[*`\]]*(?:,? \(?{_LOCATION})+|{_LOCATION} (?:of|in) [*`\[]*{name}"
    return pages + [match.span() for match in re.finditer(pattern, text)]


def _without_quotations(label: str, evidence: Mapping[str, str]) -> str:
    """Return a label without quotations that name a section in one word, or quote the evidence.

    Any other quotation stays, because it could hide a claim.
    """

    def keep_unless_harmless(quotation: re.Match[str]) -> str:
        words = " ".join(quotation[1].casefold().split())
        texts = (" ".join(text.casefold().split()) for text in evidence.values())
        return "" if words.isalpha() or any(words in text for text in texts) else quotation[0]

    return _QUOTATION.sub(keep_unless_harmless, label)


def _look_up(label: str, names: Mapping[str, str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the sources that a label names, and its parts that name none."""
    parts = [label] if label.casefold() in names else _split_label(label)
    cited = []
    unknown = []
    for part in parts:
        name = names.get(part.casefold()) or names.get(_LABEL_PREFIX.sub("", part).casefold())
        if name:
            cited.append(name)
        else:
            unknown.append(part)
    return tuple(cited), tuple(unknown)


def is_list_of_sources(words: str, sources: Collection[str]) -> bool:
    """Return whether the words only name sources, as a closing "Source: returns.md" does."""
    listed = _LABEL_PREFIX.sub("", re.sub(r"^\W+|\*", "", words).strip("_`.) "))
    return all(part in sources and not part.isdigit() for part in _split_label(listed))


def _split_label(label: str) -> list[str]:
    """Return the names in a label such as "1-3" or "faq.md, p. 4; terms.md"."""
    if number_range := re.fullmatch(r"(\d\d?) ?[-\u2013] ?(\d\d?)", label):
        return [
            str(number) for number in range(int(number_range[1]), int(number_range[2]) + 1)
        ] or [label]
    return re.split(r"\s*[,;]\s*|\s+and\s+", _LOCATION_IN_LABEL.sub("", label))
