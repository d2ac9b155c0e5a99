"""Applies the user's fixes and checks to a document's prose, and hides its code from them."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from ... import Check, Finding, Reply
from ..._kit import FORBIDS, Fix, apply_fixes, judge_edits, locate_findings, run_check
from ..._support.errors import ReflectionError
from ..._support.types import Span, evolve
from ..._text.edits import Edit, Edits, merged
from ..._text.replacing import Replacements
from ...machine import Asked, Checked
from .document import MASK, Document, overlapping
from .section import Section

TASK = (
    "The draft is part of a document. Hold its prose to the criteria. Its inline code, links, "
    "numbers and markup stay exactly as they are."
)


class Suggestion(NamedTuple):
    """A change that one of the user's fixes wants to make in a document."""

    finding: Finding
    edit: Edit | None
    """The change itself, or `None` if `fixes.replace` cannot make it safely."""


def rule_name(name: str) -> str:
    """Return the name of a check or fix without its arguments: "words" for "words(at_most=5)"."""
    return name.partition("(")[0]


async def suggest_fixes(fixes: Sequence[Fix], document: Document) -> list[Suggestion]:
    """Return what the fixes would change in the document. They are given only its prose.

    Raises:
        ReflectionError: A fix failed, or added or removed a `MASK`.
    """
    text = document.text
    spans = document.prose_spans()
    collapse = Edits(Edit(end, start, MASK) for (_, end), (start, _) in pairwise(spans))
    prose = collapse.applied(text)
    if not (fixes and prose.replace(MASK, "").strip()):
        return []
    fixed = await apply_fixes(fixes, prose)
    if fixed.count(MASK) != prose.count(MASK):
        raise ReflectionError("A fix must keep each U+FFFC, which stands for code or ends a block.")

    suggestions = []
    rule = ", ".join(dict.fromkeys(rule_name(fix.name) for fix in fixes))
    for (start, end), fixed_piece in zip(spans, fixed.split(MASK), strict=True):
        for change in Edits.between(text[start:end], fixed_piece).all:
            edit = Edit(start + change.start, start + change.end, change.replacement)
            suggestions.append(Suggestion(_finding_for(edit, text, rule), edit))
    expand = collapse.undoing(text)
    for span, replacement in _skipped_replacements(fixes, prose):
        edit = Edit(*expand.moved(span), replacement)
        suggestions.append(Suggestion(_finding_for(edit, text, "replace"), None))
    return [suggestion for suggestion in suggestions if document.should_report(suggestion.finding)]


def _skipped_replacements(fixes: Sequence[Fix], text: str) -> Iterator[tuple[Span, str]]:
    """Yield the location and the new words of each match that `fixes.replace` leaves unchanged."""
    for fix in fixes:
        if isinstance(fix.fn, Replacements):
            for swap in fix.fn.swaps(text):
                if not swap.edits:
                    yield swap.span, swap.new


def _finding_for(edit: Edit, text: str, rule: str) -> Finding:
    """Return a finding that asks for this edit of the text."""
    old = text[edit.start : edit.end]
    new = edit.replacement.strip()
    reason = f'Say "{new}", not "{old.strip()}".' if new else f'Drop "{old.strip()}".'
    return Finding(reason, old, (edit.start, edit.end), name=rule)


def section_fix(section: Section, fixes: Sequence[Fix]) -> Fix:
    """Return one fix that applies the user's fixes to the rewritten sentences of a section.

    The other sentences were fixed before the section's run began.
    """

    async def fix_new_sentences(draft: str) -> str:
        new_sentences = merged(span for _, span in section.changed_sentences(draft))
        if not new_sentences:
            return draft
        masked = section.masked(draft)
        edits = []
        for edit in Edits.between(masked, await apply_fixes(fixes, masked)).all:
            is_prose = MASK not in masked[edit.start : edit.end] + edit.replacement
            if is_prose and overlapping(new_sentences, (edit.start, edit.end)):
                edits.append(edit)
        return Edits(edits).applied(draft)

    return Fix(fix_new_sentences, ", ".join(fix.name for fix in fixes))


def section_check(section: Section, check: Check, original: Document) -> Check:
    """Return a check that runs the user's check on the file with a draft of the section in it.

    Only the findings within that section count.

    Args:
        section: The section that is being rewritten.
        check: The user's check.
        original: The document before any change.
    """
    start, end = section.span
    rule = rule_name(check.name)
    # `forbids` needs no context. Without any, the work does not grow with the square of the file.
    needs_whole_file = check.name != FORBIDS

    async def check_in_file(draft: str) -> Checked:
        text = section.masked(draft)
        offset = 0
        if needs_whole_file:
            whole = section.document.masked
            text = whole[:start] + text + whole[end:]
            offset = start
        result = await run_check(check, text, prompt=TASK, original=original.masked)
        in_file = locate_findings(result.findings or map(Finding, result.reasons), text)
        findings = tuple(_findings_in_section(section, draft, in_file, offset, rule))
        reasons = tuple(dict.fromkeys(finding.reason for finding in findings))
        return evolve(result, reasons=reasons, findings=findings)

    return Check(check_in_file, name=rule, rule=check.rule)


def _findings_in_section(
    section: Section, draft: str, findings: Sequence[Finding], offset: int, rule: str
) -> Iterator[Finding]:
    """Yield the findings that a rewrite of the section can resolve, located in the draft.

    `offset` is where the draft starts in the text that was checked.
    """
    undo = Edits.between(draft, section.text)
    for finding in findings:
        if finding.span is None:
            yield finding
            continue
        start = finding.span[0] - offset
        end = min(finding.span[1] - offset, len(draft))
        if not 0 <= start < len(draft):
            continue
        old_span = undo.moved((start, end))
        in_document = evolve(finding, span=section.in_document(old_span), name=rule)
        is_rewritten = bool(undo.touching((start, end)))
        if is_rewritten or (
            section.may_change(old_span) and section.document.should_report(in_document)
        ):
            yield evolve(finding, span=(start, end), quote=draft[start:end])


def same_meaning_check(section: Section, supported: Check) -> Check:
    """Return a check in which `supported`'s judge compares each new sentence with the old one."""

    def changed_meanings(draft: str, _reply: Reply | None = None) -> list[Finding] | Asked:
        changes = list(section.changed_sentences(draft))
        edits = [(section.text[slice(*old)], draft[slice(*new)]) for old, new in changes]
        keep_meaning = judge_edits(supported, edits, _reply)
        if isinstance(keep_meaning, Asked):
            return keep_meaning
        return [
            Finding("Keep all that it said, and add nothing.", draft[slice(*new)], new)
            for (_, new), is_same in zip(changes, keep_meaning, strict=True)
            if not is_same
        ]

    check = Check(changed_meanings, name="supported")
    check.load = supported.load
    check.llm = supported.llm
    return check
