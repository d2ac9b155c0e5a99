"""A trace is read, not decided again: by this release, and by later ones.

The files in data/v1 to v4 must never change. Users have stored files like them.
"""

import json
import shutil
from dataclasses import replace

import pytest
import stored_agents
from helpers import DATA, cli, said, scripted
from stored_agents import GOOD, RUNS, agent_for

from reflectfsm import Budget, Reply, Tool, Trace, TraceError, replay
from reflectfsm._machine import feedback, step
from reflectfsm._machine.run import Draft
from reflectfsm._strategies import critic, critic_prompts, planning, prompts, rewriting
from reflectfsm.testing import approval, error, rejection, tool_call

STORED = [
    (version, name)
    for version in ("v1", "v2", "v3", "v4")
    for name in RUNS
    if (DATA / version / f"{name}.jsonl").exists()
]


def within(old, new):
    if isinstance(old, dict):
        return all(within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(within, old, new))
    return old == new


def as_stored(version, name):
    stored = json.loads((DATA / version / "results.json").read_text())
    kind, names = RUNS[name].options.get("output_type"), (name, f"{name}-cut")
    return all(
        within(stored[n], replay(DATA / version / f"{n}.jsonl", kind).to_dict()) for n in names
    )


@pytest.mark.parametrize(("version", "name"), STORED)
def test_a_stored_run_gives_the_result_that_its_release_gave(version, name, tmp_path):
    assert as_stored(version, name)
    path = DATA / version / f"{name}.jsonl"
    assert Trace.loads(Trace.load(path).dumps()) == Trace.load(path)
    assert cli("trace", "show", path).exit_code == 0
    assert cli("trace", "html", path, "-o", tmp_path / "page.html").exit_code == 0


@pytest.mark.parametrize("path", [DATA / "trace-v1.jsonl", *sorted(DATA.glob("v1/*.jsonl"))])
def test_the_upgrade_keeps_every_field_of_version_1(path):
    header, *steps = map(json.loads, path.read_text().splitlines())
    assert header.pop("version") == 1
    assert within(header | {"steps": steps}, Trace.load(path).to_dict())


@pytest.mark.parametrize(("version", "name"), STORED)
def test_a_stored_run_that_was_cut_short_resumes_with_one_call(version, name, tmp_path, runner):
    path = shutil.copy(DATA / version / f"{name}-cut.jsonl", tmp_path)
    agent, typed = agent_for(name, RUNS[name].lines[-1:]), RUNS[name].options.get("output_type")
    result = runner.resume(agent, path, output_type=typed)
    whole = replay(DATA / version / f"{name}.jsonl")
    assert (result.text, result.stop_reason) == (whole.text, whole.stop_reason)
    assert result.usage.calls == whole.usage.calls + 1
    assert Trace.load(path) == result.trace


def test_a_stored_pause_can_be_approved(tmp_path, runner):
    path = shutil.copy(DATA / "v4" / "calls-paused.jsonl", tmp_path)
    (call,) = replay(path).pending
    agent = agent_for("calls", RUNS["calls"].lines[-4:])
    result = runner.resume(agent, path, approve={call.id: True})
    outcomes = [one.outcome for step in result.trace.steps for one in step.results]
    assert (result.text, outcomes) == (GOOD, ["ok", "refused", "refused", "ok", "reused"])


@pytest.mark.parametrize("version", ["v1", "v2"])
@pytest.mark.parametrize("read_only", [False, True])
def test_a_stored_batch_goes_on_where_it_stopped(version, read_only, tmp_path, monkeypatch):
    monkeypatch.setattr(stored_agents, "look_up", Tool(stored_agents.look_up, read_only=read_only))
    monkeypatch.chdir(shutil.copytree(DATA / version / "batch", tmp_path / "batch"))
    lines = approval(), "Yes, 1042 comes on Friday.", approval()
    monkeypatch.setattr(stored_agents, "batch_ended", stored_agents._batch_agent(*lines))
    flags = "--agent", "stored_agents:batch_ended", "--concurrency", 1
    done = cli("batch", "in.csv", "-o", "out.jsonl", *flags)
    assert done.exit_code == 0, done.output
    with open("out.jsonl") as output:
        texts = [json.loads(line)["text"] for line in output]
    assert texts == [GOOD, GOOD if version == "v1" else f"<draft>{GOOD}</draft>", lines[1]]
    assert len(stored_agents.batch_ended.llm.requests) == 3


@pytest.fixture
def later_release(monkeypatch):
    """Every request is worded anew, rewrites start elsewhere, and replies are read otherwise."""
    joined = prompts.joined
    for module in (prompts, critic_prompts):
        monkeypatch.setattr(module, "joined", lambda *a: f"Kindly, and at length: {joined(*a)}" * 9)
    monkeypatch.setattr(critic_prompts, "_REVIEWER", "Judge.")
    monkeypatch.setattr(feedback, "on_draft", lambda draft: "Other words.")
    plan = planning.plan
    monkeypatch.setattr(planning, "plan", lambda run, index, mode: plan(run, 0, mode))
    monkeypatch.setattr(rewriting, "read_answer", lambda reply, *_: Draft(reply.text.upper()))


@pytest.mark.parametrize(("version", "name"), STORED)
def test_no_change_of_wording_or_policy_changes_a_stored_run(
    version, name, later_release, monkeypatch
):
    monkeypatch.setattr(critic, "read_verdict", None)
    monkeypatch.setattr(step, "row_for", None)
    assert as_stored(version, name)


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_a_later_release_resumes_with_the_recorded_text(version, later_release, tmp_path):
    agent = agent_for("checks", [approval()])
    result = agent.resume(shutil.copy(DATA / version / "checks-cut.jsonl", tmp_path))
    assert (result.text, result.approved) == (GOOD, True)
    assert "Kindly" in said(agent.llm.requests[0])


def test_a_rule_may_be_reworded_between_a_run_and_its_resumption(tmp_path):
    def agent(rule, *lines):
        check = stored_agents.Check(lambda text: True, name="mine", rule=rule)
        return scripted(*lines, checks=[check], agent={"trace_dir": tmp_path})[0]

    agent("Be brief.", "a", error()).invoke("Go.")
    assert agent("Be short.", approval()).resume(next(tmp_path.iterdir())).approved


def tampered(trace, index, **changes):
    steps = list(trace.steps)
    steps[index] = replace(steps[index], **changes)
    return replace(trace, steps=tuple(steps))


def test_replay_refuses_judgements_that_are_not_about_its_texts():
    trace = scripted("one", rejection(), "two", approval())[0].invoke("Go.").trace
    rejected, written, approved = (trace.steps[index].draft for index in (1, 2, 3))
    swapped = tampered(trace, 2, draft=replace(written, text="other"))
    for damaged in (
        swapped,
        tampered(swapped, 3, draft=replace(approved, text="other")),
        tampered(trace, 1, draft=replace(rejected, approved=True)),
        tampered(trace, 3, outcome=replace(trace.outcome, kept=0)),
        replace(trace, steps=(*trace.steps[:2], trace.steps[3])),
    ):
        with pytest.raises(TraceError, match=r"Step \d of the trace cannot be trusted"):
            replay(Trace.loads(damaged.dumps()))


def test_resume_keeps_the_fields_of_a_later_release(tmp_path):
    agent, _ = scripted("a", error(), approval(), agent={"trace_dir": tmp_path})
    path = tmp_path / f"{agent.invoke('Go.').run_id}.jsonl"
    header, first, last = map(json.loads, path.read_text().splitlines())
    header["spec"]["later"], first["event"]["reply"]["later"], last["later"] = 1, [2], {"n": 3}
    path.write_text("\n".join(map(json.dumps, (header, first, last))))
    assert agent.resume(path).approved
    header, first, last, _ = map(json.loads, path.read_text().splitlines())
    assert (header["spec"]["later"], first["event"]["reply"]["later"], last["later"]) == (
        1,
        [2],
        {"n": 3},
    )


@pytest.mark.parametrize("damage", [('"version":1', '"version":9'), ('"effect"', '"oops"')])
def test_a_batch_never_overwrites_a_trace_that_it_cannot_open(tmp_path, monkeypatch, damage):
    monkeypatch.chdir(shutil.copytree(DATA / "v1" / "batch", tmp_path / "batch"))
    monkeypatch.setattr(
        stored_agents, "batch_ended", stored_agents._batch_agent(*[GOOD, approval()] * 2)
    )
    (path,) = tmp_path.glob("batch/*.traces/*-2.jsonl")
    path.write_text(text := path.read_text().replace(*damage, 1))
    cli(
        "batch",
        "in.csv",
        "-o",
        "out.jsonl",
        "--agent",
        "stored_agents:batch_ended",
        "--concurrency",
        1,
    )
    assert path.read_text() == text
    assert stored_agents.batch_ended.llm.requests


def test_the_budget_of_a_resumed_run_remembers_an_unusable_first_reply(tmp_path):
    empty = Reply("", input_tokens=90, output_tokens=0, cost=0.0)
    paid = Reply("a", input_tokens=20, output_tokens=0, cost=0.0)
    lines = empty, paid, rejection(), "b"
    agent, model = scripted(*lines, budget=Budget(tokens=100), agent={"trace_dir": tmp_path})
    assert agent.batch(["Go."])[0].status == "failed"
    assert agent.resume(next(tmp_path.iterdir())).stop_reason == "budget"
    assert len(model.requests) == 3


def test_a_trace_with_tools_grows_in_step_with_its_passes():
    def fetch(page: int):
        return f"Page {page}. " + "word " * 2000

    def size(passes):
        lines = [
            line
            for n in range(passes)
            for line in (
                tool_call("fetch", page=2 * n),
                tool_call("fetch", page=2 * n + 1),
                f"Draft {n}.",
                rejection(),
            )
        ]
        agent, _ = scripted(*lines, max_iterations=passes, agent={"tools": [fetch]})
        trace = agent.invoke("Go.").trace
        assert Trace.loads(trace.dumps()) == trace
        return len(trace.dumps())

    assert size(30) < 12 * size(3)
