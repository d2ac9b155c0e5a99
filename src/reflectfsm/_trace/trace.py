"""A trace is a run's settings and its steps. docs/traces.md describes the file format."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Self

from .._machine.effects import AskCritic, CallModel, Effect, RunCheck, RunKey
from .._machine.events import Event, Failed, PassedOver, Replied
from .._machine.outcome import Outcome, can_be_taken_back
from .._machine.run import CallResult, Draft, Round, Transition
from .._machine.spec import Spec
from .._machine.states import State
from .._machine.values import Reply, Request, Role, ToolCall, Usage
from .._support.errors import TraceError
from .._support.files import StrPath, has_content, write_private
from .._support.plain import ByType, plain, restore
from .._support.types import Json, Message, evolve
from . import lines
from .failures import FailedAttempt, Raised
from .legacy import Upgrade, mark_started_calls

FORMAT = "reflectfsm.trace"
VERSION = 4


class LaterFormat(TraceError):
    """A later release wrote the trace."""


@dataclass(frozen=True)
class Call:
    """One model call, as `Trace.calls` lists it and `on_event` receives it.

    Attributes:
        run_id: The id of the run that made the call.
        role: What the model was asked to be, such as `drafter` or `critic`.
        model: The name of the model that answered, or else of the one that was asked last.
        usage: The call's tokens and cost.
        seconds: How long the call took, including retries.
        attempts: The number of requests that were sent, including retries.
        request: What was sent.
        reply: What came back, or `None` if the call failed.
        error: Why the call failed, or `None` if it did not.
    """

    run_id: str
    role: Role
    model: str
    usage: Usage
    seconds: float
    attempts: int
    request: Request
    reply: Reply | None
    error: str | None


@dataclass(frozen=True)
class Step:
    """An effect, the event that answered it, and everything that followed from the event."""

    effect: Annotated[Effect, ByType]
    event: Annotated[Event, ByType]
    transitions: tuple[Transition, ...] = ()
    at: float = 0.0
    """When the step ended, in seconds since the run started."""
    seconds: float = 0.0
    model: str = ""
    attempts: int = 0
    outcome: Outcome | None = None
    """How the run ended. Only the step that reached Done has this."""
    set_aside: bool = False
    """Whether `resume` undid the step, which had ended the run with an error or at the deadline."""
    draft: Draft | None = None
    """The latest draft as this step left it, if it wrote, fixed or judged one."""
    round: Round | None = None
    """The tool round that the step began, or that the critic judged in it."""
    about: str = ""
    """A digest of the text that the step judged."""
    usage: Usage = field(default_factory=Usage)
    charged: int = 0
    """The tokens that were charged to the budget."""
    adapted: tuple[str, ...] = ()
    """The adaptations of the request that the model turned out to need, from this call on."""
    failed_attempts: tuple[FailedAttempt, ...] = ()
    """The attempts at the model call that ended in an error, in order."""
    raised: Raised | None = None
    """The exception from the user's code that failed the step, or that a tool raised."""
    results: tuple[CallResult, ...] = ()
    """The tool calls that got their result in this step, whether they ran or not."""
    number: int = 0
    """Its position in the trace, from 1, which shows a lost line. Earlier releases left it at 0."""
    paid_by: str = ""
    """The fingerprint of the check or the critic function, if it reported `usage`."""

    @property
    def is_early(self) -> bool:
        """Whether the reply arrived before its turn. A later step makes it into a draft."""
        return isinstance(self.event, Replied) and bool(self.event.early)

    @property
    def writes(self) -> bool:
        """Whether the step asked for a new draft, from the drafter or by removing text."""
        if isinstance(self.effect, CallModel):
            return self.effect.role == "drafter" and not self.is_early
        return self.effect.type == "remove"

    @property
    def escalated(self) -> bool:
        """Whether the step called the escalation model."""
        return isinstance(self.effect, CallModel) and self.effect.escalated

    @property
    def passed_over(self) -> tuple[PassedOver, ...]:
        """The models that were asked without success before another one answered."""
        return self.event.passed_over if isinstance(self.event, Replied) and self.model else ()

    @property
    def judges(self) -> bool:
        """Whether the step evaluated a draft with a check, a critic or a key function."""
        if isinstance(self.effect, CallModel):
            return self.effect.role != "drafter" and not self.effect.about_calls
        return isinstance(self.effect, RunCheck | AskCritic | RunKey)

    def call(self, run_id: str) -> Call | None:
        """Return the model call that this step made, or `None` if it made none."""
        if not (isinstance(self.effect, CallModel) and self.usage.calls):
            return None
        reply = None
        error = None
        if isinstance(self.event, Replied):
            reply = self.event.reply
        elif isinstance(self.event, Failed):
            error = self.event.fault.message
        else:
            error = "The time ran out."
        return Call(
            run_id=run_id,
            role=self.effect.role,
            model=self.model,
            usage=self.usage,
            seconds=self.seconds,
            attempts=self.attempts,
            request=self.effect.request,
            reply=reply,
            error=error,
        )


@dataclass(frozen=True, repr=False)
class Trace:
    """The record of one run. It holds prompts and drafts, but never API keys or `context`.

    Attributes:
        spec: The run's prompt and settings.
        agent: The name of the agent.
        started: When the run started, in UTC.
        metadata: The caller's `metadata=`.
        opening: The transitions made before any effect, as when the caller supplied the draft.
        steps: Each effect that was performed, with its event and what followed, in order.
        parent: The `run_id` of the run that this one revises, if any.
        root: The `run_id` of the first run in that chain, if this one has a parent.
    """

    spec: Spec
    agent: str
    started: datetime
    metadata: Json = field(default_factory=dict)
    opening: tuple[Transition, ...] = ()
    steps: tuple[Step, ...] = ()
    parent: str | None = None
    root: str | None = None

    @property
    def run_id(self) -> str:
        """The id of the run."""
        return self.spec.run_id

    @property
    def family(self) -> str:
        """The id that a run shares with all that follow it up. Older traces have no `root`."""
        return self.root or self.parent or self.run_id

    @property
    def prompt(self) -> str | list[Message]:
        """The prompt as `invoke` takes it: text, or else a list of messages."""
        first, *rest = messages = list(self.spec.prompt)
        text = first.get("content")
        simple = not rest and first == {"role": "user", "content": text}
        return text if simple and isinstance(text, str) else messages

    @property
    def standing(self) -> list[Step]:
        """The steps that were not set aside."""
        return [step for step in self.steps if not step.set_aside]

    @property
    def transitions(self) -> list[Transition]:
        """Every change of state, in order, except those of steps that were set aside."""
        return [*self.opening, *(move for step in self.standing for move in step.transitions)]

    @property
    def states(self) -> list[str]:
        """The names of the states entered, in order."""
        return [State.DRAFT.value, *(move.dest.value for move in self.transitions)]

    @property
    def calls(self) -> list[Call]:
        """Every model call, including those that failed or were set aside."""
        return [call for step in self.steps if (call := step.call(self.run_id))]

    @property
    def outcome(self) -> Outcome | None:
        """How the run ended, or `None` if it was interrupted."""
        return self.steps[-1].outcome if self.steps and not self.steps[-1].set_aside else None

    @property
    def usage(self) -> Usage:
        """The total usage of the models, and of checks and critic functions that report theirs."""
        return sum((step.usage for step in self.steps), Usage())

    @property
    def usage_by_model(self) -> dict[str, Usage]:
        """Each model's share of `usage`."""
        shares: dict[str, Usage] = {}
        for step in self.steps:
            if not (step.model and step.usage.calls):
                continue
            own = step.usage
            if step.passed_over and isinstance(step.event, Replied):
                own = Usage.of(step.event.reply)
            others = [(other.model, other.usage) for other in step.passed_over]
            for model, usage in [*others, (step.model, own)]:
                if usage != Usage():
                    shares[model] = shares.get(model, Usage()) + usage
        return shares

    @property
    def pending(self) -> tuple[ToolCall, ...]:
        """The tool calls that wait for a person's decision, if the run is paused."""
        return self.outcome.pending if self.outcome else ()

    @property
    def was_cut_short(self) -> bool:
        """Whether the run ended in a way that `resume` undoes, such as an error or the deadline."""
        return self.outcome is not None and can_be_taken_back(self.outcome, self.steps[-1].event)

    def __repr__(self) -> str:
        return f"<Trace {self.run_id}: {' -> '.join(self.states)}>"

    def header(self) -> Json:
        """Return the first line of the trace file as data: everything except the steps."""
        # The version is set twice: to place it second, and to replace that of a loaded file.
        header = as_data(self, without="steps")
        return {"format": FORMAT, "version": VERSION, **header} | {"version": VERSION}

    def to_dict(self) -> Json:
        """Return the trace as data that can be written as JSON."""
        return {**self.header(), "steps": list(map(as_data, self.steps))}

    def dumps(self) -> str:
        """Return the text of the trace file."""
        return "".join(file_lines(self, lines.Writer()))

    def save(self, path: StrPath) -> None:
        """Write the trace to a file that only its owner can read.

        Args:
            path: The file to write. An existing trace there is replaced.

        Raises:
            TraceError: The file exists and holds something other than a trace.
        """
        if has_content(path):
            with open(path, "rb") as file:
                if FORMAT.encode() not in file.read(200):
                    raise TraceError(f"{path} exists, and is not a trace. Choose another name.")
        write_private(path, self.dumps())

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read a trace file. A last line that was only partly written is left out.

        Args:
            path: A file that `save` or `trace_dir=` wrote, in this release or an earlier one.

        Raises:
            TraceError: The file cannot be read, is damaged, or has a later format.
        """
        try:
            return cls.loads(Path(path).read_bytes())
        except OSError as error:
            raise TraceError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
        except TraceError as error:
            raise type(error)(f"{path}: {error}") from None

    @classmethod
    def loads(cls, text: str | bytes) -> Self:
        """Read a trace from text, as `load` reads it from a file.

        Args:
            text: The content of a trace file, in this format version or an earlier one.
        """
        parsed: list[tuple[int, Any]] = lines.parse_lines(text) or [(1, None)]
        (number, header), *rest = parsed
        version = _version(header)
        is_version_1 = version == 1
        if rest and rest[-1][1] is None:  # The last line was only partly written.
            rest.pop()
        reader = lines.Reader()
        steps = []
        try:
            trace: Self = _restore_record(cls, reader.expand(header))
            upgrade = Upgrade(header["spec"], [data for _, data in rest])
            for index, (number, data) in enumerate(rest):  # noqa: B007 (the error names it)
                complete = upgrade.step(index) if is_version_1 else reader.expand(data)
                if version < 4 and complete.get("round"):
                    mark_started_calls(complete["round"], [later for _, later in rest[index + 1 :]])
                steps.append(_restore_record(Step, complete))
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
            raise TraceError(
                f"Line {number} of the trace is damaged. Restore the file, or cut it off before "
                "that line to keep the steps above it."
            ) from None
        return evolve(trace, steps=tuple(steps))


def _version(header: Any) -> int:
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise TraceError(
            "This is not a reflectfsm trace: its first line is not a trace's header. "
            "Give a file that trace_dir= or result.trace.save() wrote."
        )
    if header.get("version") not in range(1, VERSION + 1):
        raise LaterFormat(
            f"This trace has format version {header.get('version')!r}, and this release reads "
            f"up to version {VERSION}. Upgrade reflectfsm."
        )
    return int(header["version"])


def _restore_record(kind: Any, data: Json) -> Any:
    """Build a record that keeps its line, so that fields unknown to this release are saved too."""
    record = restore(kind, data)
    vars(record)["_stored"] = data
    return record


def as_data(record: Trace | Step, without: str = "") -> Json:
    """Return a record as plain data, with any unknown fields that it was loaded with."""
    fields = {name: v for name, v in vars(record).items() if name not in ("_stored", without)}
    data: Json = lines.with_unknown(plain(fields), vars(record).get("_stored"))
    return data


def file_lines(trace: Trace, writer: lines.Writer) -> Iterator[str]:
    """Return the lines of a trace file: the header, and then one for each step."""
    return map(writer.line, (trace.header(), *map(as_data, trace.steps)))
