"""Runs every row of the tables that explain `sourced()` in the docs."""

import pytest
from helpers import ROOT

from reflectfsm import checks

PAGE = (ROOT / "docs" / "sources.md").read_text(encoding="utf-8")
SECTION = PAGE.split("\n## Facts: `sourced`\n")[1].split("\n## ")[0]
LINES = [line for line in SECTION.splitlines() if line.startswith("| ")]
ROWS = [line.split("|")[1:4] for line in LINES if not line.startswith("| The source says")]


def text_in(cell):
    return cell.strip(" `").replace("\\n", "\n")


def test_the_section_has_examples_of_both_verdicts():
    assert {text_in(verdict) for _, _, verdict in ROWS} == {"Yes", "No"}


@pytest.mark.parametrize(("source", "draft", "verdict"), ROWS)
def test_an_example_gets_the_verdict_that_the_docs_give(source, draft, verdict):
    findings = checks.sourced()(text_in(draft), sources=text_in(source))
    assert ("No" if findings else "Yes") == text_in(verdict)
