"""What a model gets and gives for the requests of chat apps: cache marks, turns and commentary."""

import json

import pytest
from loopback import Raw, failure, is_critic

from reflectfsm import Agent, checks
from reflectfsm.testing import approval, rejection

MANUAL = {"manual.md": " ".join(f"Rule {number} holds." for number in range(600))}
POLICY = "Answer with care. " * 300
CALL = {"id": "a1b2c3d4e", "type": "function", "function": {"name": "stock", "arguments": "{}"}}
AFTER_A_TOOL = [
    {"role": "user", "content": "How many?"},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": CALL["id"], "content": "4"},
]
SHORT = {"checks": [checks.words(at_most=5)], "critic": False}


def marked_prefixes(body, field):
    """Return the text of the request up to each mark."""
    blocks = list(body.get("system", []))
    for message in body["messages"]:
        content = message["content"]
        blocks += [{"text": content}] if isinstance(content, str) else content
    texts = [block["text"] for block in blocks]
    return ["".join(texts[: index + 1]) for index, block in enumerate(blocks) if field in block]


def claude(provider, **settings):
    return Agent(llm="anthropic/claude-haiku-4-5", base_url=provider.root, api_key="k", **settings)


@pytest.mark.parametrize("rewrite", ["edit", "fresh"])
@pytest.mark.parametrize(
    ("model", "field"),
    [
        ("anthropic/claude-haiku-4-5", "cache_control"),
        ("gpt-5.6", "prompt_cache_breakpoint"),
        ("openai/gpt-6-sol", "prompt_cache_breakpoint"),
    ],
)
def test_each_pass_and_turn_marks_the_same_start(provider, model, field, rewrite):
    provider.script = ["One.", rejection(), "Two.", approval()]
    url = provider.root if "claude" in model else provider.url
    settings = {"instructions": POLICY, "reflection": {"rewrite": rewrite}}
    chat = Agent(llm=model, base_url=url, api_key="k", **settings).conversation()
    chat.chat("Does rule 7 hold?", sources=MANUAL)
    chat.chat("And rule 8?", sources=MANUAL)
    for of_critic in (False, True):
        bodies = [body for body in provider.bodies if is_critic(body) == of_critic]
        first, *later = [marked_prefixes(body, field) for body in bodies]
        assert later == [first, first]
        assert POLICY.strip() in first[-1] and "Rule 599" in first[-1]
        assert "rule 7" not in first[-1]


def test_a_judge_of_claims_gets_its_sources_marked(provider):
    verdict = {"1": {"quote": "Rule 7 holds.", "reason": "", "verdict": "supported"}}
    provider.script = [json.dumps(verdict)]
    agent = claude(provider, reflection={"checks": [checks.supported(llm=True)], "critic": False})
    agent.invoke("Is it so?", sources=MANUAL, draft="Rule 7 holds.")
    prefix = marked_prefixes(provider.bodies[0], "cache_control")[-1]
    assert "Rule 599" in prefix and "Is it so?" not in prefix


def test_short_requests_and_other_models_get_no_mark_and_the_user_can_turn_it_off(provider):
    claude(provider, instructions="Be brief.").chat("Hi.", sources=["A short text."])
    claude(provider, llm_options={"cache_control": False}).chat("Hi.", sources=MANUAL)
    for model in ("gpt-5.4", "gpt-35-turbo"):
        Agent(llm=model, base_url=provider.url).chat("Hi.", sources=MANUAL)
    assert "cache" not in json.dumps(provider.bodies)


def test_the_users_lifetime_applies_to_every_mark(provider):
    hour = {"type": "ephemeral", "ttl": "1h"}
    claude(provider, llm_options={"cache_control": hour}).chat("Hi.", sources=MANUAL)
    assert provider.bodies[0]["messages"][0]["content"][0]["cache_control"] == hour


def test_a_server_that_refuses_marks_gets_none(provider):
    provider.script = [failure(400, "Unknown parameter: 'prompt_cache_breakpoint'.")]
    agent = Agent(llm="gpt-5.6", base_url=provider.url, max_retries=0)
    assert agent.chat("Hi.", sources=MANUAL) == agent.chat("Hi.", sources=MANUAL) == "An answer."
    assert ["cache" in json.dumps(body) for body in provider.bodies] == [True, False, False]


@pytest.mark.parametrize(("model", "requests"), [("mistral/mistral-small-latest", 1), ("m", 2)])
def test_mistral_gets_no_user_turn_right_after_a_tool(provider, model, requests):
    def respond(body):
        roles = " ".join(message["role"] for message in body["messages"])
        refusal = failure(400, "Unexpected role 'user' after role 'tool'")
        return refusal if "tool user" in roles else "Four."

    provider.respond = respond
    agent = Agent(llm=model, base_url=provider.url, api_key="k", reflection=SHORT)
    assert (agent.chat(AFTER_A_TOOL), len(provider.bodies)) == ("Four.", requests)


def test_claude_rewrites_from_a_history_whose_tools_it_does_not_have(provider):
    provider.script = ["Four."]
    agent = claude(provider, reflection=SHORT)
    assert agent.chat(AFTER_A_TOOL, draft="There are exactly four of them left.") == "Four."


def item(text, phase):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    fields = {"id": phase, "role": "assistant", "status": "completed", "phase": phase}
    return {"type": "message", "content": content, **fields}


@pytest.mark.parametrize("streamed", [False, True])
def test_commentary_is_no_part_of_a_reply(provider, runner, streamed):
    output = [item("Let me think.", "commentary"), item("By train.", "final_answer")]
    response = {"id": "r", "object": "response", "created_at": 1, "model": "gpt-5.3-codex"}
    response |= {"status": "completed", "output": output, "tools": [], "tool_choice": "auto"}
    response |= {"usage": {"input_tokens": 9, "output_tokens": 9, "total_tokens": 18}}
    events = []
    for index, message in enumerate(output):
        delta = {"item_id": message["id"], "content_index": 0}
        delta["delta"] = message["content"][0]["text"]
        events += [
            {"type": "response.output_item.added", "output_index": index, "item": message},
            {"type": "response.output_text.delta", "output_index": index, **delta},
            {"type": "response.output_item.done", "output_index": index, "item": message},
        ]
    events.append({"type": "response.completed", "response": response})
    stream = "".join(f"data: {json.dumps(event)}\n\n" for event in events).encode()
    agent = Agent(llm="openai/gpt-5.3-codex", base_url=provider.url, api_key="k")
    if streamed:
        provider.script = [Raw(200, stream, {"Content-Type": "text/event-stream"})]
        result = runner.stream(agent, "How?")[-1]
    else:
        provider.script = [Raw(200, response)]
        result = runner.invoke(agent, "How?")
    assert (provider.paths, result.reply) == (["/v1/responses"], "By train.")
