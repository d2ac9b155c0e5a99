"""A step of a round does not look at all of its calls again, and asks for what it would then."""

import random
import sys

import pytest

from reflectfsm import Agent, Reply, Tool, ToolCall
from reflectfsm import machine as m
from reflectfsm._strategies.choice import next_effect
from reflectfsm.testing import ScriptedModel


def look(number: int):
    return "Seen."


def lines_executed(count, rules):
    calls = [ToolCall("look", {"number": number}) for number in range(count)]
    agent = Agent(
        llm=ScriptedModel([Reply(tool_calls=calls), "Done."]), tools=[Tool(look, **rules)]
    )
    lines = 0

    def count_line(frame, event, argument):
        nonlocal lines
        lines += 1
        return count_line

    previous = sys.gettrace()
    sys.settrace(count_line)
    try:
        result = agent.invoke("Look.")
    finally:
        sys.settrace(previous)
    assert [one.outcome for step in result.trace.steps for one in step.results] == ["ok"] * count
    return lines


@pytest.mark.parametrize(
    "rules",
    [{}, {"read_only": True}, {"checks": [lambda: True], "needs_approval": lambda: False}],
)
def test_the_lines_executed_grow_in_proportion_to_the_calls(rules):
    lines_executed(1, rules)  # The first run also imports modules.
    assert lines_executed(200, rules) < 4.2 * lines_executed(50, rules)


@pytest.mark.parametrize("seed", range(10))
def test_the_next_effect_is_that_of_a_resumed_run_in_any_order_of_events(seed):
    choices = random.Random(seed)
    tools = tuple({"type": "function", "function": {"name": name}} for name in ("look", "pay"))
    rules = {"look": m.ToolRules(read_only=True)}
    run, _ = m.start(
        m.Spec(prompt=({"role": "user", "content": "Go."},), tools=tools, tool_rules=rules)
    )
    calls = [ToolCall(choices.choice(["look", "pay"]), {}, f"call_{n}") for n in range(8)]
    run, effect = m.step(run, m.Replied(Reply(tool_calls=calls)))
    while isinstance(effect, m.RunTools):
        events = [m.CallStarted(call.id) for call in effect.calls]
        events += [m.CallEnded(call.id) for call in (*effect.calls, *effect.started)]
        run, effect = m.step(run, choices.choice(events))
        assert effect == next_effect(run)
    assert len(run.rounds[-1].ended) == 8
