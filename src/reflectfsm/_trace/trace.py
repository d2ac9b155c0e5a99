"""A trace is a run's settings and its steps. docs/traces.md describes the file format."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Self

from .._machine.effects import AskCritic, CallModel, Effect, RunCheck, RunKey
from .._machine.events import Event, Failed, PassedOver, Replied
from .._machine.outcome import Outcome, can_be_taken_back
from .._machine.run import Draft, Round, Transition
from .._machine.spec import Spec
from .._machine.states import State
from .._machine.values import Reply, Request, Role, Usage
from .._support.errors import TraceError
from .._support.files import StrPath, has_content, write_private
from .._support.plain import ByType, plain, restore
from .._support.types import Json, Message, evolve
from . import lines
from .legacy import Upgrade

FORMAT, VERSION = "reflectfsm.trace", 3


class LaterFormat(TraceError):
    """A later release wrote the trace."""


@dataclass(frozen=True)
class Call:
    """One model call. `attempts` counts its requests, retries included."""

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
    """An effect, the event that answered it, and all that came of that."""

    effect: Annotated[Effect, ByType]
    event: Annotated[Event, ByType]
    transitions: tuple[Transition, ...] = ()
    at: float = 0.0
    """When it ended, in seconds since the run started."""
    seconds: float = 0.0
    model: str = ""
    attempts: int = 0
    outcome: Outcome | None = None
    """On the step that reached Done."""
    set_aside: bool = False
    """It ended the run with an error or at the deadline, and `resume` took it back."""
    draft: Draft | None = None
    """The latest draft as this step left it, if it wrote, fixed or judged one."""
    round: Round | None = None
    """The tool round that it began."""
    about: str = ""
    """A digest of the text that it judged."""
    usage: Usage = field(default_factory=Usage)
    charged: int = 0
    """The tokens held against the budget."""
    adapted: tuple[str, ...] = ()
    """The changes of form that the model turned out to need, from this call on."""

    @property
    def is_early(self) -> bool:
        """Its reply arrived before its turn. A later step makes the draft of it."""
        return isinstance(self.event, Replied) and bool(self.event.early)

    @property
    def writes(self) -> bool:
        if isinstance(self.effect, CallModel):
            return self.effect.role == "drafter" and not self.is_early
        return self.effect.type == "remove"

    @property
    def escalated(self) -> bool:
        return isinstance(self.effect, CallModel) and self.effect.escalated

    @property
    def passed_over(self) -> tuple[PassedOver, ...]:
        return self.event.passed_over if isinstance(self.event, Replied) and self.model else ()

    @property
    def judges(self) -> bool:
        if isinstance(self.effect, CallModel):
            return self.effect.role == "critic"
        return isinstance(self.effect, RunCheck | AskCritic | RunKey)

    def call(self, run_id: str) -> Call | None:
        """The model call that this step made, if it made one."""
        effect, event = self.effect, self.event
        if not (isinstance(effect, CallModel) and self.usage.calls):
            return None
        reply = event.reply if isinstance(event, Replied) else None
        error = event.fault.message if isinstance(event, Failed) else "The time ran out."
        took = self.usage, self.seconds, self.attempts
        return Call(
            run_id, effect.role, self.model, *took, effect.request, reply, None if reply else error
        )


@dataclass(frozen=True, repr=False)
class Trace:
    """What happened in one run. It holds prompts and drafts, never keys or `context`."""

    spec: Spec
    agent: str
    started: datetime
    metadata: Json = field(default_factory=dict)
    opening: tuple[Transition, ...] = ()
    """The moves made before any effect, as when the caller supplied the draft."""
    steps: tuple[Step, ...] = ()
    parent: str | None = None
    """The `run_id` of the run that this one revises."""

    @property
    def run_id(self) -> str:
        return self.spec.run_id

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
        return [*self.opening, *(move for step in self.standing for move in step.transitions)]

    @property
    def states(self) -> list[str]:
        """The names of the states entered, in order."""
        return [State.DRAFT.value, *(move.dest.value for move in self.transitions)]

    @property
    def calls(self) -> list[Call]:
        """Every model call, those that failed or were set aside too."""
        return [call for step in self.steps if (call := step.call(self.run_id))]

    @property
    def outcome(self) -> Outcome | None:
        """How the run ended, or `None` if it was interrupted."""
        return self.steps[-1].outcome if self.steps and not self.steps[-1].set_aside else None

    @property
    def usage(self) -> Usage:
        """All that was spent: by the models, and by checks and critic functions that say so."""
        return sum((step.usage for step in self.steps), Usage())

    @property
    def usage_by_model(self) -> dict[str, Usage]:
        """Each model's share of `usage`."""
        shares: dict[str, Usage] = {}
        for step in (step for step in self.steps if step.model and step.usage.calls):
            own = step.usage
            if step.passed_over and isinstance(step.event, Replied):
                own = Usage.of(step.event.reply)
            others = [(other.model, other.usage) for other in step.passed_over]
            for model, usage in [*others, (step.model, own)]:
                if usage != Usage():
                    shares[model] = shares.get(model, Usage()) + usage
        return shares

    @property
    def was_cut_short(self) -> bool:
        """It ended in a way that `resume` takes back."""
        return self.outcome is not None and can_be_taken_back(self.outcome, self.steps[-1].event)

    def __repr__(self) -> str:
        return f"<Trace {self.run_id}: {' -> '.join(self.states)}>"

    def header(self) -> Json:
        header = as_data(self, without="steps")
        return {"format": FORMAT, "version": VERSION, **header} | {"version": VERSION}

    def to_dict(self) -> Json:
        return {**self.header(), "steps": list(map(as_data, self.steps))}

    def dumps(self) -> str:
        """The text of the trace's file."""
        return "".join(file_lines(self, lines.Writer()))

    def save(self, path: StrPath) -> None:
        """Write the trace to a file that only its owner can read. It replaces only a trace."""
        if has_content(path):
            with open(path, "rb") as file:
                if FORMAT.encode() not in file.read(200):
                    raise TraceError(f"{path} exists, and is no trace. Choose another name.")
        write_private(path, self.dumps())

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read a trace's file. A torn last line is left out."""
        try:
            return cls.loads(Path(path).read_bytes())
        except OSError as error:
            raise TraceError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
        except TraceError as error:
            raise type(error)(f"{path}: {error}") from None

    @classmethod
    def loads(cls, text: str | bytes) -> Self:
        """Read the text of a trace's file, of this format version or an earlier one."""
        numbered: list[tuple[int, Any]] = lines.numbered(text) or [(1, None)]
        (number, header), *rest = numbered
        is_old, reader, steps = _version(header) == 1, lines.Reader(), []
        rest = rest[:-1] if rest and rest[-1][1] is None else rest
        try:
            trace: Self = _restored(cls, reader.whole(header))
            upgrade = Upgrade(header["spec"], [data for _, data in rest])
            for index, (number, data) in enumerate(rest):  # noqa: B007 (the error names it)
                steps.append(_restored(Step, upgrade.step(index) if is_old else reader.whole(data)))
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
            raise TraceError(
                f"Line {number} of the trace is damaged. Restore the file, or cut it off before "
                "that line to keep the steps above it."
            ) from None
        return evolve(trace, steps=tuple(steps))


def _version(header: Any) -> int:
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise TraceError(
            "This is no reflectfsm trace: its first line is not a trace's header. "
            "Give a file that trace_dir= or result.trace.save() wrote."
        )
    if header.get("version") not in range(1, VERSION + 1):
        raise LaterFormat(
            f"This trace has format version {header.get('version')!r}, and this release reads "
            f"up to version {VERSION}. Upgrade reflectfsm."
        )
    return int(header["version"])


def _restored(kind: Any, data: Json) -> Any:
    """It holds on to its line, so that fields which this release does not know are written back."""
    record = restore(kind, data)
    vars(record)["_stored"] = data
    return record


def as_data(record: Trace | Step, without: str = "") -> Json:
    fields = {name: v for name, v in vars(record).items() if name not in ("_stored", without)}
    data: Json = lines.with_unknown(plain(fields), vars(record).get("_stored"))
    return data


def file_lines(trace: Trace, writer: lines.Writer) -> Iterator[str]:
    return map(writer.line, (trace.header(), *map(as_data, trace.steps)))
