"""What the oracle knows about a run, and the facts that follow from it."""

from typing import Any, Literal, NamedTuple, get_args

from . import votes
from .drafts import ExpectedDraft, Meaning
from .ranking import best, elected, first_strong_vote, is_cautious, votes_of

CallWaitsFor = Literal[
    "call_check", "call_critic", "approval_function", "person", "call_start", "call_end"
]
WaitsFor = (
    Literal["drafter", "removal", "fix", "check", "check_model", "critic", "key"]
    | CallWaitsFor
    | None
)

LONG = 400
"""The length above which `rewrite="auto"` repairs passages, in a run with a supplied draft."""
VERY_LONG = 2000
"""The same length for a run that writes its own first draft."""


class ExpectedRun(NamedTuple):
    """What must be true of the real run after the events so far."""

    spec: Any
    waits_for: WaitsFor = "drafter"
    """Where the next event must come from, or `None` if the run is done."""
    drafts: tuple[ExpectedDraft, ...] = ()
    passes: int = 0
    tool_rounds: int = 0
    """The rounds of tool calls for the draft that is being written."""
    calls: int = 0
    tokens: int = 0
    cost: float = 0.0
    has_error: bool = False
    stop_reason: str | None = None
    tool_succeeded_now: bool = False
    """Whether the only tool call has succeeded for the draft that is being written."""
    tool_succeeded_earlier: bool = False
    """Whether it succeeded for an earlier draft, in which case it must not run again."""
    tool_has_failed: bool = False
    tool_outcome_unknown: bool = False
    """Whether the result of a call was lost, after which the tool must not run again."""
    call_id: str = ""
    """The id of the latest call."""
    call_stage: int = 0
    """How many of its stages the open call has behind it."""
    call_has_failed: bool = False
    """Whether it has failed a check, while further checks still have to run."""
    told: str = ""
    """What the drafter must be told of its latest call for this draft: "result" or "error"."""
    early: tuple[int, Meaning] | None = None
    """The number of a draft whose reply arrived before its turn, and that reply."""

    @property
    def has_open_call(self) -> bool:
        """Return whether a tool call is being judged or run."""
        return self.waits_for in get_args(CallWaitsFor)

    @property
    def best_index(self) -> int:
        """Return the index of the best draft. There must be a draft."""
        return best(self.spec, self.drafts)

    @property
    def best_draft(self) -> ExpectedDraft:
        """Return the draft that a rewrite starts from and that the run keeps."""
        return self.drafts[best(self.spec, self.drafts)]

    @property
    def is_budget_spent(self) -> bool:
        """Return whether the run has reached its limit on tokens or on cost."""
        budget = self.spec.budget
        if budget.tokens and self.tokens >= budget.tokens:
            return True
        return bool(budget.cost and self.cost >= budget.cost)

    @property
    def judgements_owed(self) -> int:
        """Return how many more drafts must be judged to satisfy `min_iterations`."""
        return max(int(self.spec.min_iterations) - self.turn, 0)

    @property
    def turn(self) -> int:
        """Return how many drafts have been judged. A pass with an unreadable reply judges none."""
        return sum(draft.judged for draft in self.drafts)

    @property
    def escalates(self) -> bool:
        """Return whether the stronger model writes the next draft."""
        spec = self.spec
        if spec.agreement:
            strong = first_strong_vote(spec)
            return strong is not None and self.turn >= strong
        # A supplied draft does not count as one of the first model's attempts.
        written = self.drafts if spec.draft is None else self.drafts[1:]
        return spec.escalate_after is not None and len(written) >= spec.escalate_after

    @property
    def has_approval(self) -> bool:
        """Return whether a draft is approved, by its judges or by the vote."""
        return any(draft.approved for draft in self.drafts) or elected(self.spec, self.drafts)[1]

    @property
    def has_key(self) -> bool:
        """Return whether this pass's way has a key function. The ways take turns."""
        ways = self.spec.agreement.ways
        return bool(ways[self.turn % len(ways)].has_key)

    @property
    def at_once(self) -> list[int]:
        """Return the numbers of the drafts that may be requested at the same time.

        Only a vote does this, and only for drafts that it is certain to need. With tools, it
        requests one draft at a time. A reply that arrived early is not requested again.
        """
        spec = self.spec
        if not spec.agreement or self.waits_for != "drafter":
            return []
        count = 1
        if not spec.tools:
            count = votes.drafts_needed(
                votes_of(spec, self.drafts),
                first_strong_vote(spec),
                spec.agreement.lead,
                spec.min_iterations,
                spec.max_iterations - (self.passes - self.turn),
            )
        first = len(self.drafts) + 1
        arrived = self.early[0] if self.early else None
        return [number for number in range(first, first + count) if number != arrived]

    @property
    def faults_for_critic(self) -> list[str]:
        """The blocking faults of the last earlier draft that the critic saw, which it is shown."""
        verdicts = [draft.verdict for draft in self.drafts[:-1] if draft.verdict]
        return [verdict.text for verdict in verdicts[-1:] if verdict.text and verdict.reasons]

    @property
    def critiques(self) -> list[str]:
        """What a rewrite is told: the critique of the draft that it starts from, and the newest.

        Minor faults are told only about the draft that it starts from, if no check fails that.
        """
        base = self.drafts[self.best_index]
        newest = self.drafts[-1].verdict
        is_told = base.verdict and (base.verdict.reasons or not base.failures)
        texts = [base.verdict.text] if base.verdict and is_told else []
        return [*texts, newest.text] if newest and newest.reasons else texts

    @property
    def wants_fields(self) -> bool:
        """Return whether the next rewrite replaces only fields. Every fault needs a path."""
        if self.spec.agreement or not self.drafts:
            return False
        if self.spec.rewrite not in ("auto", "fields", "cautious"):
            return False
        faults = self.best_draft.faults
        return bool(faults) and all(fault.with_path == fault.reasons for fault in faults)

    @property
    def wants_passages(self) -> bool:
        """Return whether the next rewrite replaces only the passages that are at fault."""
        if not self.drafts:
            return False
        spec = self.spec
        base = self.best_draft
        # A cautious run needs one faulty sentence. Other runs need a location for every fault.
        if is_cautious(spec):
            return bool(base.faulty_sentences)
        if not base.is_located or spec.output_schema or spec.agreement:
            return False
        if spec.rewrite == "auto":
            length = VERY_LONG if spec.draft is None else LONG
            return bool(base.unsupported_claim) or len(base.text) > length
        return bool(spec.rewrite == "passages")

    @property
    def unrepaired_draft(self) -> ExpectedDraft | None:
        """Return the latest complete draft if a claim is unsupported after its one repair."""
        if is_cautious(self.spec) or self.spec.agreement:
            return None
        complete = [draft for draft in self.drafts if draft.damage == "none"]
        if not complete or not complete[-1].unsupported_claim:
            return None
        *earlier, latest = complete
        is_repeated = any(draft.unsupported_claim == latest.unsupported_claim for draft in earlier)
        return latest if is_repeated or self.drafts[-1].repairs_claim else None

    @property
    def may_remove(self) -> bool:
        """Return whether the claim that could not be repaired may be removed.

        The output must be plain text, no check may ask to keep such claims, and at least half of
        the original claims must remain.
        """
        draft = self.unrepaired_draft
        if not draft or self.spec.output_schema:
            return False
        if any(check.unsupported == "keep" for check in self.spec.checks):
            return False
        claims = max(check.claims for check in draft.checks)
        return claims - 1 >= (claims + draft.removed_claims) / 2
