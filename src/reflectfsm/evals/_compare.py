"""`compare`: an agent against its own first drafts, blind resampling and other agents."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from .._agent.agent import Agent, engine_of
from .._agent.engine import Engine
from .._apps.batch.progress import ProgressFile
from .._machine.values import Budget
from .._runners.job import Job
from .._runners.ops import Plan
from .._runners.pacing.pace import MAX_WAIT
from .._runners.pacing.scheduler import Scheduler
from .._support.files import StrPath
from .._support.threads import is_async
from .._support.types import Json
from .._text.messages import task_text
from .._trace.recall import recall
from .._trace.result import Result
from .._user.cells import Context, as_text, column, fill_placeholders, placeholders_in
from ._cases import Case, Cases, progress_bar, read_cases, reflecting, require_fit, work_through
from ._comparison import OWN_ARMS, Answer, Comparison, LeftOut, Trial, comparison
from ._expected import Expected
from ._grader import Grader, GraderError
from ._one_shot import one_shot
from ._trials import Results, Trials
from ._withheld import is_withheld


def compare(
    agent: Agent,
    cases: Cases,
    grader: Callable[..., Any] | None = None,
    against: Mapping[str, Agent] | None = None,
    *,
    template: str | None = None,
    expected: str | None = None,
    folder: StrPath | None = None,
    concurrency: int = 8,
    budget: Budget | None = None,
    max_wait: float = MAX_WAIT,
    progress: bool | None = None,
) -> Comparison:
    """Answer each case once (`one_shot`), by asking again (`resample`), and by the agent.

    `cases` are what `Agent.batch` takes, or a file, whose rows `template` makes prompts. `grader`
    says whether a text is right, or else each case's `expected` answer does: in a file, "{column}".
    With neither, approvals are counted and no lead is claimed. `folder` keeps the runs.
    """
    scheduler = Scheduler(concurrency, 0, budget, max_wait)
    listed = read_cases(cases, template)
    return Comparing(agent, listed, grader, against or {}, expected, folder, scheduler).run(
        progress
    )


@dataclass
class Comparing:
    """Any mistake in it is raised as it is made, before a call."""

    agent: Agent
    cases: list[Case]
    grader: Callable[..., Any] | None
    against: Mapping[str, Agent]
    expected: str | None
    folder: StrPath | None
    scheduler: Scheduler
    _outcomes: dict[int, Trial | LeftOut] = field(default_factory=dict, init=False)
    _unfinished: dict[int, Results] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        engines = _arms(self.agent, self.against)
        self._grader = self.grader and Grader(self.grader)
        self._matcher = Expected(engines["agent"], "".join(placeholders_in(self.expected or "")))
        self._answers = [self._expected_of(case) for case in self.cases]
        self.is_graded = bool(self.grader) or any(self._answers)
        for name in engines.keys() - {"resample"}:
            require_fit(engines[name], self.cases)
        if any(self._answers):
            self._require_answers(engines["agent"])
        self._trials = Trials(engines, self.scheduler, Path(self.folder) if self.folder else None)

    def _expected_of(self, case: Case) -> str:
        if self.expected is None:
            return as_text(case.options.pop("expected", None)).strip()
        row, names = case.options.get("context") or {}, placeholders_in(self.expected)
        row = row if isinstance(row, Context) else Context({column(n): row[n] for n in row})
        if not names or any(name not in row for name in names):
            known = ", ".join(f"{{{name}}}" for name in row)
            raise ValueError(f"--expected {self.expected!r} names no column. There are {known}.")
        return fill_placeholders(self.expected, row, is_template=True).strip()

    def _require_answers(self, engine: Engine) -> None:
        if self.grader:
            raise ValueError(
                "A grader and expected answers would both say what is right. Keep one."
            )
        for case, answer in zip(self.cases, self._answers, strict=True):
            if not answer:
                raise ValueError(
                    f"There is no expected answer in {case.name}. Each case needs one."
                )
            if schema := engine.begin(case.prompt, case.options).recorder.run.spec.output_schema:
                self._matcher.as_json(answer, schema)

    def rehearse(self) -> Iterator[tuple[str, list[Job]]]:
        """For each case, the runs that are still to do."""
        for case in self.cases:
            jobs = (self._trials.last_known(arm, case) for arm in self._trials.engines)
            if due := [job for job in jobs if job.recorder.run.effect]:
                yield case.options.get("metadata", {}).get("id", case.name), due

    def run(self, progress: bool | None) -> Comparison:
        trials, indexes = self._trials, range(len(self.cases))
        waits = any(map(Engine.async_parts, trials.engines.values())) or is_async(self.grader)
        with ExitStack() as stack:
            if self.folder:
                Path(self.folder).mkdir(parents=True, exist_ok=True)
                stack.enter_context(closing(ProgressFile(Path(self.folder, ".lock"))))
            bar = stack.enter_context(progress_bar(len(self.cases), progress))

            def plan(index: int) -> Plan[None]:
                self._outcomes[index] = yield from self._outcome(index)
                bar.update(index not in self._unfinished)

            work_through(self.scheduler, plan, indexes, waits)
            for runs in trials.retries():
                unfinished = self._unfinished.items()
                due = [i for i, arms in unfinished if runs & {r.run_id for r in arms.values()}]
                work_through(self.scheduler, plan, due, waits)
        outcomes = [self._outcomes[index] for index in indexes]
        names = ["one_shot", *sorted(trials.engines, key=lambda name: name != "resample")]
        return comparison(
            names, outcomes, self.is_graded, trials.stopped if self._unfinished else ""
        )

    def _outcome(self, index: int) -> Plan[Trial | LeftOut]:
        case, results = self.cases[index], self._unfinished.pop(index, {})
        if not (yield from self._trials.run(case, results)):
            self._unfinished[index] = results
            arm, last = list(results.items())[-1]
            why = f"{arm}: {last.error or 'The total budget is spent.'}"
            is_refused = getattr(last.error, "kind", "") in ("bad_request", "context")
            return LeftOut(case.name, why, is_refused=is_refused)
        ours = results["agent"]
        draft, usage, seconds = one_shot(ours.trace, ours.drafts)
        error = "" if ours.drafts else str(ours.error)
        answers = {"one_shot": Answer(draft.text, draft.approved, error, usage, seconds)}
        answers |= {
            name: _answer(results[name]) for name in ("resample", *results) if name in results
        }
        right, fixed = {name: answer.approved for name, answer in answers.items()}, False
        if self.is_graded:
            texts = {name: answer.text for name, answer in answers.items()}
            try:
                grades = yield from self._grades(index, [draft.raw, *texts.values()], ours)
            except GraderError as error:
                return LeftOut(case.name, str(error), texts)
            right = {name: grades[a.text] and not a.is_withheld for name, a in answers.items()}
            fixed = right["one_shot"] and not grades[draft.raw]
        prompt = task_text(ours.trace.spec.prompt)
        return Trial(case.name, case.identity, prompt, answers, right, fixed)

    def _grades(self, index: int, texts: list[str], ours: Result[Any]) -> Plan[Json]:
        case, grades = self.cases[index], {"": False}
        context = case.options.get("context")
        if self._grader:
            return (yield from self._grader.grades(texts, ours.trace, context, case.name))
        for text in (text for text in texts if text not in grades):
            grades[text] = yield from self._matcher.is_met(
                text, self._answers[index], ours.trace, context
            )
        return grades


def _arms(agent: Agent, against: Mapping[str, Agent]) -> dict[str, Engine]:
    engine = reflecting(agent, "compare")
    if not (isinstance(against, Mapping) and all(isinstance(a, Agent) for a in against.values())):
        raise TypeError('against takes a dict from name to Agent, as in {"larger": other}.')
    for name in against.keys() & {*OWN_ARMS, "baseline"}:
        raise ValueError(f"{name!r} is an arm already. Give that agent another name.")
    assert engine.reflection is not None
    others = {name: engine_of(other) for name, other in against.items()}
    if engine.agreement:  # which is asking again already
        return {"agent": engine} | others
    resample = replace(engine, reflection=replace(engine.reflection, rewrite="resample"))
    return {"agent": engine, "resample": resample} | others


def _answer(result: Result[Any]) -> Answer:
    seconds = sum(step.seconds for step in result.trace.steps)
    approved = result.status == "completed" and (result.approved or not result.trace.spec.reflect)
    error, withheld = (
        str(result.error or ""),
        is_withheld(recall(result.trace), result.trace.outcome),
    )
    return Answer(result.text, approved, error, result.usage, seconds, withheld)
