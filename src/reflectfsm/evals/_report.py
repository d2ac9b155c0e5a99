"""Sums up many traces, one file at a time, to tell whether reflection pays."""

from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .. import Trace, TraceError, Usage
from .._apps.batch.row_finder import RowFinder
from .._kit import final_drafts, recall, run_plan
from .._support.types import Json, evolve
from ..machine import CallModel, CheckCall, Draft, Outcome, Replied, Run, RunCheck, State
from ._agreement import AgreementStats
from ._escalation import EscalationStats
from ._grader import Grader
from ._judges import JudgeStats
from ._one_shot import one_shot
from ._smaller_caps import earlier_stops
from ._statistics import lead, share
from ._withheld import is_withheld
from ._wrong_approvals import WrongApprovals, task_key


class Report:
    """Running totals over traces. Call `add` for each file, and then `to_dict`.

    Args:
        grader: A function that says whether an answer is right, if there is one.
        rows: Finds the batch's row for a trace, which is the grader's `context`.

    Attributes:
        skipped: A message for each file that could not be read.
        superseded: How many runs were left out because their batch has replaced them.
    """

    def __init__(
        self, grader: Callable[..., Any] | None = None, rows: RowFinder | None = None
    ) -> None:
        self._grader = None if grader is None else Grader(grader)
        self._rows = rows or RowFinder()
        self.skipped: list[str] = []
        self.superseded = 0

        self._stop_reasons: Counter[str] = Counter()
        self._passes: defaultdict[int, Counter[str]] = defaultdict(Counter)
        self._critic_replies = 0
        self._unreadable_replies = 0
        self._usage_by_role = defaultdict(Usage, drafter=Usage(), critic=Usage())
        self._usage_by_model: defaultdict[str, Usage] = defaultdict(Usage)
        self._saved_by_cap: defaultdict[int, Usage] = defaultdict(Usage)
        self._approvals_lost_by_cap: Counter[int] = Counter()
        self._right_answers_lost_by_cap: Counter[int] = Counter()
        self._grades: Counter[str] = Counter()
        self._usage_after_first_draft = Usage()
        self._judges = JudgeStats()
        self._escalation = EscalationStats()
        self._agreement = AgreementStats()
        self._wrong_approvals = WrongApprovals()

    def add(self, path: Path) -> None:
        """Count one trace file. A bad file is noted in `skipped`, and a failing grader raises."""
        if self._rows.is_superseded(path):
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
        if trace.spec.review or trace.spec.is_recheck:  # Neither is an answer by the model.
            return

        outcome = trace.outcome
        if outcome:
            run = evolve(run, drafts=tuple(final_drafts(run, outcome)))
        stop_reason = outcome.stop_reason if outcome else None
        self._stop_reasons[stop_reason or "interrupted"] += 1
        self._judges.add(run)
        self._escalation.add(trace)
        self._count_calls(trace)
        self._count_passes(run)
        if outcome and not outcome.handed_over:
            self._count_answer(trace, run, outcome, path)

    def _count_calls(self, trace: Trace) -> None:
        for step in trace.steps:
            effect = step.effect
            if isinstance(effect, CallModel):
                role = "checks" if effect.role == "check" else effect.role
                self._usage_by_role[role] += step.usage
                if step.judges and isinstance(step.event, Replied):
                    self._critic_replies += 1
            elif step.usage != Usage():
                role = "checks" if isinstance(effect, RunCheck | CheckCall) else "critic"
                self._usage_by_role[role] += step.usage
        self._unreadable_replies += trace.states.count(State.PARSE_ERROR)
        for model, usage in trace.usage_by_model.items():
            self._usage_by_model[model] += usage

    def _count_passes(self, run: Run) -> None:
        approving_passes = {draft.iteration for draft in run.drafts if draft.approved}
        if approving_passes and run.spec.agreement:  # The last vote approves an earlier draft.
            approving_passes = {run.passes}
        for number in range(1, run.passes + 1):
            self._passes[number]["runs"] += 1
            self._passes[number]["approved"] += number in approving_passes

    def _count_answer(self, trace: Trace, run: Run, outcome: Outcome, path: Path) -> None:
        """Compare the run's answer with its first draft, and with what smaller caps would give."""
        kept = Draft("") if outcome.kept is None else run.drafts[outcome.kept]
        first = one_shot(trace, run.drafts)
        stops = list(earlier_stops(trace))
        for stop in stops:
            self._saved_by_cap[stop.max_iterations] += run.usage - stop.spent
            self._approvals_lost_by_cap[stop.max_iterations] += kept.approved - stop.kept.approved
        if self._grader is None:
            self._agreement.add(run, is_approved=kept.approved, is_right=None)
            return

        texts = [first.draft.text, kept.text, *(stop.kept.text for stop in stops)]
        context = self._context_for(self._grader, path)
        grades = run_plan(self._grader.grade(texts, trace, context, str(path)))
        first_is_right = grades[first.draft.text]
        is_right = grades[kept.text] and not is_withheld(run, outcome)
        self._agreement.add(run, is_approved=kept.approved, is_right=is_right)
        self._wrong_approvals.add(task_key(trace), is_approved=kept.approved, is_right=is_right)
        for stop in stops:
            would_be_right = grades[stop.kept.text] and not stop.is_withheld
            self._right_answers_lost_by_cap[stop.max_iterations] += is_right - would_be_right
        self._usage_after_first_draft += run.usage - first.usage
        self._grades.update(
            runs=1,
            first_drafts_right=int(first_is_right),
            answers_right=int(is_right),
            fixed=int(is_right and not first_is_right),
            broken=int(first_is_right and not is_right),
            replied=int(bool(kept.text) and not is_withheld(run, outcome)),
            approvals=int(kept.approved),
            wrong_approvals=int(kept.approved and not is_right),
        )

    def _context_for(self, grader: Grader, path: Path) -> Any:
        """Return the batch's row for a trace, if the grader takes `context`."""
        context = self._rows.of(path) if "context" in grader.parameters.wanted else None
        if context is None and "context" in grader.parameters.required:
            raise ValueError(
                f"The grader takes context, but no batch has a row for {path}, and a trace holds "
                "none. Name the batch's output with --batch, or grade by prompt or metadata."
            )
        return context

    def to_dict(self) -> Json:
        """Return the figures of all the traces that were added."""
        replies = self._critic_replies
        checks = self._judges.failures("check")
        criteria = self._judges.failures("criterion")
        grades = self._grades
        return {
            "runs": self._stop_reasons.total(),
            "skipped": self.skipped,
            "stop_reasons": dict(self._stop_reasons.most_common()),
            "passes": [{"pass": number, **counts} for number, counts in self._passes.items()],
            "parse_errors": {
                "critic_replies": replies,
                "unreadable": self._unreadable_replies,
                "rate": self._unreadable_replies / replies if replies else None,
            },
            "checks": checks,
            "criteria": criteria,
            "reviewed": self._judges.reviewed,
            "overruled": self._judges.overruled(),
            "usage": {role: vars(usage) for role, usage in self._usage_by_role.items()},
            "models": {model: vars(usage) for model, usage in self._usage_by_model.items()},
            "escalation": self._escalation.to_dict(),
            "agreement": self._agreement.to_dict(),
            "smaller_caps": [self._cap_figures(cap) for cap in self._saved_by_cap],
            "graded": {**grades, "per_fix": self._price_per_fix()} if grades else None,
            "wrong_approvals": self._wrong_approvals.to_dict() if self._grader else None,
            "lead": lead(grades["fixed"], grades["broken"], grades["runs"]) if grades else None,
            "shares": self._shares(checks, criteria),
        }

    def _cap_figures(self, cap: int) -> Json:
        return {
            "max_iterations": cap,
            "saved": vars(self._saved_by_cap[cap]),
            "approvals_lost": self._approvals_lost_by_cap[cap],
            "right_answers_lost": self._right_answers_lost_by_cap[cap] if self._grader else None,
        }

    def _shares(self, checks: list[Json], criteria: list[Json]) -> Json:
        """Return the counts as proportions, for tables and charts."""
        grades = self._grades
        grade_totals = {
            "first_drafts_right": grades["runs"],
            "answers_right": grades["runs"],
            "fixed": grades["runs"] - grades["first_drafts_right"],
            "broken": grades["first_drafts_right"],
            "wrong_approvals": grades["approvals"],
        }
        runs = self._stop_reasons.total()
        usage = sum(self._usage_by_role.values(), Usage())
        tokens = usage.tokens or 1
        calls = usage.calls or 1
        return {
            "stop_reasons": {name: share(n, runs) for name, n in self._stop_reasons.most_common()},
            "passes": {
                str(number): share(counts["approved"], counts["runs"])
                for number, counts in self._passes.items()
            },
            "checks": {judge["name"]: share(judge["failed"], judge["ran"]) for judge in checks},
            "criteria": {judge["name"]: share(judge["failed"], judge["ran"]) for judge in criteria},
            "graded": {name: share(grades[name], of) for name, of in grade_totals.items() if of},
            "tokens": [spent.tokens / tokens for spent in self._usage_by_role.values()],
            "models": [spent.tokens / tokens for spent in self._usage_by_model.values()],
            "calls_saved": [saved.calls / calls for saved in self._saved_by_cap.values()],
        }

    def _price_per_fix(self) -> Json | None:
        """Return what reflection spent per answer that it fixed, unless it broke more than that."""
        fixed = self._grades["fixed"]
        if not fixed or self._grades["broken"] > fixed:
            return None
        spent = self._usage_after_first_draft
        cost = None if spent.cost is None else spent.cost / fixed
        return {"calls": spent.calls / fixed, "tokens": spent.tokens / fixed, "cost": cost}
