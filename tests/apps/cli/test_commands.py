"""`reflectfsm run`, `trace` and `report`."""

import json
import sys

import pytest
from helpers import DATA, cli, says_good, scripted
from loopback import failure

from reflectfsm import Reply
from reflectfsm._models import local
from reflectfsm.testing import approval, assessment, error, rejection

TRACE = str(DATA / "trace-v1.jsonl")
HOSTILE = "\x1b]0;owned\x07\r</pre><script>alert(1)</script> --> Done"


@pytest.fixture
def run(provider):
    return lambda *more, **options: cli(
        "run", "--model", "m", "--base-url", provider.url, *more, **options
    )


def test_progress_goes_to_stderr_and_the_answer_to_stdout(run, provider):
    provider.script = ["First.", rejection("Too dull."), "Second.", approval()]
    done = run("--criteria", "Lively.", input="Go.")
    assert (done.exit_code, done.stdout) == (0, "Second.\n")
    assert all(part in done.stderr for part in ("| First.", "| Too dull.", "Evaluate -> Improve"))
    assert provider.bodies[0]["stream"] is True
    assert "Lively." in str(provider.bodies[0])


@pytest.mark.parametrize(
    ("script", "code", "stdout", "said"),
    [
        (["a", rejection()], 3, "a\n", "not approved"),
        (["a", failure(401)], 3, "a\n", "Error: The model 'm' has no API key"),
        ([failure(404)], 1, "", "Error: The model 'm' was not found"),
    ],
)
def test_exit_codes(run, provider, script, code, stdout, said):
    provider.script = script * 2
    done = run("Go.", "--max-iterations", 1)
    assert (done.exit_code, done.stdout) == (code, stdout)
    assert said in done.stderr
    status = json.loads(run("Go.", "--max-iterations", 1, "--json").stdout)["status"]
    assert status == {1: "failed", 3: "partial"}[code]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ([], "Give a prompt"),
        (["Go.", "--min-iterations", 5], "min_iterations <= max_iterations"),
        (["Go.", "--no-critic"], "needs a check"),
        (["Go.", "--pattern", "("], "not a valid regular expression"),
        (["Go.", "--agent", "nowhere:agent"], "No module named 'nowhere'"),
        (["Go.", "--agent", "os:sep"], "is not an Agent"),
        (["Go.", "--check", "plain"], "module:name"),
    ],
)
def test_wrong_usage(run, provider, flags, said):
    done = run(*flags)
    assert (done.exit_code, provider.bodies) == (2, [])
    assert said in done.stderr


def test_check_flags(run, module):
    module("def shouts(text):\n    print('noise')\n    return ['Shout.']")
    limits = "--min-words", 3, "--max-chars", 4, "--require", "tea", "--forbid", "answer"
    done = run(
        "Go.", *limits, "--pattern", r"\d", "--check", "mine:shouts", "--json", "--no-critic"
    )
    assert len(json.loads(done.stdout)["feedback"].splitlines()) == 6
    assert "valid JSON" in run("Go.", "--valid-json").stderr


def test_flags_for_findings_and_mending(run, provider, tmp_path):
    (draft := tmp_path / "a.md").write_text("Fine words here. " * 30 + "\nWe utilize it ASAP.\n")
    provider.script = ['{"1": "We use it soon."}', assessment({"tone": True})]
    flags = "--replace", "utilize=use", "--forbid-pattern", "[A-Z]{4}", "--criterion", "tone=Warm."
    done = run("Go.", "--draft", draft, *flags, "--max-changes", "5%", "--sourced", "--diff")
    assert (
        done.exit_code,
        "-We utilize it ASAP." in done.stdout,
        "+We use it soon." in done.stdout,
    ) == (0, True, True)


def test_flags_for_code(run, provider):
    provider.script = ["```\n1 / 0\n```", "Sure:\n```\nx = 1\n```"]
    flags = "--command", f"'{sys.executable}' {{file}}", "--filename", "a.py", "--code-block"
    assert run("Go.", *flags, "--no-critic", "--rewrite", "edit").stdout == "x = 1\n"
    assert "ZeroDivisionError" in str(provider.bodies[1])


def test_flags_change_only_what_they_name(module, provider):
    settings = {"base_url": provider.url, "api_key": "the-key", "llm_options": {"seed": 7}}
    module(f"from reflectfsm import Agent\nagent = Agent(llm='m', **{settings})")
    for flags in (["--model", "other", "--budget-seconds", 60], ["--base-url", provider.url]):
        assert cli("run", "Go.", "--agent", "mine:agent", *flags).exit_code == 0
    assert [(body["model"], body["seed"]) for body in provider.bodies] == [("other", 7), ("m", 7)]
    assert [headers["Authorization"] for headers in provider.headers] == ["Bearer the-key", None]


def test_an_agent_of_ones_own_with_an_async_part_and_a_draft(module, tmp_path):
    module(
        "from reflectfsm import Agent\n"
        "async def model(messages): return 'Better.'\n"
        "agent = Agent(llm=model, reflection={'critic': False, 'checks': [str.istitle]})"
    )
    (tmp_path / "draft.txt").write_text("worse", encoding="utf-16")
    arguments = "run", "Fix it.", "--agent", "mine.py:agent", "--draft", "draft.txt"
    assert cli(*arguments).stdout == "Better.\n"
    assert cli(*arguments, "--max-iterations", 1).stdout == "worse\n"


@pytest.mark.parametrize(
    ("installed", "said"), [(True, "downloads 3.4 GB"), (False, "No model is set. Pass")]
)
def test_without_a_model(monkeypatch, installed, said):
    def unavailable(source):
        raise OSError("offline")

    monkeypatch.setattr(local, "is_installed", lambda: installed)
    monkeypatch.setattr(local, "_runner", unavailable)
    done = cli("run", "Go.")
    assert done.exit_code == 1
    assert said in done.stderr


def test_trace_show():
    shown = cli("trace", "show", TRACE).stdout
    for part in (
        "ticket=T-77",
        "look_up(",
        "[-soon.-] {+on Friday.+}",
        "The record says Friday",
        "raw reply:\n  | Looks good to me!",
        "(the run stopped here, and was continued later)",
        "Completed (approved), draft 3 kept: 8 calls",
    ):
        assert part in shown


def test_trace_replay_and_mermaid():
    assert cli("trace", "replay", TRACE).stdout.startswith("Order 1042 left today")
    diagram = cli("trace", "mermaid", TRACE).stdout
    assert "Evaluate --> Improve: move 2, 4\n" in diagram
    assert "Draft --> Done\n" in diagram


@pytest.mark.parametrize("command", ["show", "replay", "mermaid"])
@pytest.mark.parametrize(
    ("path", "said"), [(__file__, "not a reflectfsm trace"), ("gone", "Cannot read")]
)
def test_a_bad_file_is_one_message(command, path, said):
    done = cli("trace", command, path)
    assert (done.exit_code, len(done.stderr.splitlines())) == (1, 1)
    assert said in done.stderr


def test_text_stays_text_in_every_view(run, provider, tmp_path):
    script = [HOSTILE, rejection(HOSTILE), f"{HOSTILE} again", HOSTILE, error(HOSTILE)]
    agent, _ = scripted(*script, agent={"name": HOSTILE})
    agent.invoke(HOSTILE, metadata={HOSTILE: HOSTILE}).trace.save(path := tmp_path / "t.jsonl")
    provider.script = [HOSTILE, rejection(HOSTILE), failure(400, HOSTILE)]
    for shown in (cli("trace", "show", path).stdout, run("Go.").stderr):
        assert "\\x1b]0;owned\\x07\\r" in shown
        assert not {"\x1b", "\x07", "\r"} & set(shown)
    assert "owned" not in cli("trace", "mermaid", path).stdout
    cli("trace", "html", path, "-o", page := tmp_path / "t.html")
    assert page.read_text(encoding="utf-8").count("<script>") == 1


def test_the_report(tmp_path, module):
    def paid(text):
        return Reply(text, input_tokens=9, output_tokens=1, cost=0.5)

    for script in (
        ["bad", "good right", approval()],  # fixed
        ["good right", rejection(), "good wrong", "?", approval()],  # broken, and approved
        ["good right", approval()],
        ["bad", error()],
    ):
        lines = [paid(line) if isinstance(line, str) else line for line in script]
        scripted(*lines, checks=[says_good], agent={"trace_dir": tmp_path})[0].invoke("Go.")
    (tmp_path / "junk.jsonl").write_text("junk")
    module("def grade(text, prompt): return 'right' in text and prompt == 'Go.'")
    arguments = "report", tmp_path, "--grader", "mine:grade"
    done = cli(*arguments, "--json", "--html", "report.html")
    report = json.loads(done.stdout)
    assert "junk.jsonl" in done.stderr
    assert report["stop_reasons"] == {"approved": 3, "error": 1}
    assert [(p["runs"], p["approved"]) for p in report["passes"]] == [(4, 1), (2, 1), (1, 1)]
    assert report["parse_errors"] == {"critic_replies": 5, "unreadable": 1, "rate": 0.2}
    assert report["checks"] == [
        {"name": "says_good", "ran": 6, "failed": 2, "reasons": {"Say good.": 2}}
    ]
    assert [usage["input_tokens"] for usage in report["usage"].values()] == [54, 45]
    assert [
        (cap["saved"]["calls"], cap["approvals_lost"], cap["right_answers_lost"])
        for cap in report["smaller_caps"]
    ] == [(6, 2, 0), (1, 1, 0)]
    graded = report["graded"]
    assert (graded["fixed"], graded["broken"], graded["wrong_approvals"]) == (1, 1, 1)
    assert graded["per_fix"] == {"calls": 8, "tokens": 70, "cost": 3.5}
    assert "width: 75.0%" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "each fix took 8.0 calls" in cli(*arguments).stdout


def test_a_report_on_nothing_or_with_a_vague_grader(tmp_path, module):
    assert "holds no traces" in cli("report", tmp_path).stderr
    module("def grade(text): return 'no'")
    assert "returned 'no'" in cli("report", DATA, "--grader", "mine:grade").stderr
