"""Follows docs/testing.md from a log line to the runs that the fix would change."""

import json
import re
import shutil
import subprocess
import sys

from helpers import ROOT


def test_from_a_log_line_to_the_other_runs_that_a_fix_changes(tmp_path):
    shutil.copytree(ROOT / "examples" / "incident", tmp_path, dirs_exist_ok=True)
    page = (ROOT / "docs" / "testing.md").read_text(encoding="utf-8")

    def python(*arguments):
        command = [sys.executable, "-B", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=100)

    assert python("last_month.py").returncode == 0
    line = [line for line in (tmp_path / "shop.log").read_text().splitlines() if "T-77" in line][-1]
    assert "stop_reason=approved" in line
    trace = f"traces/{re.search(r'run_id=([0-9a-f]+)', line)[1]}.jsonl"
    assert "you have 90 days" in python("-m", "reflectfsm", "trace", "show", trace).stdout

    shutil.copy(tmp_path / trace, tmp_path / "T-77.jsonl")
    before = python("-m", "pytest", "regression.py")
    assert (before.returncode, "Yes, you have 90 days." in before.stdout) == (1, True)

    old, new = re.search(r"```diff\n-(.*)\n\+(.*)\n```", page).groups()
    shop = tmp_path / "shop.py"
    shop.write_text(shop.read_text().replace(old, new))
    assert python("-m", "pytest", "regression.py").returncode == 0

    done = python("-m", "reflectfsm", "trace", "rerun", "traces", "--agent", "shop:agent")
    paths = [tmp_path / line for line in done.stdout.splitlines() if line.startswith("traces")]
    headers = [json.loads(path.read_text().splitlines()[0]) for path in paths]
    assert sorted(header["metadata"]["ticket"] for header in headers) == ["T-77", "T-78"]
    assert done.returncode == 3
    shown = re.search(r"(?s)--agent shop:agent\ntraces/.*?\n(.*?)traces/", page)[1]
    assert shown in done.stdout
    assert done.stderr.strip() in page
