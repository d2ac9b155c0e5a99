"""The questions that the machine leaves to a strategy.

There are five strategies, in `_strategies/`:

- *Rewriting*, the default: a critic judges each draft, and the model rewrites the best one.
- *Voting*: independent drafts vote. Each is asked for in one of several *ways*, which take turns.
- *Cautious*: like rewriting, but edits to which a judge objects are undone within the pass.
- *Streaming*: the text is shown sentence by sentence, and each draft continues the one before.
- *Reviewing*: a person's decision is recorded in one pass.
"""

from typing import NamedTuple, Protocol

from .._support.types import Json
from .effects import CallModel, Effect, Remove
from .events import Judged, Keyed, Replied
from .run import Draft, Run
from .states import EarlyStop
from .values import Fault, Finding, Reply, ToolCall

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
    faults and effects, but never a trigger or a state, and it does not count passes or tool rounds.
    Only `trimmed` can make a pass longer, so that is its one duty in the proof that runs end.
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

    def draft_from(self, run: Run, call: CallModel, event: Replied) -> Draft:
        """Return the draft that the reply to that call amounts to."""

    def calls_at_once(self, run: Run) -> list[CallModel]:
        """Return the calls that may be in flight now, because the run is sure to need them."""

    def early_call(self, run: Run, number: int) -> CallModel | None:
        """Return the call for a later draft, or `None` if that draft cannot be requested early."""

    def ask_about_calls(self, run: Run, calls: list[ToolCall]) -> CallModel:
        """Return the request for the critic's verdict on these calls of the latest tool round."""

    def objections_to_calls(self, reply: Reply, calls: list[ToolCall]) -> list[str]:
        """Return why that verdict refuses them, or nothing if it passes. May raise `Unreadable`."""

    # Evaluate, after the fixes and the checks

    def judge_now(self, run: Run, draft: Draft) -> Draft | None:
        """Return the draft with its judgement, or `None` if a judge has to be asked.

        A draft that has a flaw or fails a check is not approved here.
        """

    def ask_judge(self, run: Run) -> Effect:
        """Return the effect that asks the judge about the latest draft."""

    def hear_judge(self, run: Run, event: JudgeEvent) -> Draft | Fault:
        """Return the latest draft with the judge's answer, or a fault. May raise `Unreadable`."""

    def trimmed(self, run: Run, draft: Draft) -> Draft | None:
        """Return a part of the judged draft to check in its place, within the same pass.

        Only the cautious strategy does this. It must stop after a fixed number of times, and
        `extra_effects` must count the effects that it adds.
        """

    # The guards and the outcome

    def kept(self, run: Run) -> int:
        """Return the index of the best draft so far."""

    def has_approval(self, run: Run) -> bool:
        """Return whether the best draft so far is approved."""

    def stop_reason(self, run: Run) -> EarlyStop | None:
        """Return a reason to stop after this pass. It can end a run, but never prolong one."""

    def extra_effects(self, run: Run) -> int:
        """Return how many effects it may still need in this pass, beyond the machine's own."""

    def tally(self, run: Run) -> Tally:
        """Return the votes, and what is not agreed about the best draft."""
