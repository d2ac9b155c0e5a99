"""Checks that the state diagrams, and the tables that explain them, match the transition table."""

import re
import runpy
from typing import get_args

from helpers import ROOT

from reflectfsm._apps.views.diagram import edges, mermaid
from reflectfsm._machine.states import StopReason
from reflectfsm.machine import TABLE, State

README = (ROOT / "README.md").read_text(encoding="utf-8")
MACHINE = (ROOT / "docs" / "machine.md").read_text(encoding="utf-8")


def test_the_diagrams_are_fresh():
    stale = "Run `make diagrams`."
    overview = runpy.run_path(str(ROOT / "diagrams" / "generate.py"))["overview"]
    assert overview() in README, stale
    assert mermaid() in MACHINE, stale
    assert mermaid() == (ROOT / "diagrams" / "states.mmd").read_text(encoding="utf-8"), stale


def test_the_readme_draws_exactly_the_arrows_of_the_table():
    drawn = re.findall(r"(?m)^    (\w+) (?:-->\|.*\||-\.->) (\w+)$", README)
    assert set(drawn) == {(row.source, row.dest) for row in TABLE}


def test_a_label_names_conditions_only_if_the_move_needs_one():
    assert edges()[State.DRAFT, State.DONE] == "drafted [reflection off]\ncalled\npaused\nhalted"
    assert "[failed or approved or " in edges()[State.PARSE_ERROR, State.DONE]


def test_a_table_explains_each_trigger_condition_and_stop_reason():
    explained = set(re.findall(r"`(.*?)`", "".join(re.findall(r"(?m)^\|.*", MACHINE))))
    conditions = " or ".join(re.findall(r"\[([a-z ]+)\]", mermaid())).split(" or ")
    assert {*(row.trigger for row in TABLE), *conditions, *get_args(StopReason)} <= explained
