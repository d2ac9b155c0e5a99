"""Answers are read as people read them, and nothing is approved by accident."""

import json
from typing import Literal

import pytest
from helpers import scripted
from pydantic import BaseModel, field_validator

from reflectfsm import Agent, ReflectionError, Reply, ToolCall
from reflectfsm.testing import ScriptedModel, approval, tool_call

YES = approval()


def answer(reply, prompt="Go.", tools=(), **options):
    return Agent(llm=ScriptedModel([reply]), tools=tools).batch([{"prompt": prompt, **options}])[0]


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
    assert answer(text).text == text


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
    assert answer(f"{thought}Paris.").text == "Paris."


def test_reasoning_that_the_task_asks_for_is():
    text = "<reasoning>Hm.</reasoning> Paris."
    assert answer(text, "Explain in <reasoning> tags, then answer.").text == text


def refund(order: int, kind: Literal["full", "part"] = "full", lines: list[int] | None = None):
    return [order, kind, lines]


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
    result = answer(text, tools=[refund])
    assert (result.status, result.error.kind) == ("failed", "call_as_text")
    assert answer("I can refund (in full) your order.", tools=[refund]).status == "completed"


def test_an_empty_reply_after_a_tool_says_that_the_tool_ran():
    agent = Agent(llm=ScriptedModel([tool_call("refund", order=7), ""]), tools=[refund])
    with pytest.raises(ReflectionError, match=r"Tools had run by then \(refund\)") as raised:
        agent.invoke("Go.")
    assert "Try again" not in str(raised.value)


@pytest.mark.parametrize(
    "verdict",
    [
        f"This does not meet the brief. A good one would get:\n{YES}",
        f"{YES}\nOn second thoughts, the total is wrong.",
        f"Verdict: **rejected**.\n```json\n{YES}\n```",
        f"Once the date is fixed:\n{YES}",
        approval(score=0),
    ],
)
def test_an_approval_that_its_critic_does_not_mean_is_unreadable(verdict):
    assert scripted("a", verdict, max_iterations=1)[0].invoke("Go.").stop_reason == "parse_error"


@pytest.mark.parametrize("words", ["Scrap this one.", "Das ist Unsinn.", "<redo>", "Nope", "-1"])
@pytest.mark.parametrize("form", ["{words}\n{verdict}", "{verdict}\n{words}"])
def test_unknown_words_beside_an_approval_get_the_critic_asked_again(form, words):
    result = scripted("a", form.format(words=words, verdict=YES), YES)[0].invoke("Go.")
    assert [move.trigger for move in result.trace.transitions][1:3] == ["unreadable", "retry"]
    assert result.approved


@pytest.mark.parametrize(
    "form", ["Here's my verdict:\n{}", "**Review**\n```json\n{}\n```\nI hope this helps!"]
)
def test_a_plain_lead_in_or_sign_off_may_stand_beside_an_approval(form):
    assert scripted("a", form.format(YES))[0].invoke("Go.").approved


def test_scores_on_another_scale_still_rank_and_are_reported(caplog):
    lines = [
        line
        for n in (8, 4, 2)
        for line in (f"d{n}", json.dumps({"score": n, "satisfactory": False}))
    ]
    assert scripted(*lines)[0].invoke("Go.").text == "d8"
    assert "reflection.score_out_of_range" in caplog.text


class Sum(BaseModel):
    formula: str = ""
    value: float = 0
    parts: list[int] = []

    @field_validator("formula")
    @classmethod
    def is_allowed(cls, formula, info):
        if formula in (info.context or ()):
            raise ValueError("Use another formula.")
        return formula


@pytest.mark.parametrize(
    ("kind", "text", "meant"),
    [
        (Literal["junk", "real"], "junk", "junk"),
        (Literal["junk", "real"], "**Junk**.", "junk"),
        (Literal["junk", "real"], "junk or real", None),
        (bool, "True", True),
        (Sum, "{value: 2, 'parts': [1,],}", Sum(value=2, parts=[1])),
        (Sum, '{"parts": "[1, 2]"}', Sum(parts=[1, 2])),
        (Sum, json.dumps(json.dumps({"value": 2})), Sum(value=2)),
        (Sum, r'{"formula": "\\frac{1}{2}\nnext"}', Sum(formula="\\frac{1}{2}\nnext")),
        (Sum, r'{"formula": "\frac{1}{2}"}', None),
        (Sum, r'{"formula": "2 \times 3"}', None),
        (Sum, '{"value": NaN}', None),
        (Sum, '{"value": 1e999}', None),
        (Sum, '{"value": 1, "value": 2}', None),
        (Sum, '{"total": 2}', None),
        (Sum, '{"value": 1} or {"value": 2}', None),
    ],
)
def test_typed_output_is_read_where_there_is_one_reading(kind, text, meant):
    result = answer(text, output_type=kind)
    assert (result.output, result.status) == (meant, "partial" if meant is None else "completed")


def test_validators_get_the_calls_context():
    assert (
        answer('{"formula": "x"}', output_type=Sum, context=["x"]).feedback
        == "formula: Use another formula."
    )


def test_a_tools_arguments_are_read_as_kindly():
    call = Reply(tool_calls=(ToolCall("refund", "{order: 7, kind: 'Part', lines: '[1]',}"),))
    model = ScriptedModel([call, "Done."])
    Agent(llm=model, tools=[refund]).invoke("Go.")
    assert model.requests[1].messages[-1]["content"] == '[7, "part", [1]]'
