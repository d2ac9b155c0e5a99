"""Finds the passages to which an app's own prompt or a tool's result gives ids.

An app that retrieves its own passages puts them into the prompt, and asks the model to cite their
ids. Each such passage becomes evidence under its id. A citation of it is then checked like that of
any source: the passage that is cited must be the one that supports the claim.
"""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from ..._support.types import Span
from ..._text.edits import Edit, Edits
from .citations import citations_in
from .markup import visible_text

_TAG = re.compile(r"<(?P<slash>/?)(?P<name>[\w-]{1,40})(?P<attributes>\s[^<>]{0,1000})?>")
# The id in '<source id="3" name="faq.md">' or "<document index=3>".
_ID_ATTRIBUTE = re.compile(
    r"""\s(?:\w{1,20}[_-])?(?:id|index|number)="""
    r"""(?:"(?P<double>[^"\n]{1,100})"|'(?P<single>[^'\n]{1,100})'|(?P<bare>[\w.-]{1,100}))"""
)
# "Source 3:", "## Document 3", "Passage [3]:" or "Source ID: a7", at the start of a line.
_HEADING = re.compile(
    r"""(?imx) ^[ \t#*-]{0,8}
    (?:source|document|doc|passage|context|chunk|excerpt|snippet|reference|result)
    (?: [ _]id:[ ]?(?P<named>[\w-]{1,100}(?:\.\w+)?)
      | :?[ ][#\[]?(?P<number>\d{1,6})\]?(?=\**[ ]?(?:[:(]|\r?$)) )"""
)
# "[3] Returns are ...". In a tool's result, such a line is usually an entry of a bibliography.
_BRACKETED = re.compile(r"(?m)^[ \t]{0,8}\[(?P<number>[\w.-]{1,100})\](?!\()")
_ID_FIELD = re.compile(r"(?i)(?:(?:source|doc|document|passage|chunk)_?)?id")
# The opening and closing tags that apps put around passages. In HTML, `source` is an element too.
_PASSAGE_TAG = re.compile(r"<(/?(?:source|document|doc|passage|chunk)(?:\s[^<>]{0,500})?)>")
_DISGUISED_TAG = re.compile("\ue000([^\ue000\ue001]*)\ue001")


class _Passage(NamedTuple):
    id: str
    span: Span
    text: str


def visible_with_passage_tags(text: str) -> str:
    """Return the visible text, as `visible_text` does, but keep the tags around passages."""
    disguised = _PASSAGE_TAG.sub("\ue000\\1\ue001", text)
    return _DISGUISED_TAG.sub(r"<\1>", visible_text(disguised))


def with_cited_passages(
    texts: dict[str, str], sources: Collection[str], draft: str
) -> dict[str, str]:
    """Return the evidence with each passage under its own id, if the draft cites any of them.

    Args:
        texts: The evidence, by name.
        sources: The names of the call's sources, which are never split and keep their names.
        draft: The text whose citations are to be checked.
    """
    taken = {name.casefold() for name in texts}
    remainders = {}
    passages: dict[str, list[str]] = {}
    for name, text in texts.items():
        if name in sources:
            continue
        found = _passages_in(text, is_prompt=not name.startswith("tool "))
        found = [passage for passage in found if passage.id.casefold() not in taken]
        for passage in found:  # The chunks of one document may share its id.
            passages.setdefault(passage.id, []).append(passage.text)
        remainders[name] = Edits(Edit(*passage.span, "\n") for passage in found).applied(text)
    if not passages:
        return texts
    split = texts | remainders | {name: "\n\n".join(chunks) for name, chunks in passages.items()}
    citations = citations_in(draft, split, sources)
    if not any(name in passages for citation in citations for name in citation.sources):
        return texts
    return {name: text for name, text in split.items() if text.strip()}


def _passages_in(text: str, is_prompt: bool) -> list[_Passage]:
    """Return the passages in the first of the known forms that the text uses."""
    passages = list(_between_tags(text)) or list(_under_headings(text, _HEADING))
    if not passages and is_prompt:
        passages = list(_under_headings(text, _BRACKETED))
    return passages or list(_records(text))


def _between_tags(text: str) -> Iterator[_Passage]:
    """Yield each innermost element that has an id. A tag that is only mentioned is never closed."""
    openings: dict[str, re.Match[str]] = {}
    for tag in _TAG.finditer(text):
        if not tag["slash"]:
            openings[tag["name"]] = tag
            continue
        opening = openings.pop(tag["name"], None)
        found = _ID_ATTRIBUTE.search(opening["attributes"] or "") if opening else None
        if opening and found:
            openings.clear()
            name = found["double"] or found["single"] or found["bare"]
            yield _Passage(name, (opening.start(), tag.end()), text[opening.end() : tag.start()])


def _under_headings(text: str, heading: re.Pattern[str]) -> Iterator[_Passage]:
    """Yield each passage that runs from a heading to the next one, or to the end of the text."""
    headings = list(heading.finditer(text))
    ends = [*(following.start() for following in headings[1:]), len(text)]
    for match, end in zip(headings, ends, strict=False):
        yield _Passage(
            match["number"] or match["named"], (match.start(), end), text[match.start() : end]
        )


def _records(text: str) -> Iterator[_Passage]:
    """Yield each JSON object whose first field is an id, as a search tool returns them."""
    decoder = json.JSONDecoder()
    position = 0
    for opening in re.finditer(r'\{\s*"(\w{1,20})"\s*:', text):
        if opening.start() < position or not _ID_FIELD.fullmatch(opening[1]):
            continue
        record: Any
        try:
            record, position = decoder.raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            return
        span = (opening.start(), position)
        yield _Passage(str(record[opening[1]]), span, text[slice(*span)])
