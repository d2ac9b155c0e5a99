"""Holds the user's fixes and checks to a document's prose, and keeps its code from them."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from ... import Check, Finding
from ..._kit import FORBIDS, Fix, Judge, apply_fixes, locate_findings, run_check
from ..._support.errors import ReflectionError
from ..._support.types import Span, evolve
from ..._text.edits import Edit, Edits, merged
from ..._text.replacing import Replacements
from ...machine import Checked
from .document import MASK, Document, overlapping
from .section import Section

TASK = (
    "The draft is part of a document. Hold its prose to the criteria. Its inline code, links, "
    "numbers and markup stay exactly as they are."
)


def rule_of(name: str) -> str:
    return name.partition("(")[0]


async def swaps(fixes: Sequence[Fix], document: Document) -> list[tuple[Edit | None, Finding]]:
    """What the fixes would change, and what `replace` has to leave. They see only the prose."""
    text, stretches = document.text, document.prose_spans()
    fold = Edits(Edit(end, start, MASK) for (_, end), (start, _) in pairwise(stretches))
    shown, unfold = fold.applied(text), fold.undoing(text)
    if not (fixes and shown.replace(MASK, "").strip()):
        return []
    if (new := await apply_fixes(fixes, shown)).count(MASK) != shown.count(MASK):
        raise ReflectionError("A fix must keep each U+FFFC, which stands for code or ends a block.")
    found: list[tuple[Edit | None, Finding]] = []
    rule = ", ".join(dict.fromkeys(rule_of(one.name) for one in fixes))
    for (start, end), wording in zip(stretches, new.split(MASK), strict=True):
        for first, last, words in Edits.between(text[start:end], wording).all:
            edit = Edit(start + first, start + last, words)
            found.append((edit, _advice(text, edit, rule)))
    for replacements in (one.fn for one in fixes if isinstance(one.fn, Replacements)):
        for swap in (swap for swap in replacements.swaps(shown) if not swap.edits):
            found.append((None, _advice(text, Edit(*unfold.moved(swap.span), swap.new), "replace")))
    return [(edit, finding) for edit, finding in found if document.should_report(finding)]


def _advice(text: str, edit: Edit, rule: str) -> Finding:
    old, new = text[edit.start : edit.end], edit.replacement.strip()
    reason = f'Say "{new}", not "{old.strip()}".' if new else f'Drop "{old.strip()}".'
    return Finding(reason, old, (edit.start, edit.end), name=rule)


def fix_for(section: Section, fixes: Sequence[Fix]) -> Fix:
    """The fixes, on new sentences alone: the others have had them."""

    async def on_new_sentences(draft: str) -> str:
        if not (new := merged(span for _, span in section.changed_sentences(draft))):
            return draft
        masked = section.masked(draft)
        edits = Edits.between(masked, await apply_fixes(fixes, masked)).all
        is_prose = (MASK not in masked[start:end] + words for start, end, words in edits)
        own = (
            edit
            for edit, ok in zip(edits, is_prose, strict=True)
            if ok and overlapping(new, edit[:2])
        )
        return Edits(own).applied(draft)

    return Fix(on_new_sentences, ", ".join(one.name for one in fixes))


def check_for(section: Section, own: Check, original: Document) -> Check:
    """The check, on the file with a draft of the section in it. Only that one's faults count."""
    document, (start, end) = section.document, section.span
    is_local = own.name == FORBIDS  # so the work need not grow with the square of the file

    async def on_the_file(draft: str) -> Checked:
        before, after = ("", "") if is_local else (document.masked[:start], document.masked[end:])
        text = before + section.masked(draft) + after
        result = await run_check(own, text, prompt=TASK, original=original.masked)
        findings = locate_findings(result.findings or map(Finding, result.reasons), text)
        counted = tuple(_in_section(section, draft, findings, len(before), rule_of(own.name)))
        reasons = tuple(dict.fromkeys(finding.reason for finding in counted))
        return evolve(result, reasons=reasons, findings=counted)

    return Check(on_the_file, name=rule_of(own.name), rule=own.rule)


def same_meaning(section: Section, judge: Judge) -> Check:
    """Each new sentence follows from the one that it replaces, and that one from it."""

    def changed_meanings(draft: str) -> list[Finding]:
        return [
            Finding("Keep all that it said, and add nothing.", draft[slice(*new)], new)
            for old, new in section.changed_sentences(draft)
            if not judge.mean_the_same(section.text[slice(*old)], draft[slice(*new)])
        ]

    guard = Check(changed_meanings, name="supported")
    guard.load = judge.load
    return guard


def _in_section(
    section: Section, draft: str, findings: Sequence[Finding], offset: int, rule: str
) -> Iterator[Finding]:
    back = Edits.between(draft, section.text)
    for finding in findings:
        if finding.span is None:
            yield finding
            continue
        span: Span = finding.span[0] - offset, min(finding.span[1] - offset, len(draft))
        if not 0 <= span[0] < len(draft):
            continue
        before = back.moved(span)
        in_document = evolve(finding, span=section.in_document(before), name=rule)
        is_new = bool(back.touching(span))
        if is_new or (section.may_change(before) and section.document.should_report(in_document)):
            yield evolve(finding, span=span, quote=draft[slice(*span)])
