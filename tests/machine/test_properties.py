"""What holds for any settings and any replies."""

import asyncio
from copy import deepcopy
from itertools import chain, pairwise, repeat

import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from reflectfsm import (
    Agent,
    Budget,
    Check,
    Finding,
    ReflectionConfig,
    ReflectionError,
    Reply,
    ToolCall,
    Trace,
    Verdict,
    replay,
)
from reflectfsm import machine as m
from reflectfsm._runners.pacing import retries
from reflectfsm._runners.recorder import Recorder
from reflectfsm.machine import remaining
from reflectfsm.testing import (
    ScriptedModel,
    _events,
    _oracle,
    approval,
    assessment,
    error,
    rejection,
)
from reflectfsm.testing._compare import first_mismatch

scores = st.none() | st.sampled_from([0.0, 0.4, 0.8, 1.0])
modes = st.sampled_from(["auto", "auto", "passages", "edit", "fresh", "resample"])
limits = st.lists(st.integers(1, 6) | st.integers(1, 100), min_size=2, max_size=2).map(sorted)
budgets = st.builds(
    Budget, tokens=st.none() | st.integers(1, 300), cost=st.sampled_from([None, None, 1])
)
texts = (
    st.sampled_from(["a", "b", "ab", "", "<think>a"])
    | st.builds(approval, score=scores)
    | st.builds(rejection, score=scores)
    | st.text(max_size=12)
    | st.sampled_from(
        ['{"1": "b"}', assessment({"n": True}), assessment({"n": Finding("No.", "a")})]
    )
)
replies = st.builds(
    Reply,
    text=texts,
    finish=st.sampled_from(["stop"] * 9 + ["length", "refusal", "filtered"]),
    tool_calls=st.sampled_from([()] * 5 + [(ToolCall("lookup"),), (ToolCall("nope", "{"),) * 2]),
    input_tokens=st.none() | st.integers(0, 30),
    cost=st.sampled_from([0.0] * 8 + [0.3, None]),
)
faults = st.builds(
    error, kind=st.sampled_from(["server", "rate_limit", "bad_key", "bad_request", "filtered"])
)
scripts = st.lists(st.one_of(texts, replies, replies, faults), max_size=25)


def lookup():
    return "found"


@st.composite
def settings(draw):
    checks = [
        Check(lambda t, c=c: c in t or Finding("No.", t[:1]), gate=draw(st.booleans()))
        for c in draw(st.text("ab", max_size=2))
    ]
    critic = draw(st.booleans()) if checks else True
    config = ReflectionConfig(
        *draw(limits),
        checks=checks,
        critic=critic,
        threshold=draw(scores) if critic else None,
        budget=draw(budgets),
        criteria=draw(st.sampled_from([None, None, {"n": "Nice."} if critic else "Nice."])),
        fixes=draw(
            st.lists(st.sampled_from([str.lower, lambda t: t.replace("a", "")]), max_size=2)
        ),
        rewrite=draw(modes),
    )
    tools = [lookup] * draw(st.booleans())
    return {"reflection": config, "tools": tools, "max_tool_rounds": draw(st.integers(1, 3))}


def result_of(call):
    try:
        return call()
    except ReflectionError as failure:
        return failure.result


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(retries, "_jitter", lambda low, high: 0.0)


@given(settings(), scripts, replies)
def test_every_run_ends_within_its_bounds(given_settings, script, forever):
    agent = Agent(llm=ScriptedModel(chain(script, repeat(forever))), **given_settings)
    result, config = result_of(lambda: agent.invoke("Go.")), agent.reflection
    rounds = given_settings["max_tool_rounds"] if given_settings["tools"] else 0
    assert result.trace.states.index("Done") == len(result.trace.states) - 1
    assert result.iterations <= config.max_iterations
    assert result.usage.calls <= config.max_iterations * (2 + rounds)
    assert (result.status == "failed") == (not result.drafts) == (not result.text)
    assert result.approved == any(draft.approved for draft in result.drafts)
    judged = sum(draft.iteration is not None for draft in result.drafts)
    if result.approved and config.budget == Budget() and not result.error:
        assert judged >= config.min_iterations or result.iterations == config.max_iterations
    asked = [call.request for call in result.trace.calls if call.role == "drafter"]
    assert config.rewrite == "resample" or all(a != b for a, b in pairwise(asked))
    assert replay(Trace.loads(result.trace.dumps())) == result


@given(settings(), scripts, st.sampled_from([None, "ab"]))
def test_a_trace_cut_at_any_step_recalls_the_run_as_it_stood(given_settings, script, draft):
    agent = Agent(llm=ScriptedModel(script), **given_settings)
    trace = result_of(lambda: agent.invoke("Go.", draft=draft)).trace
    lines, (run, _) = trace.dumps().splitlines(), m.start(trace.spec)
    for count, step in enumerate(trace.steps, 1):
        assert Recorder.reopen(Trace.loads("\n".join(lines[:count]))).run == run
        run, _ = m.step(run, step.event)


@given(settings(), st.booleans(), st.data())
def test_any_path_agrees_with_the_oracle(given_settings, supplied, data):
    """`verify` merges runs that are alike. This takes long paths as they come."""
    draft = _events.text("supplied") if supplied else None
    agent = Agent(llm=ScriptedModel([]), **given_settings)
    spec = result_of(lambda: agent.invoke("Go.", draft=draft)).trace.spec
    (run, effect), expected = m.start(spec), _oracle.begin(spec)
    while effect:
        _, event, meaning = data.draw(st.sampled_from(list(_events.cases(expected))[::-1]))
        before, (run, effect), expected = run, m.step(run, event), _oracle.after(expected, meaning)
        assert first_mismatch(before, run, expected) is None


@given(settings(), scripts, st.sampled_from([None, "ab"]))
def test_both_runners_send_the_same_requests_and_make_the_same_moves(given_settings, script, draft):
    models = ScriptedModel(script), ScriptedModel(script)
    first, second = (Agent(llm=model, **given_settings) for model in models)
    one = result_of(lambda: first.invoke("Go.", draft=draft))
    other = result_of(lambda: asyncio.run(second.ainvoke("Go.", draft=draft)))
    assert models[0].requests == models[1].requests
    assert one.trace.transitions == other.trace.transitions
    assert (one.text, one.drafts, one.usage) == (other.text, other.drafts, other.usage)


class Machine(RuleBasedStateMachine):
    """The core alone, fed any event that could answer its effect."""

    @initialize(
        bounds=limits,
        gates=st.lists(st.booleans(), max_size=3),
        critic=st.sampled_from(["model", "model", "function", "none"]),
        reflect=st.sampled_from([True] * 5 + [False]),
        threshold=scores,
        budget=budgets,
        tools=st.booleans(),
    )
    def begin(self, bounds, gates, critic, reflect, threshold, budget, tools):
        spec = m.Spec(
            prompt=({"role": "user", "content": "Go."},),
            reflect=reflect,
            min_iterations=bounds[0],
            max_iterations=bounds[1],
            checks=tuple(m.CheckSpec("c", gate) for gate in gates or [False] * (critic == "none")),
            critic=critic,
            threshold=threshold,
            budget=budget,
            tools=({"function": {"name": "lookup"}},) * tools,
            max_tool_rounds=2,
        )
        self.run, _ = m.start(spec)

    def feed(self, event):
        before = deepcopy((self.run, event))
        after, effect = m.step(self.run, event)
        assert (self.run, event) == before
        assert m.step(self.run, event) == (after, effect)
        assert remaining(after) < remaining(self.run)
        assert len(after.moves) <= 2
        self.run = after

    @precondition(lambda self: isinstance(self.run.effect, m.CallModel))
    @rule(reply=replies)
    def model_replies(self, reply):
        self.feed(m.Replied(reply))

    @precondition(lambda self: isinstance(self.run.effect, m.RunCheck))
    @rule(reasons=st.sampled_from([0, 0, 1, 2]))
    def check_answers(self, reasons):
        self.feed(m.Checked(("No.",) * reasons))

    @precondition(lambda self: isinstance(self.run.effect, m.AskCritic))
    @rule(satisfactory=st.booleans(), score=scores)
    def function_judges(self, satisfactory, score):
        self.feed(m.Judged(Verdict(satisfactory=satisfactory, score=score)))

    @precondition(lambda self: isinstance(self.run.effect, m.RunTools))
    @rule()
    def tools_answer(self):
        self.feed(m.ToolsRan(("ok",) * len(self.run.effect.calls)))

    @precondition(lambda self: self.run.effect and self.run.usage.calls % 4 == 3)
    @rule(event=st.sampled_from([m.Expired(), m.Failed(m.Fault("model", "Down."))]))
    def something_breaks(self, event):
        self.feed(event)

    @precondition(lambda self: self.run.state is m.State.DONE)
    @rule(event=st.sampled_from([m.Expired(), m.Checked(), m.Replied(Reply("a"))]))
    def done_is_final(self, event):
        with pytest.raises(ValueError, match="is Done"):
            m.step(self.run, event)

    @invariant()
    def the_run_survives_json(self):
        assert m.restore(m.Run, m.plain(self.run)) == self.run


TestMachine = Machine.TestCase
