"""The friendly surface: spellings, calls, tasks, outputs and conversations."""

import asyncio
import json
import pickle
from copy import deepcopy
from itertools import repeat

import pytest
from helpers import said, says_good, scripted

from reflectfsm import (
    Agent,
    Budget,
    Delta,
    ModelError,
    ReflectionConfig,
    ReflectionError,
    ReflectionOutput,
    Task,
    TaskOutput,
    Transition,
    Verdict,
)
from reflectfsm.testing import ScriptedModel, approval, error, rejection


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, None),
        ({"reflection": False, "max_reflect": 9, "criteria": "x"}, None),
        ({"self_reflect": False, "reflect_llm": "m"}, None),
        ({"reflection": True}, ReflectionConfig(1, 3)),
        ({"reflection": True, "min_reflect": 100, "max_reflect": 100}, ReflectionConfig(100, 100)),
        ({"reflection": {}}, ReflectionConfig(1, 3)),
        ({"reflection": "minimal"}, ReflectionConfig(1, 1)),
        ({"reflection": "standard", "self_reflect": True}, ReflectionConfig(1, 3)),
        ({"self_reflect": "thorough", "criteria": "x"}, ReflectionConfig(2, 5, None, "x")),
        ({"reflection": {"max_reflect": 4, "criteria": "x"}}, ReflectionConfig(1, 4, None, "x")),
        (
            {"reflection": ReflectionConfig(prompt="x"), "max_reflect": 5},
            ReflectionConfig(1, 5, None, "x"),
        ),
        (
            {"self_reflect": True, "min_reflect": 2, "reflect_llm": "m", "reflect_prompt": "x"},
            ReflectionConfig(2, 3, "m", "x"),
        ),
    ],
)
def test_spellings(settings, expected):
    assert Agent(**settings).reflection == expected


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"max_reflect": 2}, "Add reflection=True"),
        ({"reflection": True, "self_reflect": False}, "disagree"),
        ({"reflection": "thorough", "max_reflect": 4}, "disagree"),
        ({"reflection": True, "criteria": "a", "reflect_prompt": "b"}, "disagree"),
        ({"reflection": {"max_iterations": 2, "max_reflect": 3}}, "disagree"),
        ({"llm": "a", "model": "b"}, "disagree"),
        ({"reflection": "deep"}, "'thorough'"),
        ({"reflection": 1}, "Write True"),
        ({"reflection": {"max_iteration": 2}}, "Did you mean max_iterations="),
        ({"reflektion": True}, "Did you mean reflection="),
        ({"max_iterations": 2}, r"ReflectionConfig\(max_iterations="),
        ({"temperature": 0}, "llm_options"),
        ({"reflection": True, "min_reflect": 4}, "min_iterations <= max_iterations"),
        ({"reflection": True, "min_reflect": 0}, "1 <= min_iterations"),
        ({"reflection": True, "max_reflect": 101}, "<= 100"),
        ({"reflection": True, "max_reflect": True}, "whole numbers"),
        ({"reflection": True, "min_reflect": 1.0}, "whole numbers"),
        ({"reflection": {"threshold": 8}}, "within 0 to 1"),
        ({"reflection": {"threshold": 0.5, "critic": False}}, "needs a critic"),
        ({"reflection": {"llm": "m", "critic": False}}, "Keep one"),
        ({"reflection": {"critic": "gpt"}}, "llm="),
        ({"reflection": {"critic": lambda draft: 1}}, r"\(task, draft\)"),
        ({"reflection": {"checks": says_good}}, "a list"),
        ({"reflection": {"checks": ["No jargon."]}}, "criteria="),
        ({"reflection": {"checks": [lambda text, ctx: 1]}}, "context and output"),
        ({"reflection": {"budget": 5}}, r"Budget\("),
        ({"llm": {"model": "m"}}, "llm_options="),
        ({"llm": "m", "base_url": "localhost:1"}, "http://"),
        ({"llm": "m", "api_key": "a\nb"}, "one line"),
        ({"llm": "m", "llm_options": {"num_retries": 3}}, "max_retries="),
        ({"llm": ScriptedModel([]), "base_url": "http://x"}, "on the model object"),
        ({"llm": lambda messages: "", "tools": [says_good]}, "cannot call tools"),
        ({"llm": "local/x", "tools": [says_good]}, "cannot call tools"),
        ({"tools": [says_good, says_good]}, "Rename"),
        ({"tools": [lambda: 1]}, "def"),
        ({"timeout": 0}, "above 0"),
        ({"instructions": ["a"]}, "must be text"),
    ],
)
def test_wrong_settings_raise_at_construction_and_say_what_to_write(settings, advice):
    with pytest.raises((ValueError, TypeError), match=advice):
        Agent(**settings)


@pytest.mark.parametrize(
    "limits",
    [{"tokens": 0}, {"tokens": 1.5}, {"cost": -1}, {"seconds": float("nan")}, {"cost": "1"}],
)
def test_wrong_budgets(limits):
    with pytest.raises(ValueError, match="Budget"):
        Budget(**limits)


@pytest.mark.parametrize(
    ("prompt", "options", "advice"),
    [
        (" ", {}, "empty"),
        ([], {}, "empty"),
        (None, {}, "text or a list"),
        (["hello"], {}, "Message 1"),
        ([{"role": "user", "content": [{"type": "text"}]}], {}, "Message 1"),
        ("a", {"draft": "b"}, "reflection=True"),
        ("a", {"critera": "b"}, "Did you mean criteria="),
        ("a", {"output_type": int, "output_json": str}, "disagree"),
        ("a", {"output_json": True}, "pydantic"),
    ],
)
def test_wrong_calls_cost_nothing(prompt, options, advice):
    model = ScriptedModel([])
    with pytest.raises((ValueError, TypeError), match=advice):
        Agent(llm=model).invoke(prompt, **options)
    assert not model.requests


def test_calls_that_could_not_be_judged_are_refused():
    with pytest.raises(ValueError, match="nothing would judge"):
        scripted(critic=False)[0].invoke("Go.")
    with pytest.raises(ValueError, match="draft= is empty"):
        scripted()[0].invoke("Go.", draft=" ")
    with pytest.raises(ValueError, match="32,000,000 characters"):
        scripted()[0].invoke("x" * 32_000_001)


def test_the_config_has_its_aliases_and_goes_into_json():
    config = ReflectionConfig(
        2, 4, ScriptedModel([]), "x", checks=[says_good], budget=Budget(cost=1)
    )
    assert (config.min_reflect, config.max_reflect, config.criteria) == (2, 4, "x")
    data = json.loads(json.dumps(config.to_dict()))
    assert (data["llm"], data["checks"], data["budget"]["cost"]) == ("scripted", ["says_good"], 1)


@pytest.mark.parametrize("method", ["chat", "run", "start"])
def test_the_text_calls(runner, method):
    assert getattr(runner, method)(scripted("a", rejection(), "b", approval())[0], "Go.") == "b"


def test_chat_raises_on_an_error_unless_the_draft_is_approved(runner):
    with pytest.raises(ModelError) as raised:
        runner.chat(scripted("a", error())[0], "Go.")
    assert raised.value.result.text == "a"
    assert pickle.loads(pickle.dumps(raised.value)).result.text == "a"
    assert runner.chat(scripted("a", approval(), error(), min_iterations=2)[0], "Go.") == "a"


def test_raise_for_status_and_to_dict():
    result = scripted("a", rejection("Too vague."), max_iterations=1)[0].invoke("Go.")
    with pytest.raises(ReflectionError, match=r"max_iterations.*Too vague"):
        result.raise_for_status()
    assert json.loads(json.dumps(result.to_dict())).keys() == vars(result).keys()


def test_the_sync_runner_works_inside_a_running_loop():
    async def notebook():
        return scripted("a", approval())[0].chat("Go.")

    assert asyncio.run(notebook()) == "a"


def test_persona_criteria_and_improve_prompt_reach_the_models():
    persona = {"role": "poet", "goal": "rhyme", "backstory": "From the coast."}
    agent, model = scripted(
        "a",
        rejection(),
        "b",
        approval(),
        criteria="Short.",
        improve_prompt="Be bold.",
        agent=persona,
    )
    agent.invoke("Go.", criteria="Sad.")
    texts = [said(request) for request in model.requests]
    assert all(part in text for text in texts for part in (*persona.values(), "Short.\nSad."))
    assert ["Be bold." in text for text in texts] == [False, False, True, False]


def test_history_keeps_the_latest_hundred():
    verdicts = (json.dumps({"reflection": f"{n}", "satisfactory": True}) for n in range(105))
    agent = Agent(llm=ScriptedModel(repeat("a"), verdicts=verdicts), reflection=True)
    for _ in range(105):
        agent.chat("Go.")
    assert [r.content for r in agent.reflection_history] == [f"{n}" for n in range(5, 105)]
    assert agent.reflection_history[0].metadata == {
        "iteration": 1,
        "satisfactory": True,
        "score": None,
        "confidence_stated": False,
    }


def test_verbose_writes_to_stderr_only(capsys):
    scripted("a", approval(), agent={"verbose": True, "name": "Ed"})[0].chat("Go.")
    assert capsys.readouterr() == (
        "",
        "[Ed] Draft -> Evaluate (drafted)\n[Ed] Evaluate -> Done (approved, pass 1)\n",
    )


def test_a_provisional_stream_yields_every_draft_and_transition_then_the_result(runner):
    agent, _ = scripted("a b", rejection(), "c", approval())
    *items, result = runner.stream(agent, "Go.", provisional=True)
    assert [i for i in items if isinstance(i, Transition)] == result.trace.transitions
    assert items[:2] == [Delta("a ", 1), Delta("b", 1)]
    assert items[4] == Delta("c", 2)


def test_images_reach_the_critic_and_the_prompt_is_not_modified():
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    prompt = [{"role": "user", "content": [{"type": "text", "text": "What is it?"}, image]}]
    before = deepcopy(prompt)
    agent, model = scripted("a", rejection(), "b", approval())
    assert agent.invoke(prompt).trace.prompt == prompt == before
    contents = [[message["content"] for message in r.messages] for r in model.requests]
    assert all(any(isinstance(c, list) and image in c for c in sent) for sent in contents)


def test_a_conversation_keeps_turns_and_final_answers_only(runner):
    agent, model = scripted(
        "a", rejection(), "b", approval(), error(), "c", approval(), "d", approval()
    )
    talk = agent.conversation()
    runner.chat(talk, "One?")
    with pytest.raises(ModelError):
        runner.chat(talk, "Lost?")
    runner.stream(talk, "Two?")
    assert [message["content"] for message in talk.messages] == ["One?", "b", "Two?", "c"]
    assert "user: One?\n\nassistant: b\n\nuser: Two?" in said(model.requests[-1])
    runner.chat(agent, "Three?")
    assert said(model.requests[-2]) == "Three?"


def test_a_task(runner):
    agent, model = scripted("a", approval(), agent={"name": "Ed"})
    output = runner.execute(Task("Go.", agent=agent, expected_output="One letter."))
    assert (output.result, output.agent, output.status, output.error) == (
        "a",
        "Ed",
        "completed",
        None,
    )
    assert (output.metadata["stop_reason"], output.metadata["usage"]["calls"]) == ("approved", 2)
    assert all("One letter." in said(request) for request in model.requests)


@pytest.mark.parametrize(
    ("replies", "result", "status", "why"),
    [
        ([error("down")], None, "failed", "down"),
        (["a", rejection("Dull.")], "a", "partial", "Dull."),
    ],
)
def test_a_task_reports_failures(runner, replies, result, status, why):
    output = runner.execute(Task("Go.", scripted(*replies, max_iterations=1)[0]))
    assert (output.result, output.status) == (result, status)
    assert why in output.error
    assert why in str(output)


def test_outputs():
    task = TaskOutput("d", {"when": {1}, (1, 2): b"x"}, "Ed", "id", "partial", {"k": 1}, 1.5, "why")
    assert json.loads(json.dumps(task.to_dict())).keys() == vars(task).keys()
    reflection = ReflectionOutput("c", "Ed", 0.5)
    reflection.add_insight("i")
    reflection.add_improvement("m")
    assert json.loads(json.dumps(reflection.to_dict()))["improvements"] == ["m"]
    assert str(reflection) == "Reflection by Ed (confidence 50%): c\n  Insight: i\n  Improvement: m"
    with pytest.raises(ValueError, match="within 0 to 1"):
        ReflectionOutput("c", "Ed", 95)
    with pytest.raises(ValueError, match="one of"):
        TaskOutput("d", 1, "Ed", status="done")


@pytest.mark.parametrize(
    "fields", [{"satisfactory": "false"}, {"score": 9}, {"improvements": "x"}, {"reflection": None}]
)
def test_a_verdict_cannot_be_misread(fields):
    with pytest.raises((TypeError, ValueError), match=next(iter(fields))):
        Verdict(**{"satisfactory": True, **fields})
