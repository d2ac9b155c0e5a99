"""The rules that `verify` asserts, stated apart from the code that has to keep them."""

from collections.abc import Sequence

from .._core.outcome import outcome
from .._core.run import Draft, Run, Spec, State
from .._core.signals import AskCritic, CallModel, Event, Expired
from .._core.table import budget_spent, remaining


def offence(before: Run, event: Event, after: Run) -> str | None:
    """The first rule that this step breaks."""
    return _bounds(before, after) or _pass(before, after) or _ending(event, after)


def too_many_calls(spec: Spec, calls: int) -> str | None:
    most = spec.max_iterations * (2 + (spec.max_tool_rounds if spec.tools else 0))
    return f"Rule 1: a run makes {calls} calls, and may make {most}" if calls > most else None


def _bounds(before: Run, after: Run) -> str | None:
    spec = after.spec
    finished = sum(move.trigger in ("judged", "unreadable") for move in after.moves)
    judged = sum(move.trigger == "judged" for move in after.moves)
    if (after.passes - before.passes, after.judged - before.judged) != (finished, judged):
        return "Rule 1: the passes are miscounted"
    if after.effect and after.passes >= spec.max_iterations:
        return "Rule 1: the run goes on with no pass left"
    if not remaining(after) < remaining(before):
        return "Rule 1: a step made no progress"
    if (after.effect is None) != (after.state is State.DONE):
        return "Rule 1: a run must wait for an effect exactly until it is Done"
    return too_many_calls(spec, after.usage.calls)


def _pass(before: Run, after: Run) -> str | None:
    spec, effect = after.spec, after.effect
    if not after.drafts:
        return None
    draft = after.drafts[-1]
    sound = not draft.flaw and not draft.reasons and len(draft.checks) == len(spec.checks)
    asks = isinstance(effect, AskCritic) or (
        isinstance(effect, CallModel) and effect.role == "critic"
    )
    if asks and not sound:
        return "Rule 2: the critic is asked about a draft that has not passed every check"
    verdict = draft.verdict
    liked = verdict is not None and verdict.satisfactory
    if verdict and spec.threshold is not None:
        liked = liked and verdict.score is not None and verdict.score >= spec.threshold
    deserved = sound and (liked or spec.critic == "none") and draft.iteration is not None
    if draft.approved != deserved:
        return f"Rule 2: a draft is {'approved' if draft.approved else 'not approved'} wrongly"
    if after.any_approved != (before.any_approved or draft.approved):
        return "Rule 3: an approval is forgotten or made up"
    if effect and after.any_approved and after.judged >= spec.min_iterations:
        return "Rule 3: the run goes on after an approval, though min_iterations is reached"
    return None


def _ending(event: Event, run: Run) -> str | None:
    if run.effect:
        return None
    spec, ended = run.spec, outcome(run)
    forced = run.fault or isinstance(event, Expired) or budget_spent(run)
    satisfied = run.any_approved and run.judged >= spec.min_iterations
    if spec.reflect and not (forced or satisfied or run.passes == spec.max_iterations):
        return "Rule 3: the run ends early for no reason"
    if ended.kept != (best(spec, run.drafts) if run.drafts else None):
        return "Rule 4: the wrong draft is kept"
    if spec.reflect and (ended.status == "completed") != run.any_approved:
        return "Rule 4: the status does not describe the kept draft"
    return None


def merit(spec: Spec, draft: Draft) -> tuple[tuple[int, ...], float | None]:
    """A draft's standing, where less is better, and its score."""
    failed = [spec.checks[i] for i, check in enumerate(draft.checks) if check.reasons]
    unchecked = len(draft.checks) < len(spec.checks) and not any(check.gate for check in failed)
    damage = {None: 0, "cut_off": 1}.get(draft.flaw, 2)
    passed = len(draft.checks) - len(failed)
    standing = not draft.approved, damage, -passed, unchecked, len(draft.reasons)
    return standing, draft.verdict.score if draft.verdict else None


def best(spec: Spec, drafts: Sequence[Draft]) -> int:
    merits = [merit(spec, draft) for draft in drafts]
    top = min(standing for standing, _ in merits)
    highest = max((s for standing, s in merits if standing == top and s is not None), default=0)
    return max(i for i, m in enumerate(merits) if m in ((top, None), (top, highest)))
