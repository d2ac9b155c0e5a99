"""A part of a document as the draft of one run, and what a rewrite of it must not change."""

import re
from collections import Counter
from collections.abc import Collection, Iterator

from ... import Finding
from ..._support.types import Span
from ..._text.edits import Edit, Edits, merged
from ..._text.numbers import NUMBER_OR_TIME
from ..._text.passages import passages_at
from .document import MASK, Document, overlapping

# A number with its sign, currency or percent sign: `-3`, `$1,200.50`, `12:30` or `5%`.
_NUMBER = re.compile(rf"(?:(?<!\w)[-+$\u00a3\u20ac])?{NUMBER_OR_TIME}%?")
# Emphasis marks between spaces, which have no effect there, or any one character of markup.
_MARKUP = re.compile(r"(?<=\s)[*_~]+\s|[*_~`|\[\]<>#\\{}\ufffc]")
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class Section:
    """A part of a document, prepared as the first draft of a run.

    Args:
        document: The whole document.
        span: The section's location in the document.
        flagged: The locations of the checks' findings. An identifier that is flagged may change.
        criteria: The names of the critic's criteria. Text where one is disabled must not change.

    Attributes:
        text: The draft. Each hidden span is collapsed to one `MASK`, so that no model sees it.
    """

    def __init__(
        self, document: Document, span: Span, flagged: Collection[Span], criteria: Collection[str]
    ) -> None:
        self.document = document
        self.span = span
        source = document.text[slice(*span)]
        collapse = self._collapse_hidden(source, MASK)
        self.text = collapse.applied(source)
        self._expand = collapse.undoing(source)
        self._masked = self._collapse_hidden(source, " ").applied(document.masked[slice(*span)])

        # A rewritten sentence must still contain these pieces.
        verbatim = overlapping(document.non_prose, span)
        verbatim += [
            name for name in overlapping(document.identifiers, span) if name not in flagged
        ]
        self._verbatim = merged(map(collapse.moved, self._relative(merged(verbatim))))

        # These parts must not be rewritten at all.
        frozen = overlapping(document.headings, span)
        for name in criteria:
            frozen += overlapping(document.disabled.get(name.lower(), []), span)
        self._frozen = [collapse.moved(part) for part in self._relative(merged(frozen))]

    def _collapse_hidden(self, source: str, character: str) -> Edits:
        """Return the edits that replace each hidden span of the section with one character."""
        edits = []
        for start, end in self._relative(self.document.hidden):
            is_block = source[end - 1] in "\r\n"
            edits.append(Edit(start, end, f"\n{character}\n\n" if is_block else character))
        return Edits(edits)

    def _relative(self, spans: list[Span]) -> list[Span]:
        """Return the parts of these spans that lie in the section, counted from its start."""
        first, last = self.span
        return [
            (max(start, first) - first, min(end, last) - first)
            for start, end in overlapping(spans, self.span)
        ]

    def document_edits(self, draft: str) -> list[Edit]:
        """Return the edits that put this draft of the section into the document."""
        changes = Edits.between(self.text, draft).all
        return [Edit(*self.in_document((start, end)), new) for start, end, new in changes]

    def in_document(self, span: Span) -> Span:
        """Convert a location in `text` to a location in the document."""
        start, end = self._expand.moved(span)
        return self.span[0] + start, self.span[0] + end

    def masked(self, draft: str) -> str:
        """Return the draft as checks see it: equally long, and masked where it is not prose."""
        return Edits.between(self.text, draft).applied(self._masked)

    def may_change(self, span: Span) -> bool:
        """Return whether this span of `text` may be rewritten."""
        return not overlapping(self._frozen, span)

    def changed_sentences(self, draft: str) -> Iterator[tuple[Span, Span]]:
        """Yield the location in `text`, and in the draft, of each sentence that has changed."""
        changes = Edits.between(self.text, draft).all
        changed_spans = [(start, end) for start, end, _ in changes]
        shift = 0
        for start, end in merged([*changed_spans, *passages_at(self.text, changed_spans)]):
            inside = (edit for edit in changes if start <= edit.start and edit.end <= end)
            growth = sum(len(edit.replacement) - (edit.end - edit.start) for edit in inside)
            yield (start, end), (start + shift, end + shift + growth)
            shift += growth

    def find_damage(self, draft: str, encoding: str) -> list[Finding]:
        """Return a finding for each rewritten sentence in which more than the words has changed.

        Args:
            draft: A rewrite of `text`.
            encoding: The file's encoding, which must be able to store the new sentences.
        """
        findings = []
        for old_span, new_span in self.changed_sentences(draft):
            sentence = draft[slice(*new_span)]
            reason = self._damage_in(old_span, sentence, encoding)
            if reason:
                findings.append(Finding(reason, sentence, new_span))
        return findings

    def _damage_in(self, span: Span, new: str, encoding: str) -> str | None:
        """Return feedback for the model if `new` cannot replace the sentence at this span."""
        from .markdown import UNMARKED_SYNTAX

        if not self.may_change(span):
            return "Leave it as it is."
        start, end = span
        old = self.text[start:end]
        pieces = Counter(
            self.text[max(first, start) : min(last, end)]
            for first, last in overlapping(self._verbatim, span)
        )
        for piece, count in pieces.items():
            if new.count(piece) < count:
                return f"Keep {piece} as it is."
        patterns = {
            "numbers": _NUMBER,
            "markup": _MARKUP,
            "links": UNMARKED_SYNTAX,
            "characters": _CONTROL,
        }
        for name, pattern in patterns.items():
            if sorted(pattern.findall(old)) != sorted(pattern.findall(new)):
                return f"Keep its {name} as before, and add none."
        syntax = self.document.syntax
        if Document(old, syntax).structure != Document(new, syntax).structure:
            return "Keep it one paragraph, and begin it with a word."
        if not is_encodable(new.replace(MASK, ""), encoding):
            return "Use only its kinds of characters."
        return None


def is_encodable(text: str, encoding: str) -> bool:
    """Return whether the encoding can store every character of the text."""
    return text.encode(encoding, "replace").decode(encoding) == text
