"""Tool rounds, and the rule that a rewrite does not repeat a call that has succeeded."""

import json
from contextlib import suppress
from typing import Any

from .._strategies import prompts
from .._support.types import Json, evolve
from .._text.loose_json import Malformed, sole_value
from .._text.meaning import canonicalize
from .._text.reasoning import without_reasoning
from .events import ToolsRan
from .run import Round, Run, Spec
from .values import Reply, ToolCall

_OUTDATED = "(This is its result from before your latest calls. It was not run again.)"


def may_call(run: Run) -> bool:
    """The caller's tools are for the first reply alone: a later call would cost it the draft."""
    if run.spec.hands_over_calls:
        return not run.drafts
    return len(run.rounds) < run.spec.max_tool_rounds


def begun(run: Run, reply: Reply) -> Run:
    """With the round that this reply begins. It is over at once if no call has to run."""
    calls = reply.tool_calls
    if len({call.id for call in calls if call.id}) < len(calls):  # results are matched by id
        mark = run.spec.run_id[:16] if run.spec.hands_over_calls else run.usage.calls
        calls = tuple(evolve(c, id=f"call_{mark}_{i}") for i, c in enumerate(calls))
    keys = {call.id: _key(run.spec, call) for call in calls}
    reused = {id_: run.tool_memo[key] for id_, key in keys.items() if key in run.tool_memo}
    if any(round_.to_run for round_ in run.rounds):  # which may have changed what they would say
        reused = {id_: f"{result}\n{_OUTDATED}" for id_, result in reused.items()}
    results = tuple(reused.values()) if len(reused) == len(calls) else ()
    said = evolve(reply, text=without_reasoning(reply.text), tool_calls=calls)
    return with_round(run, Round(said, results, reused))


def with_round(run: Run, round_: Round) -> Run:
    return evolve(run, rounds=(*run.rounds, round_))


def with_results(run: Run, ran: ToolsRan) -> Run:
    *earlier, round_ = run.rounds
    ids, failed = [call.id for call in round_.to_run], ran.failed
    if failed is None:
        failed = tuple(i for i, result in enumerate(ran.results) if result.startswith("Error: "))
    by_id = round_.reused | dict(zip(ids, ran.results, strict=True))
    results = tuple(by_id[call.id] for call in round_.reply.tool_calls)
    over = evolve(round_, results=results, failed=tuple(ids[index] for index in failed))
    return evolve(run, rounds=(*earlier, over))


def so_far(run: Run) -> Json:
    """The run's record of tools, with the rounds of the draft that is being written."""
    log, results, memo = run.tool_log, run.tool_results, dict(run.tool_memo)
    for round_ in run.rounds:
        for call, result in zip(round_.reply.tool_calls, round_.results, strict=False):
            if call.id in round_.reused:
                continue
            log += prompts.tool_result(call, result)
            if call.id not in round_.failed:
                results += (result,)
                memo[_key(run.spec, call)] = result
    return {"tool_log": log, "tool_results": results, "tool_memo": memo}


def _key(spec: Spec, call: ToolCall) -> str:
    """The same for calls that mean the same, however their arguments are written."""
    functions = (tool.get("function", {}) for tool in spec.tools)
    schema: Json = next(
        (f.get("parameters", {}) for f in functions if f.get("name") == call.name), {}
    )
    arguments: Any = call.arguments
    with suppress(Malformed):
        arguments = sole_value(arguments)
    return json.dumps([call.name, canonicalize(arguments, schema, schema)], sort_keys=True)
