"""`compare`: an agent against its own first drafts, against asking again, and against others."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from .. import Agent, Budget, Result, Trace
from .._apps.batch.progress import ProgressFile
from .._kit import (
    MAX_WAIT,
    AgentSettings,
    Context,
    PendingRun,
    Plan,
    Pool,
    as_text,
    column,
    fill_placeholders,
    placeholders_in,
    prepare,
    recall,
    with_settings,
)
from .._support.files import StrPath
from .._support.threads import is_async
from .._text.messages import task_text
from ._cases import Case, Cases, progress_bar, read_cases, require_reflection, validate_cases
from ._comparison import BUILT_IN_VARIANTS, Answer, Comparison, GradedCase, LeftOut, summarize
from ._expected import AnswerMatcher
from ._grader import Grader, GraderError
from ._one_shot import one_shot
from ._variants import ResultsByVariant, VariantRunner
from ._withheld import is_withheld
from ._wrong_approvals import task_key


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
    """Answer each case in several variants, and tell whether the agent does better than the others.

    The variants are `agent`, `one_shot` (the agent's first draft), `resample` (asking again, with
    the same judges and no feedback), and each agent in `against`. With neither a grader nor
    expected answers, approvals are counted and no lead is claimed. With either, each variant also
    gets an upper bound on the share of its approved answers that are wrong. An agent without
    reflection lets every answer through, so every answer of `one_shot` counts as approved.

    Args:
        agent: The agent to measure. It must have `reflection`.
        cases: What `Agent.batch` takes, or the path of a .csv, .tsv, .xlsx or .jsonl file. A dict
            may also hold its case's `expected` answer.
        grader: A function that takes an answer's text and returns whether it is right. It may also
            take `prompt`, `metadata` and `context`, and it may be async.
        against: Other agents to compare with, by name.
        template: For a file, how to make a prompt from a row, as in "Solve: {task}". The default
            is the column `prompt`.
        expected: The right answer, from the columns of a file or from each case's `context`, as
            in "{answer}". It takes the place of a grader.
        folder: Where to keep the runs. Another call with the same folder resumes them, and reuses
            their replies and tool results. Fixes, checks and the grader always run again.
            Tools, and a function that is the model, do not, and the conclusion says so.
        concurrency: How many cases are answered at a time.
        budget: The total for all runs. Once it is spent, the remaining cases are left out.
        max_wait: How many seconds to wait for the end of a provider's outage.
        progress: Whether to show a progress bar. By default it is shown only on a terminal.

    Returns:
        The conclusion and the figures.

    Raises:
        TypeError, ValueError: An argument or a case is wrong. No model has been called.
    """
    pool = Pool(concurrency, 0, budget, max_wait)
    listed = read_cases(cases, template)
    return PreparedComparison(agent, listed, grader, against or {}, expected, folder, pool).run(
        progress
    )


@dataclass
class PreparedComparison:
    """A comparison that is ready to run. Creating it validates it, before any call to a model.

    The fields are the arguments of `compare`. The `pool` holds its concurrency and its budget.
    """

    agent: Agent
    cases: list[Case]
    grader: Callable[..., Any] | None
    against: Mapping[str, Agent]
    expected: str | None
    folder: StrPath | None
    pool: Pool
    # Both are keyed by the index of the case.
    _outcomes: dict[int, GradedCase | LeftOut] = field(default_factory=dict, init=False)
    _unfinished: dict[int, ResultsByVariant] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        variants = _variants(self.agent, self.against)
        self._grader = None if self.grader is None else Grader(self.grader)
        self._matcher = AnswerMatcher(self.agent, "".join(placeholders_in(self.expected or "")))
        self._expected_answers = [self._expected_answer(case) for case in self.cases]
        self.is_graded = bool(self.grader) or any(self._expected_answers)
        for name, agent in variants.items():
            if name != "resample":  # It takes the same cases as the agent.
                validate_cases(agent, self.cases)
        if any(self._expected_answers):
            self._validate_expected_answers()
        self._runner = VariantRunner(
            variants, self.pool, Path(self.folder) if self.folder else None
        )

    def _expected_answer(self, case: Case) -> str:
        """Return the case's expected answer, or "" if it has none."""
        if self.expected is None:
            return as_text(case.options.pop("expected", None)).strip()
        row = case.options.get("context") or {}
        if not isinstance(row, Context):
            row = Context({column(name): row[name] for name in row})
        names = placeholders_in(self.expected)
        if not names or any(name not in row for name in names):
            known = ", ".join(f"{{{name}}}" for name in row)
            raise ValueError(f"--expected {self.expected!r} names no column. There are {known}.")
        return fill_placeholders(self.expected, row, is_template=True).strip()

    def _validate_expected_answers(self) -> None:
        if self.grader:
            raise ValueError(
                "A grader and expected answers would both say what is right. Keep one."
            )
        for case, answer in zip(self.cases, self._expected_answers, strict=True):
            if not answer:
                raise ValueError(
                    f"There is no expected answer in {case.name}. Each case needs one."
                )
            schema = prepare(self.agent, case.prompt, case.options).spec.output_schema
            if schema:
                self._matcher.as_json(answer, schema)  # It raises if the answer cannot fit.

    def rehearse(self) -> Iterator[tuple[str, list[PendingRun]]]:
        """Yield the id of each case that has runs still to do, with those runs."""
        for case in self.cases:
            runs = (self._runner.latest_run(variant, case) for variant in self._runner.agents)
            unfinished = [run for run in runs if run.state.effect]
            if unfinished:
                yield case.options.get("metadata", {}).get("id", case.name), unfinished

    def run(self, progress: bool | None) -> Comparison:
        """Answer and grade every case, and return the comparison."""
        indexes = range(len(self.cases))
        needs_asyncio = self._runner.needs_asyncio or is_async(self.grader)
        with ExitStack() as stack:
            if self.folder:
                Path(self.folder).mkdir(parents=True, exist_ok=True)
                stack.enter_context(closing(ProgressFile(Path(self.folder, ".lock"))))
            bar = stack.enter_context(progress_bar(len(self.cases), progress))

            def work(index: int) -> Plan[Result[Any] | None]:
                interrupted = yield from self._answer_and_grade(index)
                if interrupted is None:
                    bar.update()
                return interrupted  # The pool tries the case again after an outage.

            self.pool.work_through(work, indexes, on_asyncio=needs_asyncio)
        names = ["one_shot", *sorted(self._runner.agents, key=lambda name: name != "resample")]
        outcomes = [self._outcomes[index] for index in indexes]
        stop_message = self.pool.stop_message if self._unfinished else ""
        return summarize(
            names, outcomes, self.is_graded, stop_message, self._runner.not_called_again
        )

    def _answer_and_grade(self, index: int) -> Plan[Result[Any] | None]:
        """Record the outcome of a case. If one of its runs was interrupted, return that result."""
        case = self.cases[index]
        results = self._unfinished.pop(index, {})
        variant = yield from self._runner.run(case, results)
        if variant is None:
            self._outcomes[index] = yield from self._grade_case(index, results)
            return None
        error = results[variant].error
        why = f"{variant}: {error or 'The total budget is spent.'}"
        is_refused = getattr(error, "kind", "") in ("bad_request", "context")
        self._outcomes[index] = _leave_out(case, why, results)._replace(is_refused=is_refused)
        self._unfinished[index] = results
        return results[variant]

    def _grade_case(self, index: int, results: ResultsByVariant) -> Plan[GradedCase | LeftOut]:
        case = self.cases[index]
        result = results["agent"]
        first = one_shot(result.trace, result.drafts)
        first_draft = first.draft
        error = "" if result.drafts else str(result.error)
        answers = {
            "one_shot": Answer(
                first_draft.text, first.is_let_through, error, first.usage, first.seconds
            )
        }
        for name in sorted(results, key=lambda name: name != "resample"):
            answers[name] = _answer_of(results[name])

        # Without a grader, the judges' verdicts take the place of the grades.
        right = {name: answer.approved for name, answer in answers.items()}
        right["one_shot"] = first_draft.approved
        fixed_in_code = False
        if self.is_graded:
            texts = {name: answer.text for name, answer in answers.items()}
            try:
                grades = yield from self._grade(
                    index, [first_draft.raw, *texts.values()], result.trace
                )
            except GraderError as failure:
                return _leave_out(case, str(failure), results)._replace(answers=texts)
            right = {name: grades[a.text] and not a.is_withheld for name, a in answers.items()}
            fixed_in_code = right["one_shot"] and not grades[first_draft.raw]
        prompt = task_text(result.trace.spec.prompt)
        task = task_key(result.trace)
        expected = self._expected_answers[index] or None
        return GradedCase(
            case.label, case.identity, prompt, expected, answers, right, fixed_in_code, task
        )

    def _grade(self, index: int, texts: list[str], trace: Trace) -> Plan[dict[str, bool]]:
        """Return whether each text is a right answer to the case. An empty one never is."""
        case = self.cases[index]
        context = case.options.get("context")
        if self._grader:
            return (yield from self._grader.grade(texts, trace, context, case.name))
        expected = self._expected_answers[index]
        grades = {"": False}
        for text in texts:
            if text not in grades:
                grades[text] = yield from self._matcher.matches(text, expected, trace, context)
        return grades


def _variants(agent: Agent, against: Mapping[str, Agent]) -> dict[str, Agent]:
    """Return the agent of each variant that needs its own runs, which `one_shot` does not."""
    require_reflection(agent, "compare")
    if not (isinstance(against, Mapping) and all(isinstance(a, Agent) for a in against.values())):
        raise TypeError('against takes a dict from name to Agent, as in {"larger": other}.')
    for name in against:
        if name in (*BUILT_IN_VARIANTS, "baseline"):
            raise ValueError(f"{name!r} is a variant already. Give that agent another name.")
    variants = {"agent": agent}
    if not AgentSettings(agent).agreement:  # An Agreement is itself a way of asking again.
        assert agent.reflection is not None
        resampling = replace(agent.reflection, rewrite="resample")
        variants["resample"] = with_settings(agent, reflection=resampling)
    return {**variants, **against}


def _leave_out(case: Case, why: str, results: ResultsByVariant) -> LeftOut:
    """Return the outcome of a case that cannot be graded, with the approvals that it has had."""
    own = results["agent"]
    approved_by = [name for name, result in results.items() if _is_approved(result)]
    if one_shot(own.trace, own.drafts).is_let_through:
        approved_by.append("one_shot")
    return LeftOut(case.label, why, task=task_key(own.trace), approved_by=tuple(approved_by))


def _is_approved(result: Result[Any]) -> bool:
    """Return whether the answer is approved. Without reflection, each completed answer is."""
    return result.status == "completed" and (result.approved or not result.trace.spec.reflect)


def _answer_of(result: Result[Any]) -> Answer:
    trace = result.trace
    return Answer(
        text=result.text,
        approved=_is_approved(result),
        error=str(result.error or ""),
        usage=result.usage,
        seconds=sum(step.seconds for step in trace.steps),
        is_withheld=is_withheld(recall(trace), trace.outcome),
    )
