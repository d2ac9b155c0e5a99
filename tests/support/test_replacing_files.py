"""A page or a trace replaces only a file of its own kind."""

import pytest
from helpers import cli, scripted

from reflectfsm import TraceError
from reflectfsm.testing import approval


def test_a_page_or_a_trace_replaces_only_its_like(tmp_path):
    trace, page = tmp_path / "run.jsonl", tmp_path / "run.html"
    for _ in range(2):
        scripted("a", approval())[0].invoke("Go.").trace.save(trace)
        assert cli("trace", "html", trace, "-o", page).exit_code == 0
    page.write_text(mine := page.read_text().replace("<h1>", "<h1>My notes. "))
    assert "choose another name" in cli("trace", "html", trace, "-o", page).stderr
    with pytest.raises(TraceError, match="is not a trace"):
        scripted("a", approval())[0].invoke("Go.").trace.save(page)
    assert page.read_text() == mine
