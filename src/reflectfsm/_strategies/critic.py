"""What a critic's verdict means for a draft: whether it is approved, and what must change."""

from .._machine.events import Judged, Replied
from .._machine.findings import located
from .._machine.run import Draft, Run
from .._machine.strategy import JudgeEvent, Unreadable
from .._machine.values import Fault, Finding, Verdict
from .._machine.withdrawal import with_withdrawals
from .._support.types import evolve
from .prompt_parts import FIND_WEAKEST_PART
from .verdicts import Reading, read_verdict, require_consistent

_UNSCORED_FUNCTION = Fault(
    "critic",
    "threshold is set, but the critic function approved without a score. "
    "Return Verdict(satisfactory=True, score=...), or remove threshold.",
)


def judged_draft(run: Run, event: JudgeEvent) -> Draft | Fault:
    """Return the latest draft with the verdict of a critic model or function.

    Raises:
        Unreadable: The model's reply holds no verdict that can be trusted.
    """
    if isinstance(event, Judged):
        if _lacks_score(run, event.verdict):
            return _UNSCORED_FUNCTION
        return _with_verdict(run, Reading(event.verdict))
    assert isinstance(event, Replied)
    reading = read_verdict(event.reply, run.drafts[-1].text, run.spec.named_criteria)
    if _lacks_score(run, reading.verdict):
        raise Unreadable("it approves without a score between 0 and 1")
    if run.spec.threshold is None:  # otherwise the threshold says which score is enough
        require_consistent(reading)
    return _with_verdict(run, reading)


def _lacks_score(run: Run, verdict: Verdict) -> bool:
    return run.spec.threshold is not None and verdict.satisfactory and verdict.score is None


def _with_verdict(run: Run, reading: Reading) -> Draft:
    draft = run.drafts[-1]
    verdict = reading.verdict
    threshold = run.spec.threshold
    critic_approves = verdict.satisfactory and (verdict.score or 0) >= (threshold or 0)
    feedback = _feedback(run, reading, critic_approves)
    findings = draft.findings
    if not critic_approves:
        findings += located(_findings(verdict, feedback), draft.text)
    if draft.reasons:  # a cautious run asks the critic even if a check has failed
        feedback = "\n".join(filter(None, [*draft.reasons, "" if critic_approves else feedback]))
    judged = evolve(
        draft,
        verdict=verdict,
        approved=critic_approves and not draft.reasons,
        feedback=feedback,
        findings=findings,
        met=reading.met,
        points=reading.points,
    )
    return with_withdrawals(run, judged)


def _findings(verdict: Verdict, feedback: str) -> list[Finding]:
    """Return all that a rejection asks for. A request without a location is a finding too."""
    requests = verdict.improvements
    if not (requests or verdict.findings):
        requests = [feedback]
    findings = [*verdict.findings, *(Finding(request) for request in requests if request.strip())]
    return [evolve(finding, name=finding.name or "critic") for finding in findings]


def _feedback(run: Run, reading: Reading, approved: bool) -> str:
    """Return what a rewrite is to act on. Minor faults count only if no fault is blocking."""
    verdict = reading.verdict
    reasons = [
        finding.reason if finding.name in ("", "critic") else f"{finding.name}: {finding.reason}"
        for finding in verdict.findings
    ]
    requests = [*verdict.improvements, *dict.fromkeys(reasons)] or list(reading.minor_faults)
    lines = [verdict.reflection, *requests]
    if verdict.satisfactory and not approved:
        lines.append(f"It scored {verdict.score:g} and needs {run.spec.threshold:g}.")
    is_rewritten = not approved or run.judged + 1 < run.spec.min_iterations
    if verdict.satisfactory and is_rewritten and not requests:
        lines.append(FIND_WEAKEST_PART)
    text = "\n".join(line for line in lines if line.strip())
    return text if text or approved else "The critic rejected it and gave no reason."
