"""Marks such as `[2]` or `[returns.md]`, and the sources that they name."""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from .._core.values import Span

_MARK = re.compile(
    r"[ \t]{0,3}(?:(?<![\\!])\[(?!!)\^?([^\[\]\n]{1,200})\](?!\()|\u3010([^\u3011\n]{1,200})\u3011)"
)
_ASIDE = re.compile(  # a link or a bracket, which is a mark only if it has a source's name
    r"[ \t]{0,3}(?:(?<![\\!])\[([^\[\]\n]{1,200})\]\([^()\s]*\)"
    r"|(?<![\w\]])\(((?i:sources?:? |see )[^()\n]{1,200}|[^()\s]{1,200}\.[a-z]{2,4})\))"
)
_CODE = re.compile(r"(?s)```.*?```|`[^`\n]+`")
_KIND = re.compile(r"(?i)^(?:source|passage|doc(?:ument)?)s?:? *|^see |^#")
_PLACE = re.compile(  # within a source
    r"(?i),\s*(?:(?:pp?\.|pages?|sections?|lines?|\u00a7) ?\d[\d.\u2013-]*|\"[^\"]*\")"
    r"|(?<=\w)#[\w-]+"
)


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
        named, unknown = _looked_up(label, names)
        is_in_a_name = text[match.start() - 1 : match.start()].isalpha() and match[0][1].isalpha()
        if unknown and (is_in_a_name or not any(map(str.isalnum, label.strip("xX")))):
            continue
        if unknown and any(f"[{label}]" in one for one in evidence.values()):
            if not label.isdigit():  # such as [sic]
                continue
            unknown = unknown if sources else ()  # the prompt numbers its own passages
        marks.append(Mark(match.span(), named, unknown))
    of_sources = {name.casefold(): name for name in sources}
    for match in _ASIDE.finditer(prose):
        named, unknown = _looked_up(match[1] or match[2], of_sources)
        if not unknown:
            marks.append(Mark(match.span(), named, ()))
    return sorted(marks)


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
