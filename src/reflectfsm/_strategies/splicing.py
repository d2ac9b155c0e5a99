"""Reads a model's replacements for passages, and fits them into the text around them."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import pairwise

from .._machine.run import Draft, RefusedReplacement
from .._support.types import Span
from .._text.edits import Edit, Edits
from .._text.excision import leaning, without
from .._text.loose_json import Malformed, sole_value
from .._text.negations import count_negations
from .._text.outline import content_under
from .._text.passages import prefix_of, sentences_in
from . import refusal_reasons
from .repairs import broken_limit, is_faulted_by_critic, is_non_answer, words_in, wrong_values

# A replacement has between 0.3 and 3 times the words of its passage, and a few more if it is short.
_MIN_RATIO = 0.3
_MAX_RATIO = 3
_SPARE_WORDS = 12
_MAX_WORDS_TO_REWRAP = 400
_LINE_END = re.compile(r"\r\n?|\n")
_THE_SOURCES = re.compile(
    r"(?i)(?:^|\bthe (?:given |provided |available )?)(source|passage|nearest word)s?\b"
)


def read_passages(
    answer: Draft, base: Draft, passages: Sequence[Span], *, may_delete: bool
) -> tuple[tuple[Edit, ...], tuple[RefusedReplacement, ...]]:
    """Return the accepted and the refused replacements in an answer about passages of `base`.

    If `may_delete` is true, an empty replacement deletes a sentence that has a wrong value, or that
    the critic objects to.
    """
    offered = _offered_replacements(answer, base.text, passages)
    if not offered:
        return (), (refusal_reasons.of_unreadable(answer),)
    edits = []
    refused = []
    for span, replacement in offered.items():
        old = base.text[slice(*span)]
        if replacement is None:
            refused.append(RefusedReplacement(refusal_reasons.LEFT_OUT, passage=old))
            continue
        fitted = _fit(replacement, base.text, span)
        if reason := _reason_to_refuse(base, span, fitted, may_delete):
            refused.append(RefusedReplacement(reason, replacement.strip(), passage=old))
        else:
            edits.append(Edit(*span, fitted))
    if edits and not spliced(base.text, edits).strip():
        reason = refusal_reasons.CANNOT_BE_DELETED
        refused += [RefusedReplacement(reason, "", base.text[start:end]) for start, end, _ in edits]
        edits = []
    return tuple(edits), tuple(refused)


def spliced(text: str, replacements: Sequence[Edit]) -> str:
    """Return the text with these replacements made, and closed up where one is empty."""
    edits = Edits(edit for edit in replacements if edit.replacement)
    deleted = [edits.moved((e.start, e.end)) for e in replacements if not e.replacement]
    return without(edits.applied(text), deleted) if deleted else edits.applied(text)


def _offered_replacements(
    answer: Draft, text: str, passages: Sequence[Span]
) -> dict[Span, str | None]:
    """Return what the answer has for each passage, or nothing if it cannot be read."""
    if answer.flaw:
        return {}
    numbered = _numbered_replacements(answer.text, len(passages))
    if numbered is None:
        return {
            (start, end): new for start, end, new in _in_whole_text(answer.text, text, passages)
        }
    if not numbered:
        return {}
    return {passage: numbered.get(index) for index, passage in enumerate(passages)}


def _reason_to_refuse(base: Draft, passage: Span, new: str, may_delete: bool) -> str | None:
    old = base.text[slice(*passage)]
    if not new:
        may_go = wrong_values(base, passage) or is_faulted_by_critic(base, passage)
        if may_delete and may_go and _can_be_deleted(base.text, passage):
            return None
        return refusal_reasons.CANNOT_BE_DELETED
    if is_non_answer(old, new):
        return refusal_reasons.NON_ANSWER
    if _is_about_the_sources(old, new):
        return refusal_reasons.ABOUT_THE_SOURCES
    old_length = len(words_in(old))
    new_length = len(words_in(new))
    if new_length < _MIN_RATIO * old_length:
        return refusal_reasons.TOO_SHORT
    if new_length > _MAX_RATIO * old_length + _SPARE_WORDS:
        return refusal_reasons.TOO_LONG
    return broken_limit(base, passage, new)


def _can_be_deleted(text: str, passage: Span) -> bool:
    """Return whether the passage is a complete sentence, among others that do not depend on it."""
    sentences = list(sentences_in(text))
    if passage not in sentences or len(sentences) == 1:
        return False
    return not (any(leaning(text, passage, sentences)) or content_under(text, [passage]))


def _is_about_the_sources(old: str, new: str) -> bool:
    """Return whether it only repeats our feedback, as in "The sources do not discuss a fee"."""
    mentions_them = any(word.lower() not in old.lower() for word in _THE_SOURCES.findall(new))
    return mentions_them and count_negations(new) > 0


def _numbered_replacements(answer: str, count: int) -> dict[int, str] | None:
    """Return the replacements by index, or `None` if the answer is not in the form asked for.

    The result is empty if the answer has that form but cannot be used.
    """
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
    if not all(isinstance(text, str) for text in value.values()):
        return {}
    return {indexes[number]: text for number, text in value.items()}


def _in_whole_text(answer: str, text: str, passages: Sequence[Span]) -> list[Edit]:
    """Return what stands for each passage, if the answer has all the other text word for word."""
    spans: list[Span] = []
    for start, end in passages:
        if spans and not text[spans[-1][1] : start].strip():
            start = spans.pop()[0]  # nothing would tell where one of two neighbours ends
        spans.append((start, end))
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    first, *between, last = (
        re.compile(r"\s+".join(map(re.escape, text[start:end].lstrip("\ufeff").split())))
        for start, end in zip(edges[::2], edges[1::2], strict=True)
    )
    answer = answer.strip()
    match = first.match(answer)
    unchanged = []
    for pattern in (*between, re.compile(rf"{last.pattern}\Z")):
        if match is None:
            return []
        unchanged.append(match)
        match = pattern.search(answer, match.end())
    if match is None:
        return []
    return [
        Edit(*span, answer[before.end() : after.start()])
        for span, (before, after) in zip(spans, pairwise([*unchanged, match]), strict=True)
    ]


def _fit(replacement: str, text: str, passage: Span) -> str:
    """Return it with the text's line ends and wrapping, and without a marker that is there."""
    old = text[slice(*passage)]
    new = replacement.strip()
    prefix = prefix_of(text, passage[0]).strip()
    if prefix and not old.startswith(prefix):
        new = re.sub(rf"^{re.escape(prefix)}\s+", "", new)
    if _LINE_END.search(new):
        line_end = _LINE_END.search(text, passage[0]) or _LINE_END.search(text)
        return _LINE_END.sub(line_end[0], new) if line_end else new
    return _rewrap(old, new) if _LINE_END.search(old) else new


def _rewrap(old: str, new: str) -> str:
    """Return `new` with line breaks before the same words as in `old`, or their replacements."""
    before = re.split(r"(\s+)", old)  # words at even indexes, and spaces at odd ones
    after = re.split(r"(\s+)", new)
    if max(len(before), len(after)) > 2 * _MAX_WORDS_TO_REWRAP:
        return new
    matcher = SequenceMatcher(None, before[::2], after[::2], autojunk=False)
    for _, old_start, old_end, new_start, _ in matcher.get_opcodes():
        for offset, word in enumerate(range(old_start, old_end)):
            space = before[2 * word - 1] if word else ""
            index = 2 * (new_start + offset) - 1
            if _LINE_END.search(space) and 0 < index < len(after):
                after[index] = space
    return "".join(after)
