"""`ScriptedModel` recognizes the critic and replays recorded verdicts."""

from helpers import scripted

from reflectfsm import Agent
from reflectfsm.testing import ScriptedModel, approval, error, rejection


def test_a_scripted_model_knows_the_critic_without_its_schema():
    model = ScriptedModel(["a"], verdicts=[error(kind="bad_request"), approval()])
    assert Agent(llm=model, reflection=True).invoke("Go.").approved
    assert (model.requests[-1].role, model.requests[-1].schema) == ("critic", None)


def test_a_recorded_verdict_is_for_its_own_text_alone():
    trace = scripted("a", rejection(), "b", approval())[0].invoke("Go.").trace
    for fix, approved in ((str.strip, True), (str.upper, False)):
        agent = Agent(llm=ScriptedModel.from_trace(trace), reflection={"fixes": [fix]})
        assert agent.invoke("Go.").approved == approved
