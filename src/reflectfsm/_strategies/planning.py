"""The plan of a rewrite: which draft it starts from, by what means, and on what feedback."""

import re
from bisect import bisect_right
from collections.abc import Sequence

from .._machine.effects import Mode, Rewrite
from .._machine.outcome import kept
from .._machine.run import Draft, Run, Spec
from .._support.types import Span
from .._text.passages import passages_at
from .fields import paths_at_fault

SHORT = 400
"""A text of up to this many characters is cheap to write, or to say, again."""
LONG = 2000
"""A draft of more characters is worth keeping, even if the model wrote it from nothing."""
MOST_FEEDBACK = 4000

_RECENT_DRAFTS = 4
_PLACES_NAMED = 3
_LEAST_SHARE = 300
_NEEDS_THE_DRAFT = re.compile(
    r"(?i:traceback|\b(?:line|row|column|char|position)s? \d)|\w:\d+:|[a-z](?:Error|Exception)\b"
)


def plan(run: Run) -> Rewrite:
    """It starts from the best draft so far, which need not be the latest."""
    index, latest = kept(run), run.drafts[-1]
    base = run.drafts[index]
    mode = _mode(run.spec, base, latest)
    if mode == "resample":
        return Rewrite(index + 1, mode)
    setback = [latest.feedback] if latest.flaw and latest is not base else latest.declined
    if mode in ("passages", "fields"):
        advice = clipped("\n".join(setback), MOST_FEEDBACK)
        if mode == "fields":
            return Rewrite(index + 1, mode, feedback=advice, paths=_paths(run.spec, base))
        if passages := passages_at(base.text, (f.span for f in base.findings if f.span)):
            return Rewrite(index + 1, mode, passages, advice)
        mode = "edit"
    earlier = _mended(run, base) if mode == "fresh" else []
    lines = [*earlier, base.feedback, *_whereabouts(base, mode), *setback]
    feedback = clipped("\n".join(filter(None, lines)), MOST_FEEDBACK)
    return Rewrite(index + 1, mode, (), feedback, mode == "fresh" and _is_needed(base))


def _mode(spec: Spec, base: Draft, latest: Draft) -> Mode:
    match spec.rewrite:
        case "edit" | "fresh" | "resample":
            return spec.rewrite
        case "fields" | "auto" | "cautious" if _paths(spec, base):
            return "fields"
    placed = bool(base.findings) and all(finding.span for finding in base.findings)
    spliceable = placed and spec.output_schema is None  # new wording could break the JSON
    has_wrong_values = spec.draft is not None and any(c.replacements for c in base.checks)
    wants_passages = spec.rewrite == "passages" or (
        spec.rewrite == "auto" and (base.doubts or has_wrong_values)
    )
    if spec.is_cautious or (wants_passages and spliceable):
        return "passages"
    if spec.rewrite != "auto":
        return "edit"
    long = len(base.text) > (SHORT if spec.draft is not None or _is_needed(base) else LONG)
    if spliceable and long:
        return "passages"
    # A model that sees its draft tends to repeat it, and pays to read it. But a long one, or the
    # user's, is too much to throw away, and a critic's words need their subject.
    valued = long or base.approved or base.raw == spec.draft or base.verdict or base.support
    return "edit" if valued and not latest.repeat else "fresh"


def _paths(spec: Spec, base: Draft) -> tuple[str, ...]:
    return paths_at_fault(base, spec.output_schema) if spec.output_schema else ()


def _is_needed(draft: Draft) -> bool:
    """Its feedback is useless without it. A check with a score has measured this very text."""
    scored = any(check.reasons and check.score is not None for check in draft.checks)
    return scored or any(map(_NEEDS_THE_DRAFT.search, draft.reasons))


def _mended(run: Run, base: Draft) -> list[str]:
    """Recent faults that `base` does not have. A fresh start would make them again."""
    recent = (draft for draft in run.drafts[-_RECENT_DRAFTS:] if not _is_needed(draft))
    reasons = dict.fromkeys(reason for draft in recent for reason in draft.reasons)
    return [reason for reason in reasons if reason not in base.reasons]


def _whereabouts(base: Draft, mode: Mode) -> list[str]:
    """The first few places, where the draft is shown and the reason does not quote them itself."""
    said, found = base.feedback.lower(), dict.fromkeys(f.quote.strip() for f in base.findings)
    quotes = [f'"{clipped(q, 200)}"' for q in found if q.lower() not in said][:_PLACES_NAMED]
    return [f"At fault: {', '.join(quotes)}"] if quotes and mode == "edit" else []


def complaints(base: Draft, passages: Sequence[Span]) -> list[tuple[Span, str]]:
    """Each passage, with what is held against it. Together they are clipped as feedback is."""
    reasons: list[dict[str, None]] = [{} for _ in passages]
    starts = [start for start, _ in passages]
    for finding in base.findings:
        if finding.span is None:  # which only a cautious run passes by
            continue
        start, end = finding.span
        within = max(bisect_right(starts, max(start, end - 1)) - 1, 0)
        reasons[within][finding.reason] = None
    share = max(MOST_FEEDBACK // len(passages), _LEAST_SHARE)
    return [(p, clipped(" ".join(said), share)) for p, said in zip(passages, reasons, strict=True)]


def clipped(text: str, most: int) -> str:
    """Its beginning and its end, which is where a program says what went wrong."""
    gap = "\n[...]\n"
    half = (most - len(gap)) // 2
    return text if len(text) <= most else text[:half] + gap + text[-half:]
