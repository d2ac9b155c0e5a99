"""Saving, loading, replaying and resuming."""

import os
import subprocess
import sys

import pytest
from helpers import says_good, scripted
from loopback import HANG, eventually

from reflectfsm import Agent, Budget, ModelError, ReflectionConfig, Reply, Trace, TraceError, replay
from reflectfsm.testing import approval, error, rejection, rerun

SCRIPT = ["bad", "good one", rejection("Dull."), "good \u2028 \ud800 two", "?", approval()]
SETTINGS = {"checks": [says_good], "max_iterations": 4}


@pytest.fixture
def recorded(tmp_path):
    agent, _ = scripted(*SCRIPT, **SETTINGS, agent={"trace_dir": tmp_path / "traces"})
    result = agent.invoke("Go.", metadata={"ticket": 7})
    return result, tmp_path / "traces" / f"{result.run_id}.jsonl"


def test_the_file_is_the_trace_and_only_its_owner_reads_it(recorded, tmp_path):
    result, path = recorded
    result.trace.save(tmp_path / "saved.jsonl")
    assert Trace.load(path) == Trace.load(tmp_path / "saved.jsonl") == result.trace
    assert os.listdir(path.parent) == [path.name]
    if os.name == "posix":
        assert [p.stat().st_mode & 0o77 for p in (path, path.parent)] == [0, 0]
    assert [(c.role, c.model, c.attempts) for c in result.trace.calls][1:3] == [
        ("drafter", "scripted", 1),
        ("critic", "scripted", 1),
    ]


@pytest.mark.skipif(os.name != "posix", reason="needs a named pipe")
def test_saving_replaces_no_link_or_device(recorded, tmp_path):
    result, path = recorded
    (link := tmp_path / "link").symlink_to(path)
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        result.trace.save(link)
        result.trace.save(pipe)
        assert (link.is_symlink(), reader.read()) == (True, path.read_text())


def test_replay_gives_the_same_result(recorded):
    result, path = recorded
    assert replay(path).to_dict() == result.to_dict()


def test_replay_with_an_output_type_or_an_error():
    result = scripted("[1]", error("down"))[0].invoke("Go.", output_type=list[int])
    again = replay(Trace.loads(result.trace.dumps()), output_type=list[int])
    assert (again.output, type(again.error), str(again.error)) == (
        [1],
        ModelError,
        str(result.error),
    )


def test_a_draft_that_no_longer_fits_its_type_is_still_given():
    result = scripted("[1]", approval())[0].invoke("Go.", output_type=list[int])
    again = replay(result.trace, output_type=list[dict])
    assert (again.text, again.output) == ("[1]", None)
    assert "no longer fits" in str(again.error)


@pytest.mark.parametrize("lines", range(1, 10))
def test_a_torn_trace_resumes_and_pays_for_no_recorded_call(recorded, runner, lines):
    result, path = recorded
    kept = path.read_text().splitlines(keepends=True)
    path.write_text("".join(kept[:lines]) + kept[lines][:30])
    paid = len(Trace.load(path).calls)
    with pytest.raises(TraceError, match="interrupted"):
        replay(path)
    agent, model = scripted(*SCRIPT[paid:], **SETTINGS)
    resumed = runner.resume(agent, path)
    assert (resumed.drafts, resumed.usage, resumed.run_id) == (
        result.drafts,
        result.usage,
        result.run_id,
    )
    assert model.requests == [call.request for call in result.trace.calls[paid:]]
    assert Trace.load(path) == resumed.trace


def test_resume_after_kill_9(provider, tmp_path):
    provider.script = ["One.", HANG]
    settings = {
        "llm": "m",
        "base_url": provider.url,
        "reflection": True,
        "trace_dir": str(tmp_path),
    }
    code = f"import reflectfsm; reflectfsm.Agent(**{settings}).chat('Go.')"
    with subprocess.Popen([sys.executable, "-c", code]) as child:
        assert eventually(lambda: len(provider.bodies) == 2, 60)
        child.kill()
    assert Agent(**settings).resume(next(tmp_path.iterdir())).text == "One."
    assert provider.bodies[1:] == [provider.bodies[1]] * 2


def test_resume_sets_an_error_aside_and_keeps_it_on_record(tmp_path):
    agent, _ = scripted("a", error("down"), approval(), agent={"trace_dir": tmp_path})
    path = tmp_path / f"{agent.invoke('Go.').run_id}.jsonl"
    result = agent.resume(path)
    assert (result.approved, result.trace.states) == (True, ["Draft", "Evaluate", "Done"])
    assert [bool(call.error) for call in Trace.load(path).calls] == [False, True, False]
    assert agent.resume(path) == replay(path) == result


def test_seconds_start_again_on_resume(tmp_path, skip_ahead):
    def slow(text):
        skip_ahead(2000)
        return True

    agent, _ = scripted("a", approval(), checks=[slow], agent={"trace_dir": tmp_path})
    first = agent.invoke("Go.", budget=Budget(seconds=1000))
    assert first.stop_reason == "budget"
    assert agent.resume(tmp_path / f"{first.run_id}.jsonl").approved


@pytest.mark.parametrize(
    ("change", "options", "name"),
    [
        ({"max_iterations": 5}, {}, "max_iterations"),
        ({"checks": []}, {}, "checks"),
        ({}, {"output_type": int}, "checks"),
    ],
)
def test_resume_refuses_another_agent(recorded, change, options, name):
    with pytest.raises(TraceError, match=f"differ in {name}"):
        scripted(**SETTINGS | change)[0].resume(recorded[1], **options)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: "", "not a reflectfsm trace"),
        (lambda text: "[" * 100_000, "not a reflectfsm trace"),
        (lambda text: '{"id": 1}\n', "not a reflectfsm trace"),
        (lambda text: text.replace('"version":4', '"version":5'), "version 5.*Upgrade"),
        (lambda text: text.replace('"replied"', "oops", 1), "Line 2 of the trace is damaged"),
        (lambda text: text.replace('"max_iterations":4', '"max_iterations":0'), "Line 1"),
    ],
)
def test_what_is_no_trace(recorded, damage, message):
    _, path = recorded
    path.write_text(damage(path.read_text()))
    with pytest.raises(TraceError, match=f"{path.name}.*{message}"):
        Trace.load(path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_trace_that_an_editor_saved(recorded, encoding):
    result, path = recorded
    path.write_text(f"\n{path.read_text()}\n", encoding=encoding, newline="\r\n")
    assert Trace.load(path) == result.trace


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize("full", [False, True])
def test_a_bad_disk_is_reported_once_and_costs_no_answer(tmp_path, caplog, full):
    def fill(text):
        for path in tmp_path.glob("*.jsonl"):
            path.unlink()
            path.symlink_to("/dev/full")
        return True

    folder = tmp_path if full else "/dev/full/traces"
    agent, _ = scripted("a", approval(), checks=[fill], agent={"trace_dir": folder})
    assert agent.invoke("Go.").approved
    (record,) = caplog.records
    assert record.error == ("No space left on device" if full else "Not a directory")


def test_todays_checks_run_against_recorded_replies(recorded):
    result, path = recorded

    def again(*checks):
        config = ReflectionConfig(max_iterations=4, checks=checks)
        return rerun(path, Agent(reflection=config)).result

    assert again(says_good).drafts == result.drafts
    stricter = again(says_good, lambda text: "one" not in text)
    assert (stricter.approved, len(stricter.reflections)) == (True, 1)
    assert "needs a verdict on draft 1" in str(again().error)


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
