"""Sums up many traces, one at a time, to tell whether reflection pays."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from .._core.outcome import kept
from .._core.run import Run, State
from .._core.signals import Checked, RunCheck
from .._core.step import start, step
from .._core.values import Json, Usage
from .._support.errors import TraceError
from .._support.text import described
from .._support.threads import call
from .._trace.recorder import fold
from .._trace.trace import Trace
from .._user.check import Parameters

Grade = Callable[[str], bool]
_GOING_ON = (State.IMPROVE, State.EVALUATE)


class Report:
    def __init__(self, grader: Callable[..., Any] | None = None) -> None:
        self._grader = grader and Parameters(
            grader, "The grader", ("text",), ("prompt", "metadata")
        )
        self.skipped: list[str] = []
        self._reasons: Counter[str] = Counter()
        self._passes: defaultdict[int, Counter[str]] = defaultdict(Counter)
        self._checks: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._verdicts: Counter[str] = Counter()
        self._roles = {"drafter": Usage(), "critic": Usage()}
        self._saved: defaultdict[int, Usage] = defaultdict(Usage)
        self._lost: defaultdict[int, Counter[str]] = defaultdict(Counter)
        self._graded: Counter[str] = Counter()
        self._extra = Usage()

    def add(self, path: Path) -> None:
        """Take in one file. A bad one is noted in `skipped`; a failing grader raises."""
        try:
            trace = Trace.load(path)
            run = fold(trace)
        except TraceError as error:
            self.skipped.append(str(error) if str(path) in str(error) else f"{path}: {error}")
            return
        self._reasons[trace.outcome.stop_reason if trace.outcome else "interrupted"] += 1
        self._tally(trace, run)
        if trace.outcome and run.drafts:
            grade = self._grade_for(trace, path)
            self._try_smaller_caps(trace, run, grade)
            if grade:
                self._compare_with_first(trace, run, grade)

    def _tally(self, trace: Trace, run: Run) -> None:
        for made in trace.calls:
            self._roles[made.role] += made.usage
            self._verdicts["replies"] += made.role == "critic" and made.reply is not None
        self._verdicts["unreadable"] += trace.states.count(State.PARSE_ERROR)
        approved_in = {draft.iteration for draft in run.drafts if draft.approved}
        for number in range(1, run.passes + 1):
            self._passes[number].update(runs=1, approved=int(number in approved_in))
        for done in trace.standing:
            if isinstance(done.effect, RunCheck) and isinstance(done.event, Checked):
                name = trace.spec.checks[done.effect.index].name
                self._checks[name].update(ran=1, failed=int(bool(done.event.reasons)))

    def _try_smaller_caps(self, trace: Trace, run: Run, grade: Grade | None) -> None:
        """A run with a smaller cap is a prefix of this one, so its events are all on record."""
        went_on = [m.iteration for m in trace.transitions if m.dest in _GOING_ON]
        for cap in range(1, max(went_on, default=0) + 1):
            least = min(run.spec.min_iterations, cap)
            short, effect = start(replace(run.spec, min_iterations=least, max_iterations=cap))
            for done in trace.standing:
                if effect is not None:
                    short, effect = step(short, done.event)
            self._saved[cap] += run.usage - short.usage
            self._lost[cap]["approvals"] += run.any_approved - short.any_approved
            if grade:
                self._lost[cap]["right"] += grade(_answer(run)) - grade(_answer(short))

    def _compare_with_first(self, trace: Trace, run: Run, grade: Grade) -> None:
        first, final = grade(run.drafts[0].text), grade(_answer(run))
        self._graded.update(
            runs=1,
            first_drafts_right=first,
            answers_right=final,
            fixed=final and not first,
            broken=first and not final,
            approvals=run.any_approved,
            wrong_approvals=run.any_approved and not final,
        )
        reflecting = bool(trace.opening)
        for done in trace.steps:
            if reflecting and (made := done.call(trace.run_id)):
                self._extra += made.usage
            reflecting = reflecting or (bool(done.transitions) and not done.set_aside)

    def _grade_for(self, trace: Trace, path: Path) -> Grade | None:
        if not (grader := self._grader):
            return None

        @cache
        def grade(text: str) -> bool:
            try:
                value = call(grader.bind(text, prompt=trace.prompt, metadata=trace.metadata))
            except Exception as error:
                raise ValueError(f"The grader raised {described(error)} on {path}.") from error
            if not isinstance(value, bool):
                raise ValueError(f"The grader returned {value!r:.80} on {path}. Return a bool.")
            return value

        return grade

    def to_dict(self) -> Json:
        replies, unreadable = self._verdicts["replies"], self._verdicts["unreadable"]
        checks = sorted(self._checks.items(), key=lambda item: -item[1]["failed"])
        return {
            "runs": self._reasons.total(),
            "skipped": self.skipped,
            "stop_reasons": dict(self._reasons.most_common()),
            "passes": [{"pass": number, **counts} for number, counts in self._passes.items()],
            "parse_errors": {
                "critic_replies": replies,
                "unreadable": unreadable,
                "rate": unreadable / replies if replies else None,
            },
            "checks": [{"name": name, **counts} for name, counts in checks],
            "usage": {role: vars(usage) for role, usage in self._roles.items()},
            "smaller_caps": [
                {
                    "max_iterations": cap,
                    "saved": vars(saved),
                    "approvals_lost": self._lost[cap]["approvals"],
                    "right_answers_lost": self._lost[cap]["right"] if self._grader else None,
                }
                for cap, saved in self._saved.items()
            ],
            "graded": self._grades() if self._graded else None,
        }

    def _grades(self) -> Json:
        fixed, extra = self._graded["fixed"], self._extra
        per_fix = fixed and {
            "calls": extra.calls / fixed,
            "tokens": extra.tokens / fixed,
            "cost": extra.cost and extra.cost / fixed,
        }
        return {**{name: int(n) for name, n in self._graded.items()}, "per_fix": per_fix or None}


def _answer(run: Run) -> str:
    return run.drafts[kept(run) or 0].text
