"""The HTML page of a trace."""

from helpers import cli, scripted

from reflectfsm import checks


def test_the_page_marks_findings_in_the_drafts_text(tmp_path):
    agent, _ = scripted("We <b> promise.", checks=[checks.forbids("promise")], max_iterations=1)
    agent.invoke("Go.").trace.save(tmp_path / "t.jsonl")
    cli("trace", "html", tmp_path / "t.jsonl", "-o", tmp_path / "t.html")
    page = (tmp_path / "t.html").read_text(encoding="utf-8")
    assert "We &lt;b&gt; <mark title=" in page
    assert 'Do not use &#34;promise&#34;.">promise</mark>.' in page
