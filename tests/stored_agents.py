"""The agents and replies behind the files in data/v1 to v4, which releases really wrote."""

from typing import NamedTuple

from pydantic import BaseModel

from reflectfsm import Agent, Budget, Check, Finding, Reply, Tool, checks, fixes
from reflectfsm.testing import (
    ScriptedModel,
    approval,
    assessment,
    error,
    rejection,
    tool_call,
    truncation,
)


class Order(BaseModel):
    number: int
    day: str


def look_up(order: int) -> str:
    """An order's status."""
    return "sent today, arrives on Friday"


def refund(order: int, amount: int) -> str:
    """Pay money back."""
    return "refunded"


def within_total(amount):
    return [] if amount <= 140 else ["It cost only 140."]


class Stored(NamedTuple):
    config: dict
    lines: list
    options: dict
    tools: tuple = ()


CHECKS = [Check(checks.words(at_most=9), gate=True), checks.requires("1042", "Friday")]
GOOD = "Order 1042 arrives on Friday."
RUNS = {
    "checks": Stored(
        {"checks": CHECKS, "max_iterations": 7},
        ["It is 1042.", "word " * 10, "It is 1042.", truncation("Order"), GOOD, "Hm.", approval()],
        {},
    ),
    "budget": Stored(
        {"budget": Budget(tokens=170)},
        [Reply(text) for text in ("Soon.", rejection("When?"), GOOD, rejection("Dull."))],
        {},
    ),
    "tools": Stored(
        {"criteria": "Name the day."},
        [
            *(tool_call("look_up", order=1042), "Soon.", rejection("When?", score=0.3)),
            *(tool_call("look_up", order=1043), GOOD, approval(score=0.9)),
        ],
        {},
        (look_up,),
    ),
    "typed": Stored(
        {"checks": [checks.forbids("soon")]},
        ["{}", '{"number": 1042, "day": "soon"}', '{"number": 1042, "day": "Friday"}', approval()],
        {"output_type": Order},
    ),
    "tags": Stored({}, ["Soon.", rejection("When?"), f"<draft>\n{GOOD}\n</draft>", approval()], {}),
    "supplied": Stored(
        {"checks": CHECKS, "critic": False}, ["<think>Hm.</think>", GOOD], {"draft": "Soon."}
    ),
    # From version 2 on.
    "passages": Stored(
        {
            "fixes": [fixes.replace({"utilize": "use"})],
            "checks": [checks.forbids("soon")],
            "criteria": {"tone": "Warm."},
        },
        [
            '{"1": "It comes on Friday."}',
            assessment({"tone": Finding("Too curt.", "No more.")}),
            '{"1": "Thank you!"}',
            assessment({"tone": True}, score=0.9),
        ],
        {"draft": "We utilize the post. " * 20 + "\r\n- It comes soon. No more.\r\n"},
    ),
    # From version 3 on.
    "sources": Stored(
        {"checks": [checks.supported(lambda pairs: [float(c in e) for e, c in pairs])]},
        [f"{GOOD} It is free.", '{"1": "It costs nothing."}', approval()],
        {"sources": {"order": GOOD}},
    ),
    # From version 4 on. The run was paused and approved. `calls-paused` ends at that pause.
    "calls": Stored(
        {"checks": [checks.forbids("soon")]},
        [
            *(tool_call("look_up", order=1042), tool_call("refund", order=1042, amount=400)),
            *(tool_call("refund", order=1043, amount=140), rejection("That is another order.")),
            *(tool_call("refund", order=1042, amount=140), approval(), "It comes soon."),
            *(tool_call("refund", order=1042, amount=140), GOOD, approval()),
        ],
        {},
        (
            Tool(look_up, read_only=True),
            Tool(
                refund,
                checks=[within_total],
                critic=True,
                needs_approval=lambda amount: amount > 99,
            ),
        ),
    ),
}


def agent_for(name, lines):
    return Agent(llm=ScriptedModel(lines), reflection=RUNS[name].config, tools=RUNS[name].tools)


def _batch_agent(*lines):
    config = {"checks": CHECKS, "criteria": "Name the day.", "budget": Budget(tokens=5000)}
    return Agent(llm=ScriptedModel(lines), reflection=config, tools=[look_up])


# The first row is done, the second is cut short at its critic, and the third is never begun.
batch_begun = _batch_agent(
    *(GOOD, approval(), tool_call("look_up", order=1042), Reply("Soon.")),
    *(f"<draft>{GOOD}</draft>", error("down", kind="bad_key")),
)
batch_ended = _batch_agent(approval(), "Yes, 1042 comes on Friday.", approval())
