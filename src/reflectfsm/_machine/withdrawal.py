"""Withdraws the approval of a draft whose words a judge later quotes as a fault.

A critic, or a check that asks a model, may notice in a later draft what it missed in an earlier
one. Other checks are code. Their result for the earlier draft is final.

A trace stores only the latest draft with each step. So the later draft records which approvals it
withdraws, and both the machine and the reader of a trace apply that record with `with_judged`.
"""

from collections.abc import Iterable

from .._support.types import evolve
from .events import Checked
from .findings import located, relocated
from .run import Draft, Run
from .spec import Spec
from .values import Finding, Link


def with_withdrawals(run: Run, judged: Draft) -> Draft:
    """Return the latest draft with the number of each approved draft that shares a fault of it."""
    refuted = [
        number
        for number, draft in enumerate(run.drafts[:-1], 1)
        if draft.approved and not _reconsidered(run.spec, draft, judged).approved
    ]
    return evolve(judged, withdraws=(*judged.withdraws, *refuted)) if refuted else judged


def with_judged(run: Run, judged: Draft) -> Run:
    """Return the run with `judged` as its latest draft, and without the approvals it withdraws."""
    earlier = list(run.drafts[:-1])
    for index, draft in enumerate(earlier):
        if draft.approved and index + 1 in judged.withdraws:
            earlier[index] = _reconsidered(run.spec, draft, judged)
    return evolve(run, drafts=(*earlier, judged))


def _reconsidered(spec: Spec, draft: Draft, judged: Draft) -> Draft:
    """Return an approved draft as rejected for the faults that it shares with `judged`, if any."""
    checks = list(draft.checks)
    findings: list[Finding] = []
    for index, (check, later) in enumerate(zip(spec.checks, judged.checks, strict=False)):
        if not check.asks_model:
            continue
        if shared := _shared(later.findings, check.name, judged, draft):
            checks[index] = _failed(checks[index], later, shared)
            findings += shared
    if judged.verdict and not judged.verdict.satisfactory:
        findings += _shared(judged.verdict.findings, "critic", judged, draft)
    if not findings:
        return draft
    unmet = {finding.name for finding in findings}
    return evolve(
        draft,
        approved=False,
        checks=tuple(checks),
        feedback="\n".join(_reasons(findings)),
        findings=tuple(findings),
        met=tuple(name for name in draft.met if name not in unmet),
    )


def _shared(
    faults: Iterable[Finding], judge: str, judged: Draft, draft: Draft
) -> tuple[Finding, ...]:
    """Return those faults of `judged` whose words are in `draft`, located there."""
    named = [evolve(fault, name=fault.name or judge) for fault in faults]
    # A finding that has only a span or a path gets its quote by being located.
    return relocated([*named, *located(named, judged.text)], draft.text)


def _failed(passed: Checked, later: Checked, findings: tuple[Finding, ...]) -> Checked:
    """Return a check's result as a failure, so that the draft is withheld like any that fails."""
    support = tuple(
        evolve(link, supported=False, score=0.0) if _is_at_fault(link, findings) else link
        for link in passed.support
    )
    return evolve(
        passed, reasons=_reasons(findings), findings=findings, support=support, score=later.score
    )


def _is_at_fault(link: Link, findings: Iterable[Finding]) -> bool:
    start, end = link.span
    return any(f.span and f.span[0] < end and start < f.span[1] for f in findings)


def _reasons(findings: Iterable[Finding]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(finding.reason for finding in findings))
