"""The kit: preparing, resuming and following up runs, and the pool's retry after an outage."""

import asyncio

import pytest

from reflectfsm import Agent, Budget, Check, ModelError, ReflectionConfig
from reflectfsm._kit import (
    AgentSettings,
    CannotResume,
    Decision,
    Pool,
    Recheck,
    Revision,
    fingerprint,
    follow_up,
    prepare,
    run_check,
    with_settings,
    without_records,
)
from reflectfsm._runners.pacing.pace import Pace
from reflectfsm.testing import ScriptedModel


def short(text):
    return [] if len(text) < 10 else ["Be shorter."]


def checking_agent(*replies, **settings):
    config = ReflectionConfig(checks=[short], critic=False)
    return Agent(llm=ScriptedModel(list(replies)), reflection=config, **settings)


def test_a_copy_with_other_settings_leaves_the_agent_unchanged():
    agent = checking_agent(instructions="Be kind.")
    other = with_settings(agent, instructions="Be brief.")
    assert AgentSettings(agent).instructions == "Be kind."
    assert AgentSettings(other).instructions == "Be brief."
    assert fingerprint(agent) != fingerprint(other)


def test_runs_without_records_leave_no_trace_and_no_history(tmp_path):
    agent = checking_agent("Yes.", trace_dir=tmp_path)
    assert prepare(without_records(agent), "Well?").execute().text == "Yes."
    assert list(tmp_path.iterdir()) == []
    assert agent.reflection_history == []


def test_prepare_resumes_the_run_at_its_path_and_pays_for_nothing_twice(tmp_path):
    path = tmp_path / "run.jsonl"
    first = prepare(checking_agent("Yes."), "Well?", path=path)
    assert not first.is_resumed
    first.execute()
    again = prepare(checking_agent(), "Well?", path=path)
    assert again.is_resumed
    assert again.execute().text == "Yes."


def test_prepare_refuses_another_agents_trace_and_keeps_it(tmp_path):
    path = tmp_path / "run.jsonl"
    prepare(checking_agent("Yes."), "Well?", path=path).execute()
    stored = path.read_bytes()
    with pytest.raises(CannotResume, match="reflect"):
        prepare(Agent(llm=ScriptedModel([])), "Well?", path=path)
    assert path.read_bytes() == stored


@pytest.mark.parametrize(
    ("asked", "text", "approved"),
    [
        (Revision("Say no."), "No.", True),
        (Decision(accept=False), "Yes.", False),
        (Decision(accept=True, text="Maybe."), "Maybe.", True),
        (Recheck(approved=(), asks_critic=False), "Yes.", True),
    ],
)
def test_a_follow_up_is_linked_to_the_earlier_run(asked, text, approved):
    agent = checking_agent("Yes.", "No.")
    earlier = prepare(agent, "Well?").execute()
    result = follow_up(agent, earlier.trace, asked).execute()
    assert (result.text, result.approved) == (text, approved)
    assert result.trace.parent == earlier.run_id


@pytest.mark.parametrize("on_asyncio", [False, True])
@pytest.mark.parametrize("is_other_pool", [False, True])
def test_the_pool_retries_the_items_that_an_outage_cut_short(
    tmp_path, monkeypatch, on_asyncio, is_other_pool
):
    monkeypatch.setattr(Pace, "run_wait", lambda self, now: 0.0)
    down = [ModelError("Down.", kind="server") for _ in range(3)]
    agent = checking_agent("a", *down, "e", "b", "c", "d")
    pool = Pool(1, 0, max_wait=60)
    attempting = pool.for_other_models(0) if is_other_pool else pool
    texts = {}

    def work(item):
        result = yield from attempting.attempt(prepare(agent, item, path=tmp_path / item))
        texts[item] = result.text
        return result

    pool.work_through(work, "abcde", on_asyncio=on_asyncio)
    assert texts == {item: item for item in "abcde"}
    assert pool.stop_message == ""


def test_the_pool_starts_no_run_once_its_budget_is_spent():
    agent = checking_agent("a", "b")
    pool = Pool(1, 0, Budget(tokens=1))
    results = []

    def work(item):
        results.append((yield from pool.attempt(prepare(agent, item))))

    pool.work_through(work, "ab")
    assert [pool.was_interrupted(result) for result in results] == [False, True]
    assert pool.stop_message == "The total budget is spent."


def test_a_check_outside_a_run_gets_the_prompt_and_the_original():
    def quotes_its_input(text, prompt, original):
        return [f"{text} {prompt} {original}"]

    checked = asyncio.run(run_check(Check(quotes_its_input), "a", prompt="b", original="c"))
    assert checked.reasons == ("a b c",)
