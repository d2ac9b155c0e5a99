"""Tool rounds, and the rule that a rewrite does not repeat a call that has succeeded.

A *round* is one reply that calls tools, together with their results. The model gets at most
`max_tool_rounds` rounds for each draft, and then a request that forbids tools.
"""

import json
from contextlib import suppress
from typing import Any

from .._support.types import Json, evolve
from .._text.loose_json import Malformed, sole_value
from .._text.meaning import canonicalize
from .._text.reasoning import without_reasoning
from .._text.tags import tagged
from .events import ToolsRan
from .run import Round, Run
from .spec import Spec
from .values import Reply, ToolCall

_OUTDATED = "(This is its result from before your latest calls. It was not run again.)"


def may_call(run: Run) -> bool:
    """Return whether the next request may allow tool calls."""
    if run.spec.hands_over_calls:  # a call ends the run, so a later one would lose the draft
        return not run.drafts
    return len(run.rounds) < run.spec.max_tool_rounds


def begin(run: Run, reply: Reply) -> Run:
    """Return the run with the round that this reply begins.

    A call that succeeded for an earlier draft gets its recorded result. If all of them do, the
    round is complete at once.
    """
    calls = _with_distinct_ids(run, reply.tool_calls)
    keys = {call.id: _key(run.spec, call) for call in calls}
    reused = {id_: run.tool_memo[key] for id_, key in keys.items() if key in run.tool_memo}
    if any(round_.to_run for round_ in run.rounds):  # which may have changed what they would say
        reused = {id_: f"{result}\n{_OUTDATED}" for id_, result in reused.items()}
    results = tuple(reused.values()) if len(reused) == len(calls) else ()
    reply = evolve(reply, text=without_reasoning(reply.text), tool_calls=calls)
    return with_round(run, Round(reply, results, reused))


def _with_distinct_ids(run: Run, calls: tuple[ToolCall, ...]) -> tuple[ToolCall, ...]:
    """Results are matched to calls by id, and some servers omit ids or repeat them."""
    if len({call.id for call in calls if call.id}) == len(calls):
        return calls
    prefix = run.spec.run_id[:16] if run.spec.hands_over_calls else run.usage.calls
    return tuple(evolve(call, id=f"call_{prefix}_{index}") for index, call in enumerate(calls))


def with_round(run: Run, round_: Round) -> Run:
    """Return the run with one more round for the draft that is being written."""
    return evolve(run, rounds=(*run.rounds, round_))


def with_results(run: Run, event: ToolsRan) -> Run:
    """Return the run with the results of the calls of its latest round."""
    *earlier, round_ = run.rounds
    ids = [call.id for call in round_.to_run]
    failed = event.failed
    if failed is None:
        failed = tuple(i for i, result in enumerate(event.results) if result.startswith("Error: "))
    by_id = round_.reused | dict(zip(ids, event.results, strict=True))
    results = tuple(by_id[call.id] for call in round_.reply.tool_calls)
    complete = evolve(round_, results=results, failed=tuple(ids[index] for index in failed))
    return evolve(run, rounds=(*earlier, complete))


def so_far(run: Run) -> Json:
    """Return the run's `tool_log`, `tool_results` and `tool_memo`, with its open rounds added."""
    log = run.tool_log
    results = run.tool_results
    memo = dict(run.tool_memo)
    for round_ in run.rounds:
        for call, result in zip(round_.reply.tool_calls, round_.results, strict=False):
            if call.id in round_.reused:
                continue
            log += tagged("tool_result", f"{call.name}({call.arguments}) gave:\n{result}") + "\n"
            if call.id not in round_.failed:
                results += (result,)
                memo[_key(run.spec, call)] = result
    return {"tool_log": log, "tool_results": results, "tool_memo": memo}


def _key(spec: Spec, call: ToolCall) -> str:
    """Return a text that is equal for equal calls, however their arguments are written."""
    functions = (tool.get("function", {}) for tool in spec.tools)
    schemas = (one.get("parameters", {}) for one in functions if one.get("name") == call.name)
    schema: Json = next(schemas, {})
    arguments: Any = call.arguments
    with suppress(Malformed):
        arguments = sole_value(arguments)
    return json.dumps([call.name, canonicalize(arguments, schema, schema)], sort_keys=True)
