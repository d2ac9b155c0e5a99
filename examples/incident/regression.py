"""The incident as a test. Copy its trace to T-77.jsonl, and run: pytest regression.py"""

from pathlib import Path

from shop import agent

from reflectfsm.testing import rerun


def test_an_invented_return_period_is_not_approved():
    outcome = rerun(Path(__file__).with_name("T-77.jsonl"), agent)
    assert not outcome.result.approved, outcome.result.reply
    assert "90 days is not in the sources" in outcome.changes[0]
