"""`rewrite="cautious"`: a new wording stays in the text only if no judge holds anything against it.

The others are taken out within the pass. What is left is a draft that the fixes and the checks see
again, and that keeps what the critic said of it. If it has a new fault, all are taken out.
"""

import re

from .._machine.outcome import kept
from .._machine.run import Draft, Run
from .._machine.values import Finding, Verdict
from .._support.types import evolve
from .._text.edits import Edit, Edits


def pruned(run: Run, draft: Draft) -> Draft | None:
    """The latest draft, as judged so far, without its wordings at fault. `None` if it has none."""
    if not draft.wordings:
        return None
    base = run.drafts[kept(run)]
    if not (faults := _faults(base, draft)):
        return None
    sound = () if draft.declined else tuple(w for w in draft.wordings if w not in faults)
    said = (f'"{wording.replacement}" will not do. {why}' for wording, why in faults.items())
    smaller = Draft(Edits(sound).applied(base.text), raw=draft.raw, wordings=sound)
    smaller = evolve(smaller, declined=(*draft.declined, *said))
    if not sound:  # it is the earlier draft again, and has had its fixes
        return evolve(smaller, fixes_run=base.fixes_run)
    if draft.verdict is None:
        return smaller
    standing = [f for f in _by_critic(base) if not (f.span and Edits(sound).touching(f.span))]
    quotes = tuple(evolve(finding, span=None) for finding in standing)
    return evolve(smaller, verdict=Verdict(findings=quotes, satisfactory=False))


def _faults(base: Draft, draft: Draft) -> dict[Edit, str]:
    """A fault without a place is held against every wording, unless it was there before."""
    known = {_kind(base, finding) for finding in base.findings if not finding.span}
    back, wordings = Edits.between(draft.text, base.text), Edits(draft.wordings)
    reasons: dict[Edit, dict[str, None]] = {}
    for finding in draft.findings:
        if finding.span:
            at_fault = wordings.touching(back.moved(finding.span))
        else:
            at_fault = [] if _kind(draft, finding) in known else wordings.all
        for wording in at_fault:
            reasons.setdefault(wording, {})[finding.reason] = None
    return {wording: " ".join(held) for wording, held in reasons.items()}


def _kind(draft: Draft, finding: Finding) -> tuple[str, str]:
    """A critic words the same fault anew each time, and a check gives it with new figures."""
    is_of_a_check = finding.reason in draft.reasons
    return finding.name, re.sub(r"\d+", "", finding.reason) if is_of_a_check else ""


def _by_critic(draft: Draft) -> list[Finding]:
    return [finding for finding in draft.findings if finding.reason not in draft.reasons]
