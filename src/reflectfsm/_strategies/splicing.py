"""Reads a model's new wording for passages, and fits it to the text around them."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import pairwise

from .._machine.run import Draft
from .._support.types import Span
from .._text.edits import Edit, Edits
from .._text.excision import leaning, without
from .._text.loose_json import Malformed, sole_value
from .._text.negations import count_negations
from .._text.passages import prefix_of, sentences_in
from .repairs import is_non_answer, is_within_limits, words_in, wrong_values

_SHORTEST, _LONGEST = 0.3, 3  # times the words of its passage
_LEEWAY = 12  # words, for a very short one
_LONGEST_REWRAP = 400
_LINE_END = re.compile(r"\r\n?|\n")
_THE_SOURCES = re.compile(
    r"(?i)(?:^|\bthe (?:given |provided |available )?)(source|passage|nearest word)s?\b"
)


def read_passages(answer: Draft, base: Draft, passages: Sequence[Span]) -> list[Edit]:
    """Return the usable replacements in a model's answer about these passages of `base`.

    An empty replacement asks for a sentence with a wrong value to be deleted.
    """
    if answer.flaw:
        return []
    if (numbered := _wordings(answer.text, len(passages))) is None:
        given = _in_whole_text(answer.text, base.text, passages)
    else:
        given = [Edit(*passages[index], wording) for index, wording in sorted(numbered.items())]
    return [
        Edit(start, end, _fitted(wording, base.text, (start, end)))
        for start, end, wording in given
        if _is_usable(base, (start, end), _fitted(wording, base.text, (start, end)))
    ]


def spliced(text: str, replacements: Sequence[Edit]) -> str:
    """Return the text with these replacements made, and closed up where one is empty."""
    edits = Edits(edit for edit in replacements if edit.replacement)
    deleted = [edits.moved((edit.start, edit.end)) for edit in replacements if not edit.replacement]
    return without(edits.applied(text), deleted) if deleted else edits.applied(text)


def _is_usable(base: Draft, passage: Span, new: str) -> bool:
    old = base.text[slice(*passage)]
    if not new:
        return bool(wrong_values(base, passage)) and _can_be_deleted(base.text, passage)
    if is_non_answer(old, new) or _is_about_the_sources(old, new):
        return False
    had = len(words_in(old))
    if not _SHORTEST * had <= len(words_in(new)) <= _LONGEST * had + _LEEWAY:
        return False
    return is_within_limits(base, passage, new)


def _can_be_deleted(text: str, passage: Span) -> bool:
    """Return whether the passage is a complete sentence, among others that do not depend on it."""
    sentences = list(sentences_in(text))
    return (
        passage in sentences and len(sentences) > 1 and not any(leaning(text, passage, sentences))
    )


def _is_about_the_sources(old: str, new: str) -> bool:
    """It repeats our feedback, as in "The sources do not discuss a fee", which states nothing."""
    is_brought_in = any(word.lower() not in old.lower() for word in _THE_SOURCES.findall(new))
    return is_brought_in and count_negations(new) > 0


def _wordings(answer: str, count: int) -> dict[int, str] | None:
    """By index. Empty if it is in the form asked for and cannot be used, `None` if it is not."""
    if not re.search(r"""\{\s*["']?\d+["']?\s*:""", answer):
        return None
    try:
        value = sole_value(answer)
    except Malformed:
        return {}
    if isinstance(value, dict) and [type(inner) for inner in value.values()] == [dict]:
        (value,) = value.values()  # as in {"passages": {...}}
    indexes = {str(index + 1): index for index in range(count)}
    if not isinstance(value, dict) or not value.keys() <= indexes.keys():
        return {}
    usable = all(isinstance(wording, str) for wording in value.values())
    return {indexes[number]: wording for number, wording in value.items()} if usable else {}


def _in_whole_text(answer: str, text: str, passages: Sequence[Span]) -> list[Edit]:
    """What stands for the passages, if the answer has all the rest of the text word for word."""
    spans: list[Span] = []
    for start, end in passages:  # nothing tells where one of two neighbours ends
        is_next = spans and not text[spans[-1][1] : start].strip()
        spans.append((spans.pop()[0] if is_next else start, end))
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    first, *between, last = (
        re.compile(r"\s+".join(map(re.escape, text[a:b].lstrip("\ufeff").split())))
        for a, b in zip(edges[::2], edges[1::2], strict=True)
    )
    answer = answer.strip()
    found = [first.match(answer)]
    for rest in (*between, re.compile(rf"{last.pattern}\Z")):
        found.append(found[-1] and rest.search(answer, found[-1].end()))
    if len(kept := [match for match in found if match]) < len(found):
        return []
    return [
        Edit(*span, answer[a.end() : b.start()])
        for span, (a, b) in zip(spans, pairwise(kept), strict=True)
    ]


def _fitted(wording: str, text: str, passage: Span) -> str:
    """In the text's own line ends and wrapping, and without a marker that stands there already."""
    old, wording = text[slice(*passage)], wording.strip()
    if (prefix := prefix_of(text, passage[0]).strip()) and not old.startswith(prefix):
        wording = re.sub(rf"^{re.escape(prefix)}\s+", "", wording)
    if _LINE_END.search(wording):
        line_end = _LINE_END.search(text, passage[0]) or _LINE_END.search(text)
        return _LINE_END.sub(line_end[0], wording) if line_end else wording
    return _rewrapped(old, wording) if _LINE_END.search(old) else wording


def _rewrapped(old: str, new: str) -> str:
    """With a line break before the same words as in `old`, or before those that replace them."""
    before, after = (re.split(r"(\s+)", text) for text in (old, new))
    if max(len(before), len(after)) > 2 * _LONGEST_REWRAP:
        return new
    for _, a1, a2, b1, _ in SequenceMatcher(None, before[::2], after[::2], False).get_opcodes():
        for offset, word in enumerate(range(a1, a2)):
            gap, place = before[2 * word - 1] if word else "", 2 * (b1 + offset) - 1
            if _LINE_END.search(gap) and 0 < place < len(after):
                after[place] = gap
    return "".join(after)
