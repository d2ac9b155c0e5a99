"""The diff between a run's first draft and its answer."""

import subprocess

from helpers import scripted
from samples import FILLER, SWAPS

from reflectfsm import checks
from reflectfsm.testing import approval


def test_the_diff_goes_from_the_first_draft_as_it_came_and_git_applies_it(tmp_path):
    text = f"We utilize it.\r\n{FILLER}\r\nIt is seamless."
    judges = {"fixes": [SWAPS], "checks": [checks.forbids("seamless")], "critic": False}
    result = scripted('{"1": "It is easy."}', **judges)[0].invoke("Go.", draft=text)
    (tmp_path / "draft").write_bytes(text.encode())
    subprocess.run(["git", "apply"], input=result.diff().encode(), cwd=tmp_path, check=True)
    assert (
        (tmp_path / "draft").read_bytes().decode()
        == result.text
        == f"We use it.\r\n{FILLER}\r\nIt is easy."
    )
    assert scripted("a", approval())[0].invoke("Go.").diff() == ""
