"""The `Result` that a call returns. It is made from a finished run and its trace."""

from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any, Generic, TypeVar, overload

from .._machine.outcome import Shown, final_drafts
from .._machine.run import Draft, Run, Status, is_sound
from .._machine.states import StopReason
from .._machine.values import Fault, Finding, Link, ToolCall, Usage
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
    """The draft that a run kept, whether it was approved, and why the run stopped.

    Attributes:
        text: The best draft, approved or not. It is `""` when the status is `failed`.
        output: The best draft parsed as `output_type`. It is `None` if there is no type, or if
            the draft has not passed every check and no person has accepted it.
        approved: Whether the best draft was approved.
        status: `completed`, `partial` if there is a draft but no approval, `failed` if there is
            no draft, `awaiting_approval` if the run is paused, or `tool_calls` if the caller has
            to run tools.
        stop_reason: Why the run stopped, such as `approved`, `max_iterations` or `budget`.
        feedback: Why the best draft is not approved, or `""`.
        iterations: The number of evaluation passes.
        usage: The calls, tokens and cost of the whole run.
        run_id: The id of the run, which its logs and its trace also carry.
        error: The error that ended the run, if any. `raise_for_status` raises it.
        drafts: Every draft, in order, with its checks and its verdict.
        reflections: The critic's readable verdicts, in order.
        trace: The full record of the run, which can be saved and replayed.
        findings: The faults of the best draft, with their locations. Only a person can approve
            a draft that has any.
        support: With `checks.supported()`, each claim of the best draft and the source text
            that supports it.
        votes: With `Agreement`, the number of votes for each answer, most votes first. If the
            vote is by field, each field has such a tally.
        reply: What an end user may be shown: the best draft, the config's `otherwise`, or
            `None`. `str(result)` returns it.
        draft_output: The best draft parsed as `output_type`, even if it failed a check. It is
            `None` if there is no type or the draft does not fit it.
        reviewed_by: The person who accepted or rejected the draft, if a person did.
        pending: The tool calls that wait for a person's decision. Give that to `resume`.
        path: The file that the trace was written to or read from, if there is one.
    """

    text: str
    output: T_co | None
    approved: bool
    status: Status
    stop_reason: StopReason
    feedback: str
    iterations: int
    usage: Usage
    run_id: str
    error: ReflectionError | None = field(compare=False)
    drafts: list[Draft] = field(repr=False)
    reflections: list[ReflectionOutput] = field(repr=False)
    trace: Trace = field(repr=False)
    findings: list[Finding] = field(default_factory=list, repr=False)
    support: list[Link] = field(default_factory=list, repr=False)
    votes: Json = field(default_factory=dict, repr=False)
    reply: str | None = field(default=None, repr=False)
    draft_output: T_co | None = field(default=None, repr=False)
    reviewed_by: str | None = field(default=None, repr=False)
    pending: list[ToolCall] = field(default_factory=list, repr=False)
    path: Path | None = field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.error:
            self.error.result = self

    def diff(self) -> str:
        """Return a unified diff from the first draft, before any fixes, to the best draft."""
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
        """Return the result, including its trace, as data that can be written as JSON."""
        error = str(self.error) if self.error else None
        return dict(plain({**vars(self), "error": error, "trace": self.trace.to_dict()}))

    def __str__(self) -> str:
        return self.reply or ""


def result_of(
    run: Run,
    trace: Trace,
    output_type: OutputType | None,
    cause: Exception | None = None,
    path: Path | None = None,
) -> Result[Any]:
    """Return the result of a finished run. `cause` is the user's exception behind its fault."""
    ended = trace.outcome
    assert ended is not None and ended.stop_reason is not None
    drafts = final_drafts(run, ended)
    draft = Draft("") if ended.kept is None else drafts[ended.kept]
    output = None
    error = _error(ended.fault, trace) if ended.fault else None
    if output_type:
        try:
            output = output_type.output_of(draft)
        except Exception as invalid:  # The type may have changed since a stored run validated it.
            message = "The best draft no longer fits output_type, so output is None. See its text."
            error = ReflectionError(message)
            cause = invalid
    if error:
        error.__cause__ = cause
    replies: dict[Shown, str | None] = {"otherwise": run.spec.otherwise, "nothing": None}
    is_usable = ended.status == "completed" or is_sound(run.spec, draft)
    return Result(
        reply=replies.get(ended.shown or may_show(run, ended), draft.text),
        text=draft.text,
        output=output if is_usable else None,
        draft_output=output,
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
        pending=list(ended.pending),
        path=path,
    )


def _error(fault: Fault, trace: Trace) -> ReflectionError:
    if fault.source != "model":
        return ReflectionError(fault.message)
    # The core finds unusable replies but knows no model names, so the name is added here.
    model = repr(trace.steps[-1].model)
    named = not trace.steps[-1].attempts or model in fault.message or fault.kind == "no_model"
    message = fault.message if named else f"Model {model}: {fault.message}"
    return ModelError(message, kind=fault.kind, retry_after=fault.retry_after)


def _reflections(run: Run, trace: Trace) -> list[ReflectionOutput]:
    """Return each verdict, with the time of the first transition of its pass."""
    times = {
        move.iteration: step.at for step in reversed(trace.standing) for move in step.transitions
    }
    reflections = []
    for draft in run.drafts:
        verdict = draft.verdict
        if verdict is None or draft.repeat:
            continue
        faults = [finding.reason for finding in verdict.findings if not finding.name]
        reflection = ReflectionOutput(
            verdict.reflection,
            trace.agent,
            1.0 if verdict.confidence is None else verdict.confidence,
            list(verdict.insights),
            list(dict.fromkeys([*verdict.improvements, *faults])),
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
    """Return a recorded run's result again, without calling a model, a check or a tool.

    The result is read from the trace, and nothing is decided again.

    Args:
        trace: A `Trace`, or the path of a trace file.
        output_type: The type to parse the best draft as. Without it, `output` is `None`.
        context: The context to pass to the validators of `output_type`.

    Raises:
        TraceError: The trace cannot be read, contradicts itself or is of an interrupted run, or
            `output_type` is given for a run that had none.
    """
    path = None if isinstance(trace, Trace) else Path(trace).absolute()
    trace = trace if isinstance(trace, Trace) else Trace.load(trace)
    run = recall(trace)
    if trace.outcome is None or trace.outcome.stop_reason is None:
        raise TraceError(
            f"This run was interrupted in {run.state}, so it has no result. Continue it with "
            "agent.resume(path), or look at it with `reflectfsm trace show`."
        )
    if output_type is None:
        return result_of(run, trace, None, path=path)
    if trace.spec.output_schema is None:
        raise TraceError("This run had no output_type. Replay it without one.")
    return result_of(run, trace, OutputType(output_type, context), path=path)
