"""Sums up many traces, each in one pass over its record, to tell whether reflection pays."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from .._apps.batch.row_finder import RowFinder
from .._machine.effects import CallModel, RunCheck
from .._machine.events import Replied
from .._machine.outcome import final_drafts
from .._machine.run import Draft, Run, unbegun
from .._machine.states import State
from .._machine.values import Usage
from .._runners import sync
from .._strategies.choice import kept
from .._support.errors import TraceError
from .._support.types import Json, evolve
from .._trace.recall import recall
from .._trace.trace import Trace
from ._agreement import Splits
from ._escalation import Escalation
from ._grader import Grader
from ._judges import Judges
from ._one_shot import one_shot
from ._statistics import lead, share
from ._withheld import is_withheld, would_be_withheld

_GOING_ON = (State.IMPROVE, State.EVALUATE)


class _Stop(NamedTuple):
    """What a run had to show, and had spent, at the end of a pass."""

    kept: Draft
    spent: Usage


class Report:
    def __init__(
        self, grader: Callable[..., Any] | None = None, cells: RowFinder | None = None
    ) -> None:
        self._grader, self._cells = grader and Grader(grader), cells or RowFinder()
        self.skipped: list[str] = []
        self.superseded = 0
        self._reasons: Counter[str] = Counter()
        self._passes: defaultdict[int, Counter[str]] = defaultdict(Counter)
        self._judges = Judges()
        self._verdicts: Counter[str] = Counter()
        self._roles = defaultdict(Usage, drafter=Usage(), critic=Usage())
        self._saved: defaultdict[int, Usage] = defaultdict(Usage)
        self._lost: defaultdict[int, Counter[str]] = defaultdict(Counter)
        self._graded: Counter[str] = Counter()
        self._extra = Usage()
        self._models: defaultdict[str, Usage] = defaultdict(Usage)
        self._escalation, self._splits = Escalation(), Splits()

    def add(self, path: Path) -> None:
        """Take in one file. A bad one is noted in `skipped`; a failing grader raises."""
        if self._cells.is_superseded(path):
            self.superseded += 1
            return
        try:
            trace = Trace.load(path)
            run = recall(trace)
        except TraceError as error:
            self.skipped.append(str(error) if str(path) in str(error) else f"{path}: {error}")
            return
        if trace.spec.review:
            self._judges.add_decision(trace, trace.spec.review)
        if trace.spec.review or trace.spec.is_recheck:  # neither is an answer of the model's
            return
        if ended := trace.outcome:
            run = evolve(run, drafts=tuple(final_drafts(run, ended)))
        self._reasons[(ended and ended.stop_reason) or "interrupted"] += 1
        self._tally(trace, run)
        self._escalation.add(trace)
        for model, usage in trace.usage_by_model.items():
            self._models[model] += usage
        if not ended or ended.handed_over:
            return
        kept = Draft("") if ended.kept is None else run.drafts[ended.kept]
        first, stops = one_shot(trace, run.drafts), list(_earlier_stops(trace))
        texts = [first.draft.text, kept.text, *(stop.kept.text for stop in stops)]
        right = self._grades(texts, trace, path)
        is_right = right[kept.text] and not is_withheld(run, ended) if right else None
        self._splits.add(run, is_approved=kept.approved, is_right=is_right)
        least = run.spec.agreement.lead if run.spec.agreement else 1
        for cap, stop in enumerate(stops[least - 1 :], least):
            self._saved[cap] += run.usage - stop.spent
            self._lost[cap]["approvals"] += kept.approved - stop.kept.approved
            if is_right is not None:
                was_right = right[stop.kept.text] and not would_be_withheld(run, stop.kept)
                self._lost[cap]["right"] += is_right - was_right
        if is_right is not None:
            self._compare(right[first.draft.text], is_right, kept.approved)
            self._extra += run.usage - first.usage

    def _tally(self, trace: Trace, run: Run) -> None:
        self._judges.add(run)
        for step in trace.steps:
            effect, event = step.effect, step.event
            if isinstance(effect, CallModel):
                self._roles[effect.role] += step.usage
                self._verdicts["replies"] += effect.role == "critic" and isinstance(event, Replied)
            elif step.usage != Usage():
                self._roles["checks" if isinstance(effect, RunCheck) else "critic"] += step.usage
        self._verdicts["unreadable"] += trace.states.count(State.PARSE_ERROR)
        approved_in = {draft.iteration for draft in run.drafts if draft.approved}
        approved_in = {run.passes} if approved_in and run.spec.agreement else approved_in
        for number in range(1, run.passes + 1):
            self._passes[number]["runs"] += 1
            self._passes[number]["approved"] += number in approved_in

    def _grades(self, texts: list[str], trace: Trace, path: Path) -> dict[str, bool]:
        if not (grader := self._grader):
            return {}
        context = self._cells.of(path) if "context" in grader.takes.wanted else None
        if context is None and "context" in grader.takes.required:
            raise ValueError(
                f"The grader takes context, but no batch has a row for {path}, and a trace holds "
                "none. Name the batch's output with --batch, or grade by prompt or metadata."
            )
        return sync.finish(grader.grades(texts, trace, context, str(path)))

    def _compare(self, first: bool, final: bool, approved: bool) -> None:
        self._graded.update(
            runs=1,
            first_drafts_right=first,
            answers_right=final,
            fixed=final and not first,
            broken=first and not final,
            approvals=approved,
            wrong_approvals=approved and not final,
        )

    def to_dict(self) -> Json:
        replies, unreadable = self._verdicts["replies"], self._verdicts["unreadable"]
        checks, criteria = map(self._judges.failures, ("check", "criterion"))
        runs, graded = self._reasons.total(), {name: int(n) for name, n in self._graded.items()}
        return {
            "runs": runs,
            "skipped": self.skipped,
            "stop_reasons": dict(self._reasons.most_common()),
            "passes": [{"pass": number, **counts} for number, counts in self._passes.items()],
            "parse_errors": {
                "critic_replies": replies,
                "unreadable": unreadable,
                "rate": unreadable / replies if replies else None,
            },
            "checks": checks,
            "criteria": criteria,
            "reviewed": self._judges.reviewed,
            "overruled": self._judges.overruled(),
            "usage": {role: vars(usage) for role, usage in self._roles.items()},
            "models": {model: vars(usage) for model, usage in self._models.items()},
            "escalation": self._escalation.to_dict(),
            "agreement": self._splits.to_dict(),
            "smaller_caps": [
                {
                    "max_iterations": cap,
                    "saved": vars(saved),
                    "approvals_lost": self._lost[cap]["approvals"],
                    "right_answers_lost": self._lost[cap]["right"] if self._grader else None,
                }
                for cap, saved in self._saved.items()
            ],
            "graded": graded | {"per_fix": self._price()} if graded else None,
            "lead": lead(graded["fixed"], graded["broken"], graded["runs"]) if graded else None,
            "shares": self._shares(checks, criteria),
        }

    def _shares(self, checks: list[Json], criteria: list[Json]) -> Json:
        graded, total = self._graded, sum(self._roles.values(), Usage())
        runs, right = graded["runs"], graded["first_drafts_right"]
        by_grader = {
            "first_drafts_right": runs,
            "answers_right": runs,
            "fixed": runs - right,
            "broken": right,
            "wrong_approvals": graded["approvals"],
        }
        ended = self._reasons.total()
        return {
            "stop_reasons": {name: share(n, ended) for name, n in self._reasons.most_common()},
            "passes": {str(n): share(c["approved"], c["runs"]) for n, c in self._passes.items()},
            "checks": {c["name"]: share(c["failed"], c["ran"]) for c in checks},
            "criteria": {c["name"]: share(c["failed"], c["ran"]) for c in criteria},
            "graded": {
                name: share(int(graded[name]), int(of)) for name, of in by_grader.items() if of
            },
            "tokens": [usage.tokens / (total.tokens or 1) for usage in self._roles.values()],
            "models": [usage.tokens / (total.tokens or 1) for usage in self._models.values()],
            "calls_saved": [saved.calls / (total.calls or 1) for saved in self._saved.values()],
        }

    def _price(self) -> Json | None:
        """Of one fix. There is none if reflection broke more answers than it fixed."""
        fixed, extra = self._graded["fixed"], self._extra
        if not fixed or self._graded["broken"] > fixed:
            return None
        cost = extra.cost and extra.cost / fixed
        return {"calls": extra.calls / fixed, "tokens": extra.tokens / fixed, "cost": cost}


def _earlier_stops(trace: Trace) -> Iterator[_Stop]:
    """For each pass after which the run went on. With that cap, it would have stopped there."""
    spent = Usage()
    run = unbegun(trace.spec)
    for step in trace.steps:
        if isinstance(step.effect, CallModel) and (step.is_early or step.effect.known):
            spent += Usage.of(step.effect.known.reply) if step.effect.known else Usage()
        else:
            spent += step.usage
        if step.set_aside:
            continue
        if step.draft:
            earlier = run.drafts if step.writes else run.drafts[:-1]
            run = evolve(run, drafts=(*earlier, step.draft))
        ends_pass = any(move.trigger in ("judged", "unreadable") for move in step.transitions)
        if ends_pass and step.transitions[-1].dest in _GOING_ON:
            yield _Stop(run.drafts[kept(run)], spent)
