"""`ScriptedModel` recognizes the critic, and names a line that it cannot use."""

import pytest

from reflectfsm import Agent, ModelError
from reflectfsm.testing import ScriptedModel, approval, error


def test_a_scripted_model_knows_the_critic_without_its_schema():
    model = ScriptedModel(["a"], verdicts=[error(kind="bad_request"), approval()])
    assert Agent(llm=model, reflection=True).invoke("Go.").approved
    assert (model.requests[-1].role, model.requests[-1].schema) == ("critic", None)


def test_a_line_that_is_no_text_is_named():
    with pytest.raises(ModelError, match=r"is a dict, .* as JSON text"):
        Agent(llm=ScriptedModel([{"count": 3}])).invoke("How many?")
