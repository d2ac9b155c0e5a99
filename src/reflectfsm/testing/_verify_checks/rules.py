"""The rules that the user's fixes and checks must keep on every draft."""

from dataclasses import dataclass
from itertools import pairwise

from ..._agent.replaying import is_same_answer
from ..._machine.effects import CheckCall
from ..._machine.events import Checked, Event, Failed, Fixed
from ..._runners.job import Job
from ..._support.text import clipped
from ..._user.check import Check, takes_output
from ..._user.demands import Length
from ..._user.parameters import unwrapped
from ..._user.typed import InvalidValue
from ...fixes import _extract_code, _extract_json
from .functions import MAX_SECONDS, Function, checks_of, fixes_of
from .monitor import TooSlow

Answers = dict[Function, Checked]
"""The answer of each check that has run on a draft."""


@dataclass
class Mistake(Exception):
    """A broken rule.

    Attributes:
        function: The fix or the check that broke it.
        kind: Which rule it is. A smaller draft counts only if it shows the same kind of mistake.
        problem: What happened, and what to change.
        cause: The exception that the function raised, if any.
    """

    function: Function
    kind: str
    problem: str
    cause: Exception | None = None


def quoted(text: str) -> str:
    """Return a text as a Python literal of limited length."""
    if len(text) <= 300:
        return repr(text)
    return f"{text[:200]!r} ... {text[-80:]!r} ({len(text):,} characters)"


class Rules:
    """Takes drafts through an agent's fixes and checks, and raises the first `Mistake`."""

    def __init__(self, job: Job) -> None:
        self.fixes = fixes_of(job)
        self.checks = checks_of(job)
        self._output_type = job.performer.output_type

    def judge(self, draft: str, *, is_example: bool) -> tuple[list[str], Answers]:
        """Return the draft before and after each fix, and the checks' answers about the last."""
        versions = [draft]
        for fix in self.fixes:
            if fix.is_expensive and not is_example:
                return versions, {}  # The checks may rely on what this fix does.
            versions.append(self._fixed(fix, versions[-1], is_example))
        answers: Answers = {}
        for check in self.checks:
            assert isinstance(check.rule, Check)
            if is_example or not check.is_expensive:
                answers[check] = self._checked(check, versions[-1], is_example)
            if check.rule.gate and (check not in answers or answers[check].reasons):
                break
        return versions, answers

    def require_harmless_fixes(
        self, versions: list[str], answers: Answers, *, is_good: bool = False
    ) -> None:
        """Raise if the draft fails a check that it passed before one of the fixes."""
        changes = list(zip(self.fixes, pairwise(versions), strict=False))
        for check, answer in answers.items():
            if not answer.reasons:
                continue
            harmful = (
                (fix, before, after)
                for fix, (before, after) in reversed(changes)
                if before != after and self._passes(check, before)
            )
            change = next(harmful, None)
            if change is None:
                continue
            fix, before, after = change
            if is_good or not _may_break(fix, check, is_shorter=len(after) < len(before)):
                raise Mistake(
                    fix,
                    f"breaks {check}",
                    f"The fix {fix.rule.name} makes a draft fail {check}, which it passed. It "
                    f"turns {quoted(before)} into {quoted(after)}, and the check says: "
                    f"{clipped(answer.reasons[0], 200)}\n"
                    "Change the fix so that it keeps what the check needs, or change the check.",
                )

    def _passes(self, check: Function, unfixed: str) -> bool:
        """Return whether a check passes a text that no run shows it, so a crash is no mistake."""
        earlier = self.checks[: self.checks.index(check)]
        gates = [other for other in earlier if isinstance(other.rule, Check) and other.rule.gate]
        for function in (*gates, check):
            try:
                event = function.call(unfixed, is_example=function.is_expensive)
            except TooSlow:
                return False
            if not isinstance(event, Checked) or event.reasons:
                return False
        return True

    def _fixed(self, fix: Function, text: str, is_example: bool) -> str:
        event = _answer(fix, text, is_example)
        assert isinstance(event, Fixed)
        if not event.text.strip():
            raise Mistake(
                fix,
                "blank",
                f"The fix {fix.rule.name} leaves no text, which ends a run with an error. "
                "Return the draft unchanged if nothing would be left of it.",
            )
        if len(event.text) > len(text) and not fix.is_expensive:
            _require_no_growth(fix, event.text, is_example)
        return event.text

    def _checked(self, check: Function, text: str, is_example: bool) -> Checked:
        before = self._output_shown_to(check, text)
        event = _answer(check, text, is_example)
        assert isinstance(event, Checked)
        if self._output_shown_to(check, text) != before:
            assert self._output_type is not None
            self._output_type.forget(text)
            raise Mistake(
                check,
                "mutates",
                f"The check {check.rule.name} changes the output that it is given, so the caller "
                "gets a value that differs from the checked text. Have it work on a copy.",
            )
        for finding in event.findings:
            if finding.span and not finding.path and finding.span[1] > len(text):
                raise Mistake(
                    check,
                    "span",
                    f"The check {check.rule.name} reports the span {finding.span} in a text of "
                    f"{len(text)} characters. Give offsets into the text that the check is given.",
                )
        return event

    def _output_shown_to(self, check: Function, text: str) -> str | None:
        assert isinstance(check.rule, Check)
        if self._output_type is None or not takes_output(check.rule):
            return None
        try:
            return repr(self._output_type.parse(text))
        except InvalidValue:
            return None


def judge_call(judges: list[Function], arguments: str) -> None:
    """Give a call's arguments to a tool's judges as a run would, and raise the first `Mistake`."""
    is_refused = False
    for judge in judges:
        assert isinstance(judge.rule, Check) and isinstance(judge.effect, CheckCall)
        if is_refused and judge.effect.kind == "approval":
            return
        may_fail = True
        if not judge.is_expensive:
            answer = _answer(judge, arguments, is_example=False)
            may_fail = isinstance(answer, Checked) and bool(answer.reasons)
        if may_fail and judge.rule.gate:
            return
        is_refused = is_refused or may_fail


def _answer(function: Function, text: str, is_example: bool) -> Event:
    """Return a function's answer, which must be legal, and the same when it is asked again."""
    first = _legal_answer(function, text, is_example)
    if function.is_expensive:
        return first
    second = _legal_answer(function, text, is_example)
    if not is_same_answer(first, second):
        raise Mistake(
            function,
            "unsteady",
            f"Called twice on the same text, {function} first {_describe(first)} and then "
            f"{_describe(second)}. Make it depend only on its arguments, and not on chance, the "
            "time or what earlier calls have left behind.",
        )
    return first


def _legal_answer(function: Function, text: str, is_example: bool) -> Event:
    function.performer.cause = None
    try:
        event = function.call(text, is_example=is_example)
    except TooSlow:
        raise Mistake(
            function,
            "slow",
            f"After {MAX_SECONDS} seconds on one draft, {function} was stopped. Look for a loop "
            "that never ends, or a pattern with a repetition inside a repetition, such as (a+)+.",
        ) from None
    if isinstance(event, Failed):
        cause = function.performer.cause
        has_timed_out = cause is not None and isinstance(cause.__context__, TimeoutError)
        kind = "slow" if has_timed_out else f"fails {type(cause).__name__}"
        raise Mistake(function, kind, event.fault.message, cause)
    return event


def _describe(event: Event) -> str:
    if isinstance(event, Fixed):
        return f"returned {quoted(event.text)}"
    assert isinstance(event, Checked)
    verdict = f"failed it with {quoted(' '.join(event.reasons))}" if event.reasons else "passed it"
    return verdict if event.score is None else f"{verdict} (score {event.score})"


def _require_no_growth(fix: Function, fixed: str, is_example: bool) -> None:
    """Raise if a fix adds to a text every time, since a repaired draft is fixed again."""
    texts = [fixed]
    for _ in range(2):
        event = _legal_answer(fix, texts[-1], is_example)
        assert isinstance(event, Fixed)
        if len(event.text.strip()) <= len(texts[-1].strip()):
            return
        texts.append(event.text)
    raise Mistake(
        fix,
        "grows",
        f"The fix {fix.rule.name} adds to a text each time that it runs: {quoted(texts[0])} "
        f"becomes {quoted(texts[1])}. A draft goes through the fixes again after each repair, so "
        "have the fix leave a text alone that it has already fixed.",
    )


def _may_break(fix: Function, check: Function, *, is_shorter: bool) -> bool:
    """Return whether it is in the nature of a fix that some draft fails this check after it."""
    if unwrapped(fix.rule.fn) in (_extract_code, _extract_json):
        return True  # What passed the check was the text around the answer.
    assert isinstance(check.rule, Check)
    demand = check.rule.demand
    if isinstance(demand, Length):
        # Any replacement can take a draft over a limit, and any removal under a minimum.
        return fix.is_built_in or (is_shorter and demand.at_least is not None)
    # `changes` counts every replacement, and `sourced` cannot know a value that the user supplies.
    return fix.is_built_in and check.is_built_in and demand is None
