"""Marks such as `[2]` or `[returns.md]`, and the sources that they name."""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from ..._support.types import Span

_NUMBERS = r"\d+(?:\.\d+)*[a-z]?(?: ?[-\u2013] ?\d+(?:\.\d+)*)?(?![\w%])"
_LOCATION = (  # within a source, as in "p. 4", "pages 4, 7" or "section 2.1"
    rf"(?i:(?:\b(?:pp|pages|lines|sections)\.?:?\s?{_NUMBERS}(?:(?:, ?| and ){_NUMBERS}(?! \w))*)"
    r"|(?:\b(?:p|pg|page|s|seite|sec|section|line|para|paragraph|ch|chapter|clause|article|slide"
    rf"|table|figure|row)\.?:?|\u00a7)\s?{_NUMBERS})"
)
_MARK = re.compile(
    r"[ \t]{0,3}(?:(?<![\\!])\[(?!!)\^?([^\[\]\n]{1,200})\](?!\()|\u3010([^\u3011\n]{1,200})\u3011)"
)
_ASIDE = re.compile(  # a link or a bracket, which is a mark only if it has a source's name
    r"[ \t]{0,3}(?:(?<![\\!])\[([^\[\]\n]{1,200})\]\([^()\s]*\)"
    r"|(?<![\w\]])\(((?i:sources?:? |see )[^()\n]{1,200}|[^()\s]{1,200}\.[a-z]{2,4}"
    rf"|[^()\n]{{1,200}}?{_LOCATION}[^()\n]{{0,200}})\))"
)
_CODE = re.compile(r"(?s)```.*?```|`[^`\n]+`")
_KIND = re.compile(r"(?i)^(?:source|passage|doc(?:ument)?)s?:? *|^see |^#")
_PLACE = re.compile(
    rf"(?<=\S)(?:[,;:]\s*|\s+(?:[-\u2013\u2014] |at |on )?){_LOCATION}| ?\({_LOCATION}\)"
    r"|(?<=\w)#[\w=-]+|(?<=[A-Za-z]{2}):\d+(?:-\d+)?(?![\w ])"
)
_PLACE_AFTER_MARK = re.compile(rf" ?\({_LOCATION}\)")
_PAGE_REFERENCE = re.compile(  # "(p. 4)" or "(Returns Policy, pp. 4-5)", but with no file's name
    r"(?i)[(\[](?:[^()\[\]\d.\n]{1,80}[,:]? )?"
    rf"(?P<pages>(?:pp?|pg|pages?|seite)\.?\s?{_NUMBERS}(?:(?:, ?| and ){_NUMBERS})*)[)\]]"
)
_QUOTATION = re.compile(r',\s*"([^"]*)"')


class Mark(NamedTuple):
    span: Span
    named: tuple[str, ...]
    unknown: tuple[str, ...]
    """What it cites that is no source."""


def marks_in(text: str, evidence: Mapping[str, str], sources: Collection[str]) -> list[Mark]:
    """A box to tick is none, nor httpx[http2], nor what the evidence has in brackets itself."""
    names, marks = {name.casefold(): name for name in evidence}, []
    prose = _CODE.sub(lambda code: "`" * len(code[0]), text)
    for match in _MARK.finditer(prose):
        label = (match[1] or match[2].partition("\u2020")[0]).strip()
        named, unknown = _looked_up(_without_quotations(label, evidence), names)
        is_in_a_name = text[match.start() - 1 : match.start()].isalpha() and match[0][1].isalpha()
        if unknown and (is_in_a_name or not any(map(str.isalnum, label.strip("xX")))):
            continue
        if unknown and any(f"[{label}]" in one for one in evidence.values()):
            if not label.isdigit():  # such as [sic]
                continue
            unknown = unknown if sources else ()  # the prompt numbers its own passages
        place = _PLACE_AFTER_MARK.match(prose, match.end())
        marks.append(Mark((match.start(), (place or match).end()), named, unknown))
    of_sources = {name.casefold(): name for name in sources}
    for match in _ASIDE.finditer(prose):
        label = _without_quotations(match[1] or match[2], evidence)
        named, unknown = _looked_up(label, of_sources)
        if not unknown:
            marks.append(Mark(match.span(), named, ()))
    return sorted(marks)


def locations_in(text: str, sources: Collection[str]) -> list[Span]:
    """Where prose points into a source, as in "page 4 of policy.pdf" or "(p. 4)"."""
    pages = [match.span("pages") for match in _PAGE_REFERENCE.finditer(text)]
    names = "|".join(re.escape(name) for name in sources if not name.isdigit())
    if not names:
        return pages
    name = rf"(?<!\w)(?i:{names})(?!\w)"
    pattern = rf"{name}[*`\]]*(?:,? \(?{_LOCATION})+|{_LOCATION} (?:of|in) [*`\[]*{name}"
    return pages + [match.span() for match in re.finditer(pattern, text)]


def _without_quotations(label: str, evidence: Mapping[str, str]) -> str:
    """A mark may name a section in one word, or quote the evidence. It may say nothing else."""

    def kept(quotation: re.Match[str]) -> str:
        words = " ".join(quotation[1].casefold().split())
        texts = (" ".join(text.casefold().split()) for text in evidence.values())
        return "" if words.isalpha() or any(words in text for text in texts) else quotation[0]

    return _QUOTATION.sub(kept, label)


def _looked_up(label: str, names: Mapping[str, str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The sources that it names, and its parts that name none."""
    parts = [label] if label.casefold() in names else _parts(label)
    found = [names.get(p.casefold()) or names.get(_KIND.sub("", p).casefold()) for p in parts]
    unknown = tuple(part for part, name in zip(parts, found, strict=True) if not name)
    return tuple(filter(None, found)), unknown


def names_only(words: str, sources: Collection[str]) -> bool:
    """As in a closing "Source: returns.md", or a field that lists the sources."""
    listed = _KIND.sub("", re.sub(r"^\W+|\*", "", words).strip("_`.) "))
    return all(part in sources and not part.isdigit() for part in _parts(listed))


def _parts(label: str) -> list[str]:
    if run := re.fullmatch(r"(\d\d?) ?[-\u2013] ?(\d\d?)", label):
        return [str(number) for number in range(int(run[1]), int(run[2]) + 1)] or [label]
    return re.split(r"\s*[,;]\s*|\s+and\s+", _PLACE.sub("", label))
