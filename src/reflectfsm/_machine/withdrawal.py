"""Withdraws the approval of a draft whose words a later verdict quotes as a blocking fault.

A trace stores only the latest draft with each step. So the later draft records which approvals it
withdraws, and both the machine and the reader of a trace apply that record with `with_judged`.
"""

from .._support.types import evolve
from .findings import located
from .run import Draft, Run
from .values import Finding


def refuted_drafts(run: Run, judged: Draft) -> tuple[int, ...]:
    """Return the number of each approved draft that has words which `judged` is rejected for."""
    earlier = enumerate(run.drafts[:-1], 1)
    return tuple(n for n, draft in earlier if draft.approved and _shared_faults(draft, judged))


def with_judged(run: Run, judged: Draft) -> Run:
    """Return the run with `judged` as its latest draft, and without the approvals it withdraws."""
    earlier = [
        _withdrawn(draft, judged) if number in judged.withdraws else draft
        for number, draft in enumerate(run.drafts[:-1], 1)
    ]
    return evolve(run, drafts=(*earlier, judged))


def _withdrawn(draft: Draft, judged: Draft) -> Draft:
    """Return an earlier draft as rejected, with the faults that a rewrite of it must act on."""
    findings = _shared_faults(draft, judged)
    unmet = {finding.name for finding in findings}
    return evolve(
        draft,
        approved=False,
        feedback="\n".join(dict.fromkeys(finding.reason for finding in findings)),
        findings=findings,
        met=tuple(name for name in draft.met if name not in unmet),
    )


def _shared_faults(draft: Draft, judged: Draft) -> tuple[Finding, ...]:
    """Return the blocking faults of `judged` whose words are in `draft`, located there."""
    verdict = judged.verdict
    if verdict is None or verdict.satisfactory:
        return ()
    # A finding that has only a span or a path gets its quote by being located.
    quoted = [
        Finding(finding.reason, finding.quote, name=finding.name or "critic")
        for finding in (*verdict.findings, *located(verdict.findings, judged.text))
        if finding.quote.strip()
    ]
    return tuple(finding for finding in located(quoted, draft.text) if finding.span)
