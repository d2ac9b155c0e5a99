"""When an answer is withheld, and what `otherwise` gives in its place."""

import asyncio
import logging

import pytest
from helpers import scripted

from reflectfsm import Agent, Budget, Delta, ReflectionError, Task, Trace, checks, replay
from reflectfsm.testing import ScriptedModel, approval, error, rejection, truncation

SECRET = "The code is SAVE90."
ONCE = {"checks": [checks.forbids("SAVE90", "Okapi")], "max_iterations": 1}
WITHHELD = {
    "fails a check": ([SECRET], ONCE, {}),
    "is cut off": ([truncation(SECRET)], {"max_iterations": 1}, {}),
    "is not of its type": ([SECRET], {"max_iterations": 1}, {"output_type": int}),
    "breaks a check": ([SECRET], {"checks": [lambda text: 1 / 0]}, {}),
    "meets a failing critic": ([SECRET, error()], {}, {}),
    "was sent back": ([SECRET], {"max_iterations": 1}, {"draft": SECRET, "feedback": "No."}),
}


def shown(items):
    text = ""
    for delta in (item for item in items if isinstance(item, Delta)):
        text = delta.text if delta.restart else text + delta.text
    return text


@pytest.mark.parametrize("case", WITHHELD)
def test_a_withheld_draft_gets_out_nowhere_and_is_not_lost(runner, case, caplog):
    lines, config, options = WITHHELD[case]
    caplog.set_level(logging.INFO)
    talk = scripted(*lines, **config)[0].conversation()
    with pytest.raises(ReflectionError) as raised:
        runner.chat(talk, "Any code?", **options)
    result = raised.value.result
    assert (result.text, result.reply, str(result), talk.messages) == (SECRET, None, "", [])
    assert replay(Trace.loads(result.trace.dumps())).reply is None
    items = runner.stream(scripted(*lines, **config)[0], "Any code?", **options)
    assert not any(isinstance(item, Delta) for item in items)
    done = runner.execute(Task("Any code?", scripted(*lines, **config)[0]), **options)
    assert (done.result, done.metadata["draft"]) == (None, SECRET)
    assert "SAVE90" not in f"{raised.value} {caplog.text}"
    assert "Okapi" not in result.trace.dumps()


def test_a_draft_that_time_kept_from_its_checks_is_withheld(skip_ahead):
    def slow(text):
        skip_ahead(2000)
        return True

    agent, _ = scripted(SECRET, checks=[slow, checks.forbids("SAVE90")])
    with pytest.raises(ReflectionError, match="not seen by every check"):
        agent.chat("Any code?", budget=Budget(seconds=1000))


@pytest.mark.parametrize("verdict", [rejection(), "Unreadable."])
def test_a_draft_that_only_the_critic_doubts_is_given_with_a_warning(runner, verdict, caplog):
    assert runner.chat(scripted("Fine.", verdict, **ONCE)[0], "Go.") == "Fine."
    assert caplog.records[-1].shown == "unapproved_draft"
    assert shown(runner.stream(scripted("Fine.", verdict, **ONCE)[0], "Go.")) == "Fine."


@pytest.mark.parametrize("case", [*WITHHELD, "is doubted"])
def test_otherwise_stands_in_for_any_answer_that_is_not_approved(runner, case):
    lines, config, options = WITHHELD.get(case, ([SECRET, rejection()], {"max_iterations": 1}, {}))
    talk = scripted(*lines, **config, otherwise="Sorry.")[0].conversation()
    assert runner.chat(talk, "Any code?", **options) == talk.messages[-1]["content"] == "Sorry."
    agent, _ = scripted(*lines, **config, otherwise=lambda result: f"See {result.status}.")
    *items, result = runner.stream(agent, "Any code?", **options)
    assert (shown(items), result.reply, result.text) == ("See partial.", "See partial.", SECRET)
    assert replay(result.trace).reply is None


def test_otherwise_hides_neither_an_approval_nor_a_bad_key():
    assert scripted("Fine.", approval(), otherwise="Sorry.")[0].chat("Go.") == "Fine."
    with pytest.raises(ReflectionError, match="API key"):
        scripted(error(kind="bad_key"), otherwise="Sorry.")[0].chat("Go.")


def test_otherwise_may_be_async_and_take_the_context():
    async def apology(result, context):
        return f"Sorry, {context}."

    agent, _ = scripted(SECRET, **ONCE, otherwise=apology)
    with pytest.raises(TypeError, match="apology is async"):
        agent.chat("Go.")
    [result] = asyncio.run(agent.abatch([{"prompt": "Go.", "context": "Ann"}]))
    assert result.reply == "Sorry, Ann."


@pytest.mark.parametrize("function", [lambda result: None, lambda result: 1 / 0])
def test_a_failing_otherwise_lets_nothing_out(function):
    with pytest.raises(ReflectionError, match="otherwise=") as raised:
        scripted(SECRET, **ONCE, otherwise=function)[0].chat("Go.")
    assert raised.value.result.text == SECRET


def test_a_stream_holds_the_reply_alone_as_the_fixes_left_it(runner):
    agent, _ = scripted(
        SECRET, "none", **ONCE | {"max_iterations": 2}, critic=False, fixes=[str.title]
    )
    *items, result = runner.stream(agent, "Any code?")
    assert items == [*result.trace.transitions, Delta("None", 2)]


@pytest.mark.parametrize(
    ("line", "options", "left"),
    [
        ("Not the discount.\n</think>\n\nAt nine.", {}, "At nine."),
        ("Not the discount.\n</think>\n\nAt nine.", {"provisional": True}, "At nine."),
        (truncation("At ni"), {}, ""),
        ("At nine.", {"output_type": int}, ""),
    ],
)
def test_without_reflection_only_the_reply_is_left_standing(runner, line, options, left):
    assert shown(runner.stream(Agent(llm=ScriptedModel([line])), "When?", **options)) == left
