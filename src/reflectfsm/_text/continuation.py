"""Joins a text that a reader has already seen with a model's continuation of it.

A model that is asked to continue often repeats its last sentences or starts again, sometimes after
a remark. The continuation is therefore compared with the text that was shown, and with nothing
else, so a reply may repeat its own lines. Both are handled in the segments of `segments.py`.

A repeated sentence of three or more words is always dropped. Shorter text, a heading or a code
block can legitimately occur twice, so it is dropped only if it opens the continuation or is part of
a longer repeat. An opening remark is dropped only if it ends in a colon and a repeat follows,
because any other remark may be part of the answer.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate

from .passages import MARKS
from .segments import Segment, has_open_markup, segments_in

END = "END"
"""What a model replies when the text needs no continuation."""

_LEADING_ELLIPSIS = re.compile(r"\A\s*(?:\.{3}|\u2026)?\s*")
_ENDS_WITH_END = re.compile(rf"(?:\A|(?<=[.!?\n]))\s*{END}\.?\s*\Z")
# A list item, a heading, a quotation, a table row or a fence.
_BLOCK_START = re.compile(r"(?:[-*+]|\d+[.)]|#+) |[>|]|```|~~~")
_RULER = re.compile(r"-{3,}|\*{3,}|_{3,}")
_COLON = re.compile(r":[*_]*+(?=\s|\Z)|\uff1a")
_ENDS_WITH_COLON = re.compile(r"[:\uff1a][*_]*\Z")
_ENDS_WITH_STOP = re.compile(r"[.!?\u2026\u061f\u0964\u3002\uff01\uff1f][^\w\s|]*_*\Z")
_TIME = re.compile(r"\d\d?:\d\d")
# Sentences are compared by their numbers, words and symbols. Each character of Chinese or Japanese
# counts as a word.
_TOKEN = re.compile(
    r"\d+(?:[.,:]\d+)*|[\u3040-\u30ff\u3400-\u9fff]|[^\W_\u3040-\u30ff\u3400-\u9fff]+"
    r"|[^\w\s.,;:!*`'\"\u2018\u2019\u201c\u201d\u3002\uff01\uff0c]"
)
_MIN_FULL_SENTENCE_WORDS = 3

_Key = tuple[str, ...]
"""What a sentence or a code block is compared by."""


def join(shown: str, separator: str, continuation: str) -> str:
    """Return `shown`, followed by what a complete continuation adds to it.

    `separator` is the whitespace that came after `shown` when it was written, if that is known.
    """
    if not shown:
        return continuation.strip()
    return shown + "".join(_additions(shown, separator, continuation, is_complete=True))


def prefixes(shown: str, separator: str, continuation: str) -> list[str]:
    """Return the joined text up to each new segment that the rest of the reply cannot change."""
    additions = _additions(shown, separator, continuation, is_complete=False)
    return list(accumulate(additions, initial=shown))[1:]


def _additions(shown: str, separator: str, continuation: str, is_complete: bool) -> list[str]:
    """Return each segment that the continuation adds, with what separates it from the last."""
    if shown:
        continuation = _ENDS_WITH_END.sub("", _LEADING_ELLIPSIS.sub("", continuation))
    segments = segments_in(continuation.strip())
    if not is_complete:
        segments = segments[:-1]  # More text could still turn "$5." into "$5.50".
    if shown:
        segments = _without_repeats(segments, _keys_of_text(shown), is_complete)
    additions = [segment.gap + segment.text for segment in segments]
    if shown and additions:
        first = additions[0].lstrip()
        own_separator = additions[0].removesuffix(first)
        additions[0] = _seam(shown, own_separator or separator, first) + first
    return additions


def _seam(shown: str, separator: str, following: str) -> str:
    """Return the separator, or a line break if the Markdown on either side of it needs one."""
    last_line = shown.rpartition("\n")[2].lstrip()
    ends_in_block = bool(_BLOCK_START.match(last_line))
    starts_block = bool(_BLOCK_START.match(following))
    if "\n" in separator:
        is_absorbed = ends_in_block and not starts_block and not last_line.startswith(("#", "`"))
        return "\n\n" if is_absorbed and separator == "\n" else separator
    if ends_in_block and starts_block:
        return "\n"
    if starts_block or last_line.startswith("#") or not _ENDS_WITH_STOP.search(last_line):
        return "\n\n"
    return separator


def _without_repeats(
    segments: list[Segment], seen: Sequence[_Key], is_complete: bool
) -> list[Segment]:
    """Return the segments that do not repeat what was seen, and do not merely announce a repeat.

    While the reply is incomplete, segments that may yet turn out to be either are left out too.
    """
    segments = _with_remark_split_off(segments, seen)
    kept: list[Segment] = []
    index = 0
    while index < len(segments):
        length, is_at_edge = _longest_match(segments[index:], seen)
        match = segments[index : index + length]
        if match and not is_complete and index + length == len(segments):
            break
        if not match or not _is_repeat(match, is_at_edge, kept):
            kept += match or [segments[index]]
            index += length or 1
            continue
        kept = _without_remark(kept)
        index += length
        if kept and index < len(segments) and "\n" not in segments[index].gap:
            # The rest of the line takes the place of the repeat, with its list marker.
            segments[index] = segments[index]._replace(gap=match[0].gap)
    if is_complete or not _is_opening(kept):
        return kept
    return [] if all(map(_is_short, kept)) else _without_remark(kept)


def _longest_match(segments: Sequence[Segment], seen: Sequence[_Key]) -> tuple[int, bool]:
    """Return how many of the first segments were seen in this order.

    Also return whether they were the start or the end of what was seen.
    """
    best = (0, False)
    first = _keys(segments[0])[0]
    for start in (position for position, key in enumerate(seen) if key == first):
        position = start
        for length, keys in enumerate(map(_keys, segments), 1):
            if tuple(seen[position : position + len(keys)]) != keys:
                break
            position += len(keys)
            best = max(best, (length, start == 0 or position == len(seen)))
    return best


def _is_repeat(match: Sequence[Segment], is_at_edge: bool, before: Sequence[Segment]) -> bool:
    """Return whether segments that were seen before are to be dropped.

    A full sentence always is. A "Yes.", a heading or a code block may rightly occur again, so it
    is dropped only together with a full sentence, or at the opening of the continuation.
    """
    if any(map(_is_full_sentence, match)):
        return True
    if not before:
        return is_at_edge or len(match) > 1
    is_announced = len(_without_remark(before)) < len(before)
    return is_at_edge and _is_opening(before) and (is_announced or len(match) > 1)


def _is_opening(segments: Sequence[Segment]) -> bool:
    """Return whether the segments are at most one line of plain text, as a remark is."""
    text = "".join(s.gap + s.text for s in segments if not _RULER.fullmatch(s.text)).lstrip()
    marks = MARKS.match(text)
    return "\n" not in text and not (marks and marks[0])


def _without_remark(segments: Sequence[Segment]) -> list[Segment]:
    """Return what precedes a repeat, without a remark such as "Sure! Here is the rest:".

    Longer sentences before the one with the colon stay, because they may be part of the answer.
    """
    words = [segment for segment in segments if not _RULER.fullmatch(segment.text)]
    if not (words and _is_opening(words) and _ENDS_WITH_COLON.search(words[-1].text)):
        return list(segments)
    earlier = list(segments[: segments.index(words[-1])])
    return [] if all(map(_is_short, earlier)) else earlier


def _with_remark_split_off(segments: list[Segment], seen: Sequence[_Key]) -> list[Segment]:
    """Split a sentence of the first line in two, if what follows its colon was seen before."""
    for index, segment in enumerate(segments):
        if not _is_opening(segments[: index + 1]) or _keys(segment)[0] in seen:
            break
        colon = _COLON.search(segment.text)
        if not (colon and segment.sentences):
            continue
        remark = segment.text[: colon.end()]
        rest = segments_in(segment.text[colon.end() :])
        if rest and _keys(rest[0])[0] in seen and not has_open_markup(remark):
            parts = [Segment(segment.gap, remark, (remark,)), *rest]
            return [*segments[:index], *parts, *segments[index + 1 :]]
    return list(segments)


def _is_full_sentence(segment: Segment) -> bool:
    has_stop = bool(segment.sentences and _ENDS_WITH_STOP.search(segment.text))
    return has_stop and not _is_short(segment)


def _is_short(segment: Segment) -> bool:
    words = [token for token in _TOKEN.findall(segment.text) if token[0].isalnum()]
    return len(words) < _MIN_FULL_SENTENCE_WORDS


@lru_cache(maxsize=32)
def _keys_of_text(text: str) -> tuple[_Key, ...]:
    return tuple(key for segment in segments_in(text) for key in _keys(segment))


@lru_cache(maxsize=4096)
def _keys(segment: Segment) -> tuple[_Key, ...]:
    """Return a key for each sentence. A time that starts the line counts, unlike other marks."""
    if not segment.sentences:
        return ((segment.text,),)
    times = _TIME.findall(segment.gap)
    return tuple((*times, *_TOKEN.findall(sentence.casefold())) for sentence in segment.sentences)
