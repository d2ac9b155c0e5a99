"""Only what a reader of a page sees is evidence, and none of its markup."""

import json

import pytest
from helpers import cli, scripted

from reflectfsm import checks
from reflectfsm.testing import tool_call

SHOWN = "<p>Return it within <b>30</b>&nbsp;days.</p>"
PAGES = [
    f"<!DOCTYPE html><html><head><style>p {{ z-index: 90 }}</style></head><body>{SHOWN}</body>",
    f'<?xml version="1.0" encoding="utf-8"?><html><meta content="90">{SHOWN}</html>',
    f"\ufeff<html>{SHOWN}<script>let days = 90;",
    f'<div data-days="90" title="a > 90">{SHOWN}</div>',
    f"{SHOWN}<!-- It was 90 days. -->",
    f'{SHOWN}<div hidden><p>90 days</p></div><i style="display: none">90 days</i>',
    f'{SHOWN}<svg><path d="M 90 90"/></svg><a href="/90">More</a>',
    "<p>Return it within <del>90</del> <ins>30</ins> days.</p>",
    f'{SHOWN}<s>90 days</s> <b style="text-decoration: line-through">90 days</b>',
    f'<style>p, i {{ display: block }} .old {{ display: none }}</style>{SHOWN}<p class="old">90',
    "<style>.tab.open { display: block } .tab { display: none } ?? { display: none }</style>"
    '<p class="tab open">30 days</p><p class="tab">90 days</p>',
    f"<style>@media print {{ p {{ display: none }} }} p::after {{ display: none }}</style>{SHOWN}",
    '<shop-note size="90">Return it within 30 days.</shop-note>',
    '# Returns\n\n<img src="a.png" width=90>\n\nIf 1 < 2, return it within 30 days.',
    json.dumps({"body": f'<div tabindex="90">{SHOWN}</div>'}),
    json.dumps({"body": f'<div tabindex="90">{SHOWN}</div>'}).replace("<", "\\u003c"),
]


@pytest.mark.parametrize("page", PAGES)
def test_markup_is_no_evidence(page):
    by_context = checks.sourced(lambda context: context)
    for text, is_sourced in (("You have 30 days.", True), ("You have 90 days.", False)):
        assert (checks.sourced()(text, sources=page) == []) == is_sourced
        assert (by_context(text, context=[page]) == []) == is_sourced


@pytest.mark.parametrize("result", [PAGES[0], {"pages": [PAGES[3]]}])
@pytest.mark.parametrize(("days", "approved"), [(30, True), (90, False)])
def test_markup_in_a_tools_result_is_no_evidence(result, days, approved):
    def fetch():
        return result

    lines = tool_call("fetch"), f"You have {days} days."
    settings = {"checks": [checks.sourced()], "critic": False, "max_iterations": 1}
    agent, _ = scripted(*lines, agent={"tools": [fetch]}, **settings)
    assert agent.invoke("How long?").approved == approved


def test_markup_in_a_source_file_is_no_evidence(provider, tmp_path):
    (tmp_path / "returns.html").write_text(PAGES[0])
    provider.script = ["You have 90 days.", "You have 30 days."]
    flags = "--sourced", "--no-critic", "--model", "m", "--base-url", provider.url
    done = cli("run", "How long?", "--source", tmp_path / "returns.html", *flags)
    assert (done.exit_code, done.stdout) == (0, "You have 30 days.\n")


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ('<p><a href="https://shop.example/faq">Help</a></p>', "See shop.example/faq."),
        ('<p><a href="mailto:help@shop.example">Write</a></p>', "Write to help@shop.example."),
        ("<table><tr><td>5</td><td>7</td></tr></table>", "It is $5, or $7."),
        ("<p>It takes 30<sup>1</sup>.</p>", "It takes 30 days."),
        ("Write to <help@shop.example>.<br>See <https://shop.example/a>.", "help@shop.example"),
        ('Use `<img width="90">` for it.', "The width is 90."),
        ('<order total="45"><lamp/></order>', "It costs $45."),
    ],
)
def test_what_is_no_markup_stays_evidence(source, text):
    assert checks.sourced()(text, sources=source) == []


def test_the_judge_reads_a_page_with_its_headings_and_table_headers():
    page = """<html><style>td { color: red }</style><h1>Plans</h1>
    <table>
      <thead> <tr> <th>Plan</th> <th>Fee</th> </tr> </thead>
      <tbody> <tr> <td>Pro</td> <td>$9</td> </tr> </tbody>
    </table></html>"""
    seen = []
    checks.supported(lambda pairs: seen.extend(pairs) or [1])("Pro costs $9.", sources=page)
    assert seen == [("Plans: Plan: Pro, Fee: $9.", "Pro costs $9.")]
