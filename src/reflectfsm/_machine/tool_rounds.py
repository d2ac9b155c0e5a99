"""Tool rounds, and the rules that keep a call with side effects from running twice.

A *round* is one reply that calls tools, together with their results. The model gets at most
`max_tool_rounds` rounds for each draft, and then a request that forbids tools. `call_checks.py`
decides which calls of a round may run. For a tool that is not read-only, these rules hold:

- A call is offered to the runner only until it has started, so a resumed run does not repeat it.
- Once the tool has succeeded for one draft, it does not run for a later one. An equal call gets the
  recorded result, and any other call is refused.
- Once the outcome of a call is unknown, the tool does not run in any later round. Nor does it run
  in a later turn of a conversation, until the user has had an answer.
- The same holds between a run and its follow-ups, such as two revisions of it. A follow-up inherits
  the calls that the others have made. A call that they make later is found just before it would be
  repeated.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, TypeVar

from .._support.types import Json, Message, evolve
from .._text.loose_json import Malformed, sole_value
from .._text.meaning import canonicalize, fill_defaults
from .._text.reasoning import without_reasoning
from .._text.tags import tagged
from .effects import RunTools
from .events import CallEnded, CallStarted, ToolsRan
from .run import CallResult, Round, Run
from .spec import Spec
from .values import Reply, ToolCall

T = TypeVar("T")

NO_ANSWER = "(This turn ended without an answer.)"
"""What a conversation keeps in place of the answer of a turn that had none."""

_OUTDATED = "(This is its result from before your latest calls. It was not run again.)"
_UNKNOWN = (
    "Error: The outcome of this call is unknown. It had started when the run was interrupted, so "
    "it may or may not have taken effect. Do not repeat it. Look up whether it did, or say that "
    "you cannot tell."
)
_AFTER_UNKNOWN = (
    "An earlier call of this tool was interrupted, and may have taken effect. The tool cannot run "
    "again for this request."
)
_AFTER_SUCCESS = (
    "This tool has side effects, and has already run for this request. What it did still stands, "
    "and a rewrite cannot run it again. Answer from its recorded result, and say so if that is not "
    "what was wanted."
)


def may_call(run: Run) -> bool:
    """Return whether the next request may allow tool calls."""
    if run.spec.hands_over_calls and run.drafts:  # a call would end the run, and lose the draft
        return False
    return len(run.rounds) < run.spec.max_tool_rounds


def begin(run: Run, reply: Reply) -> Run:
    """Return the run with the round that this reply begins.

    A call that would repeat a side effect gets its result at once.
    """
    calls = _with_distinct_ids(run, reply.tool_calls)
    has_acted = any(_ran_with_side_effects(run.spec, run.rounds))
    interrupted = _interrupted_tools(run)
    used = {json.loads(key)[0] for key in run.tool_memo}
    reused = {}
    refused = {}
    for call in calls:
        if run.spec.rules_of(call.name).read_only:
            continue
        if call.name in interrupted:
            refused[call.id] = refusal(call, [_AFTER_UNKNOWN])
        elif call.name in used:
            recorded = run.tool_memo.get(_key(run.spec, call))
            if recorded is None:
                refused[call.id] = refusal(call, [_AFTER_SUCCESS])
            else:
                reused[call.id] = f"{recorded}\n{_OUTDATED}" if has_acted else recorded
    reply = evolve(reply, text=without_reasoning(reply.text), tool_calls=calls)
    return with_round(run, Round(reply, reused, ended=refused))


def _interrupted_tools(run: Run) -> set[str]:
    """Return the names of the tools that have a call whose outcome is unknown."""
    earlier = {json.loads(key)[0] for key, text in run.tool_memo.items() if text == _UNKNOWN}
    earlier.update(_interrupted_since_last_answer(run.spec.prompt))
    results = _ran_with_side_effects(run.spec, run.rounds)
    return earlier | {result.call.name for result in results if result.outcome == "unknown"}


def _interrupted_since_last_answer(prompt: tuple[Message, ...]) -> Iterator[str]:
    """Yield the tools that were interrupted in earlier turns, if no answer has followed.

    A user who retries a cancelled turn does not know that its call may have taken effect.
    """
    unknown = set()
    for message in reversed(prompt):
        if message["role"] == "tool" and message.get("content") == _UNKNOWN:
            unknown.add(message.get("tool_call_id"))
        elif calls := message.get("tool_calls"):
            yield from (call["function"]["name"] for call in calls if call.get("id") in unknown)
        elif message["role"] == "assistant" and message.get("content") != NO_ANSWER:
            return


def _ran_with_side_effects(spec: Spec, rounds: Iterable[Round]) -> Iterator[CallResult]:
    for round_ in rounds:
        for result in round_.ended.values():
            if result.outcome != "refused" and not spec.rules_of(result.call.name).read_only:
                yield result


def _with_distinct_ids(run: Run, calls: tuple[ToolCall, ...]) -> tuple[ToolCall, ...]:
    """Return the calls with ids that no other call of the run or its prompt has.

    Results and approvals are matched to calls by id, and some servers omit ids or repeat them.
    """
    rounds = *run.earlier_rounds, *run.rounds
    taken = {call.id for round_ in rounds for call in round_.reply.tool_calls}
    taken |= {str(message.get("tool_call_id")) for message in run.spec.prompt}
    if len({call.id for call in calls if call.id} - taken) == len(calls):
        return calls
    spec = run.spec
    if spec.hands_over_calls:
        prefix = f"call_{spec.run_id[:16]}"
    elif spec.run_id and any(spec.rules_of(call.name).approval != "never" for call in calls):
        # A decision about one run must not fit another. Other calls keep the same ids in every
        # run, so that a stored reply can be found by its request.
        prefix = f"call_{spec.run_id[:16]}_{len(rounds) + 1}"
    else:
        prefix = f"call_{len(rounds) + 1}"
    free = prefix
    number = 0
    while any(id_.startswith(f"{free}_") for id_ in taken):
        number += 1
        free = f"{prefix}-{number}"
    return tuple(evolve(call, id=f"{free}_{index}") for index, call in enumerate(calls))


def with_round(run: Run, round_: Round) -> Run:
    """Return the run with one more round for the draft that is being written."""
    return evolve(run, rounds=(*run.rounds, round_))


def amend(run: Run, **changes: Any) -> Run:
    """Return the run with these changes to its latest round."""
    return evolve(run, rounds=(*run.rounds[:-1], evolve(run.rounds[-1], **changes)))


def with_results(run: Run, results: Iterable[CallResult]) -> Run:
    """Return the run with these results in its latest round."""
    return amend(run, ended=run.rounds[-1].ended | {result.call.id: result for result in results})


def refusal(call: ToolCall, reasons: Iterable[str]) -> CallResult:
    """Return the result of a call that does not run."""
    lines = "Error: This call was refused, and did not run.", *reasons
    return CallResult(call, "refused", "\n".join(lines))


def run_tools(run: Run) -> RunTools:
    """Return the effect that runs the open calls of the latest round."""
    round_ = run.rounds[-1]
    calls = {call.id: call for call in round_.open_calls}
    read_only = {name for name, rules in run.spec.tool_rules.items() if rules.read_only}
    return RunTools(
        tuple(round_.waiting),
        started=tuple(calls[call_id] for call_id in round_.started if call_id in calls),
        read_only=tuple(call.id for call in calls.values() if call.name in read_only),
    )


def rest_of(effect: RunTools, event: CallStarted | CallEnded) -> RunTools:
    """Return what `run_tools` would after this event, without looking at every call again."""
    call = effect.only(event.id).calls[0]
    if isinstance(event, CallStarted):
        return evolve(effect, calls=_without(effect.calls, call), started=(*effect.started, call))
    read_only = effect.read_only
    if call.id in read_only:
        read_only = _without(read_only, call.id)
    if any(started is call for started in effect.started):
        return evolve(effect, started=_without(effect.started, call), read_only=read_only)
    return evolve(effect, calls=_without(effect.calls, call), read_only=read_only)


def _without(items: tuple[T, ...], item: T) -> tuple[T, ...]:
    index = items.index(item)
    return items[:index] + items[index + 1 :]


def with_progress(run: Run, event: CallStarted | CallEnded | ToolsRan) -> Run:
    """Return the run after calls have started or ended. Raise if it has no such calls."""
    round_ = run.rounds[-1]
    if isinstance(event, ToolsRan):
        if 0 < len(event.results) == len(round_.waiting):
            return with_results(run, _all_results(round_.waiting, event))
    elif call := _open_call(round_, event.id):
        if isinstance(event, CallEnded):
            return with_results(run, [_result(call, event)])
        if call.id not in round_.started:
            return amend(run, started=(*round_.started, call.id))
    raise ValueError(f"In {run.state}, {event.type} does not answer run_tools.")


def _open_call(round_: Round, call_id: str) -> ToolCall | None:
    if call_id in round_.ended or call_id in round_.reused:
        return None
    calls = round_.reply.tool_calls
    # Calls mostly end in order, so the search begins after as many as have a result.
    skipped = len(round_.ended) + len(round_.reused)
    return next((call for call in chain(calls[skipped:], calls) if call.id == call_id), None)


def _result(call: ToolCall, event: CallEnded) -> CallResult:
    text = _UNKNOWN if event.outcome == "unknown" else event.result
    # In the prompt of a later run, only this word keeps a failure from counting as evidence.
    if event.outcome != "ok" and not text.startswith("Error: "):
        text = f"Error: {text}"
    return CallResult(call, event.outcome, text)


def _all_results(calls: list[ToolCall], event: ToolsRan) -> Iterator[CallResult]:
    for index, (call, text) in enumerate(zip(calls, event.results, strict=True)):
        failed = text.startswith("Error: ") if event.failed is None else index in event.failed
        yield _result(call, CallEnded(call.id, text, "raised" if failed else "ok"))


def final_results(round_: Round) -> list[CallResult]:
    """Return a round's results if the run stops now. Those of calls under way are unknown."""
    under_way = [call for call in round_.open_calls if call.id in round_.started]
    return [*round_.results, *map(unknown_result, under_way)]


def so_far(run: Run, of_others: Iterable[CallResult] = ()) -> Json:
    """Return the run's `tool_log`, `tool_results` and `tool_memo`, with its open rounds added.

    `of_others` holds the calls of related runs. Those that this run does not know are added too.
    """
    log = run.tool_log
    evidence = run.tool_results
    memo = dict(run.tool_memo)
    own = (result for round_ in run.rounds for result in final_results(round_))
    unknown_here = (result for result in of_others if _key(run.spec, result.call) not in memo)
    for result in chain(own, unknown_here):
        call = result.call
        if result.outcome != "reused":
            log += _log_entry(result) + "\n"
        if result.outcome == "ok":
            evidence += (result.text,)
        if may_have_acted(result):
            memo[_key(run.spec, call)] = result.text
    return {"tool_log": log, "tool_results": evidence, "tool_memo": memo}


def _log_entry(result: CallResult) -> str:
    call = result.call
    return tagged("tool_result", f"{call.name}({call.arguments}) gave:\n{result.text}")


def may_have_acted(result: CallResult) -> bool:
    """Return whether a call has succeeded, or may have."""
    return result.outcome in ("ok", "unknown")


def side_effects(run: Run) -> list[CallResult]:
    """Return the run's own calls with side effects that have succeeded, or may have."""
    results = (r for round_ in (*run.earlier_rounds, *run.rounds) for r in final_results(round_))
    return [
        r for r in results if may_have_acted(r) and not run.spec.rules_of(r.call.name).read_only
    ]


def refusal_of_repeat(call: ToolCall, of_others: Iterable[CallResult]) -> CallEnded | None:
    """Return the end of a call with side effects, if a related run has already used its tool."""
    earlier = [result for result in of_others if result.call.name == call.name]
    if not earlier:
        return None
    has_succeeded = any(result.outcome == "ok" for result in earlier)
    reasons = [_AFTER_SUCCESS if has_succeeded else _AFTER_UNKNOWN, *map(_log_entry, earlier)]
    return CallEnded(call.id, refusal(call, reasons).text, "refused")


def unknown_result(call: ToolCall) -> CallResult:
    """Return the result of a call that has started, and of which nothing more is known."""
    return CallResult(call, "unknown", _UNKNOWN)


def as_messages(reply: Reply, results: list[CallResult]) -> list[Message]:
    """Return the model's turn with these of its calls, followed by their results."""
    calls = [
        {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}}
        | c.echo
        for c in (result.call for result in results)
    ]
    turn = {"role": "assistant", "content": reply.text or None, "tool_calls": calls} | reply.echo
    answers = [{"role": "tool", "tool_call_id": r.call.id, "content": r.text} for r in results]
    return [turn, *answers]


def history(run: Run) -> list[Message]:
    """Return the calls that ran for any draft and their results, for a conversation to remember."""
    messages = []
    for round_ in (*run.earlier_rounds, *run.rounds):
        results = [r for r in final_results(round_) if r.outcome not in ("reused", "refused")]
        if results:  # The words beside the calls are left out, because no judge has seen them.
            messages += as_messages(evolve(round_.reply, text=""), results)
    return messages


def with_defaults(spec: Spec, call: ToolCall) -> ToolCall:
    """Return the call with the default values that it will run with, for a person to see."""
    try:
        given = sole_value(call.arguments)
    except Malformed:
        return call
    complete = fill_defaults(given, _schema_of(spec, call))
    if complete == given:
        return call
    return evolve(call, arguments=json.dumps(complete, ensure_ascii=False))


def _schema_of(spec: Spec, call: ToolCall) -> Json:
    functions = (tool.get("function", {}) for tool in spec.tools)
    schemas = (one.get("parameters", {}) for one in functions if one.get("name") == call.name)
    return next(schemas, {})


def _key(spec: Spec, call: ToolCall) -> str:
    """Return a text that is equal for equal calls, however their arguments are written."""
    schema = _schema_of(spec, call)
    arguments: Any = call.arguments
    with suppress(Malformed):
        arguments = sole_value(arguments)
    return json.dumps([call.name, canonicalize(arguments, schema, schema)], sort_keys=True)
