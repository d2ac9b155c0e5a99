"""A conversation that is restored from `.messages` behaves as the original does."""

import asyncio
import json

import pytest

from reflectfsm import Agent, ReflectionError, Tool
from reflectfsm.testing import ScriptedModel, error, tool_call

REFUND = tool_call("refund", amount=40)
OUTAGE = error(kind="server")
GREETING = ["Hi.", "Hello."]
REFUNDED = ["Refund.", None, "Paid 40."]


def refund(amount: int) -> str:
    return f"Paid {amount}."


@pytest.fixture(params=["original", "restored"])
def start(request, tmp_path):
    """Return a function that starts a conversation, and returns a function that hands it over."""

    def start(*lines, tool=refund):
        agent = Agent(llm=ScriptedModel(lines), tools=[tool], max_retries=0, trace_dir=tmp_path)
        conversation = agent.conversation()

        def current():
            nonlocal conversation
            if request.param == "restored":
                stored = json.dumps(conversation.messages)
                conversation = agent.conversation()
                conversation.messages = json.loads(stored)
            return conversation

        return current

    return start


def texts(conversation):
    return [message["content"] for message in conversation.messages]


def path_of_failure(call, *args, **options):
    with pytest.raises(ReflectionError) as caught:
        call(*args, **options)
    return caught.value.result.path


@pytest.mark.parametrize("outages", [1, 2])
def test_a_turn_that_fails_after_its_approval_is_kept_once(start, outages):
    tool = Tool(refund, needs_approval=True)
    talk = start("Hello.", REFUND, *[OUTAGE] * outages, "Done.", tool=tool)
    talk().chat("Hi.")
    paused = talk().invoke("Refund.")
    approve = {paused.pending[0].id: True}
    for _ in range(outages):
        path_of_failure(talk().resume, paused.path, approve=approve)
    for _ in range(2):
        talk().resume(paused.path, approve=approve)
        assert texts(talk()) == [*GREETING, *REFUNDED, "Done."]


@pytest.mark.parametrize("dropped", [0, 2])
def test_a_failed_turn_is_completed_in_its_place_even_if_older_turns_are_dropped(start, dropped):
    talk = start("Hello.", REFUND, OUTAGE, "Done.")
    talk().chat("Hi.")
    path = path_of_failure(talk().invoke, "Refund.")
    del talk().messages[:dropped]
    talk().resume(path)
    assert texts(talk()) == [*GREETING[dropped:], *REFUNDED, "Done."]


def test_a_turn_that_left_no_message_is_added_whole(start):
    talk = start("Hello.", OUTAGE, "Hello.")
    talk().chat("Hi.")
    turn = [{"role": "user", "content": text} for text in ("I am back.", "Hi.")]
    path = path_of_failure(talk().invoke, turn)
    for _ in range(2):
        talk().resume(path)
        assert texts(talk()) == [*GREETING, "I am back.", *GREETING]


def test_an_older_turn_does_not_replace_a_later_one_with_the_same_words(start):
    talk = start("One.", "Two.")
    first = talk().invoke("Next.")
    talk().chat("Next.")
    talk().resume(first.path)
    assert texts(talk()) == ["Next.", "One.", "Next.", "Two."]


def test_a_cancelled_turn_is_completed_in_its_place(start, tmp_path):
    async def refund(amount: int):
        turns[0].cancel()
        await asyncio.Event().wait()

    async def cancel_and_resume():
        turns.append(asyncio.create_task(talk().ainvoke("Refund.")))
        with pytest.raises(asyncio.CancelledError):
            await turns[0]
        (path,) = tmp_path.glob("*.jsonl")
        await talk().aresume(path)

    turns = []
    talk = start(REFUND, "I cannot tell.", tool=refund)
    asyncio.run(cancel_and_resume())
    request, _, result, answer = texts(talk())
    assert (request, answer) == ("Refund.", "I cannot tell.")
    assert "unknown" in result


def test_the_calls_of_a_stream_that_is_left_open_are_remembered(start):
    talk = start(REFUND, "It is done.", "Hello.")
    stream = talk().stream("Refund.", provisional=True)
    next(stream)
    talk().chat("Hi.")
    assert texts(talk()) == [*REFUNDED, "(This turn ended without an answer.)", *GREETING]


def test_reading_the_messages_during_a_turn_does_not_change_its_record():
    def refund(amount: int) -> str:
        assert texts(talk)[0] == "Refund."
        return "Paid 40."

    talk = Agent(llm=ScriptedModel([REFUND, "Done."]), tools=[refund]).conversation()
    talk.chat("Refund.")
    assert texts(talk) == [*REFUNDED, "Done."]
