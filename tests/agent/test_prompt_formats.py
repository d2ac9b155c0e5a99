"""A prompt in the format of OpenAI's Responses API or of Anthropic's Messages API."""

import pytest
from anthropic.types import TextBlock, ThinkingBlock, ToolUseBlock
from openai.types.chat import ChatCompletionMessage
from openai.types.responses import ResponseFunctionToolCall

from reflectfsm import Agent, checks
from reflectfsm._text.prompt_formats import chat_messages

URL = "data:image/png;base64,AAAA"
IMAGE = {"type": "image_url", "image_url": {"url": URL}}
BLOCK = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
QUESTION = {"type": "text", "text": "How many?"}
CALL = {"id": "c", "type": "function", "function": {"name": "stock", "arguments": '{"a": "é"}'}}


def chat(result="47", **marks):
    return [
        {"role": "user", "content": [QUESTION, IMAGE]},
        {"role": "assistant", "content": "I will look.", "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "c", "content": result, **marks},
    ]


def responses(result="47", **marks):
    question = {"type": "input_text", "text": "How many?"}
    image = {"type": "input_image", "image_url": URL, "detail": "auto"}
    said = {"type": "output_text", "text": "I will look.", "annotations": []}
    return [
        {"role": "user", "content": [question, image]},
        {"type": "reasoning", "id": "rs", "summary": []},
        {"type": "message", "id": "m", "role": "assistant", "content": [said]},
        ResponseFunctionToolCall(type="function_call", call_id="c", **CALL["function"]),
        {"type": "function_call_output", "call_id": "c", "output": result, **marks},
    ]


def anthropic(result="47", **marks):
    said = [
        ThinkingBlock(type="thinking", thinking="Perhaps 90.", signature="s"),
        TextBlock(type="text", text="I will look."),
        ToolUseBlock(type="tool_use", id="c", name="stock", input={"a": "é"}),
    ]
    returned = {"type": "tool_result", "tool_use_id": "c", "content": result, **marks}
    return [
        {"role": "user", "content": [QUESTION, BLOCK]},
        {"role": "assistant", "content": said},
        {"role": "user", "content": [returned]},
    ]


def is_approved(history, draft):
    config = {"checks": [checks.sourced()], "critic": False, "max_iterations": 1}
    return Agent(llm=repr, reflection=config).invoke(history, draft=draft).approved


@pytest.mark.parametrize("history", [chat, responses, anthropic])
def test_each_format_gives_the_same_messages_and_evidence(history):
    assert chat_messages(history()) == chat()
    assert is_approved(history(), "47 are left.")
    assert not is_approved(history(), "90 are left.")


@pytest.mark.parametrize(
    "history",
    [
        chat(status="error"),
        responses(status="incomplete"),
        anthropic(is_error=True),
        anthropic(status="running"),
        responses("An error occurred while running the tool. Please try again. Error: 47"),
        chat("There is no item 47.\n\nFix the errors and try again."),
    ],
)
def test_a_failed_call_is_no_evidence(history):
    assert not is_approved(history, "47 are left.")
    assert chat_messages(chat_messages(history)) == chat_messages(history)


def test_a_tools_image_follows_all_results_in_a_turn_of_the_user():
    results = [
        {"type": "tool_result", "tool_use_id": "a", "content": [BLOCK]},
        {"type": "tool_result", "tool_use_id": "b"},
    ]
    messages = chat_messages([{"role": "user", "content": [*results, QUESTION]}])
    assert [message["role"] for message in messages] == ["tool", "tool", "user"]
    assert [part["type"] for part in messages[-1]["content"]] == ["image_url", "text"]


def test_an_sdks_message_loses_its_empty_fields():
    message = ChatCompletionMessage(role="assistant", content="Hi.", annotations=[])
    assert chat_messages([message]) == [{"role": "assistant", "content": "Hi."}]


@pytest.mark.parametrize(
    ("item", "said"),
    [
        ({"type": "item_reference", "id": "msg_1"}, "Send the item itself"),
        ({"type": "web_search_call", "id": "ws"}, "provider's own"),
        ({"role": "assistant", "content": [{"type": "server_tool_use"}]}, "provider's own"),
        ({"role": "user", "content": [{"type": "input_image", "file_id": "f"}]}, "by its id"),
        ({"type": "function_call", "name": "stock"}, "not in the format"),
        ({"role": "user", "content": [{"type": "input_text", "text": 5}]}, "not in the format"),
        ("Hello.", "not in the format"),
    ],
)
def test_what_cannot_be_converted_is_named(item, said):
    with pytest.raises(ValueError, match=f"Message 2 .*{said}"):
        Agent(llm=repr).invoke([{"role": "user", "content": "Hi."}, item])
