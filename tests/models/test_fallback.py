"""`Fallback` asks the next model when one fails."""

import pickle

import pytest
from helpers import named_model
from loopback import Provider, failure
from samples import BY_CHECK

from reflectfsm import Agent, Fallback, LiteLLM, ModelError, OpenAICompatible, Reply, Trace
from reflectfsm._agent.agent import engine_of
from reflectfsm.testing import ScriptedModel, error, refusal


def test_a_fallback_is_asked_at_once_and_a_retry_begins_with_the_first(runner):
    first = named_model("a", error(kind="server"), error(kind="server"), "From a.")
    second = named_model("b", error(kind="bad_key"), error(kind="server"))
    result = runner.invoke(Agent(llm=Fallback(first, second)), "Go.")
    [call] = result.trace.calls
    assert (result.text, call.model, call.attempts, result.usage.calls) == ("From a.", "a", 5, 1)
    assert first.requests[0] == second.requests[0]


def test_the_error_of_a_fallback_names_each_cause(runner):
    agent = Agent(
        llm=Fallback(
            named_model("a", error(kind="bad_key")), named_model("b", error(kind="context"))
        )
    )
    with pytest.raises(ModelError, match=r"'a' did not accept.*'b' cannot fit") as caught:
        runner.invoke(agent, "Go.")
    assert caught.value.kind == "context"  # which does not stop a batch


def test_a_stream_restarts_with_the_fallback(runner):
    class Breaks:
        complete = None

        def stream(self, request, timeout):
            yield "Half"
            raise ModelError("gone", kind="network")

    *items, result = runner.stream(Agent(llm=Fallback(Breaks(), named_model("b", "Whole."))), "Go.")
    deltas = [(item.text, item.restart) for item in items if hasattr(item, "restart")]
    assert (deltas[:2], result.text) == ([("Half", False), ("Whole.", True)], "Whole.")


def test_each_model_keeps_its_endpoint_key_options_and_price(provider, runner):
    def prices(each):
        return {"input_cost_per_token": each, "output_cost_per_token": each}

    with Provider() as other:
        provider.script, other.script = [failure(500), "bad"], [failure(500), "good"]
        options = {"temperature": 0.1, **prices(1)}
        own = OpenAICompatible("c", base_url=provider.url, api_key="key-one", options=options)
        far = LiteLLM("openai/s", base_url=other.url, api_key="key-two", options=prices(100))
        config = {**BY_CHECK, "improve_llm": far}
        agent = Agent(llm=Fallback(own, "spare"), reflection=config)
        result = runner.invoke(pickle.loads(pickle.dumps(agent)), "Go.")
    assert [body.get("temperature") for body in provider.bodies + other.bodies] == [
        0.1,
        *[None] * 3,
    ]
    assert {headers["Authorization"] for headers in provider.headers} == {"Bearer key-one"}
    assert {headers["Authorization"] for headers in other.headers} == {"Bearer key-two"}
    shares = result.trace.usage_by_model
    assert (shares["spare"].cost, shares["openai/s"].cost) == (
        None,
        100 * shares["openai/s"].tokens,
    )


@pytest.mark.parametrize(
    ("own", "other", "lent"),
    [
        ("anthropic/a", "anthropic/b", True),
        ("anthropic/a", "groq/b", False),
        ("anthropic/a", "gpt-4o", False),
        ("gpt-4o", "gpt-4o-mini", True),
        ("gpt-4o", "claude-haiku-4-5", False),
    ],
)
def test_a_key_goes_to_its_own_provider_alone(own, other, lent):
    config = {"llm": other, "improve_llm": Fallback(other, other)}
    by_name = Agent(llm=Fallback(own, other), api_key="the-key", reflection=config)
    by_object = Agent(llm=Fallback(LiteLLM(own, api_key="the-key"), other), reflection=config)
    for agent in (by_name, by_object):
        for model in engine_of(agent).models().all[1:]:
            model.load()
            assert ("the-key" in model._options.values()) == lent


@pytest.mark.parametrize(
    ("line", "kind"),
    [(error(kind="bad_key"), "bad_key"), ("", "empty"), (refusal(), "refused")],
)
def test_a_fallback_goes_on_and_tells_why(runner, caplog, line, kind):
    first, spare = ScriptedModel([line]), ScriptedModel([Reply("Hi.", output_tokens=5, cost=1)])
    first.name = "first"
    result = runner.invoke(Agent(llm=Fallback(first, spare)), "Go.")
    assert (result.text, result.usage.calls) == ("Hi.", 1)
    assert [(record.model, record.kind) for record in caplog.records] == [("first", kind)]
    trace = Trace.loads(result.trace.dumps())
    assert trace.steps[0].passed_over[0].kind == kind
    assert trace.usage_by_model["scripted"].tokens == 5
    assert trace.usage.tokens == 5 + (line == "")


def test_when_no_model_of_a_fallback_answers_the_refusal_is_the_error():
    models = ScriptedModel([refusal()]), ScriptedModel([error(kind="server")] * 3)
    with pytest.raises(ModelError, match="was a refusal"):
        Agent(llm=Fallback(*models)).invoke("Go.")
    assert [len(model.requests) for model in models] == [1, 3]
