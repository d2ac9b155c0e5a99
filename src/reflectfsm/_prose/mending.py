"""Which new wording goes into a document, and which faults are left then. It does no I/O."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .._core.values import Finding
from .document import Document
from .edits import Edit, Edits

UNJUDGED = "unjudged"
"""The name of the fault that a section has for want of a verdict."""

_NUMBER = re.compile(r"(?:(?<!\w)[-+$\u00a3\u20ac])?\d+(?:[.,:]\d+)*%?")
_MARKUP = re.compile(r"(?<=\s)[*_~]+\s|[*_~`|\[\]<>#\\]")
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_LEAST_LENGTH = 0.25  # of the old wording's words. With fewer, it is a deletion.


class Fault(NamedTuple):
    """A finding in a document. One that names no words spans all that was judged."""

    finding: Finding
    has_place: bool = True
    by_critic: bool = False

    @property
    def span(self) -> tuple[int, int]:
        return self.finding.span or (0, 0)


def objection(document: Document, edit: Edit, encoding: str) -> str:
    """Why this wording cannot be used, in words for the model. Empty if it can."""
    old, new = document.text[edit.start : edit.end], edit.wording
    if new == old:
        return "It must change."
    had, has = (len(re.findall(r"\w+", text)) for text in (old, new))
    if not has or has < had * _LEAST_LENGTH:
        return "Keep all that it says."
    for piece, count in Counter(document.opaque_in((edit.start, edit.end))).items():
        if new.count(piece) < count:
            return f"Keep {piece} as it is."
    for what, pattern in (("numbers", _NUMBER), ("markup", _MARKUP), ("characters", _CONTROL)):
        if sorted(pattern.findall(old)) != sorted(pattern.findall(new)):
            return f"Keep its {what} as before, and add none."
    return "" if _fits(new, encoding) else "Use no kind of character that it does not have."


def is_sound(document: Document, edit: Edit, encoding: str) -> bool:
    """For a fix in code, whose words are the user's own choice: it leaves no empty markup."""
    around = (
        document.text[max(edit.start - 1, 0) : edit.start],
        document.text[edit.end : edit.end + 1],
    )
    return _fits(edit.wording, encoding) and bool(
        edit.wording or not all(map(_MARKUP.match, around))
    )


def _fits(wording: str, encoding: str) -> bool:
    return wording.encode(encoding, "replace").decode(encoding) == wording


def within_frame(document: Document, edits: Sequence[Edit]) -> list[Edit]:
    """Those that leave the code, the links and the structure as the parser saw them."""

    def added(taken: list[Edit], more: Sequence[Edit]) -> list[Edit]:
        both = [*taken, *more]
        if document.with_text(Edits(both).applied(document.text)).frame == document.frame:
            return both
        half = len(more) // 2
        return added(added(taken, more[:half]), more[half:]) if half else taken

    return added([], edits) if edits else []


def verdicts(
    text: str, before: Sequence[Fault], tried: Edits, after: Sequence[Fault]
) -> list[list[str]]:
    """For each edit, what is held against it. `after` are the faults of the text with them all.

    A fault without a place is held against each edit in its span, unless it was there before and
    its rule had nothing against that passage.
    """
    back = tried.undoing(text)
    known: set[tuple[str, int]] = set()
    for fault in sorted(before, key=lambda fault: fault.has_place):
        pairs = {(fault.finding.name, index) for index in tried.touched(fault.span)}
        known = known - pairs if fault.has_place else known | pairs
    held: list[list[str]] = [[] for _ in tried.all]
    for fault in after:
        for index in back.touched(fault.span):
            name = fault.finding.name
            if fault.has_place or name == UNJUDGED or (name, index) not in known:
                held[index].append(fault.finding.reason)
    return held


def left(before: Sequence[Fault], taken: Edits) -> list[Fault]:
    """The faults that stay when only some of the edits that were judged are taken."""
    return moved((f for f in before if not (f.has_place and taken.touched(f.span))), taken)


def moved(faults: Iterable[Fault], edits: Edits) -> list[Fault]:
    return [fault._replace(finding=edits.moved(fault.finding)) for fault in faults]
