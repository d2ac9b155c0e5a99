"""Plans a rewrite: by what means the best draft is improved, and on what feedback."""

import re
from bisect import bisect_right
from collections.abc import Sequence

from .._machine.effects import Mode, Rewrite
from .._machine.run import Draft, Run
from .._machine.spec import Spec
from .._support.types import Span
from .._text.passages import passages_at
from .fields import paths_at_fault

SHORT = 400
"""A text of up to this many characters is cheap to write, or to repeat."""
LONG = 2000
"""A draft of more characters is worth keeping, even if the model wrote it from nothing."""
MAX_FEEDBACK = 4000
"""Feedback is clipped to this many characters."""

_RECENT_DRAFTS = 4
_MAX_QUOTES = 3
_MIN_FEEDBACK_PER_PASSAGE = 300
# Such as a traceback, "line 12" or "main.py:3:".
_REFERS_TO_THE_DRAFT = re.compile(
    r"(?i:traceback|\b(?:line|row|column|char|position)s? \d)|\w:\d+:|\w(?:Error|Exception)\b"
)


def choose_mode(spec: Spec, base: Draft, latest: Draft) -> Mode:
    """Return the kind of rewrite for `base`, the best draft so far."""
    match spec.rewrite:
        case "edit" | "fresh" | "resample":
            return spec.rewrite
        case "fields" | "auto" | "cautious" if _paths(spec, base):
            return "fields"
    all_located = bool(base.findings) and all(finding.span for finding in base.findings)
    can_splice = all_located and spec.output_schema is None  # a new passage could break the JSON
    if spec.rewrite != "auto":
        return "passages" if spec.rewrite == "passages" and can_splice else "edit"
    is_given = spec.draft is not None
    replacements = [new for check in base.checks for new in check.replacements.values()]
    # `None` marks a number that the user mentioned, which is never simply swapped for another.
    if None in replacements and not base.doubts:
        can_splice = False
    has_wrong_values = is_given and bool(replacements)
    is_long = len(base.text) > (SHORT if is_given or _feedback_needs_draft(base) else LONG)
    if can_splice and (base.doubts or has_wrong_values or is_long):
        return "passages"
    # A model that sees its draft tends to repeat it, and pays to read it. But a long draft, or the
    # user's own, is too much to throw away, and a critic's words need their subject.
    is_valuable = is_long or base.approved or base.raw == spec.draft or base.verdict or base.support
    return "edit" if is_valuable and not latest.repeat else "fresh"


def plan(run: Run, index: int, mode: Mode) -> Rewrite:
    """Return the plan for rewriting the draft at `index`, which need not be the latest."""
    number = index + 1
    base = run.drafts[index]
    if mode == "resample":
        return Rewrite(number, mode)
    setbacks = _setbacks(base, run.drafts[-1])
    if mode in ("passages", "fields"):
        advice = clipped("\n".join(setbacks), MAX_FEEDBACK)
        if mode == "fields":
            return Rewrite(number, mode, feedback=advice, paths=_paths(run.spec, base))
        if passages := passages_at(base.text, (f.span for f in base.findings if f.span)):
            return Rewrite(number, mode, passages, advice)
        mode = "edit"
    if mode == "fresh":
        earlier = [fault for fault in _earlier_faults(run, base) if fault not in "".join(setbacks)]
        lines = [*earlier, base.feedback, *setbacks]
    else:
        lines = [base.feedback, _quotes_at_fault(base), *setbacks]
    feedback = clipped("\n".join(filter(None, lines)), MAX_FEEDBACK)
    return Rewrite(number, mode, (), feedback, mode == "fresh" and _feedback_needs_draft(base))


def _setbacks(base: Draft, latest: Draft) -> Sequence[str]:
    """Return the newest critique if it is not about `base`, or why some edits were undone."""
    if latest is base or latest.declined or latest.feedback == base.feedback:
        return latest.declined
    if latest.flaw:  # the request describes each refused replacement itself
        return [] if latest.refused else [latest.feedback]
    if latest.approved or not latest.feedback:
        return []
    return [f"A later attempt was worse. Avoid its faults too: {latest.feedback}"]


def _paths(spec: Spec, base: Draft) -> tuple[str, ...]:
    return paths_at_fault(base, spec.output_schema) if spec.output_schema else ()


def _feedback_needs_draft(draft: Draft) -> bool:
    """Return whether the feedback is useless without the draft, as a score or a traceback is."""
    is_scored = any(check.reasons and check.score is not None for check in draft.checks)
    return is_scored or any(map(_REFERS_TO_THE_DRAFT.search, draft.reasons))


def _earlier_faults(run: Run, base: Draft) -> list[str]:
    """Return the recent faults that `base` does not have. A fresh start would make them again."""
    recent = (draft for draft in run.drafts[-_RECENT_DRAFTS:] if not _feedback_needs_draft(draft))
    reasons = dict.fromkeys(reason for draft in recent for reason in draft.reasons)
    return [reason for reason in reasons if reason not in base.reasons]


def _quotes_at_fault(base: Draft) -> str:
    """Return the first few words at fault that the feedback does not quote already."""
    feedback = base.feedback.lower()
    quotes = dict.fromkeys(finding.quote.strip() for finding in base.findings)
    unnamed = [f'"{clipped(quote, 200)}"' for quote in quotes if quote.lower() not in feedback]
    return f"At fault: {', '.join(unnamed[:_MAX_QUOTES])}" if unnamed else ""


def complaints(base: Draft, passages: Sequence[Span]) -> list[tuple[Span, str]]:
    """Return each passage with the reasons against it. Together they are clipped like feedback."""
    reasons: list[dict[str, None]] = [{} for _ in passages]
    starts = [start for start, _ in passages]
    for finding in base.findings:
        if finding.span is None:  # only a cautious run asks for passages in spite of such a finding
            continue
        start, end = finding.span
        index = max(bisect_right(starts, max(start, end - 1)) - 1, 0)
        reasons[index][finding.reason] = None
    share = feedback_share(len(passages))
    return [(p, clipped(" ".join(its), share)) for p, its in zip(passages, reasons, strict=True)]


def feedback_share(count: int) -> int:
    """Return how many characters of feedback each of this many passages or fields may have."""
    return max(MAX_FEEDBACK // count, _MIN_FEEDBACK_PER_PASSAGE)


def clipped(text: str, most: int) -> str:
    """Return the beginning and the end of a long text. A program reports its error at the end."""
    gap = "\n[...]\n"
    half = (most - len(gap)) // 2
    return text if len(text) <= most else text[:half] + gap + text[-half:]
