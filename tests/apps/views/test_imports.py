"""The views show what a trace has recorded, and never run the machine."""

import ast
from pathlib import Path

from reflectfsm._apps import views

RUNS_THE_MACHINE = {"machine", "start", "step", "replay", "prepare", "follow_up"}


def test_no_view_imports_a_way_to_run_the_machine():
    imported = {
        alias.name
        for path in Path(views.__file__).parent.glob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
    }
    assert "TABLE" in imported
    assert not imported & RUNS_THE_MACHINE
