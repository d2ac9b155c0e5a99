"""A trace is a run's settings and its steps. docs/traces.md describes the file format."""

import json
import os
import re
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from .._core.outcome import Outcome
from .._core.plain import dumps, plain, restore
from .._core.run import Spec, State, Transition
from .._core.signals import CallModel, Effect, Event, Expired, Failed, Replied
from .._core.values import Json, Message, Reply, Request, Usage
from .._support.errors import TraceError

FORMAT, VERSION = "reflectfsm.trace", 1

T = TypeVar("T")
StrPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Call:
    """One model call. `attempts` counts its requests, retries included."""

    run_id: str
    role: Literal["drafter", "critic"]
    model: str
    usage: Usage
    seconds: float
    attempts: int
    request: Request
    reply: Reply | None
    error: str | None


@dataclass(frozen=True)
class Step:
    """An effect, the event that answered it, and the moves that followed."""

    effect: Effect
    event: Event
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

    def call(self, run_id: str) -> Call | None:
        """The model call that this step made, if it made one."""
        effect, event = self.effect, self.event
        if not isinstance(effect, CallModel):
            return None
        if isinstance(event, Replied):
            usage, reply, error = Usage.of(event.reply), event.reply, None
        elif isinstance(event, Failed | Expired) and event.begun:
            usage, reply = Usage(calls=1), None
            error = event.fault.message if isinstance(event, Failed) else "The time ran out."
        else:
            return None
        timing = self.seconds, self.attempts
        return Call(run_id, effect.role, self.model, usage, *timing, effect.request, reply, error)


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

    def __repr__(self) -> str:
        return f"<Trace {self.run_id}: {' -> '.join(self.states)}>"

    def header(self) -> Json:
        fields = {name: value for name, value in vars(self).items() if name != "steps"}
        return {"format": FORMAT, "version": VERSION, **fields}

    def to_dict(self) -> Json:
        data: Json = plain({**self.header(), "steps": self.steps})
        return data

    def dumps(self) -> str:
        """The text of the trace's file."""
        return "".join(dumps(line) + "\n" for line in (self.header(), *self.steps))

    def save(self, path: StrPath) -> None:
        """Write the trace to a file that only its owner can read."""
        write_private(path, self.dumps())

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read a trace's file. A torn last line is left out."""
        try:
            return cls.loads(Path(path).read_bytes())
        except OSError as error:
            raise TraceError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
        except TraceError as error:
            raise TraceError(f"{path}: {error}") from None

    @classmethod
    def loads(cls, text: str | bytes) -> Self:
        """Read the text of a trace's file."""
        if isinstance(text, bytes):
            text = text.decode(json.detect_encoding(text), errors="replace")
        lines = re.split(r"\r\n?|\n", text.removeprefix("\ufeff"))
        (_, first), *rest = [(n, ln) for n, ln in enumerate(lines, 1) if ln.strip()] or [(1, "")]
        trace = _restored(cls, _header(first), 1)
        steps: list[Step] = []
        for number, line in rest:
            data = _parsed(line)
            if data is None and number == rest[-1][0]:
                break
            steps.append(_restored(Step, data, number))
        return replace(trace, steps=tuple(steps))


def _parsed(line: str) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None


def _header(line: str) -> Json:
    header = _parsed(line)
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise TraceError(
            "This is no reflectfsm trace: its first line is not a trace's header. "
            "Give a file that trace_dir= or result.trace.save() wrote."
        )
    if header.get("version") != VERSION:
        raise TraceError(
            f"This trace has format version {header.get('version')!r}, and this release reads "
            f"version {VERSION}. Upgrade reflectfsm."
        )
    return header


def _restored(kind: type[T], data: Any, number: int) -> T:
    try:
        return restore(kind, data)
    except (ValueError, TypeError):
        raise TraceError(
            f"Line {number} of the trace is damaged. Restore the file, or cut it off before that "
            "line to keep the steps above it."
        ) from None


def write_private(path: StrPath, text: str) -> None:
    """Replace the file in one move, so that a failure leaves the old one whole."""
    if Path(path).exists() and not Path(path).is_file():  # such as /dev/stdout: never replace it
        Path(path).write_text(text, encoding="utf-8", errors="replace")
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}")
    try:
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        with open(descriptor, "w", encoding="utf-8", errors="replace", newline="") as file:
            file.write(text)
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(target)) from None
    finally:
        if draft.exists():
            draft.unlink()
