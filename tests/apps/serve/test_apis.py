"""The Responses API and Anthropic's Messages API, read with the types of the official SDKs."""

import json

import pytest
from anthropic import types as anthropic_types
from loopback import Raw, Say, completion, failure
from openai.types import responses as openai_types
from openai.types.chat import ChatCompletionChunk
from pydantic import TypeAdapter
from serving import ASK, served

from reflectfsm import Agent, Usage, checks
from reflectfsm._apps.serve.apis import APIS
from reflectfsm._apps.serve.errors import ApiError
from reflectfsm._apps.serve.response import Answer

TERM = "SAVE90"
SCHEMA = {"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}
BODIES = {
    "chat/completions": ASK,
    "responses": {"model": "any", "input": "Hello?"},
    "messages": ASK | {"max_tokens": 1024},
}
NEW_PATHS = ["responses", "messages"]
TOOLS = {
    "responses": [{"type": "function", "name": "stock", "parameters": SCHEMA, "strict": None}],
    "messages": [{"name": "stock", "input_schema": SCHEMA, "cache_control": {"type": "ephemeral"}}],
}
FORMATS = {
    "responses": {"text": {"format": {"type": "json_schema", "name": "x", "schema": SCHEMA}}},
    "messages": {"output_config": {"format": {"type": "json_schema", "schema": SCHEMA}}},
}
BODY_TYPES = {"responses": openai_types.Response, "messages": anthropic_types.Message}
EVENT_TYPES = {
    "chat/completions": TypeAdapter(ChatCompletionChunk),
    "responses": TypeAdapter(openai_types.ResponseStreamEvent),
    "messages": TypeAdapter(anthropic_types.RawMessageStreamEvent),
}


@pytest.fixture
def agent(provider):
    def make(llm="m", url=provider.url, **config):
        config = {"checks": [checks.forbids(TERM)], "critic": False, "max_iterations": 2} | config
        return Agent("shop", llm=llm, base_url=url, api_key="k", reflection=config, max_retries=0)

    return make


@pytest.fixture
def client(agent):
    with served(agent()) as client:
        yield client


def ask(client, path, headers=None, **fields):
    return client.post(path, json=BODIES[path] | fields, headers=headers)


def events_in(text):
    """Return the data of each event, whose name must be its type."""
    events = []
    for block in text.removesuffix("data: [DONE]\n\n").split("\n\n")[:-1]:
        fields = dict(line.split(": ", 1) for line in block.splitlines())
        data = json.loads(fields.get("data", '{"type": "ping"}'))
        if data.get("type") != "ping":
            assert fields.get("event") == data.get("type")
            events.append(data)
    return events


def with_image(path, url):
    if path == "responses":
        return {"input": [{"role": "user", "content": [{"type": "input_image", "image_url": url}]}]}
    image = {"type": "image", "source": {"type": "url", "url": url}}
    return {"messages": [{"role": "user", "content": [image]}]}


@pytest.mark.parametrize("path", NEW_PATHS)
@pytest.mark.parametrize("kind", ["text", "calls", "refusal"])
def test_bodies_and_events_have_the_official_types(agent, provider, path, kind):
    reply, fields = {
        "text": ("Fine.", {}),
        "calls": (Say(tools=[("stock", {"count": 1}), ("stock", {})]), {"tools": TOOLS[path]}),
        "refusal": ("It is no JSON.", FORMATS[path]),
    }[kind]
    provider.respond = lambda _: reply
    with served(agent(otherwise="Ask us.")) as client:
        response = ask(client, path, **fields)
        events = events_in(ask(client, path, stream=True, **fields).text)
    body = BODY_TYPES[path].model_validate(response.json(), strict=True)
    assert body.reflectfsm["status"] == response.headers["x-reflectfsm-status"]
    for event in events:
        EVENT_TYPES[path].validate_python(event, strict=True)
    if path == "responses":
        assert [event["sequence_number"] for event in events] == list(range(len(events)))
        done = [event["item"] for event in events if event["type"] == "response.output_item.done"]
        assert done == events[-1]["response"]["output"]
        last = body.output[-1].content[0] if kind != "calls" else body.output[-1]
        assert last.type == {"text": "output_text", "calls": "function_call"}.get(kind, kind)
    else:
        reason = {"text": "end_turn", "calls": "tool_use"}.get(kind, kind)
        assert body.stop_reason == events[-2]["delta"]["stop_reason"] == reason


def test_the_three_apis_send_the_model_the_same_request(client, provider):
    url = "https://example.com/lamp.png"
    function = {"name": "stock", "parameters": SCHEMA}
    image = {"type": "image_url", "image_url": {"url": url}}
    client.ask(
        messages=[{"role": "system", "content": "Be brief."}, {"role": "user", "content": [image]}],
        tools=[{"type": "function", "function": function}],
        tool_choice={"type": "function", "function": {"name": "stock"}},
        parallel_tool_calls=False,
        max_tokens=50,
        temperature=0.3,
        reasoning_effort="low",
    )
    ask(
        client,
        "responses",
        **with_image("responses", url),
        instructions="Be brief.",
        tools=TOOLS["responses"],
        tool_choice={"type": "function", "name": "stock"},
        parallel_tool_calls=False,
        max_output_tokens=50,
        temperature=0.3,
        reasoning={"effort": "low", "summary": "auto"},
    )
    ask(
        client,
        "messages",
        **with_image("messages", url),
        system="Be brief.",
        tools=TOOLS["messages"],
        tool_choice={"type": "tool", "name": "stock", "disable_parallel_tool_use": True},
        max_tokens=50,
        temperature=0.3,
        output_config={"effort": "low"},
    )
    first, *others = provider.bodies
    assert others == [first, first]
    assert (first["max_tokens"], first["messages"][1]["content"]) == (50, [image])
    assert "drop_if_refused" not in first


@pytest.mark.parametrize("path", NEW_PATHS)
def test_a_withheld_answer_is_an_error_in_the_apis_own_shape(client, provider, path):
    provider.respond = lambda _: f"Use {TERM}."
    response = ask(client, path)
    streamed = ask(client, path, stream=True)
    assert (response.status_code, response.headers["x-should-retry"]) == (422, "false")
    assert TERM not in response.text + streamed.text
    events = events_in(streamed.text)
    if path == "messages":
        for body in (response.json(), events[-1]):
            assert (
                anthropic_types.ErrorResponse.model_validate(body).error.code == "answer_withheld"
            )
    else:
        error, failed = map(EVENT_TYPES[path].validate_python, events[-2:])
        assert response.json()["error"]["code"] == error.code == "answer_withheld"
        assert failed.response.status == "failed"


@pytest.mark.parametrize(
    ("path", "fields", "said"),
    [
        ("responses", {"previous_response_id": "resp_1"}, "Send the whole conversation"),
        ("responses", {"conversation": "conv_1"}, "Send the whole conversation"),
        ("responses", {"background": True}, "background"),
        ("responses", {"tools": [{"type": "web_search"}]}, "Send it as a function"),
        ("responses", {"input": [{"type": "item_reference", "id": "msg_1"}]}, "store: false"),
        ("responses", {"input": [{"type": "item_reference", "id": "msg_text_a"}]}, "store: false"),
        ("responses", {"input": [5]}, "Message 1"),
        ("responses", {"input": []}, "no messages"),
        ("responses", {"input": [{"role": "robot", "content": "Hi."}]}, "role"),
        ("responses", {"text": {"format": {"type": "json_schema"}}}, "schema"),
        ("responses", {"include": ["message.output_text.logprobs"]}, "probabilities"),
        ("responses", {"api_base": "x"}, "api_base"),
        ("messages", {"tools": [{"type": "web_search_20250305", "name": "w"}]}, "as a function"),
        ("messages", {"messages": [{"role": "assistant", "content": "{"}]}, "cannot continue"),
        ("messages", {"messages": [{"role": "user", "content": [{"type": "video"}]}]}, "video"),
        ("messages", {"tool_choice": {"type": "any"}}, "needs tools"),
        ("messages", {"tools": TOOLS["messages"], "tool_choice": {"type": "tool"}}, "its name"),
        ("messages", {"inference_geo": "us"}, "inference_geo"),
    ],
)
def test_what_cannot_be_done_is_a_400_that_says_why(client, provider, path, fields, said):
    response = ask(client, path, **fields)
    error = response.json()["error"]
    assert (response.status_code, error["type"]) == (400, "invalid_request_error")
    assert said in error["message"] and not provider.bodies


@pytest.mark.parametrize("path", NEW_PATHS)
def test_the_same_guards_apply(agent, client, provider, path):
    assert ask(client, path, {"Origin": "https://page.example"}).status_code == 403
    assert ask(client, path, **with_image(path, f"{provider.root}/cat.png")).status_code == 400
    (tool,) = TOOLS[path]
    field = "parameters" if path == "responses" else "input_schema"
    assert ask(client, path, tools=[tool | {field: {"$ref": provider.root}}]).status_code == 400
    assert not provider.paths
    with served(agent(), token="secret") as guarded:
        refused = ask(guarded, path, {"x-api-key": "wrong"})
        assert (refused.status_code, "type" in refused.json()) == (401, path == "messages")
        assert ask(guarded, path, {"x-api-key": "secret"}).is_success


def test_a_tools_result_is_evidence_unless_it_is_marked_as_an_error(agent, provider):
    provider.respond = lambda _: "47 are left."
    call = {"type": "tool_use", "id": "c", "name": "stock", "input": {}}
    with served(agent(checks=[checks.sourced()])) as client:
        for failed, status in ((False, 200), (True, 422)):
            result = {"type": "tool_result", "tool_use_id": "c", "content": "47"}
            turns = [
                {"role": "assistant", "content": [call]},
                {"role": "user", "content": [result | {"is_error": failed}]},
            ]
            response = ask(client, "messages", messages=[*ASK["messages"], *turns])
            assert response.status_code == status


def test_broken_arguments_never_become_an_empty_call(client, provider):
    call = {"id": "c", "type": "function", "function": {"name": "stock", "arguments": "[1]"}}
    provider.respond = lambda _: Raw(200, completion({"tool_calls": [call]}, "tool_calls"))
    response = ask(client, "messages", tools=TOOLS["messages"])
    assert (response.status_code, response.json()["error"]["type"]) == (502, "api_error")
    streamed = ask(client, "messages", tools=TOOLS["messages"], stream=True)
    assert [event["type"] for event in events_in(streamed.text)] == ["message_start", "error"]


@pytest.mark.parametrize("api", APIS, ids=lambda api: api.path)
def test_a_stream_can_carry_several_pieces_and_end_with_an_error(api):
    path = api.path.removeprefix("/v1/")

    def begun():
        writer = api.writer("id", "shop", BODIES[path], "")
        return writer, writer.start() + writer.text("One. ") + writer.text("") + writer.text("Two.")

    def pieces(events):
        if path == "responses":
            return [event["delta"] for event in events if "delta" in event]
        deltas = [event.get("choices", [event])[0].get("delta", {}) for event in events]
        return list(filter(None, (delta.get("content") or delta.get("text") for delta in deltas)))

    for rest in ("", " Three."):
        writer, sent = begun()
        answer = Answer(text=f"One. Two.{rest}", usage=Usage(), run_summary={})
        events = events_in((sent + writer.finish(answer)).decode())
        assert pieces(events) == ["One. ", "Two.", *filter(None, [rest])]
        assert all(map(EVENT_TYPES[path].validate_python, events))
    writer, sent = begun()
    with pytest.raises(ApiError) as raised:
        writer.finish(Answer(text="Ask us.", usage=Usage(), run_summary={}))
    events = events_in((sent + writer.fail(raised.value)).decode())
    assert pieces(events) == ["One. ", "Two."]
    assert [event["error"]["code"] for event in events if "error" in event] == ["answer_withheld"]


HINTS = {
    "chat/completions": {
        "store": True,
        "service_tier": "flex",
        "prediction": {"type": "content", "content": "Hi."},
        "prompt_cache_retention": "24h",
        "stream_options": {"include_obfuscation": True},
        "stop": [],
        "logit_bias": {},
        "temperature": 0,
    },
    "responses": {
        "store": True,
        "include": ["reasoning.encrypted_content"],
        "truncation": "auto",
        "reasoning": {"effort": "none"},
        "text": {"verbosity": "low"},
        "parallel_tool_calls": True,
        "tools": [],
    },
    "messages": {
        "thinking": {"type": "adaptive"},
        "metadata": {"user_id": "u"},
        "system": [{"type": "text", "text": "Hi.", "cache_control": {"type": "ephemeral"}}],
        "top_k": 5,
    },
}


@pytest.mark.parametrize("path", BODIES)
@pytest.mark.parametrize("model", ["function", "anthropic/claude-haiku-5-5"])
def test_defaults_and_hints_fail_no_request(agent, provider, path, model):
    served_agent = Agent(llm=repr) if model == "function" else agent(model, provider.root)
    with served(served_agent) as client:
        response = ask(client, path, **HINTS[path])
    assert response.is_success, response.text


def test_a_refused_preference_is_dropped_and_remembered_by_its_value(client, provider):
    too_hot = failure(400, "temperature: must be at most 1")
    provider.respond = lambda body: too_hot if body.get("temperature", 0) > 1 else "Fine."
    assert all(client.ask(temperature=value, seed=1).is_success for value in (1.5, 1.5, 0.5))
    assert [body.get("temperature") for body in provider.bodies] == [1.5, None, None, 0.5]
    assert all(body["seed"] == 1 for body in provider.bodies)


def test_a_token_limit_that_the_model_does_not_have_is_dropped(client, provider):
    provider.script = [failure(400, "max_tokens is too large: 64000.")]
    assert ask(client, "messages", max_tokens=64000).is_success
    assert [body.get("max_tokens") for body in provider.bodies] == [64000, None]


def test_an_option_that_a_program_relies_on_is_never_dropped(client, provider):
    provider.respond = lambda _: failure(400, "Unsupported parameter: 'stop'")
    response = client.ask(stop="\n", temperature=0.5)
    assert (response.status_code, response.json()["error"]["param"]) == (400, "stop")
    assert len(provider.bodies) == 1


def pieces_in(events):
    """Return the pieces of text in a stream of any of the APIs."""
    pieces = []
    for event in events:
        if event.get("type") == "response.output_text.delta":
            pieces.append(event["delta"])
        elif event.get("type") == "content_block_delta":
            pieces.append(event["delta"].get("text"))
        pieces += [choice["delta"].get("content") for choice in event.get("choices", ())]
    return [piece for piece in pieces if piece]


@pytest.mark.parametrize("path", BODIES)
def test_by_sentence_a_stream_is_repaired_and_carries_on(agent, provider, path):
    provider.script = [
        Say(f"Hello there. Use {TERM} today. Goodbye."),
        Say("Shop with us. Goodbye."),
    ]
    with served(agent(), by_sentence=True) as client:
        events = events_in(ask(client, path, stream=True).text)
    for event in events:
        EVENT_TYPES[path].validate_python(event)
    assert pieces_in(events) == ["Hello there.", " Shop with us.", " Goodbye."]
    assert '"approved": true' in json.dumps(events)


@pytest.mark.parametrize("path", BODIES)
def test_by_sentence_a_sentence_arrives_while_the_model_still_writes(agent, provider, path):
    provider.script = [Say("Hello there. And then ", then="hang")]
    body = BODIES[path] | {"stream": True}
    with served(agent(), by_sentence=True) as client, client.stream("POST", path, json=body) as got:
        assert any("Hello there." in line for line in got.iter_lines())


@pytest.mark.parametrize("otherwise", [None, "Please write to us."])
@pytest.mark.parametrize("path", BODIES)
def test_by_sentence_a_stream_without_approval_ends_with_an_error(agent, provider, path, otherwise):
    provider.script = [Say(f"Hello there. Use {TERM}. Goodbye."), Say(f"Try {TERM}.")]
    with served(agent(otherwise=otherwise), by_sentence=True) as client:
        events = events_in(ask(client, path, stream=True).text)
    assert pieces_in(events) == ["Hello there."]
    assert TERM not in json.dumps(events)
    assert "error" in events[-1] or events[-1]["type"] == "response.failed"


@pytest.mark.parametrize("path", NEW_PATHS)
def test_by_sentence_a_call_of_the_client_comes_without_words(agent, provider, path):
    provider.script = [Say(f"I will look. Use {TERM}. Wait.", tools=[("stock", '{"count": 1}')])]
    with served(agent(), by_sentence=True) as client:
        events = events_in(ask(client, path, stream=True, tools=TOOLS[path]).text)
    assert pieces_in(events) == []
    assert '"status": "tool_calls"' in json.dumps(events)


@pytest.mark.parametrize("path", NEW_PATHS)
def test_by_sentence_structured_output_is_judged_whole(agent, provider, path):
    provider.script = [Say('{"count": 3}')]
    with served(agent(), by_sentence=True) as client:
        events = events_in(ask(client, path, stream=True, **FORMATS[path]).text)
    assert [json.loads(piece) for piece in pieces_in(events)] == [{"count": 3}]
