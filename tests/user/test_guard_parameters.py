"""A function that judges a call or a draft gets what it names, or the user is told why not."""

from functools import partial

import pytest

from reflectfsm import Agent, Agreement, ReflectionConfig, ReflectionError, Tool, checks
from reflectfsm.testing import ScriptedModel, tool_call

KINDS = pytest.mark.parametrize("kind", ["checks", "needs_approval"])


def guarded(kind, guard, paid):
    def refund(order_id: int, amount: int):
        paid.append(amount)

    tool = Tool(refund, **{kind: [guard] if kind == "checks" else guard})
    model = ScriptedModel([tool_call("refund", order_id=1, amount=500), "Done."])
    return Agent(llm=model, tools=[tool])


@KINDS
@pytest.mark.parametrize(
    ("guard", "problem"),
    [
        (lambda order_id, ammount=0: True, "no argument 'ammount'"),
        (lambda order_id, *, ammount=0: True, "no argument 'ammount'"),
        (lambda ammount=0, **rest: True, "no argument 'ammount'"),
        (lambda context, ammount=0: True, "no argument 'ammount'"),
        (lambda amount, contxt=None: True, "no argument 'contxt'"),
        (partial(lambda order_id, limit, ammount=0: True, limit=1), "no argument 'ammount'"),
        (lambda amount=0, /, **rest: True, "'amount' cannot be passed by name"),
        (lambda *values: True, "no argument 'values'"),
    ],
)
def test_a_parameter_that_no_call_would_fill_is_an_error(kind, guard, problem):
    with pytest.raises(TypeError, match=f"{problem}.*order_id, amount, context.*partial"):
        guarded(kind, guard, [])


@pytest.mark.parametrize(("limit", "expected"), [(100, []), (900, [500])])
def test_a_setting_of_a_guard_is_given_with_partial(limit, expected):
    def within(amount, limit=0, context=None):
        return amount <= limit

    paid = []
    guarded("checks", partial(within, limit=limit), paid).invoke("Refund.")
    assert paid == expected


@KINDS
def test_a_guard_is_not_called_without_its_context_and_the_run_can_go_on(runner, kind):
    def lets_members_pass(context):
        return (context != "guest") == (kind == "checks")

    paid = []
    agent = guarded(kind, lets_members_pass, paid)
    with pytest.raises(ReflectionError, match=r"refund takes context.*Pass context=") as caught:
        runner.invoke(agent, "Refund.")
    assert paid == []
    assert (agent.resume(caught.value.result, context="member").text, paid) == ("Done.", [500])


def reads_context(text, context):
    return context["order"]


@pytest.mark.parametrize(
    "settings",
    [
        {"checks": [reads_context]},
        {"checks": [checks.sourced(lambda context: context["order"])]},
        {"fixes": [reads_context]},
        {"critic": lambda task, draft, context: context["order"]},
        {"critic": Agreement(key=reads_context)},
        {"checks": [lambda text: False], "max_iterations": 1, "otherwise": reads_context},
    ],
)
def test_only_a_function_that_lacked_its_context_is_said_to(settings):
    agent = Agent(llm=ScriptedModel(["Hello."] * 9), reflection=ReflectionConfig(**settings))
    message = str(agent.invoke("Hi.").error)
    assert ("given none. Pass context=" in message, "catch=" in message) == (True, False)
    message = str(agent.invoke("Hi.", context={}).error)
    assert ("KeyError" in message, "Pass context=" in message) == (True, False)
