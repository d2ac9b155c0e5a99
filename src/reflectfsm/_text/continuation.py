"""Joins a text that a reader has already seen with a model's continuation of it."""

import re

from .passages import sentences_in

END = "END"
"""What a model replies when the text needs no continuation."""

_LEADING_ELLIPSIS = re.compile(r"\A\s*(?:\.{3}|\u2026)?\s*")
_BLOCK_START = re.compile(r"(?:[-*+]|\d+[.)]|#+) |```")  # A list item, a heading or a fence.
_ENDS_WITH_END = re.compile(rf"(?:\A|(?<=[.!?\n]))\s*{END}\.?\s*\Z")


def join(shown: str, separator: str, continuation: str) -> str:
    """Return `shown`, followed by what the continuation adds to it.

    A model that is asked to continue often repeats its last sentence, or starts again. Those
    repeats are dropped. Any other sentence stays, since a second "Yes." may answer a new question.
    """
    if not shown:
        return continuation.strip()
    seen = [_comparable(shown[slice(*span)]) for span in sentences_in(shown)]
    rest = _ENDS_WITH_END.sub("", _LEADING_ELLIPSIS.sub("", continuation))
    repeated = 0
    for index, (start, end) in enumerate(sentences_in(rest)):
        if _comparable(rest[start:end]) not in seen[index : index + 1] + seen[-1:]:
            break
        repeated = end
    if repeated:
        return (shown + rest[repeated:]).rstrip()
    if "\n" not in separator and _BLOCK_START.match(rest):
        separator = "\n\n"
    return shown + separator + rest.rstrip() if rest.strip() else shown


def sentence_ends(text: str, start: int) -> list[int]:
    """Return the end of each sentence after `start` that another has begun to follow.

    Until then, more text could still turn "$5." into "$5.50".
    """
    line_start = text.rfind("\n", 0, start) + 1  # a line's marks say how it is read
    offset = line_start if start - line_start < 500 else start
    ends = [offset + end for _, end in sentences_in(text[offset:])]
    return [end for end in ends[:-1] if end > start]


def _comparable(sentence: str) -> str:
    return " ".join(re.findall(r"\w+", sentence.casefold()))
