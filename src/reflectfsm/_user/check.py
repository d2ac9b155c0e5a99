"""Calls a check, and turns what it returns or raises into an event."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any

from .._machine.events import Asked, Checked, NotUnderstood
from .._machine.spec import CheckSpec, Given, Unsupported
from .._machine.strategy import Unreadable
from .._machine.values import Fault, Finding, Usage, checked_usage, require_fraction
from .._support.errors import Misuse
from .._support.keywords import require_text
from .._support.text import clipped, describe_error, redacted
from .._support.types import native
from .demands import Demand
from .parameters import Parameters, name_of, unwrapped

_REJECTIONS = (ValueError, AssertionError)
"""The exceptions with which any check can reject a draft."""

Catch = type[Exception] | tuple[type[Exception], ...]

# The check parameters that the machine supplies, with the machine's name for each.
_GIVEN: dict[str, Given] = {
    "prompt": "prompt",
    "original": "original",
    "sources": "sources",
    "_evidence": "evidence",
}


@dataclass(frozen=True)
class CheckResult:
    """A check's detailed answer, for when `True` or `False` is not enough.

    Args:
        passed: Whether the draft passes the check.
        feedback: What is wrong with a draft that fails. The drafter gets it for the rewrite.
        evidence: What the check observed, such as test output. The critic gets it.
        score: A number from 0 to 1 that ranks drafts which pass equally many checks.
        usage: What the check spent. It counts toward the run's usage and budget.
    """

    passed: bool
    _: KW_ONLY
    feedback: str = ""
    evidence: str = ""
    score: float | None = None
    usage: Usage | None = None

    def __post_init__(self) -> None:
        vars(self).update(
            passed=native(self.passed), score=native(self.score), usage=checked_usage(self.usage)
        )
        if not isinstance(self.passed, bool):
            raise TypeError(f"CheckResult.passed must be True or False, not {self.passed!r}.")
        if not (isinstance(self.feedback, str) and isinstance(self.evidence, str)):
            raise TypeError("CheckResult's feedback and evidence must be text. Wrap them in str().")
        require_fraction("CheckResult.score", self.score)


class Check:
    """A check function with options. Calling a `Check` calls its function.

    Args:
        fn: A function of the draft's text. It returns `True` or `False`, a list of reasons or
            `Finding`s (empty for a pass), or a `CheckResult`. It may also take `context`,
            `output`, `prompt`, `original` and `sources`. If it is a `Check`, its options are
            the defaults.
        gate: Whether to skip the later checks when this one fails.
        catch: The exception classes that mean that the draft failed, with the exception's type
            and message as the reason. `ValueError` and `AssertionError` always fail the draft,
            with only their message as the reason. Any other exception ends the run.
        name: The check's name in traces and reports. The default is the function's name.
        rule: A description of what the check requires. It is added to the drafter's prompt
            from the first request on.
        by_sentence: Whether it can judge the start of a text, so that
            `stream(by_sentence=True)` may run it after each sentence.
    """

    def __init__(
        self,
        fn: Callable[..., Any],
        *,
        gate: bool = False,
        catch: Catch = (),
        name: str | None = None,
        rule: str | None = None,
        by_sentence: bool = False,
    ) -> None:
        require_text(name=name, rule=rule)
        if not callable(fn):
            raise TypeError(
                f"A check is a function of the draft's text, not {fn!r}. "
                "For a rule in words, use criteria=."
            )
        kinds = catch if isinstance(catch, tuple) else (catch,)
        if not all(isinstance(kind, type) and issubclass(kind, Exception) for kind in kinds):
            raise TypeError(f"catch= takes an exception class, or a tuple of them, not {catch!r}.")
        inner = fn if isinstance(fn, Check) else None
        always = inner.catch if inner else _REJECTIONS
        self.fn: Callable[..., Any] = inner.fn if inner else fn
        self.name: str = name or (inner.name if inner else name_of(fn))
        self.gate: bool = bool(gate or (inner and inner.gate))
        self.by_sentence: bool = bool(by_sentence or (inner and inner.by_sentence))
        self.catch: tuple[type[Exception], ...] = (*always, *kinds)
        if rule is None:
            rule = inner.rule if inner else ""
        self.rule: str = rule
        self.digest: str = inner.digest if inner else ""
        self.unsupported: Unsupported = inner.unsupported if inner else None
        self.guards_calls: bool = inner.guards_calls if inner else False
        self.load: Callable[[], Any] | None = inner.load if inner else None
        self.llm: Any = inner.llm if inner else None
        """The model that it asks, `True` for the critic's, or `None` if it asks none."""
        self.demand: Demand | None = inner.demand if inner else None
        """What a built-in check demands of a text, if that can be stated as data."""
        self._parameters = Parameters(
            self.fn,
            f"The check {self.name}",
            leading=("text",),
            extras=("context", "output", "_evidence", "_reply", "_is_call"),
            if_required=("prompt", "original", "sources"),
        )

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.fn(*args, **kwargs)

    def __repr__(self) -> str:
        return f"Check({self.name})"


def spec_of(check: Check) -> CheckSpec:
    """Return what the machine needs to know about a check."""
    takes = tuple(_GIVEN[name] for name in check._parameters.wanted if name in _GIVEN)
    asks_model = check.llm is not None
    return CheckSpec(
        check.name,
        check.gate,
        check.rule,
        takes,
        check.digest,
        check.unsupported,
        asks_model,
        check.guards_calls,
        by_sentence=check.by_sentence,
    )


def bind(check: Check, text: str, **offered: Any) -> Callable[[], Any]:
    """Return the check's call, with those of the `offered` arguments that it takes."""
    return check._parameters.bind(text, **offered, _evidence=offered.get("evidence"))


def takes_output(check: Check) -> bool:
    """Return whether the check has an `output` parameter."""
    return "output" in check._parameters.wanted


def needs_output(check: Check) -> bool:
    """Return whether the check has an `output` parameter without a default."""
    return "output" in check._parameters.required


def read(check: Check, value: object, error: Exception | None) -> Checked | Asked | NotUnderstood:
    """Turn what a check returned or raised into an event. Raise if it is not a pass or a fail."""
    if isinstance(error, Unreadable):
        return NotUnderstood(str(error))
    if error is not None:
        if isinstance(error, Misuse) or not isinstance(error, check.catch):
            raise error
        message = redacted(str(error)).strip()
        if message and not isinstance(error, _REJECTIONS):
            # Such a message, as from a database, was not written as advice. Its type says so, and
            # a rewrite shows the draft whenever the feedback names an exception.
            message = f"{type(error).__name__}: {message}"
        return _checked([message or _default_reason(check)])
    if isinstance(value, Checked | Asked):  # It comes from a built-in check.
        return value
    value = native(value)
    if isinstance(value, bool):
        return _checked([] if value else [_default_reason(check)])
    if isinstance(value, CheckResult):
        faults = []
        if not value.passed:
            faults.append(value.feedback if value.feedback.strip() else _default_reason(check))
        return _checked(faults, evidence=value.evidence, score=value.score, usage=value.usage)
    items = [value] if isinstance(value, Finding) else value
    if isinstance(items, list) and all(map(_is_fault, items)):
        return _checked(items)
    raise _Ambiguous(
        f"The check {check.name} returned {clipped(repr(value), 80)}, which could mean a pass or "
        "a failure. Return True or False, a list of reasons or Findings (empty for a pass), "
        "or a CheckResult."
    )


def _is_fault(item: object) -> bool:
    return isinstance(item, Finding) or (isinstance(item, str) and bool(item.strip()))


def _checked(faults: Iterable[str | Finding], **more: Any) -> Checked:
    findings = [item if isinstance(item, Finding) else Finding(str(item)) for item in faults]
    reasons = tuple(dict.fromkeys(finding.reason for finding in findings))
    any_located = any(finding.quote or finding.span or finding.path for finding in findings)
    return Checked(reasons, findings=tuple(findings) if any_located else (), **more)


class _Ambiguous(TypeError):
    """A check returned something that could mean either a pass or a failure."""


def fault(check: Check, error: Exception, advice: str = "") -> Fault:
    """Return the fault that ends a run whose check is broken. `advice` replaces the usual fix."""
    if isinstance(error, _Ambiguous):
        return Fault("check", redacted(str(error)), "bad_return")
    if isinstance(error, Misuse):
        return Fault("check", f"The check {check.name} has a mistake: {redacted(str(error))}")
    advice = advice or "Fix it, or make that a reason for a rewrite with Check(fn, catch=...)."
    return Fault("check", f"The check {check.name} raised {describe_error(error)}. {advice}")


def _default_reason(check: Check) -> str:
    """Return the reason for a failure that gives none: the check's docstring, or its name."""
    fn = unwrapped(check.fn)
    doc = None if inspect.isbuiltin(fn) else inspect.getdoc(fn)
    return doc or f"Failed check: {check.name}"
