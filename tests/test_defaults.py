"""False approvals, silent trouble and damage that default settings must not let by."""

import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass

import numpy
import pytest
from helpers import said, says_good, scripted
from loopback import Raw, Say, failure, openai_reply
from pydantic import BaseModel, Field

from reflectfsm import Agent, Budget, Delta, Fallback, ModelError, Reply, Trace, fixes, replay
from reflectfsm.testing import ScriptedModel, approval, error, refusal, rejection, tool_call


def verdict(score, satisfactory=False, improvements=()):
    said = {"score": score, "improvements": improvements, "satisfactory": satisfactory}
    return json.dumps({"reflection": "I read it.", **said})


@pytest.mark.parametrize(
    ("score", "changes", "approved"),
    [
        (0.2, ["Fix it."], False),
        ("2/10", ["Fix it."], False),
        (20, ["Fix it."], False),
        (0.9, ["Add a joke."], True),
        (9, ["Add a joke."], True),
        (0.4, [], True),
    ],
)
def test_a_yes_with_a_low_score_and_demands_is_unreadable(score, changes, approved):
    result = scripted("a", verdict(score, True, changes), max_iterations=1)[0].invoke("Go.")
    assert result.stop_reason == ("approved" if approved else "parse_error")


@pytest.mark.parametrize("worse", [4e90, 10**400, float("inf"), 5000, -3, 6, 15])
def test_a_score_on_another_scale_or_on_none_does_not_win(worse):
    agent, _ = scripted("Close.", verdict(0.7), "Nonsense.", verdict(worse), max_iterations=2)
    assert agent.invoke("Go.").text == "Close."


@pytest.mark.parametrize("rewrite", ["auto", "fresh"])
def test_better_still_is_said_only_beside_the_draft(rewrite):
    config = {"min_iterations": 3, "checks": [says_good], "critic": False, "rewrite": rewrite}
    agent, model = scripted("good teal", "good teal", "good red", **config)
    agent.invoke("Go.")
    assert [("teal" in said(r), "better still" in said(r)) for r in model.requests[1:]] == [
        (rewrite == "auto",) * 2,
        (False, False),
    ]


def test_a_recorded_verdict_is_for_its_own_text_alone():
    trace = scripted("a", rejection(), "b", approval())[0].invoke("Go.").trace
    for fix, approved in ((str.strip, True), (str.upper, False)):
        agent = Agent(llm=ScriptedModel.from_trace(trace), reflection={"fixes": [fix]})
        assert agent.invoke("Go.").approved == approved


@dataclass
class Party:
    name: str
    vat_number: str = ""


class Contract(BaseModel, populate_by_name=True):
    parties: list[Party]
    end_date: str | None = None
    renews: bool = Field(False, alias="autoRenew")


@pytest.mark.parametrize(
    ("more", "feedback"),
    [
        ({"endDate": "2030"}, 'If it is "end_date"'),
        ({"End Date": "2030"}, 'If it is "end_date"'),
        ({"date": "2030"}, 'If it is "end_date"'),
        ({"order_date": "2030"}, ""),
        ({"auto_renew": True}, 'If it is "autoRenew"'),
        ({"parties": [{"name": "A", "vat": "1"}]}, 'If it is "vat_number"'),
        ({"renews": True, "remark": "None."}, ""),
    ],
)
def test_a_value_under_a_near_name_is_not_dropped(more, feedback):
    agent, _ = scripted(json.dumps({"parties": []} | more), critic=False, max_iterations=1)
    result = agent.invoke("Go.", output_type=Contract)
    assert feedback in result.feedback and result.approved == (not feedback)


class Envelope(BaseModel, extra="allow"):
    usage: dict | None = None
    content: list = []


class Quiz(BaseModel):
    choices: list[str]


def test_an_sdks_envelope_is_never_the_answer():
    completion = Envelope(**openai_reply(Say("At nine.")) | {"object": "chat.completion"})
    assert Agent(llm=lambda m: completion).chat("When?") == "At nine."
    with pytest.raises(ModelError, match="a whole Envelope"):
        Agent(llm=lambda m: Envelope(content=["At nine."])).chat("When?")
    assert Agent(llm=lambda m: Quiz(choices=["a"])).chat("Ask.") == '{"choices":["a"]}'


@pytest.mark.parametrize(
    ("line", "kind"),
    [(error(kind="bad_key"), "bad_key"), ("", "empty"), (refusal(), "refused")],
)
def test_a_fallback_goes_on_and_tells_why(runner, caplog, line, kind):
    first, spare = ScriptedModel([line]), ScriptedModel([Reply("Hi.", output_tokens=5, cost=1)])
    first.name = "first"
    result = runner.invoke(Agent(llm=Fallback(first, spare)), "Go.")
    assert (result.text, result.usage.calls) == ("Hi.", 1)
    assert [(record.model, record.kind) for record in caplog.records] == [("first", kind)]
    trace = Trace.loads(result.trace.dumps())
    assert trace.steps[0].passed_over[0].kind == kind
    assert trace.usage_by_model["scripted"].tokens == 5
    assert trace.usage.tokens == 5 + (line == "")


def test_when_no_model_of_a_fallback_answers_the_refusal_is_the_error():
    models = ScriptedModel([refusal()]), ScriptedModel([error(kind="server")] * 3)
    with pytest.raises(ModelError, match="was a refusal"):
        Agent(llm=Fallback(*models)).invoke("Go.")
    assert [len(model.requests) for model in models] == [1, 3]


class Part(BaseModel):
    parts: list["Part"]


@pytest.mark.parametrize("status", [409, 498])
def test_a_passing_refusal_is_retried_with_its_schema(provider, status):
    provider.script = [failure(status), '{"parts": []}']
    Agent(llm="m", base_url=provider.url).chat("Go.", output_type=Part)
    schemas = [body["response_format"]["json_schema"]["schema"] for body in provider.bodies]
    assert [schema["type"] for schema in schemas] == ["object"] * 2


def test_a_404_that_the_schema_causes_is_answered_in_words(provider):
    refused = failure(404, "No endpoints found that can handle the requested parameters.")
    provider.script = [refused, '{"parts": []}']
    assert Agent(llm="m", base_url=provider.url).invoke("Go.", output_type=Part).output


@pytest.mark.parametrize(
    ("usage", "cost"),
    [
        ({"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.5}}, 0.75),
        ({"cost": 0.5, "is_byok": False, "cost_details": {"upstream_inference_cost": 0.5}}, 0.5),
        ({"cost": 0, "is_byok": True}, None),
        ({"cost": {"total_cost": 0.5}}, 0.5),
    ],
)
@pytest.mark.parametrize("llm", ["m", "openrouter/x/m"])
@pytest.mark.xdist_group("litellm")
def test_a_gateways_cost_counts_in_full(provider, llm, usage, cost):
    body = openai_reply(Say("Hi."))
    provider.script = [Raw(200, body | {"usage": body["usage"] | usage})]
    assert Agent(llm=llm, base_url=provider.url, api_key="k").invoke("Go.").usage.cost == cost


@pytest.mark.parametrize("window", [4096, 10240, 12345, 64000])
@pytest.mark.parametrize("windows", [1, 1.75])
def test_a_prompt_that_ollama_cut_at_any_window(provider, window, windows):
    def answer(body):
        tokens = len(body["messages"][0]["content"]) // 4
        usage = {"prompt_tokens": tokens if windows == 1 else window, "completion_tokens": 1}
        return Raw(
            200, openai_reply(Say("Hi.")) | {"usage": usage, "system_fingerprint": "fp_ollama"}
        )

    provider.respond = answer
    [result] = Agent(llm="m", base_url=provider.url).batch(["Tea " * int(window * windows)])
    assert (result.error and result.error.kind) == (None if windows == 1 else "context")


def test_a_resumed_run_is_priced_and_remembered_as_a_whole_one(tmp_path):
    def agent(*lines):
        return scripted(*lines, max_iterations=5, budget=Budget(tokens=2500))[0]

    blocked = [error(kind="filtered")] * 9
    whole = agent(Reply("a", output_tokens=1), Reply(rejection(), output_tokens=1), *blocked)
    result = whole.invoke("word " * 700)
    (path := tmp_path / "t.jsonl").write_text("".join(result.trace.dumps().splitlines(True)[:4]))
    resumed = whole.resume(path)
    assert (resumed.stop_reason, resumed.usage) == ("budget", result.usage)
    assert len(whole.reflection_history) == 1


def test_an_emoji_that_a_stream_splits_is_whole_everywhere():
    class Splitting(ScriptedModel):
        def stream(self, request, timeout):
            yield from ("good \ud83d", "\ude00", Reply("good \ud83d\ude00"))

    agent = Agent(llm=Splitting([]), reflection={"checks": [says_good], "critic": False})
    *items, result = agent.stream("Go.", provisional=True)
    assert [item.text for item in items if isinstance(item, Delta)] == ["good ", "\U0001f600"]
    assert replay(Trace.loads(result.trace.dumps())).text == "good \U0001f600"


class Frame:
    def to_csv(self):
        return "\n".join(map(str, range(2000)))


@pytest.mark.parametrize("kind", ["array", "frame", "nested", "generator", "cursor"])
def test_all_of_a_table_reaches_the_model(kind):
    with closing(sqlite3.connect(":memory:")) as db:
        db.row_factory = sqlite3.Row

        def stock(context: "NotImportedHere") -> "NorThis":  # noqa: F821
            return {
                "array": numpy.arange(2000),
                "frame": Frame(),
                "nested": {"stock": [numpy.arange(2000)]},
                "generator": (n for n in range(2000)),
                "cursor": db.execute("SELECT 1234 AS count"),
            }[kind]

        model = ScriptedModel([tool_call("stock"), "Done."])
        Agent(llm=model, tools=[stock]).invoke("Go.")
    assert "1234" in model.requests[-1].messages[-1]["content"]


@pytest.mark.parametrize(
    "text",
    [
        "See https://x.org/?q=utilize or help@utilize.example or utilize@x.org.",
        "[USE](utilize) and [USE][utilize] <a href='utilize'>USE</a>",
        "Run utilize.py, ./utilize, --utilize, my_utilize, utilize() or `we utilize it`. USE.",
        "USE:\n```\nwe utilize it\n```\n(USE) *USE* _USE_ re-utilize {utilize}",
        '{"utilize": "USE it"}',
    ],
)
def test_replace_changes_words_and_no_names(text):
    assert fixes.replace({"utilize": "use"})(text.replace("USE", "UTILIZE")) == text


def test_replace_changes_a_name_that_it_is_given():
    assert fixes.replace({"old.org": "new.org"})("https://old.org/a") == "https://new.org/a"


@pytest.mark.parametrize(
    "code",
    [
        "HELP = '''\n```\nrun me\n```\n'''\nprint(HELP)",
        'def f():\n    """Use:\n\n```python\nf()\n```\n    """',
        "/*\n```\nf()\n```\n*/\nint f();",
        "cat <<EOF\n```\nrun me\n```\nEOF\necho done",
        "int f() { return 1<<BITS; }",
        'let help = r#"\n```\nrun me\n```\n"#;',
    ],
)
def test_code_block_cuts_no_program_at_a_fence_of_its_own(code):
    assert fixes.code_block()(code) == code
    assert fixes.code_block()(f"Here's the code:\n```\n{code}\n```\nBITS is done.") == code
    assert fixes.code_block()(f'With `"""` quotes: ```text\n{code}\n```\nDone.') == code
