"""A part of a document as the draft of a run, and what no new wording of it may change."""

import re
from collections import Counter
from collections.abc import Collection, Iterator

from ..._machine.values import Finding
from ..._support.types import Span
from ..._text.edits import Edit, Edits, merged
from ..._text.passages import passages_at
from .document import MASK, Document, meeting

_NUMBER = re.compile(r"(?:(?<!\w)[-+$\u00a3\u20ac])?\d+(?:[.,:]\d+)*%?")
_MARKUP = re.compile(r"(?<=\s)[*_~]+\s|[*_~`|\[\]<>#\\{}\ufffc]")
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class Section:
    """Its `text` has a `MASK` for each block that is no prose, so that no model sees that."""

    def __init__(
        self, document: Document, span: Span, at_fault: Collection[Span], critics: Collection[str]
    ) -> None:
        """`at_fault` are the places of the checks' findings, and `critics` the critic's rules."""
        self.document, self.span = document, span
        source, gaps = document.text[slice(*span)], self._within(document.apart)
        marks = [f"\n{MASK}\n\n" if source[end - 1] in "\r\n" else MASK for _, end in gaps]
        fold = Edits(Edit(*gap, mark) for gap, mark in zip(gaps, marks, strict=True))
        blank = Edits(
            edit._replace(replacement=edit.replacement.replace(MASK, " ")) for edit in fold.all
        )
        self.text, self._unfold = fold.applied(source), fold.undoing(source)
        self._masked = blank.applied(document.masked[slice(*span)])
        names = [name for name in meeting(document.names, span) if name not in at_fault]
        kept = self._within(merged([*meeting(document.opaque, span), *names]))
        self._kept = merged(map(fold.moved, kept))
        off = [
            part for rule in critics for part in meeting(document.off.get(rule.lower(), []), span)
        ]
        frozen = self._within(merged([*meeting(document.headings, span), *off]))
        self._frozen = [fold.moved(part) for part in frozen]

    def _within(self, spans: list[Span]) -> list[Span]:
        first, last = self.span
        return [(max(a, first) - first, min(b, last) - first) for a, b in meeting(spans, self.span)]

    def edits(self, draft: str) -> list[Edit]:
        """What makes the document hold this draft of the section."""
        changes = Edits.between(self.text, draft).all
        return [Edit(*self.in_document((start, end)), new) for start, end, new in changes]

    def in_document(self, span: Span) -> Span:
        start, end = self._unfold.moved(span)
        return self.span[0] + start, self.span[0] + end

    def masked(self, draft: str) -> str:
        """As checks see it: as long as the draft, and covered where that is no prose."""
        return Edits.between(self.text, draft).applied(self._masked)

    def may_change(self, span: Span) -> bool:
        return not meeting(self._frozen, span)

    def reworded(self, draft: str) -> Iterator[tuple[Span, Span]]:
        """Each sentence that the draft has changed: its place in `text`, and in the draft."""
        changes = Edits.between(self.text, draft).all
        places = [(start, end) for start, end, _ in changes]
        shift = 0
        for start, end in merged([*places, *passages_at(self.text, places)]):
            own = (edit for edit in changes if start <= edit.start and edit.end <= end)
            growth = sum(len(edit.replacement) - (edit.end - edit.start) for edit in own)
            yield (start, end), (start + shift, end + shift + growth)
            shift += growth

    def damage(self, draft: str, encoding: str) -> list[Finding]:
        """A check: what the draft's new sentences have done beyond their wording."""
        return [
            Finding(reason, draft[slice(*new)], new)
            for old, new in self.reworded(draft)
            if (reason := self._damage(old, draft[slice(*new)], encoding))
        ]

    def _damage(self, place: Span, new: str, encoding: str) -> str:
        from .markdown import BARE

        start, end = place
        old = self.text[start:end]
        if not self.may_change(place):
            return "Leave it as it is."
        pieces = (self.text[max(a, start) : min(b, end)] for a, b in meeting(self._kept, place))
        for piece, count in Counter(pieces).items():
            if new.count(piece) < count:
                return f"Keep {piece} as it is."
        kinds = {"numbers": _NUMBER, "markup": _MARKUP, "links": BARE, "characters": _CONTROL}
        for what, pattern in kinds.items():
            if sorted(pattern.findall(old)) != sorted(pattern.findall(new)):
                return f"Keep its {what} as before, and add none."
        before, after = (Document(text, self.document.kind) for text in (old, new))
        if before.structure != after.structure:
            return "Keep it one paragraph, and begin it with a word."
        return "" if fits(new.replace(MASK, ""), encoding) else "Use only its kinds of characters."


def fits(wording: str, encoding: str) -> bool:
    return wording.encode(encoding, "replace").decode(encoding) == wording
