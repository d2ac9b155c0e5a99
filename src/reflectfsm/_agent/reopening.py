"""Makes the job that continues a stored run, if the agent has the settings that began it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._runners.job import Job
from .._runners.recorder import Recorder
from .._support.errors import Misuse, TraceError
from .._support.files import StrPath
from .._support.plain import plain
from .._support.types import evolve
from .._trace.identity import differences, identity
from .._trace.trace import Trace
from ..machine import Decided, Spec
from .engine import Engine


def reopen(engine: Engine, path: StrPath, context: Any, output_type: Any) -> Job:
    """Return a job that resumes the run in a trace file, and appends to that file."""
    return continuation(engine, Trace.load(path), Path(path), context, output_type)


def continuation(
    engine: Engine,
    trace: Trace,
    path: Path | None,
    context: Any,
    output_type: Any,
    decided: Decided | None = None,
) -> Job:
    """Return a job that continues a trace. `decided` ends the pause that the run is in."""
    performer = engine.performer(context, output_type)
    performer.decided = decided
    settings = engine.spec_settings(performer)
    _require_same_settings(trace.spec, settings)
    if trace.outcome is None or trace.was_cut_short or decided:
        _require_context(trace.spec, context)
        trace = evolve(trace, spec=_with_current_functions(trace.spec, settings))
    return engine.job(Recorder.reopen(trace, ends_pause=decided is not None), performer, path)


def _require_same_settings(stored: Spec, settings: Mapping[str, Any]) -> None:
    """Refuse to resume a run whose limits, checks or schema differ from the agent's."""
    current = identity(plain(settings))
    recorded = identity(plain(stored))
    if names := differences(recorded, current):
        name = names[0]
        raise TraceError(
            f"This agent cannot go on with that run, because they differ in {name}: "
            f"{current.get(name)!r:.120} here, {recorded[name]!r:.120} there. "
            "Use the agent and the output_type that began it."
        )


def _require_context(stored: Spec, context: Any) -> None:
    """Refuse to continue without the context, since a call would fail and use up its approval."""
    if stored.needs_context and context is None:
        raise Misuse(
            f"Run {stored.run_id} was started with a context that its tool calls need, and a trace "
            "does not store it. Pass context= again. Nothing has been recorded or run."
        )


def _with_current_functions(stored: Spec, settings: Mapping[str, Any]) -> Spec:
    """Return the spec of an unfinished run, which the current checks and `otherwise` complete."""
    checks = tuple(
        evolve(current, name=old.name, rule=old.rule, digest=old.digest)
        for old, current in zip(stored.checks, settings["checks"], strict=True)
    )
    return evolve(
        stored,
        checks=checks,
        tool_rules=settings["tool_rules"],
        has_otherwise=settings["has_otherwise"],
        otherwise=settings["otherwise"],
    )
