"""Checks that the README and the tutorial show what their code really prints."""

import doctest
import re
import shlex
import subprocess
import sys

import pytest
from helpers import ROOT, cli

README = (ROOT / "README.md").read_text(encoding="utf-8")
TUTORIAL = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", page)


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True)


@pytest.fixture
def tutorial(tmp_path, monkeypatch):
    """Return the file that a reader has written by the end of the tutorial."""
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "tutorial.py"
    path.write_text("\n\n".join(blocks(TUTORIAL, "python")), encoding="utf-8")
    return path


def test_the_readme_shows_the_real_output_and_transitions():
    output, shown = blocks(README, "text")
    done = python("-c", blocks(README, "python")[0])
    assert (done.returncode, done.stdout) == (0, output)
    logged = re.findall(r"(?m)^reflection\.transition .*", done.stderr)
    for expected, line in zip(shown.splitlines(), logged, strict=True):
        assert doctest.OutputChecker().check_output(expected, line, doctest.ELLIPSIS), line


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"(?m)^\| \[.*?\]\(docs/(.*?)\)", README))
    assert listed == {page.name for page in (ROOT / "docs").glob("*.md")}


def test_the_tutorial_shows_the_real_output_and_its_trace_commands_work(tutorial):
    done = python(tutorial)
    assert (done.returncode, done.stdout) == (0, "".join(blocks(TUTORIAL, "text")))
    assert re.fullmatch(r"reflection\.tool .* outcome=refused .*\n", done.stderr)

    traces = (tutorial.parent / "traces").glob("*.jsonl")
    (trace,) = [path for path in traces if "90 days" in path.read_text(encoding="utf-8")]
    commands = re.findall(r"(?m)^reflectfsm (.*)", TUTORIAL.replace("RUN_ID", trace.stem))
    show, html = (cli(*shlex.split(command)) for command in commands)
    assert (show.exit_code, html.exit_code) == (0, 0)
    assert "Do not guarantee anything." in show.stdout
    assert "Do not guarantee anything." in (tutorial.parent / "run.html").read_text("utf-8")


def test_the_tests_of_the_tutorial_pass(tutorial):
    assert "4 passed" in python("-m", "pytest", tutorial).stdout


def test_the_tests_of_the_tutorial_notice_a_removed_check(tutorial):
    tutorial.write_text(tutorial.read_text("utf-8").replace("[makes_no_promise, ", "["), "utf-8")
    report = python("-m", "pytest", tutorial).stdout
    assert "1 failed, 3 passed" in report
    assert "FAILED tutorial.py::test_the_checks_tell_good_answers_from_bad_ones" in report
