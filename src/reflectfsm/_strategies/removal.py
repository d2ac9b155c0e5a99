"""The rule for an unsupported claim: one attempt at a repair, then removal, or else giving up.

Further attempts would only be more chances for the same claim to slip past the judge.
"""

from .._machine.effects import Remove
from .._machine.run import Draft, Run
from .._machine.values import Link
from .._support.types import Span
from .._text.excision import leaning, without
from .._text.outline import content_under


def due(run: Run) -> Remove | None:
    """Return the removal that is to make the next draft, if there is one."""
    claims = _claims_to_remove(run) if run.spec.checks_claims else {}
    if not claims:
        return None
    number, draft = _latest_complete_draft(run)
    rest = without(draft.text, [*claims, *content_under(draft.text, claims)])
    return Remove(len(run.drafts) + 1, number, tuple(claims.values()), rest)


def is_hopeless(run: Run) -> bool:
    """Return whether a claim is still unsupported after its repair, and may not be removed."""
    if not (run.spec.checks_claims and run.drafts) or run.drafts[-1].flaw:
        return False
    return bool(_unrepaired_claims(run)) and not _claims_to_remove(run)


def _claims_to_remove(run: Run) -> dict[Span, str]:
    """Return the claims to remove, or nothing if removal is not allowed.

    The sentences that depend on such a claim go with it, and so does all that stands under it. At
    least half of the claims must remain.
    """
    doomed = {link.span: link.claim for link in _unrepaired_claims(run)}
    is_forbidden = any(check.unsupported == "keep" for check in run.spec.checks)
    if not doomed or is_forbidden or run.spec.output_schema:
        return {}
    _, draft = _latest_complete_draft(run)
    claims = {link.span: link.claim for link in draft.support}
    for span in list(doomed):
        doomed |= {dependent: claims[dependent] for dependent in leaning(draft.text, span, claims)}
    for start, end in content_under(draft.text, doomed):
        doomed |= {(a, b): claim for (a, b), claim in claims.items() if a < end and start < b}
    left = len(claims) - len(doomed)
    if 2 * left < len(claims) + len(draft.removed):
        return {}
    return dict(sorted(doomed.items()))


def _unrepaired_claims(run: Run) -> list[Link]:
    """Return the unsupported claims that the model has already been asked to repair."""
    if not run.drafts:
        return []
    number, draft = _latest_complete_draft(run)
    if run.drafts[-1].reworded:
        return list(draft.doubts)
    # A draft whose approval this one withdraws got its doubts only now, so nobody has asked.
    earlier = [d for n, d in enumerate(run.drafts[: number - 1], 1) if n not in draft.withdraws]
    asked = {link.claim for one in earlier for link in one.doubts}
    return [link for link in draft.doubts if link.claim in asked]


def _latest_complete_draft(run: Run) -> tuple[int, Draft]:
    """Return its number, counted from 1, and the draft."""
    complete = [(number, draft) for number, draft in enumerate(run.drafts, 1) if not draft.flaw]
    return complete[-1] if complete else (len(run.drafts), run.drafts[-1])
