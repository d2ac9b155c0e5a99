"""`checks.command`: its files, timeout, output and errors."""

import os
import sys
from pathlib import Path

import pytest
from helpers import scripted
from loopback import eventually

from reflectfsm import checks


def running(**options):
    return checks.command([sys.executable, "{file}"], filename="main.py", **options)


def test_a_command_runs_beside_copies_and_sees_no_key(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    (data := tmp_path / "data.txt").write_text("old")
    code = """
import os
print(open("data.txt").read(), sorted(os.listdir()), os.getenv("OPENAI_API_KEY"), os.getcwd())
open("data.txt", "w").write("new")
raise SystemExit(1)"""
    result = running(files=[data], score=lambda output: 0.25)(code)
    said, _, folder = result.feedback.rpartition(" ")
    assert (result.passed, result.score, said) == (False, 0.25, "old ['data.txt', 'main.py'] None")
    assert (data.read_text(), Path(folder).exists()) == ("old", False)
    assert running()("print('fine')").passed


@pytest.mark.skipif(not os.path.exists("/proc"), reason="reads /proc")
def test_at_the_timeout_a_command_fails_and_its_children_end():
    code = "import subprocess; p = subprocess.Popen(['sleep', '60']); print(p.pid); p.wait()"
    result = running(timeout=2)(code)
    child, ending = result.feedback.splitlines()
    assert (result.passed, ending) == (False, "It was stopped after 2 s.")
    stat = Path(f"/proc/{child}/stat")
    assert eventually(lambda: not stat.exists() or ") Z " in stat.read_text())


def test_a_flood_of_output_is_clipped():
    result = running()("print('FIRST', 'x' * 10**7, 'LAST'); raise SystemExit(1)")
    assert (result.feedback[:5], result.feedback[-4:], len(result.feedback) <= 4000) == (
        "FIRST",
        "LAST",
        True,
    )


def test_a_missing_program_is_an_error_and_no_feedback():
    result = scripted("a", checks=[checks.command(["no-such-program"])])[0].invoke("Go.")
    assert (result.stop_reason, "cannot be run" in str(result.error)) == ("error", True)


def test_a_command_skips_links_that_lead_nowhere(tmp_path):
    (project := tmp_path / "project").mkdir()
    (project / "data.txt").write_text("kept")
    (project / "gone").symlink_to("missing")
    (project / "loop").symlink_to(".")
    (project / "self").symlink_to("self")
    code = "import os; assert os.listdir('project') == ['data.txt']"
    assert running(files=[project])(code).passed
