"""Tries the examples and then the generated drafts, and reports the smallest draft that fails."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from importlib.util import find_spec
from typing import Any, NoReturn

from ..._agent.agent import Agent, engine_of
from ..._agent.options import Prompt
from ..._agent.replaying import finish_now
from ..._agent.spellings import Reflection
from ..._support.errors import Misuse
from ..._support.keywords import require
from ..._support.plain import dumps, plain
from ..._support.text import clipped
from ..._support.types import Json
from ..._user.check import Check
from ..._user.demands import Forbidden, Length, Required
from ..._user.sources import Sources
from ..._user.tool import Tool
from .._scripted import ScriptedModel
from .functions import Function
from .rules import Answers, Mistake, Rules, judge_call, quoted
from .tool_checks import judges_of
from .vocabulary import demands_of, fitted, words_of

_RANDOM_DRAFTS = 200
_MAX_MUTATED_EXAMPLES = 8
_MAX_SHRINKING_TRIES = 600


def verify_checks(
    agent: Agent | Reflection,
    *,
    good: Sequence[Any] = (),
    bad: Sequence[Any] = (),
    context: Any = None,
    sources: Sources | None = None,
    output_type: Any = None,
    prompt: Prompt = "A task.",
    original: str | None = None,
) -> None:
    """Test an agent's checks and fixes on your examples, and on generated drafts.

    After the fixes, each good example must pass every check, and each bad one must fail one. On
    any draft, no function may crash, hang, return an illegal value or answer differently a second
    time, and no fix may make the draft fail a check that it passed. A function that runs a program
    or a model is given only the examples. The drafts are seeded. It needs the extra "testing".

    On a generated draft, any fix may take the text below a minimum length. A built-in fix may also
    cross a maximum length, or drop the text around an answer, as `fixes.code_block` does.

    Your checks of a tool's calls, and its function `needs_approval`, are tried on arguments from
    the tool's schema. The tool is never called. A guard that is listed after a built-in check with
    `gate=True` is skipped. No blank draft is tried, since a run rejects one before any fix or check
    sees it.

    Args:
        agent: An `Agent`, or anything that `Agent(reflection=...)` accepts.
        good: Answers that must pass. With typed output, they may be values as well as texts.
            Without one, a generated draft has to show that your checks can be passed.
        bad: Answers that must fail.
        context: The value for the functions that take `context`.
        sources: The sources, as for `Agent.invoke`.
        output_type: The type of a structured answer. The default is the agent's.
        prompt: The prompt, for the checks that read it.
        original: The text that is being edited, for checks such as `changes`. By default each
            draft counts as unchanged.

    Raises:
        AssertionError: A rule is broken. The message has the function's name, what to change, and
            the smallest draft that shows it.
    """
    __tracebackhide__ = True  # pytest then shows the user's test, and not this function
    if find_spec("hypothesis") is None:
        raise Misuse('verify_checks needs Hypothesis. Run: pip install "reflectfsm[testing]"')
    if not isinstance(agent, Agent):
        agent = Agent(llm=ScriptedModel([]), reflection=agent)
    options = {"context": context, "sources": sources, "output_type": output_type}
    engine = engine_of(agent)
    job = replace(engine, reflection=engine.config).begin(prompt, options | {"draft": original})
    rules = Rules(job)
    judges = {tool: judges_of(tool, job.performer) for tool in engine.tools.values()}
    if not (rules.checks or rules.fixes or any(judges.values())):
        raise Misuse("The agent has no checks, fixes or output type, so there is nothing to test.")
    schema = job.recorder.run.spec.output_schema
    good_drafts = _as_drafts("good", good, is_typed=schema is not None)
    bad_drafts = _as_drafts("bad", bad, is_typed=schema is not None)
    finish_now(job.performer.load(), is_async=False)

    search = _Search(rules)
    try:
        for draft in good_drafts:
            search.try_example(draft, is_good=True)
        for draft in bad_drafts:
            search.try_example(draft, is_good=False)
        examples = [*good_drafts[:_MAX_MUTATED_EXAMPLES], *bad_drafts[:_MAX_MUTATED_EXAMPLES]]
        for draft in _generated_drafts(rules, examples, context, schema):
            search.try_generated(draft)
        if not good_drafts:
            search.require_a_pass(is_typed=schema is not None)
        for tool, functions in judges.items():
            if functions:
                _try_calls(tool, functions, context)
    except _Failure as failure:
        raise AssertionError(str(failure)) from failure.__cause__


class _Failure(Exception):
    """The message for the user. Its cause is what the user's function raised, if anything."""


def _as_drafts(name: str, examples: Sequence[Any], *, is_typed: bool) -> list[str]:
    require(name, examples, isinstance(examples, list | tuple), f'a list, as in {name}=["..."]')
    drafts = []
    for example in examples:
        if isinstance(example, str):
            drafts.append(example)
        elif not is_typed:
            raise Misuse(f"{name}= has {example!r:.80}, which is no text. Pass output_type= too.")
        elif hasattr(example, "model_dump_json"):
            drafts.append(example.model_dump_json(by_alias=True, exclude_unset=True))
        else:
            drafts.append(dumps(plain(example)))
    return drafts


def _generated_drafts(
    rules: Rules, examples: list[str], context: Any, schema: Json | None
) -> Iterator[str]:
    """Yield the drafts that are always tried, and then those that Hypothesis draws."""
    import hypothesis

    from . import texts, values

    functions = [*rules.checks, *rules.fixes]
    words = words_of(functions, context)
    demands = demands_of(functions)
    for start in ("", texts.PLAIN, *examples[:1], *words):
        yield fitted(start, demands, longest=False)
    for start in ("", *examples):
        yield fitted(start, demands, longest=True)
    yield from texts.usual_texts(examples, words)
    yield from values.changed_examples(examples)

    strategy = texts.random_texts(examples, words)
    patterns = [p for d in demands if not isinstance(d, Length) for p in d.patterns]
    if patterns:
        strategy |= hypothesis.strategies.one_of([*map(values.matches_of, patterns)])
    if schema is not None:
        strategy = values.random_values(schema, texts.random_texts([], words))
    yield from _draw(strategy)


def _draw(strategy: Any) -> list[str]:
    """Return the texts that Hypothesis draws from a strategy. They are the same every time."""
    import hypothesis

    drawn: list[str] = []

    # Hypothesis only draws. It could not shrink the usual drafts, and it would report a check that
    # answers by chance as a flaky test, so `_Search` runs and shrinks all drafts alike.
    @hypothesis.seed(0)
    @hypothesis.settings(
        max_examples=_RANDOM_DRAFTS,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
        database=None,
        deadline=None,
    )
    @hypothesis.given(strategy)
    def collect(draft: str) -> None:
        drawn.append(draft)

    collect()
    return drawn


def _try_calls(tool: Tool, judges: list[Function], context: Any) -> None:
    """Raise `_Failure` if one of a tool's judges breaks a rule on arguments from its schema."""
    from . import texts, values

    strings = texts.random_texts([], words_of(judges, context))
    drawn = _draw(values.random_values(tool.schema["function"]["parameters"], strings))
    for arguments in sorted(dict.fromkeys(drawn), key=len):
        try:
            judge_call(judges, arguments)
        except Mistake as mistake:
            raise _Failure(
                f"{mistake.problem}\nSmallest call: {tool.name}({clipped(arguments, 300)})"
            ) from mistake.cause


class _Search:
    """Tries drafts, and remembers which checks they have passed together."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._tried: set[str] = set()
        self._passed_together: set[frozenset[Function]] = set()

    def try_example(self, draft: str, *, is_good: bool) -> None:
        """Raise `_Failure` if one of the user's examples breaks a rule or is misjudged."""
        if not draft.strip():
            if is_good:
                raise _Failure("A good example is blank, and a run rejects that. Remove it.")
            return
        try:
            versions, answers = self._rules.judge(draft, is_example=True)
            if is_good:
                self._rules.require_harmless_fixes(versions, answers, is_good=True)
        except Mistake as mistake:
            self._report(draft, mistake)
        failed = [check for check, answer in answers.items() if answer.reasons]
        shown = f"Example: {quoted(draft)}"
        if versions[-1] != draft:
            shown += f"\nAfter the fixes: {quoted(versions[-1])}"
        if is_good and failed:
            raise _Failure(
                f"A good example fails {failed[0]}, which says: "
                f"{clipped(answers[failed[0]].reasons[0], 300)}\n"
                "If the example is right, correct the check, or pass the context= and sources= "
                f"that it needs. If no text can pass all of the checks, remove one.\n{shown}"
            )
        if not is_good and not failed:
            names = ", ".join(check.rule.name for check in answers) or "there is none"
            raise _Failure(
                f"A bad example passes every check ({names}). Correct the check that should "
                f"reject it, or add one.\n{shown}"
            )

    def try_generated(self, draft: str) -> None:
        """Raise `_Failure` if a generated draft breaks a rule."""
        if draft in self._tried or not draft.strip():  # No fix or check ever gets a blank draft.
            return
        self._tried.add(draft)
        try:
            answers = self._judge(draft)
        except Mistake as mistake:
            self._report(draft, mistake)
        passed = (check for check, answer in answers.items() if not answer.reasons)
        self._passed_together.add(frozenset(passed))

    def require_a_pass(self, *, is_typed: bool) -> None:
        """Raise `_Failure` if no draft has passed all of the checks that one should be able to."""
        if any(fix.is_expensive for fix in self._rules.fixes):
            return
        conflict = []
        for check in self._rules.checks:
            assert isinstance(check.rule, Check)
            if check.is_expensive and check.rule.gate:
                break
            if not check.is_expensive and _should_be_passed(check, is_typed):
                conflict.append(check)
        if self._have_passed(conflict):
            return
        for check in reversed(conflict.copy()):
            others = [other for other in conflict if other is not check]
            if not self._have_passed(others):
                conflict = others
        names = " and ".join(map(str, conflict))
        if len(conflict) == 1:
            problem = f"passes {names}. If it can never pass, correct it"
        else:
            problem = f"passes {names} together. If they contradict each other, change one"
        raise _Failure(
            f"None of {len(self._tried)} generated drafts {problem}. "
            "Otherwise, give an answer that passes as good=[...]."
        )

    def _have_passed(self, checks: Iterable[Function]) -> bool:
        return any(passed.issuperset(checks) for passed in self._passed_together)

    def _judge(self, draft: str) -> Answers:
        versions, answers = self._rules.judge(draft, is_example=False)
        self._rules.require_harmless_fixes(versions, answers)
        return answers

    def _report(self, draft: str, mistake: Mistake) -> NoReturn:
        if mistake.kind != "slow" and not mistake.function.is_expensive:
            draft, mistake = self._shrink(draft, mistake)
        message = f"{mistake.problem}\nSmallest draft: {quoted(draft)}"
        raise _Failure(message) from mistake.cause

    def _shrink(self, draft: str, mistake: Mistake) -> tuple[str, Mistake]:
        """Remove ever smaller parts of a draft, as long as it shows the same mistake."""
        tries = 0
        size = len(draft) // 2
        while size and tries < _MAX_SHRINKING_TRIES:
            length_before = len(draft)
            start = 0
            while start < len(draft) and tries < _MAX_SHRINKING_TRIES:
                tries += 1
                smaller = draft[:start] + draft[start + size :]
                found = self._mistake_in(smaller) if smaller.strip() else None
                if found and (found.function, found.kind) == (mistake.function, mistake.kind):
                    draft = smaller
                    mistake = found
                elif found and found.kind == "slow":
                    return draft, mistake
                else:
                    start += size if size > 8 else 1
            if size > 1 or len(draft) == length_before:
                size = size // 2 if size > 8 else size - 1
        return draft, mistake

    def _mistake_in(self, draft: str) -> Mistake | None:
        try:
            self._judge(draft)
        except Mistake as mistake:
            return mistake
        return None


def _should_be_passed(check: Function, is_typed: bool) -> bool:
    """Return whether it is suspicious that no generated draft passes this check.

    A built-in check can be passed by itself. Drafts are built to meet the demands for terms and
    length, so only those can show that built-in checks contradict each other.
    """
    assert isinstance(check.rule, Check)
    if not check.is_built_in:
        return True
    if is_typed:
        return check.effect.index == 0  # Unless a value is valid, no other check has been tested.
    demand = check.rule.demand
    if isinstance(demand, Required | Forbidden):
        return not demand.patterns
    return demand is not None
