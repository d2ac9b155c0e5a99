"""Makes the job that repeats a stored run's task with an agent's settings, and carries it out."""

from dataclasses import replace
from typing import Any

from ..._machine.effects import CheckCall
from ..._machine.events import Failed
from ..._machine.feedback import without_advice_to_resume
from ..._machine.spec import Spec
from ..._machine.values import Budget, Fault, Verdict
from ..._runners.job import Job
from ..._runners.loop import advance
from ..._runners.ops import Plan
from ..._runners.perform import Performer
from ..._runners.recorder import Performed, Recorder
from ..._strategies.follow_ups import Decision
from ..._support.errors import Misuse
from ..._trace.outputs import now
from ..._trace.result import replay
from ..._trace.trace import Trace
from ..._user.check import takes_output
from ..._user.criteria import extra_criteria
from ..._user.parameters import is_built_in, names_context
from ..engine import Engine
from ..follow_ups import for_one_pass, for_review
from ..replaying import finish_now, replay_from
from .changes import Rerun, compare
from .recording import StoredRun

# The fields of a `Spec` that a run is given, or inherits, apart from the options of a call.
_INHERITED = (
    *("made_from", "feedback", "sent_back", "review", "is_recheck", "replies", "llm_options"),
    *("tool_log", "tool_results", "tool_memo"),
)


def run_again(engine: Engine, trace: Trace, context: Any, output_type: Any) -> Rerun:
    """Return what becomes of a stored run. `testing.rerun` describes the arguments."""
    plan = _plan(engine, trace, context, output_type)
    return finish_now(plan, is_async=bool(engine.async_parts()))


def _plan(engine: Engine, trace: Trace, context: Any, output_type: Any) -> Plan[Rerun]:
    recorded = replay(trace)
    old = trace.spec
    if output_type is None:
        output_type = engine.output_type
    # A JSON Schema as the output type leaves its own fix in the spec, and needs nothing else.
    was_a_class = old.output_schema is not None and "output_type" not in old.fixes
    lacks_class = output_type is None and was_a_class and not old.review
    if lacks_class:
        _require_no_use_of_output(engine, trace)
    if output_type is None:
        output_type = old.output_schema
    lacks_critic = old.is_recheck and (engine.config.critic is True or bool(engine.agreement))
    engine = _engine_for(engine, old, is_typed=output_type is not None)
    performer = engine.performer(context, output_type)
    if lacks_class:
        performer = replace(performer, fixes=engine.config.fixes)
    if old.review:
        performer = replace(performer, fixes=())
    job = _job(engine, trace, performer)
    stored = StoredRun(trace, performer, lacks_class=lacks_class, lacks_critic=lacks_critic)

    missing = yield from replay_from(job, stored)
    ending = f"The run now needs {missing}, which was not recorded, so it ends there."
    if missing:
        advance(job.recorder, Performed(Failed(Fault("input", ending), begun=False)), now())
    result = yield from job.result(performer.cause_of(job.recorder.run), watchers=[])
    if missing and result.status == "completed":  # A further pass was still owed.
        result = replace(result, approved=False, status="partial", reply=None, feedback=ending)
    if result.error:
        result.error.args = (without_advice_to_resume(str(result.error)),)
        result = replace(result, feedback=without_advice_to_resume(result.feedback))
    lacks_context = context is None and _failed_function_takes_context(result.trace, performer)
    return compare(recorded, result, is_complete=not missing, lacks_context=lacks_context)


def _failed_function_takes_context(trace: Trace, performer: Performer) -> bool:
    """Return whether the run's last step is an exception from a function that takes `context`."""
    if not (trace.steps and trace.steps[-1].raised):
        return False
    effect = trace.steps[-1].effect
    holder: Any = performer.function_for(effect)
    if isinstance(effect, CheckCall) and effect.kind == "approval":
        holder = performer.tools[effect.call.name].approval_function
    return holder is not None and names_context(holder.fn)


def _require_no_use_of_output(engine: Engine, trace: Trace) -> None:
    """Raise if one of the user's functions would get a dict in place of an instance of a class."""
    names = [c.name for c in engine.config.checks if takes_output(c) and not is_built_in(c.fn)]
    keys = engine.performer(None, None).keys
    if any(key and "output" in key.wanted for key in keys):
        names.append("the Agreement's key")
    if names:
        raise Misuse(
            f"Run {trace.run_id} gave typed output, which {names[0]} reads. "
            "Pass its output_type= (--output-type) again."
        )


def _engine_for(engine: Engine, old: Spec, *, is_typed: bool) -> Engine:
    """Return the engine itself, or the one that it uses for a review or a recheck."""
    if old.review:
        has_own_text = old.draft != old.review.answer or len(old.checks) > int(is_typed)
        decision = Decision(old.review.accepts, old.draft if has_own_text else None)
        return for_review(engine, decision, is_typed=is_typed)
    if not old.is_recheck:
        return engine
    config = engine.config
    rules = {"checks": config.checks, "fixes": config.fixes}
    if callable(config.critic):
        return for_one_pass(engine, config.critic, threshold=config.threshold, **rules)
    return for_one_pass(engine, lambda task, draft: Verdict(satisfactory=True), **rules)


def _job(engine: Engine, trace: Trace, performer: Performer) -> Job:
    """Return a job with the stored task and the engine's settings.

    Criteria and a budget can be set on the agent or passed to one call, and a trace stores only
    their combination. So the stored criteria stay beside any new ones, and a stored limit wins.
    """
    old = trace.spec
    own_criteria = engine.criteria(None, performer.context)
    old_criteria = old.named_criteria or old.criteria
    is_unchanged = own_criteria == old_criteria
    options = {
        "draft": old.draft,
        "sources": old.sources or None,
        "criteria": None if is_unchanged else extra_criteria(own_criteria, old_criteria),
        "budget": None if old.budget == Budget() else old.budget,
    }
    spec = engine.spec(old.prompt, options, performer, f"{old.run_id}-rerun")
    inherited = {name: getattr(old, name) for name in _INHERITED}
    if old.hands_over_calls:
        inherited |= {"tools": old.tools, "hands_over_calls": True}
    inherited["by_sentence"] = old.by_sentence and (spec.reflect or bool(spec.checks))
    job = engine.new_job(replace(spec, **inherited), performer, trace.metadata)
    linked = replace(job.recorder.trace, parent=trace.parent, root=trace.root)
    return replace(job, recorder=Recorder(job.recorder.run, linked), path=None)
