"""The strategy of `rewrite="cautious"`: an edit stays only if no judge objects to it.

The model is asked only for the passages at fault. Edits that draw an objection are undone within
the same pass. The text that is left goes through the fixes and the checks again, and keeps what the
critic said about it. If it then has a new fault, all of the edits are undone.
"""

import re

from .._machine.effects import CallModel, Mode, Remove, Rewrite
from .._machine.findings import located
from .._machine.run import Draft, Run
from .._machine.states import EarlyStop
from .._machine.values import Finding, Verdict
from .._support.types import evolve
from .._text.edits import Edit, Edits
from . import splicing
from .rewriting import Rewriting


class Cautious(Rewriting):
    """Keeps the first draft, plus only those edits to which no judge objects."""

    def ask_for_draft(self, run: Run) -> CallModel | Remove:
        return self._call_drafter(run)  # it never removes a claim

    def _mode(self, run: Run, base: Draft) -> Mode:
        return "passages"

    def _with_passages(self, run: Run, base: Draft, rewrite: Rewrite, answer: Draft) -> Draft:
        edits, refused = splicing.read_passages(answer, base, rewrite.passages, may_delete=False)
        if not edits:
            return Draft("", "fragment", refused=refused)
        return Draft(Edits(edits).applied(base.text), wordings=edits, refused=refused)

    def judge_now(self, run: Run, draft: Draft) -> Draft | None:
        if draft.verdict:  # a trimmed draft brings along what the critic said
            findings = (*draft.findings, *located(draft.verdict.findings, draft.text))
            feedback = "\n".join(dict.fromkeys(map(str, findings)))
            return evolve(draft, findings=findings, feedback=feedback)
        if run.spec.critic != "none" and self._may_keep_a_part(run, draft):
            return None
        return super().judge_now(run, draft)

    def _may_keep_a_part(self, run: Run, draft: Draft) -> bool:
        """Even if a check fails, the critic must see whatever is going to be kept."""
        if draft.flaw:
            return False
        trimmed = self.trimmed(run, draft)
        return trimmed is None or bool(trimmed.wordings)

    def trimmed(self, run: Run, draft: Draft) -> Draft | None:
        if not draft.wordings:
            return None
        base = run.drafts[self.kept(run)]
        objections = _objections(base, draft)
        if not objections:
            return None
        is_trimmed_already = bool(draft.declined)
        edits = (
            () if is_trimmed_already else tuple(e for e in draft.wordings if e not in objections)
        )
        reasons = [f'"{edit.replacement}" will not do. {why}' for edit, why in objections.items()]
        trimmed = Draft(
            Edits(edits).applied(base.text),
            raw=draft.raw,
            wordings=edits,
            declined=(*draft.declined, *reasons),
            refused=draft.refused,
        )
        if not edits:  # this is the earlier draft again, which has had its fixes
            return evolve(trimmed, fixes_run=base.fixes_run)
        if draft.verdict is None:
            return trimmed
        return evolve(trimmed, verdict=_remaining_verdict(base, Edits(edits)))

    def kept(self, run: Run) -> int:
        """Each judged draft has been trimmed to its sound edits, so the latest is the best."""
        judged = [i for i, draft in enumerate(run.drafts) if draft.iteration and not draft.flaw]
        return max(judged, default=0)

    def stop_reason(self, run: Run) -> EarlyStop | None:
        """It changes nothing but passages at fault, so it stops if no finding names one."""
        judged = [draft for draft in run.drafts if draft.iteration and not draft.flaw]
        if judged and not any(finding.quote.strip() for finding in judged[-1].findings):
            return "no_passage"
        return None

    def extra_effects(self, run: Run) -> int:
        """A draft is judged a second time after it is trimmed."""
        may_be_trimmed = run.writing or not run.drafts[-1].declined
        return run.spec.effects_in_evaluate if may_be_trimmed else 0


def _objections(base: Draft, draft: Draft) -> dict[Edit, str]:
    """Return the reasons against each edit. A new finding without a location counts against all."""
    known = {_kind(base, finding) for finding in base.findings if not finding.span}
    to_base = Edits.between(draft.text, base.text)
    edits = Edits(draft.wordings)
    reasons: dict[Edit, dict[str, None]] = {}
    for finding in draft.findings:
        if finding.span:
            at_fault = edits.touching(to_base.moved(finding.span))
        else:
            at_fault = [] if _kind(draft, finding) in known else edits.all
        for edit in at_fault:
            reasons.setdefault(edit, {})[finding.reason] = None
    return {edit: " ".join(against) for edit, against in reasons.items()}


def _kind(draft: Draft, finding: Finding) -> tuple[str, str]:
    """Return what identifies a fault from one pass to the next.

    A critic words the same fault differently each time, and a check gives it with new figures.
    """
    if finding.reason in draft.reasons:
        return finding.name, re.sub(r"\d+", "", finding.reason)
    return finding.name, ""


def _remaining_verdict(base: Draft, edits: Edits) -> Verdict:
    """Return a rejection with the critic's findings about `base` that these edits do not touch."""
    by_critic = [finding for finding in base.findings if finding.reason not in base.reasons]
    untouched = [f for f in by_critic if not (f.span and edits.touching(f.span))]
    return Verdict(findings=[evolve(f, span=None) for f in untouched], satisfactory=False)
