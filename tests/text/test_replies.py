"""Separating the answer in a reply from reasoning and stray tool calls."""

import pytest
from helpers import result_of
from samples import PROMPT, refund

from reflectfsm import Agent, ReflectionError, Reply
from reflectfsm._text.reasoning import visible, without_reasoning
from reflectfsm.machine import Replied, Spec, start, step
from reflectfsm.testing import ScriptedModel, tool_call


@pytest.mark.parametrize(
    "text",
    [
        "First split the reply on </think>\nThen keep the rest.",
        "It ends with this line:\n\n    </think>\n\nStrip all before it.",
        'print(reply.split("</think>")[1])',
        "Use `</think>` as the marker.",
        "The tag <reasoning>like this</reasoning> is made up.",
    ],
)
def test_an_answer_that_speaks_of_a_tag_stays_whole(text):
    assert result_of(text).text == text


@pytest.mark.parametrize(
    "thought",
    [
        "Let me see.\n</think>\n\n",
        "<reasoning>Hm.</reasoning>",
        "[THINK]Hm.[/THINK]",
        "\u25c1think\u25b7Hm.\u25c1/think\u25b7",
        "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>",
    ],
)
def test_reasoning_is_no_part_of_the_answer(thought):
    assert result_of(f"{thought}Paris.").text == "Paris."


def test_reasoning_that_the_task_asks_for_is():
    text = "<reasoning>Hm.</reasoning> Paris."
    assert result_of(text, "Explain in <reasoning> tags, then answer.").text == text


@pytest.mark.parametrize(
    "text",
    [
        '<tool_call>{"name": "refund", "arguments": {"order": 7}}</tool_call>',
        '```json\n{"name": "refund", "parameters": {"order": 7}}\n```',
        '[TOOL_CALLS]refund[ARGS]{"order": 7}',
        "[refund(order=7)]",
    ],
)
def test_a_tool_call_left_as_text_is_no_answer(text):
    result = result_of(text, tools=[refund])
    assert (result.status, result.error.kind) == ("failed", "call_as_text")
    assert result_of("I can refund (in full) your order.", tools=[refund]).status == "completed"


def test_an_empty_reply_after_a_tool_says_that_the_tool_ran():
    agent = Agent(llm=ScriptedModel([tool_call("refund", order=7), ""]), tools=[refund])
    with pytest.raises(ReflectionError, match=r"Tools had run by then \(refund\)") as raised:
        agent.invoke("Go.")
    assert "Try again" not in str(raised.value)


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("<think>a</think>\n\n4", "4"),
        (" <think>a</think><THINK>b</THINK> 4 ", "4"),
        ("<think>never closed", ""),
        ("The template opened it.\n</think>\n4", "4"),
        ("So four.</think>4", "4"),
        ("Close it with `</think>`.", "Close it with `</think>`."),
        ("Write <think>a</think> first.", "Write <think>a</think> first."),
        ('{"tag": "a</think>b"}', '{"tag": "a</think>b"}'),
        ("\n    return 4\n", "    return 4"),
    ],
)
def test_reasoning_is_no_part_of_a_draft(text, answer):
    assert without_reasoning(text) == answer


@pytest.mark.parametrize(
    "text",
    [
        "Use re.sub(r'.*</think>', '', text) for that.",
        "It ends with **</think>** and then answers.",
        "Like so:\n```\n</think>\n```",
        '<entry>\n<thought id="1">Buy milk</thought>\n</entry>',
    ],
)
def test_an_answer_about_the_tag_stays_whole(text):
    assert without_reasoning(text) == text


@pytest.mark.parametrize("size", [1, 2, 5, 100])
@pytest.mark.parametrize("text", ["\n<think>a < b</think>\n<thinking>c</thinking> <b>4", "<b>4"])
def test_reasoning_is_no_part_of_a_stream(text, size):
    held, shown = "", ""
    for at in range(0, len(text), size):
        piece = text[at : at + size]
        if held is not None:
            held, piece = visible(held, piece)
        shown += piece
    assert shown == "<b>4"


@pytest.mark.parametrize(("text", "flaw"), [(" ", "empty"), ("<think>a</think>", "only_reasoning")])
def test_an_empty_reply_is_told_from_one_of_reasoning(text, flaw):
    assert step(start(Spec(prompt=PROMPT))[0], Replied(Reply(text)))[0].fault.kind == flaw
