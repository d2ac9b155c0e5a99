"""Checks that the README and the tutorial show what their code really prints."""

import doctest
import re
import subprocess
import sys

import pytest
from helpers import ROOT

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


def test_the_tutorial_shows_the_real_output_when_run_as_one_file(tutorial):
    done = python(tutorial)
    assert (done.returncode, done.stdout) == (0, "".join(blocks(TUTORIAL, "text")))
    assert re.fullmatch(r"reflection\.tool .* outcome=refused .*\n", done.stderr)


def test_the_tests_of_the_tutorial_notice_a_removed_check(tutorial):
    tutorial.write_text(tutorial.read_text("utf-8").replace("[makes_no_promise, ", "["), "utf-8")
    report = python("-m", "pytest", tutorial).stdout
    assert "1 failed, 3 passed" in report
    assert "FAILED tutorial.py::test_the_checks_tell_good_answers_from_bad_ones" in report
