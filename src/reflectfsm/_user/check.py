"""Checks: how one is called, and how its answer is read."""

import inspect
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

from .._core.signals import Checked
from .._core.values import Fault
from .._support.text import clipped, described, redacted

Catch = type[Exception] | tuple[type[Exception], ...]


@dataclass(frozen=True)
class CheckResult:
    """A check's answer in full: `feedback` for the rewrite, and `evidence` for the critic."""

    passed: bool
    _: KW_ONLY
    feedback: str = ""
    evidence: str = ""

    def __post_init__(self) -> None:
        if not isinstance(self.passed, bool):
            raise TypeError(f"CheckResult.passed must be True or False, not {self.passed!r}.")
        if not (isinstance(self.feedback, str) and isinstance(self.evidence, str)):
            raise TypeError("CheckResult's feedback and evidence must be text. Wrap them in str().")


class Check:
    """A check with options.

    When a `gate` fails, the later checks are skipped. Exceptions in `catch` are reasons, as
    `ValueError` and `AssertionError` always are. `name` is what traces and reports call it.
    """

    def __init__(
        self,
        fn: Callable[..., Any],
        *,
        gate: bool = False,
        catch: Catch = (),
        name: str | None = None,
    ) -> None:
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
        self._takes = Parameters(
            self.fn, f"The check {self.name}", ("text",), ("context", "output")
        )

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.fn(*args, **kwargs)

    def __repr__(self) -> str:
        return f"Check({self.name})"


def bind(check: Check, text: str, **offered: Any) -> Callable[[], Any]:
    return check._takes.bind(text, **offered)


def wants_output(check: Check) -> bool:
    return "output" in check._takes.required


def read(check: Check, value: object, error: Exception | None) -> Checked:
    """What the check returned or raised, as an event. Raises if its meaning is in doubt."""
    if error is not None:
        if not isinstance(error, check.catch):
            raise error
        return Checked((redacted(str(error)).strip() or _purpose(check),))
    if isinstance(value, bool):
        return Checked(() if value else (_purpose(check),))
    if isinstance(value, CheckResult):
        return Checked(() if value.passed else (value.feedback or _purpose(check),), value.evidence)
    if isinstance(value, list) and all(isinstance(item, str) and item.strip() for item in value):
        return Checked(tuple(value))
    raise _Ambiguous(
        f"The check {check.name} returned {clipped(repr(value), 80)}, which could mean a pass or "
        "a failure. Return True or False, a list of reasons (empty for a pass), or a CheckResult."
    )


class _Ambiguous(TypeError):
    pass


def fault(check: Check, error: Exception) -> Fault:
    if isinstance(error, _Ambiguous):
        return Fault("check", redacted(str(error)))
    return Fault(
        "check",
        f"The check {check.name} raised {described(error)}. Mend it, or make that a reason for a "
        "rewrite with Check(fn, catch=...).",
    )


def _purpose(check: Check) -> str:
    fn = _unwrapped(check.fn)
    return (None if inspect.isbuiltin(fn) else inspect.getdoc(fn)) or f"Failed check: {check.name}"


def _unwrapped(fn: Any) -> Any:
    return _unwrapped(fn.func) if isinstance(fn, partial) else fn


def name_of(fn: Any) -> str:
    fn = _unwrapped(fn)
    return str(getattr(fn, "__name__", type(fn).__name__))


class Parameters:
    """Calls a user's function with its leading arguments, and those extras that it names."""

    def __init__(
        self, fn: Callable[..., Any], what: str, leading: tuple[str, ...], extras: tuple[str, ...]
    ) -> None:
        self._fn = fn
        self._count = len(leading)
        self._wanted: list[str] = []
        self.required: list[str] = []
        try:
            signature = inspect.signature(fn)
        except ValueError:  # some builtins have none
            return
        named = signature.parameters
        self._wanted = [name for name in extras if name in named]
        self.required = [name for name in self._wanted if named[name].default is named[name].empty]
        if named and named.keys() <= set(extras) and self._count == 1:
            self._count = 0  # as in `def adds_up(output)`
        try:
            signature.bind(*leading[: self._count], **dict.fromkeys(self._wanted))
        except TypeError as error:
            raise TypeError(
                f"{what} cannot be called: {error}. It must take ({', '.join(leading)}), and may "
                f"also take {' and '.join(extras)}."
            ) from None

    def bind(self, *leading: Any, **offered: Any) -> Callable[[], Any]:
        given = [n for n in self._wanted if offered[n] is not None or n in self.required]
        return partial(self._fn, *leading[: self._count], **{n: offered[n] for n in given})
