"""`ScriptedModel` recognizes the critic."""

from reflectfsm import Agent
from reflectfsm.testing import ScriptedModel, approval, error


def test_a_scripted_model_knows_the_critic_without_its_schema():
    model = ScriptedModel(["a"], verdicts=[error(kind="bad_request"), approval()])
    assert Agent(llm=model, reflection=True).invoke("Go.").approved
    assert (model.requests[-1].role, model.requests[-1].schema) == ("critic", None)
