"""Puts a model's new wording in the place of passages. Every other character stays."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher

from .passages import prefix_of
from .reading.loose_json import Malformed, sole_value
from .run import Draft
from .values import Span

_NEARLY_ALL = 0.9
_LONGEST_REWRAP = 400
_LINE_END = re.compile(r"\r\n?|\n")


def read_passages(answer: Draft, text: str, passages: Sequence[Span]) -> Draft:
    """The draft that an answer about these passages of `text` makes."""
    if not answer.flaw:
        wordings = _wordings(answer.text, len(passages))
        if wordings and (mended := spliced(text, passages, wordings)).strip():
            return Draft(mended)
        if wordings is None and _is_whole(answer.text, text, passages):
            return answer
    return Draft("", "fragment")


def wordings_in(answer: str, text: str, passages: Sequence[Span]) -> dict[int, str]:
    """By index, each as it would stand in the text."""
    wordings = _wordings(answer, len(passages)) or {}
    return {index: _fitted(wording, text, passages[index]) for index, wording in wordings.items()}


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


def _is_whole(answer: str, text: str, passages: Sequence[Span]) -> bool:
    """It holds nearly all that was not at fault, and is no mere stump where little else was."""
    sound = Counter(_words(_replaced(text, passages, [" "] * len(passages))))
    held = Counter(_words(answer)) & sound
    mostly_at_fault = sound.total() < len(_words(text)) / 2
    stump = mostly_at_fault and len(answer) < len(text) / 2
    return held.total() >= _NEARLY_ALL * sound.total() and not stump


def _words(text: str) -> list[str]:
    """In scripts without spaces, each character."""
    return re.findall(r"[\u2e80-\ud7af]|[^\W\u2e80-\ud7af]+", text)


def spliced(text: str, passages: Sequence[Span], wordings: Mapping[int, str]) -> str:
    new = [
        _fitted(wordings[index], text, passage) if index in wordings else text[slice(*passage)]
        for index, passage in enumerate(passages)
    ]
    return _replaced(text, passages, new)


def _replaced(text: str, passages: Sequence[Span], new: Sequence[str]) -> str:
    pieces, at = [], 0
    for (start, end), wording in zip(passages, new, strict=True):
        pieces += [text[at:start], wording]
        at = end
    return "".join([*pieces, text[at:]])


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
