"""Checks: how one is called, and how its answer is read."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any

from .._machine.events import Checked
from .._machine.spec import CheckSpec, Given, Unsupported
from .._machine.values import Fault, Finding, Usage, checked_usage, require_fraction
from .._support.errors import Misuse
from .._support.keywords import require_text
from .._support.text import clipped, describe_error, redacted
from .._support.types import native
from .parameters import Parameters, name_of, unwrapped

Catch = type[Exception] | tuple[type[Exception], ...]

_GIVEN: dict[str, Given] = {
    "prompt": "prompt",
    "original": "original",
    "sources": "sources",
    "_evidence": "evidence",
}


@dataclass(frozen=True)
class CheckResult:
    """A check's answer in full: `feedback` for the rewrite, and `evidence` for the critic.

    `score`, 0 to 1, ranks drafts that pass equally many checks. `usage` is what the check spent,
    and counts toward the run's usage and budget.
    """

    passed: bool
    _: KW_ONLY
    feedback: str = ""
    evidence: str = ""
    score: float | None = None
    usage: Usage | None = None

    def __post_init__(self) -> None:
        passed, score = native(self.passed), native(self.score)
        vars(self).update(passed=passed, score=score, usage=checked_usage(self.usage))
        if not isinstance(self.passed, bool):
            raise TypeError(f"CheckResult.passed must be True or False, not {self.passed!r}.")
        if not (isinstance(self.feedback, str) and isinstance(self.evidence, str)):
            raise TypeError("CheckResult's feedback and evidence must be text. Wrap them in str().")
        require_fraction("CheckResult.score", self.score)


class Check:
    """A check with options.

    When a `gate` fails, the later checks are skipped. Exceptions in `catch` are reasons, as
    `ValueError` and `AssertionError` always are. `name` is what traces and reports call it.
    `rule` is told to the drafter from the first request on.
    """

    def __init__(
        self,
        fn: Callable[..., Any],
        *,
        gate: bool = False,
        catch: Catch = (),
        name: str | None = None,
        rule: str | None = None,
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
        always = inner.catch if inner else (ValueError, AssertionError)
        self.fn: Callable[..., Any] = inner.fn if inner else fn
        self.name: str = name or (inner.name if inner else name_of(fn))
        self.gate: bool = bool(gate or (inner and inner.gate))
        self.catch: tuple[type[Exception], ...] = (*always, *kinds)
        self.rule: str = (inner.rule if inner else "") if rule is None else rule
        self.digest: str = inner.digest if inner else ""
        self.unsupported: Unsupported = inner.unsupported if inner else None
        self.load: Callable[[], Any] | None = inner.load if inner else None
        extras = ("context", "output", "_evidence"), ("prompt", "original", "sources")
        self._takes = Parameters(self.fn, f"The check {self.name}", ("text",), *extras)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.fn(*args, **kwargs)

    def __repr__(self) -> str:
        return f"Check({self.name})"


def spec_of(check: Check) -> CheckSpec:
    takes = tuple(_GIVEN[name] for name in check._takes.wanted if name in _GIVEN)
    return CheckSpec(check.name, check.gate, check.rule, takes, check.digest, check.unsupported)


def bind(check: Check, text: str, **offered: Any) -> Callable[[], Any]:
    return check._takes.bind(text, **offered, _evidence=offered.get("evidence"))


def takes_output(check: Check) -> bool:
    return "output" in check._takes.wanted


def needs_output(check: Check) -> bool:
    return "output" in check._takes.required


def read(check: Check, value: object, error: Exception | None) -> Checked:
    """What the check returned or raised, as an event. Raises if its meaning is in doubt."""
    if error is not None:
        if isinstance(error, Misuse) or not isinstance(error, check.catch):
            raise error
        return _checked([redacted(str(error)).strip() or _purpose(check)])
    if isinstance(value, Checked):  # from a check that reads another's answer
        return value
    if isinstance(value := native(value), bool):
        return _checked([] if value else [_purpose(check)])
    if isinstance(value, CheckResult):
        faults = (
            [] if value.passed else [value.feedback if value.feedback.strip() else _purpose(check)]
        )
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
    any_placed = any(finding.quote or finding.span or finding.path for finding in findings)
    return Checked(reasons, findings=tuple(findings) if any_placed else (), **more)


class _Ambiguous(TypeError):
    pass


def fault(check: Check, error: Exception) -> Fault:
    if isinstance(error, _Ambiguous):
        return Fault("check", redacted(str(error)))
    if isinstance(error, Misuse):
        return Fault("check", f"The check {check.name} has a mistake: {redacted(str(error))}")
    return Fault(
        "check",
        f"The check {check.name} raised {describe_error(error)}. Mend it, or make that a reason for a "
        "rewrite with Check(fn, catch=...).",
    )


def _purpose(check: Check) -> str:
    fn = unwrapped(check.fn)
    return (None if inspect.isbuiltin(fn) else inspect.getdoc(fn)) or f"Failed check: {check.name}"
