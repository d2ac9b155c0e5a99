"""An unsupported claim gets one rewording. Then code removes it, or else the run gives up.

Further rewordings would only be more chances for the same claim to slip past the judge.
"""

from typing import TYPE_CHECKING

from .._machine.effects import Remove
from .._machine.values import Link
from .._support.types import Span
from .._text.excision import leaning, without

if TYPE_CHECKING:
    from .._machine.run import Draft, Run


def due(run: "Run") -> Remove | None:
    """The removal that is to make the next draft, if there is one."""
    if not run.spec.checks_claims or not (places := _removable(run)):
        return None
    number, draft = _subject(run)
    rest = without(draft.text, list(places))
    return Remove(len(run.drafts) + 1, number, tuple(places.values()), rest)


def unsupported(run: "Run") -> bool:
    """A claim is still unsupported after its rewording, and may not be removed."""
    if not (run.spec.checks_claims and run.drafts) or run.drafts[-1].flaw:
        return False
    return bool(_lost_causes(run)) and not _removable(run)


def _removable(run: "Run") -> dict[Span, str]:
    """All the lost causes, or none."""
    places = {link.span: link.claim for link in _lost_causes(run)}
    is_forbidden = any(check.unsupported == "keep" for check in run.spec.checks)
    if not places or is_forbidden or run.spec.output_schema:
        return {}
    _, draft = _subject(run)
    claims = {link.span: link.claim for link in draft.support}
    places |= {span: claims[span] for gone in places for span in leaning(draft.text, gone, claims)}
    places = dict(sorted(places.items()))
    had = len(claims)
    return places if 2 * (had - len(places)) >= had + len(draft.removed) else {}


def _lost_causes(run: "Run") -> list[Link]:
    """The unsupported claims that the model has been asked to mend already."""
    if run.spec.is_cautious or run.spec.agreement or not run.drafts:  # these have their own ways
        return []
    (number, draft), latest = _subject(run), run.drafts[-1]
    if latest.reworded:
        return list(draft.doubts)
    asked = {link.claim for earlier in run.drafts[: number - 1] for link in earlier.doubts}
    return [link for link in draft.doubts if link.claim in asked]


def _subject(run: "Run") -> tuple[int, "Draft"]:
    """The latest whole draft, after its number."""
    whole = [(number, draft) for number, draft in enumerate(run.drafts, 1) if not draft.flaw]
    return whole[-1] if whole else (len(run.drafts), run.drafts[-1])
