"""Checks a batch's stored answers against today's rules and code, without calling a model.

Every run of the command calls the fixes, checks, critic function and keys again on what they judged
before. Only where one answers differently, or a setting has changed, is the row judged again in
full. That happens in memory, and a trace is written only if the row's result has changed.

A record's `approvals` are the texts that the critic has approved for the row, each with the rules
that it judged by. They count again as soon as those rules are back in force.
"""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ... import Agent, Result, Trace, TraceError, Usage
from ..._kit import (
    AgentSettings,
    Plan,
    Recheck,
    Step,
    UserCode,
    code_steps,
    describe_votes,
    follow_up,
    is_same_answer,
    is_same_feedback,
    recall,
)
from ..._support.types import Json, evolve
from ...machine import AskCritic, Checked, Draft, Effect, RunCheck, RunFix, Spec, outcome
from ..tables.rows import InputRow
from .actions import (
    Action,
    new_action,
    next_action,
    record_after,
    remember_approval,
    repeat_acceptance,
)
from .preparing import critic_rules, earlier_run, prepare_answer
from .records import VOTES, RowRecord, is_accepted, is_rejected, record_from_result
from .schema import StoredRow, run_id_for

# A function may hold up an unchanged rerun for this long, and for a little longer with each call.
_SECONDS_ALLOWED = 5.0
_SECONDS_ALLOWED_PER_CALL = 0.005

_CRITIC = "the critic function"
_KEY = "the key function"


class Rechecked(NamedTuple):
    """A row's record after a recheck."""

    record: RowRecord
    offer: Action | None
    """The offer to rewrite the row, if it is not approved."""


class _Judged(NamedTuple):
    result: Result[Any]
    record: RowRecord


class Rechecker:
    """Rechecks the rows of one batch, and keeps track of the time that each function takes.

    Args:
        agent: The batch's agent.
        settings: The batch's settings today.
        traces: The batch's trace folder.
        concurrency: How many rows are rechecked at a time.
        is_thorough: Whether slow functions and those that spend tokens run on every row too.
    """

    def __init__(
        self, agent: Agent, settings: Json, traces: Path, concurrency: int, *, is_thorough: bool
    ) -> None:
        self._agent = agent
        self._settings = settings
        self._traces = traces
        self._concurrency = concurrency
        self._is_thorough = is_thorough
        self._code = UserCode(agent)
        self._agreement = AgentSettings(agent).agreement_spec
        self._is_loaded = False
        self._seconds: dict[str, float] = {}
        """The time that each function has taken, beyond its allowance for each call."""
        self._changed: set[str] = set()
        """The functions that have changed a row's result, and so are worth any time."""
        self.skipped: Counter[str] = Counter()
        """For each function that was not run again, the number of those rows."""

    @property
    def has_code(self) -> bool:
        """Whether the agent has any function that could judge an answer differently."""
        code = self._code
        has_judge = code.has_critic_function or code.has_key_function
        return bool(code.fix_names or code.check_names or has_judge)

    def with_current_code(
        self, batch_id: str, stored: StoredRow
    ) -> Plan[Rechecked | Action | None]:
        """Return the row's new result, or an action that gives one, or `None` if it stands."""
        record = stored.record
        if not record["text"] or is_rejected(record):
            return None
        trace = self._load(record["run_id"])
        differing: list[str] = []
        if trace and self._has_same_functions(trace.spec):
            # A row that is about to be rewritten would run the functions anyway, and then pay.
            at_any_cost = stored.action is not None and not is_accepted(record)
            differing = yield from self._differing_functions(stored.row, trace, at_any_cost)
        if is_accepted(record):
            return repeat_acceptance(record) if differing else None
        if not differing and not self._should_judge_anyway(record, trace):
            return None
        rules = critic_rules(stored.row, self._settings)
        action = new_action("recheck", remember_approval(record, rules))
        judged = yield from self._judge(batch_id, stored, action)
        if judged is None:
            return None
        result, new = judged
        if any(new.get(name) != record.get(name) for name in ("text", "status", VOTES)):
            self._changed.update(differing)
        elif not (trace and differing) or is_same_feedback(new["feedback"], record["feedback"]):
            return None
        elif trace.spec.is_recheck:  # Feedback that differs on each run must not pile up traces.
            spec = evolve(result.trace.spec, run_id=trace.run_id)
            result = replace(result, trace=evolve(result.trace, spec=spec, parent=trace.parent))
            new["run_id"] = trace.run_id
        self._save(result.trace)
        has_new_failure = record["status"] == "completed" or not result.drafts[-1].reasons
        is_offered = has_new_failure or stored.action is not None
        return Rechecked(new, next_action(action, new) if is_offered else None)

    def carry_out(self, batch_id: str, stored: StoredRow, action: Action) -> Plan[Rechecked]:
        """Carry out an action to recheck a row, however long it takes."""
        judged = yield from self._judge(batch_id, stored, action)
        if judged is None:
            return Rechecked(action.before, None)
        self._save(judged.result.trace)
        return Rechecked(judged.record, next_action(action, judged.record))

    # Calling single functions again

    def _has_same_functions(self, spec: Spec) -> bool:
        """Return whether the indexes in a trace's steps stand for today's checks and fixes."""
        has_same_fixes = spec.review is not None or list(spec.fixes) == self._code.fix_names
        return has_same_fixes and len(spec.checks) == len(self._code.check_names)

    def _differing_functions(
        self, row: InputRow, trace: Trace, at_any_cost: bool
    ) -> Plan[list[str]]:
        """Return the name of the first function that now answers differently, if one does.

        The later ones are not called, because a check may rely on an earlier one as its gate.
        """
        code = UserCode(self._agent, row.context)
        if not self._is_loaded:
            yield from code.load()
            self._is_loaded = True
        skipped = set()
        for step in self._deciding_steps(trace):
            name = self._function_name(step.effect)
            if not at_any_cost and (self._is_too_slow(name) or self._is_paid(step)):
                skipped.add(name)
                continue
            today = yield from code.perform(step.effect, trace.spec.budget.seconds)
            self._charge(name, today.seconds)
            if trace.spec.review:  # The checks only report, so only passing or failing matters.
                is_same = _passes(step.event) == _passes(today.event)
            else:
                is_same = is_same_answer(step.event, today.event)
            if not is_same:
                return [name]
        self.skipped.update(skipped)
        return []

    def _deciding_steps(self, trace: Trace) -> list[Step]:
        """Return the steps about the best draft, or about every draft that may have voted."""
        steps = code_steps(trace)
        if trace.spec.review or not self._code.has_critic_function:
            # Such a verdict was copied from a person or an earlier run, and is not the code's.
            steps = [step for step in steps if not isinstance(step.effect, AskCritic)]
        if trace.spec.agreement or not any(step.writes for step in trace.steps):
            return steps
        kept = _kept_draft(trace)
        texts = {kept.raw, kept.text}
        deciding = []
        for step in steps:
            if getattr(step.effect, "text", None) in texts:
                deciding.append(step)
                texts.add(getattr(step.event, "text", kept.text))  # A fix gives the next text.
        return deciding

    def _function_name(self, effect: Effect) -> str:
        if isinstance(effect, RunCheck):
            return self._code.check_names[effect.index]
        if isinstance(effect, RunFix):
            return self._code.fix_names[effect.index]
        return _CRITIC if isinstance(effect, AskCritic) else _KEY

    # Time and cost

    def _is_paid(self, step: Step) -> bool:
        return not self._is_thorough and step.usage != Usage()

    def _is_too_slow(self, name: str) -> bool:
        if self._is_thorough or name in self._changed:
            return False
        return self._seconds.get(name, 0) > _SECONDS_ALLOWED

    def _charge(self, name: str, seconds: float) -> None:
        share = seconds / self._concurrency - _SECONDS_ALLOWED_PER_CALL
        self._seconds[name] = self._seconds.get(name, 0) + share

    def _should_judge_anyway(self, record: RowRecord, trace: Trace | None) -> bool:
        """Return whether to judge a row in full although no function has answered differently."""
        is_comparable = trace is not None and self._has_same_functions(trace.spec)
        is_approved = record["status"] == "completed"
        may_regain_approval = not is_approved and record.get("approvals")
        has_earlier_vote = trace and trace.spec.is_recheck and self._agreement
        has_unknown_checks = is_approved and not is_comparable
        if not (may_regain_approval or has_earlier_vote or has_unknown_checks):
            return False
        # Judging in full runs every function, so none of them may be too slow or cost money.
        expensive = {name for name in self._seconds if self._is_too_slow(name)}
        if trace is None:  # The models' replies to the checks were in the trace.
            expensive |= self._code.names_of_asking_checks
        if trace and is_comparable:  # `_differing_functions` has counted this row as skipped.
            paid = (step for step in self._deciding_steps(trace) if self._is_paid(step))
            expensive |= {self._function_name(step.effect) for step in paid}
        else:
            self.skipped.update(expensive)
        return not expensive

    # Judging a row in full

    def _judge(self, batch_id: str, stored: StoredRow, action: Action) -> Plan[_Judged | None]:
        """Judge the row's answer. If it fails, an earlier approved one may take its place."""
        row = stored.row
        rules = critic_rules(row, self._settings)
        before = remember_approval(action.before, rules) if action.accept else action.before
        origin = self._original_run(before["run_id"])
        if origin and _kept_draft(origin).flaw:  # No rule approves a text that was cut off.
            return None
        approvals = [one for one in before.get("approvals", ()) if one["rules"] == rules]
        approved = {approval["text"] for approval in approvals}
        run_id = run_id_for(batch_id, stored.number, action)
        result, votes = yield from self._judge_answer(row, before, approved, run_id)
        for approval in reversed(approvals):
            if result.approved or approval["text"] == before["text"]:
                continue
            earlier = before | {"text": approval["text"], "run_id": approval["run_id"]}
            other, other_votes = yield from self._judge_answer(row, earlier, approved, run_id)
            if other.approved:
                result = other
                votes = other_votes
        new = record_from_result(row, result)
        record = record_after(action._replace(before=before), new, is_approved=result.approved)
        if votes is not None:
            record[VOTES] = votes
        return _Judged(result, record)

    def _judge_answer(
        self, row: InputRow, record: RowRecord, approved: set[str], run_id: str
    ) -> Plan[tuple[Result[Any], str | None]]:
        """Return the result for one answer, and its votes in words if they were counted again."""
        origin = self._original_run(record["run_id"])
        steps = origin.steps if origin else ()
        is_critic_paid = any(
            isinstance(step.effect, AskCritic) and self._is_paid(step) for step in steps
        )
        if is_critic_paid:
            self.skipped[_CRITIC] += 1
        votes = None
        if origin and self._agreement and origin.spec.agreement == self._agreement:
            vote = yield from prepare_answer(self._agent, row).quietly().recount_votes(origin)
            ended = outcome(vote)
            approved = set()
            if ended.status == "completed" and ended.kept is not None:
                approved = {vote.drafts[ended.kept].text}
            votes = describe_votes(ended.votes)
        elif self._code.has_key_function:  # Without the trace, the other votes are unknown.
            self.skipped[_KEY] += 1
        earlier = earlier_run(self._agent, row, record, self._traces)
        request = Recheck(approved, asks_critic=not is_critic_paid)
        run = follow_up(self._agent, earlier, request, context=row.context, run_id=run_id)
        result = yield from run.quietly().plan()
        for step in code_steps(result.trace):
            if self._code.has_critic_function or not isinstance(step.effect, AskCritic):
                self._charge(self._function_name(step.effect), step.seconds)
        return result, votes

    # Traces

    def _load(self, run_id: str | None) -> Trace | None:
        try:
            return Trace.load(self._traces / f"{run_id}.jsonl")
        except TraceError:
            return None

    def _original_run(self, run_id: str | None) -> Trace | None:
        """Return the run that last asked the models about the answer, before any recheck."""
        trace = self._load(run_id)
        visited = set()
        while trace and trace.spec.is_recheck and trace.run_id not in visited:
            visited.add(trace.run_id)
            trace = self._load(trace.parent)
        return trace

    def _save(self, trace: Trace) -> None:
        self._traces.mkdir(mode=0o700, parents=True, exist_ok=True)
        trace.save(self._traces / f"{trace.run_id}.jsonl")


def _kept_draft(trace: Trace) -> Draft:
    try:
        run = recall(trace)
    except TraceError:
        return Draft("")
    index = (trace.outcome or outcome(run)).kept
    return Draft("") if index is None else run.drafts[index]


def _passes(event: object) -> bool:
    return isinstance(event, Checked) and not event.reasons
