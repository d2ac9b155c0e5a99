"""The part of `verify` for checked streams: every kind of path, and the rules that must hold."""

from collections.abc import Iterator

from .._machine.events import Streamed
from .._machine.outcome import final_drafts
from .._machine.spec import Spec
from .._machine.values import Finish, Reply
from .._support.types import evolve
from ..machine import (
    CallModel,
    Checked,
    Event,
    Expired,
    Failed,
    Fault,
    Replied,
    Run,
    outcome,
    remaining,
    start,
    step,
)

# No rule of a stream depends on which pass or which check it is, so a few show every case.
_MAX_PASSES = 3
_MAX_CHECKS = 2


def verify_stream(spec: Spec) -> int:
    """Check every path of a run with `by_sentence`, and return the number of steps."""
    passes = min(spec.max_iterations, _MAX_PASSES)
    checks = spec.checks[:_MAX_CHECKS]
    run, _ = start(evolve(spec, by_sentence=True, tools=(), max_iterations=passes, checks=checks))
    return _explore(run, shown="", is_complete=False, path=())


def _explore(run: Run, shown: str, is_complete: bool, path: tuple[str, ...]) -> int:
    """`is_complete` says that the latest reply ended by itself, and no check has failed it."""
    if run.effect is None:
        ended = outcome(run)
        text = "" if ended.kept is None else final_drafts(run, ended)[ended.kept].text
        is_approved = ended.status == "completed"
        _require(is_complete or not is_approved, "An unfinished text is approved", path)
        _require(is_approved or ended.shown != "unapproved_draft", "A part is the reply", path)
        is_kept = text.startswith(shown) if is_approved else text == shown
        _require(is_kept, "The result is not the text that was shown", path)
        return 1
    steps = 0
    for name, event, now_shown, now_complete in _cases(run, shown, is_complete):
        after, _ = step(run, event)
        longer = (*path, name)
        _require(remaining(after) < remaining(run), "The run makes no progress", longer)
        steps += 1 + _explore(after, now_shown, now_complete, longer)
    return steps


def _cases(run: Run, shown: str, is_complete: bool) -> Iterator[tuple[str, Event, str, bool]]:
    yield "an error", Failed(Fault("model", "It failed.")), shown, False
    yield "the deadline", Expired(), shown, False
    if not isinstance(run.effect, CallModel):
        yield "a check passes", Checked(), shown, is_complete
        if not run.drafts[-1].reasons:  # more failures of one draft make no new case
            yield "a check fails", Checked(("A reason.",)), shown, False
        return
    sound = f"This is sentence {run.passes}."
    longer = f"{shown} {sound}".strip()
    both = f"{sound} And one more."

    def reply(text: str, finish: Finish, streamed: Streamed) -> Replied:
        return Replied(Reply(text, finish, (), 0, 0, 0.0), streamed=streamed)

    yield "a complete reply", reply(both, "stop", Streamed(longer)), longer, True
    yield "a reply that breaks off", reply(both, "length", Streamed(longer)), longer, False
    cancelled = Streamed(longer, cancelled_at=len(f"{longer} And one more."))
    yield "a cancelled reply", reply(f"{both} Then", "stop", cancelled), longer, False
    yield "an empty reply", reply("", "stop", Streamed(shown)), shown, False


def _require(holds: bool, problem: str, path: tuple[str, ...]) -> None:
    if not holds:
        steps = "".join(f"\n  {number}. {name}" for number, name in enumerate(path, 1))
        raise AssertionError(f"{problem}, in a checked stream. The path to that:{steps}")
