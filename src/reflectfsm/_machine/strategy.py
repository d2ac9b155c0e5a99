"""The questions that the machine leaves to a strategy. `_strategies/` has the four answers."""

from typing import NamedTuple, Protocol

from .._support.types import Json
from .effects import CallModel, Effect, Remove
from .events import Judged, Keyed, Replied
from .run import Draft, Run
from .states import StopReason
from .values import Fault, Finding, Reply

JudgeEvent = Replied | Judged | Keyed
"""The answer of a critic model, of a critic function, or of a function that reads a vote."""


class Unreadable(Exception):
    """A judge's reply holds no judgement that can be trusted.

    The message completes the sentence "The reply was unreadable: ...", and quotes nothing from it.
    """


class Tally(NamedTuple):
    """What a strategy that compares drafts with each other knows about the kept one."""

    votes: Json
    doubts: list[Finding]


class Strategy(Protocol):
    """Decides how drafts are requested, judged and ranked.

    A strategy is pure and has no state: all that it knows is in the `Run`. It returns drafts,
    faults and effects, but never a trigger or a state, and it does not count passes. So no strategy
    can keep a run from ending.
    """

    drafts_are_independent: bool
    """No draft is written from an earlier one. Several may then be requested at once, a run can
    go on without a usable first draft, and a repeated text is judged again."""

    person_decides: bool
    """A person has the last word. A check that crashes is then only reported, and a draft that is
    not approved is never shown."""

    # Draft and Improve

    def ask_for_draft(self, run: Run) -> CallModel | Remove:
        """Return the effect that produces the next draft."""

    def draft_from(self, run: Run, call: CallModel, reply: Reply) -> Draft:
        """Return the draft that the reply to that call amounts to."""

    def calls_at_once(self, run: Run) -> list[CallModel]:
        """Return the calls that may be in flight now, because the run is sure to need them."""

    def early_call(self, run: Run, number: int) -> CallModel | None:
        """Return the call for a later draft, or `None` if that draft cannot be requested early."""

    # Evaluate, after the fixes and the checks

    def judge_now(self, run: Run, draft: Draft) -> Draft | None:
        """Return the draft with its judgement, or `None` if a judge has to be asked."""

    def ask_judge(self, run: Run) -> Effect:
        """Return the effect that asks the judge about the latest draft."""

    def hear_judge(self, run: Run, event: JudgeEvent) -> Draft | Fault:
        """Return the latest draft with the judge's answer, or a fault. May raise `Unreadable`."""

    def trimmed(self, run: Run, draft: Draft) -> Draft | None:
        """Return a part of the judged draft to check in its place, within the same pass."""

    # The guards and the outcome

    def kept(self, run: Run) -> int:
        """Return the index of the best draft so far."""

    def has_approval(self, run: Run) -> bool:
        """Return whether the best draft so far is approved."""

    def stop_reason(self, run: Run) -> StopReason | None:
        """Return a reason to stop after this pass. It can end a run, but never prolong one."""

    def extra_effects(self, run: Run) -> int:
        """Return how many effects it may still need in this pass, beyond the machine's own."""

    def tally(self, run: Run) -> Tally:
        """Return the votes, and what is not agreed about the kept draft."""
