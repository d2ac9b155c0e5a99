"""Holds a batch's stored answers to today's rules and today's code, without asking a model.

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

from ... import _agreement as agreement
from ..._agent.engine import Engine
from ..._agent.replaying import (
    by_request,
    code_steps,
    is_same_answer,
    is_same_feedback,
    perform_again,
    replay_onto,
)
from ..._agent.sequels import Sequel
from ..._machine.effects import AskCritic, CallModel, Effect, RunCheck, RunFix
from ..._machine.events import Checked
from ..._machine.run import Draft, Run
from ..._machine.spec import Spec
from ..._machine.values import Usage
from ..._runners.job import Job
from ..._runners.ops import Plan
from ..._runners.recorder import Recorder
from ..._strategies import tallies as voting
from ..._support.errors import TraceError
from ..._support.types import Json, evolve
from ..._trace.recall import recall
from ..._trace.result import Result
from ..._trace.trace import Step, Trace
from ...machine import outcome
from ..tables.rows import InputRow
from . import orders
from .orders import Order
from .progress import StoredRow
from .records import VOTES

# A function may hold up an unchanged rerun for this long, and for a little longer with each call.
_SECONDS_ALLOWED = 5.0
_SECONDS_ALLOWED_PER_CALL = 0.005

_CRITIC, _KEY = "the critic function", "the key function"


class Rechecked(NamedTuple):
    record: Json
    following: Order | None
    """The offer to rewrite the row, if it is not approved."""


class Rechecker:
    def __init__(
        self, engine: Engine, settings: Json, traces: Path, concurrency: int, *, is_thorough: bool
    ) -> None:
        """With `is_thorough`, slow functions and those that spend tokens run on every row too."""
        self._engine, self._settings, self._traces = engine, settings, traces
        self._concurrency, self._is_thorough = concurrency, is_thorough
        self._performer = engine.performer(None, None)
        self._agreement = engine.agreement and agreement.spec_of(engine.agreement)
        self._is_loaded = False
        self._seconds: dict[str, float] = {}
        self._changed: set[str] = set()
        self.skipped: Counter[str] = Counter()
        """For each function that was not run again, the number of those rows."""

    @property
    def has_code(self) -> bool:
        performer = self._performer
        return bool(performer.fixes or performer.checks or performer.judge or any(performer.keys))

    def under_todays_code(self, batch: str, entry: StoredRow) -> Plan[Rechecked | Order | None]:
        """Return the row's new result, or an order that gives one, or nothing if it stands."""
        record = entry.record
        if not record["text"] or orders.is_turned_down(record):
            return None
        trace = self._load(record["run_id"])
        is_comparable = trace is not None and self._has_todays_functions(trace.spec)
        if record["stop_reason"] == "accepted":
            if trace and is_comparable and (yield from self._differing(entry.row, trace)):
                return orders.repeated_decision(record)
            return None
        differing: list[str] = []
        if trace and is_comparable:
            # A row that is about to be rewritten would run the functions anyway, and then pay.
            differing = yield from self._differing(entry.row, trace, in_any_case=bool(entry.order))
        if not differing:
            may_be_restored = record["status"] != "completed" and record.get("approvals")
            has_earlier_vote = trace and trace.spec.is_recheck and self._engine.agreement
            has_unknown_checks = record["status"] == "completed" and not is_comparable
            if not (may_be_restored or has_earlier_vote or has_unknown_checks):
                return None
            if not self._may_judge_in_full(trace, is_counted=is_comparable):
                return None
        order = orders.recheck(entry.row, record, self._settings)
        judged = yield from self._judged(entry.row, order, f"{batch}-{entry.number}-{order.mark}")
        if judged is None:
            return None
        result, new = judged
        if any(new.get(name) != record.get(name) for name in ("text", "status", VOTES)):
            self._changed.update(differing)  # so the remaining rows are worth their time
        elif not (trace and differing) or is_same_feedback(new["feedback"], record["feedback"]):
            return None
        elif trace.spec.is_recheck:  # feedback that differs on each run must not pile up traces
            spec = evolve(result.trace.spec, run_id=trace.run_id)
            result = replace(result, trace=evolve(result.trace, spec=spec, parent=trace.parent))
            new["run_id"] = trace.run_id
        self._save(result.trace)
        is_failing_anew = record["status"] == "completed" or not result.drafts[-1].reasons
        is_offered = is_failing_anew or entry.order
        return Rechecked(new, orders.following(order, new) if is_offered else None)

    def as_ordered(self, batch: str, entry: StoredRow, order: Order) -> Plan[Rechecked]:
        """Carry out an order to recheck a row, whatever time it takes."""
        judged = yield from self._judged(entry.row, order, f"{batch}-{entry.number}-{order.mark}")
        if judged is None:
            return Rechecked(order.before, None)
        result, record = judged
        self._save(result.trace)
        return Rechecked(record, orders.following(order, record))

    def _has_todays_functions(self, spec: Spec) -> bool:
        """Whether the indexes in a trace's steps stand for today's checks and fixes."""
        fixes = [fix.name for fix in self._performer.fixes]
        has_fixes = spec.review is not None or list(spec.fixes) == fixes
        return has_fixes and len(spec.checks) == len(self._performer.checks)

    def _differing(
        self, row: InputRow, trace: Trace, *, in_any_case: bool = False
    ) -> Plan[list[str]]:
        """Return the names of the functions that now answer differently about the row."""
        performer, names = self._engine.performer(row.context, None), []
        if not self._is_loaded:
            yield from performer.load()
            self._is_loaded = True
        skipped = set()
        for step in self._deciding_steps(trace):
            name = self._name_of(step.effect)
            if not in_any_case and (self._is_too_slow(name) or self._is_paid(step)):
                skipped.add(name)
                continue
            today = yield from perform_again(performer, step.effect, trace.spec.budget.seconds)
            self._charge(name, today.seconds)
            if trace.spec.review:  # the checks only report, so only a pass or a failure is news
                is_same = _passes(step.event) == _passes(today.event)
            else:
                is_same = is_same_answer(step.event, today.event)
            if not is_same:
                names.append(name)
                break  # a later check may count on this one as its gate
        if not names:
            self.skipped.update(skipped)
        return names

    def _deciding_steps(self, trace: Trace) -> list[Step]:
        """Return the steps about the kept draft, or about every draft that may have voted."""
        steps = code_steps(trace)
        if trace.spec.review or not self._performer.judge:  # that verdict was only handed on
            steps = [step for step in steps if not isinstance(step.effect, AskCritic)]
        if trace.spec.agreement or sum(step.writes for step in trace.steps) == 0:
            return steps
        kept = _kept(trace)
        texts, deciding = {kept.raw, kept.text}, []
        for step in steps:
            if getattr(step.effect, "text", None) in texts:
                deciding.append(step)
                texts.add(getattr(step.event, "text", kept.text))
        return deciding

    def _name_of(self, effect: Effect) -> str:
        if isinstance(effect, RunCheck):
            return self._performer.checks[effect.index].name
        if isinstance(effect, RunFix):
            return self._performer.fixes[effect.index].name
        return _CRITIC if isinstance(effect, AskCritic) else _KEY

    def _is_paid(self, step: Step) -> bool:
        return not self._is_thorough and step.usage != Usage()

    def _is_too_slow(self, name: str) -> bool:
        if self._is_thorough or name in self._changed:
            return False
        return self._seconds.get(name, 0) > _SECONDS_ALLOWED

    def _charge(self, name: str, seconds: float) -> None:
        share = seconds / self._concurrency - _SECONDS_ALLOWED_PER_CALL
        self._seconds[name] = self._seconds.get(name, 0) + share

    def _may_judge_in_full(self, trace: Trace | None, *, is_counted: bool) -> bool:
        """Judging in full runs every function, so none of them may be too slow or cost money."""
        names = {name for name in self._seconds if self._is_too_slow(name)}
        if trace and is_counted:
            steps = self._deciding_steps(trace)
            names |= {self._name_of(step.effect) for step in steps if self._is_paid(step)}
        if not is_counted:
            self.skipped.update(names)
        return not names

    def _judged(
        self, row: InputRow, order: Order, run_id: str
    ) -> Plan[tuple[Result[Any], Json] | None]:
        """Judge the row's answer. If it fails, an earlier approved one may take its place."""
        before = order.before
        if order.accept:
            before = orders.with_approval(row, before, self._settings)
        origin = self._origin(before["run_id"])
        if origin and _kept(origin).flaw:  # no rule approves a text that was cut off
            return None
        approvals = orders.approvals_in_force(row, before, self._settings)
        earlier = [one for one in reversed(approvals) if one["text"] != before["text"]]
        approved = {one["text"] for one in approvals}
        judged = yield from self._candidate(row, before, approved, run_id)
        for approval in earlier:
            if not judged[0].approved:
                other = yield from self._candidate(row, before | approval, approved, run_id)
                judged = other if other[0].approved else judged
        result, cells = judged
        return result, orders.record_after(order._replace(before=before), row, result) | cells

    def _candidate(
        self, row: InputRow, record: Json, approved: set[str], run_id: str
    ) -> Plan[tuple[Result[Any], Json]]:
        """Return the result for one answer, and the cells that its recheck alone cannot give."""
        engine, origin = self._engine, self._origin(record["run_id"])
        cells: Json = {}
        steps = origin.steps if origin else ()
        is_paid = any(isinstance(s.effect, AskCritic) and self._is_paid(s) for s in steps)
        if is_paid:
            self.skipped[_CRITIC] += 1
        sequel = Sequel(
            engine, orders.earlier_run(engine, row, record, self._traces), row.context, None, run_id
        )
        if origin and self._agreement and origin.spec.agreement == self._agreement:
            vote = yield from self._vote_again(row, origin)
            ended = outcome(vote)
            approved = set()
            if ended.status == "completed" and ended.kept is not None:
                approved = {vote.drafts[ended.kept].text}
            cells[VOTES] = voting.in_words(ended.votes)
        elif any(self._performer.keys):  # without the trace, the other votes are unknown
            self.skipped[_KEY] += 1
        job = sequel.recheck(approved, asks_critic=not is_paid)
        result = yield from _quiet(job).plan()
        for step in code_steps(result.trace):
            if self._performer.judge or not isinstance(step.effect, AskCritic):
                self._charge(self._name_of(step.effect), step.seconds)
        return result, cells

    def _vote_again(self, row: InputRow, origin: Trace) -> Plan[Run]:
        """Count the stored drafts' votes with today's fixes, checks and keys."""
        job = _quiet(orders.begin(self._engine, row, ""))
        today = job.recorder.run.spec
        spec = evolve(origin.spec, checks=today.checks, fixes=today.fixes)
        job = replace(job, recorder=Recorder.begin(spec, origin.agent, origin.started, {}))
        yield from replay_onto(job, [origin], _by_draft)
        return job.recorder.run

    def _load(self, run_id: str | None) -> Trace | None:
        try:
            return Trace.load(self._traces / f"{run_id}.jsonl")
        except TraceError:
            return None

    def _origin(self, run_id: str | None) -> Trace | None:
        """Return the run that last asked the models about the answer, before any recheck."""
        trace, seen = self._load(run_id), set()
        while trace and trace.spec.is_recheck and trace.run_id not in seen:
            seen.add(trace.run_id)
            trace = self._load(trace.parent)
        return trace

    def _save(self, trace: Trace) -> None:
        self._traces.mkdir(mode=0o700, parents=True, exist_ok=True)
        trace.save(self._traces / f"{trace.run_id}.jsonl")


def _kept(trace: Trace) -> Draft:
    try:
        run = recall(trace)
    except TraceError:
        return Draft("")
    index = (trace.outcome or outcome(run)).kept
    return Draft("") if index is None else run.drafts[index]


def _passes(event: object) -> bool:
    return isinstance(event, Checked) and not event.reasons


def _by_draft(effect: Effect) -> str:
    """A new check adds its rule to the prompt, and the drafts written without it still count."""
    return f"draft {effect.draft}" if isinstance(effect, CallModel) else by_request(effect)


def _quiet(job: Job) -> Job:
    return replace(job, path=None, verbose=False, on_event=None)
