"""What a call returns, made from a finished run and its trace."""

from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, Generic, TypeVar, overload

from .._machine.outcome import Shown, final_drafts
from .._machine.run import Draft, Run, Status
from .._machine.states import StopReason
from .._machine.values import Fault, Finding, Link, Usage
from .._strategies.choice import may_show
from .._support.errors import ModelError, ReflectionError, TraceError
from .._support.files import StrPath
from .._support.plain import plain
from .._support.types import Json
from .._text.diffs import unified_diff
from .._user.output_type import OutputType
from .outputs import ReflectionOutput
from .recall import recall
from .trace import Trace

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


@dataclass(frozen=True, kw_only=True)
class Result(Generic[T_co]):
    """The kept draft, whether it was approved, and why the run stopped."""

    text: str
    """The kept draft, or `""` when the status is `failed`."""
    output: T_co | None
    approved: bool
    status: Status
    stop_reason: StopReason
    feedback: str
    """Why the kept draft is not approved, or `""`."""
    iterations: int
    usage: Usage
    run_id: str
    error: ReflectionError | None = field(compare=False)
    drafts: list[Draft] = field(repr=False)
    reflections: list[ReflectionOutput] = field(repr=False)
    trace: Trace = field(repr=False)
    findings: list[Finding] = field(default_factory=list, repr=False)
    """The faults of the kept draft, with their places. Only a person approves one with any."""
    support: list[Link] = field(default_factory=list, repr=False)
    """With `checks.supported()`: each claim of the kept draft, and the words that support it."""
    votes: Json = field(default_factory=dict, repr=False)
    """With `Agreement`: from answer to count, the leader first. Or from each field to that."""
    reply: str | None = field(default=None, repr=False)
    """What a user may be shown: the kept draft, the config's `otherwise`, or nothing."""
    reviewed_by: str | None = field(default=None, repr=False)
    """Who decided, if that was a person."""

    def __post_init__(self) -> None:
        if self.error:
            self.error.result = self

    def diff(self) -> str:
        """A unified diff from the first draft, as it came, to the kept one."""
        return unified_diff(self.drafts[0].raw, self.text) if self.drafts else ""

    def raise_for_status(self) -> None:
        """Raise a `ReflectionError` unless the status is `completed`."""
        if self.status == "completed":
            return
        error = self.error or ReflectionError(
            f"The run ended on {self.stop_reason} without an approved draft. {self.feedback}"
        )
        error.result = self
        raise error

    def to_dict(self) -> Json:
        error = self.error and str(self.error)
        return dict(plain({**vars(self), "error": error, "trace": self.trace.to_dict()}))

    def __str__(self) -> str:
        return self.reply or ""


def result_of(
    run: Run, trace: Trace, output_type: OutputType | None, cause: Exception | None = None
) -> Result[Any]:
    ended = trace.outcome
    assert ended is not None and ended.stop_reason is not None
    drafts = final_drafts(run, ended)
    draft = Draft("") if ended.kept is None else drafts[ended.kept]
    output, error = None, _error(ended.fault, trace) if ended.fault else None
    if output_type:
        try:
            output = output_type.output_of(draft)
        except Exception as unfit:  # in a resumed or replayed run, it was validated long ago
            message = "The kept draft no longer fits output_type, so output is None. See its text."
            error, cause = ReflectionError(message), unfit
    if error:
        error.__cause__ = cause
    replies: dict[Shown, str | None] = {"otherwise": run.spec.otherwise, "nothing": None}
    return Result(
        reply=replies.get(ended.shown or may_show(run, ended), draft.text),
        text=draft.text,
        output=output,
        approved=draft.approved,
        status=ended.status,
        stop_reason=ended.stop_reason,
        feedback=ended.feedback,
        iterations=run.passes,
        usage=run.usage,
        run_id=trace.run_id,
        error=error,
        drafts=drafts,
        reflections=_reflections(run, trace),
        trace=trace,
        findings=list(draft.findings),
        support=list(draft.support),
        votes=plain(ended.votes),
        reviewed_by=run.spec.review.by if run.spec.review else None,
    )


def _error(fault: Fault, trace: Trace) -> ReflectionError:
    if fault.source != "model":
        return ReflectionError(fault.message)
    model = repr(trace.steps[-1].model)  # the core, which finds unusable replies, knows no names
    named = not trace.steps[-1].attempts or model in fault.message or fault.kind == "no_model"
    message = fault.message if named else f"Model {model}: {fault.message}"
    return ModelError(message, kind=fault.kind, retry_after=fault.retry_after)


def _reflections(run: Run, trace: Trace) -> list[ReflectionOutput]:
    times = {m.iteration: s.at for s in reversed(trace.standing) for m in s.transitions}
    reflections = []
    for draft in run.drafts:
        if (verdict := draft.verdict) is None or draft.repeat:
            continue
        reflection = ReflectionOutput(
            verdict.reflection,
            trace.agent,
            1.0 if verdict.confidence is None else verdict.confidence,
            list(verdict.insights),
            list(verdict.improvements),
            {
                "iteration": draft.iteration,
                "satisfactory": verdict.satisfactory,
                "score": verdict.score,
                "confidence_stated": verdict.confidence is not None,
            },
        )
        reflection.timestamp = trace.started + timedelta(seconds=times.get(draft.iteration or 0, 0))
        reflections.append(reflection)
    return reflections


@overload
def replay(trace: Trace | StrPath, output_type: type[T], *, context: Any = None) -> Result[T]: ...
@overload
def replay(trace: Trace | StrPath, output_type: None = None) -> Result[None]: ...
def replay(trace: Trace | StrPath, output_type: Any = None, *, context: Any = None) -> Result[Any]:
    """The recorded run's result again, with no model and none of your checks or tools.

    It is read from the record, and nothing is decided again. Raises `TraceError` if the judgements
    there are not about the texts there. `context` is for the validators of `output_type`.
    """
    trace = trace if isinstance(trace, Trace) else Trace.load(trace)
    run = recall(trace)
    if trace.outcome is None or trace.outcome.stop_reason is None:
        raise TraceError(
            f"This run was interrupted in {run.state}, so it has no result. Go on with "
            "agent.resume(path), or look at it with `reflectfsm trace show`."
        )
    if output_type is None:
        return result_of(run, trace, None)
    if trace.spec.output_schema is None:
        raise TraceError("This run had no output_type. Replay it without one.")
    return result_of(run, trace, OutputType(output_type, context))
