"""A setting that could have no effect is an error."""

import pytest
from helpers import says_good, scripted

from reflectfsm import Agreement, ReflectionConfig, machine
from reflectfsm._machine.spec import AgreementSpec


@pytest.mark.parametrize("criteria", [{"tone": "Warm."}, ["Warm."]])
@pytest.mark.parametrize("judges", [{"critic": Agreement()}, {"critic": False}])
def test_named_criteria_need_a_critic(judges, criteria):
    with pytest.raises(ValueError, match="Nothing would judge the criteria"):
        ReflectionConfig(criteria=criteria, checks=[says_good], **judges)
    agent, model = scripted(criteria="One text is only told.", checks=[says_good], **judges)
    with pytest.raises(ValueError, match="Nothing would judge the criteria"):
        agent.invoke("Go.", criteria=criteria)
    assert not model.requests


@pytest.mark.parametrize("limits", [{"escalate_after": 3}, {"max_iterations": 1}])
def test_a_stronger_model_must_be_within_reach(limits):
    with pytest.raises(ValueError, match="improve_llm would never be asked"):
        ReflectionConfig(improve_llm="strong", **limits)


def test_a_spec_cannot_both_vote_and_be_cautious():
    prompt = ({"role": "user", "content": "Go."},)
    with pytest.raises(ValueError, match="cannot mix"):
        machine.Spec(
            prompt=prompt, critic="agreement", agreement=AgreementSpec(), rewrite="cautious"
        )
