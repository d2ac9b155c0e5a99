"""Fixes in code, the choice of rewrite, and passages."""

import json
import re
import subprocess
from itertools import pairwise

import pytest
from helpers import said, says_good, scripted
from hypothesis import given
from hypothesis import strategies as st

from reflectfsm import Agent, CheckResult, Delta, Finding, Trace, checks, fixes, replay
from reflectfsm._strategies.planning import LONG, MOST_FEEDBACK
from reflectfsm.testing import approval, rejection, tool_call

FILLER = "The ferry leaves at noon. " * 20
PLAIN = {"checks": [checks.forbids("utilize")], "critic": False}


def plans(result):
    effects = (step.effect for step in result.trace.steps if step.writes)
    return [(effect.rewrite.mode, effect.rewrite.base) for effect in effects if effect.rewrite]


def test_fixes_run_in_order_on_each_draft_for_no_call_and_no_pass(runner):
    def sign(text, context):
        return f"{text} {context}"

    agent, _ = scripted("Utilize it.", fixes=[fixes.replace({"utilize": "use"}), sign], **PLAIN)
    result = runner.invoke(agent, "Go.", context="Bye.")
    assert (result.text, result.drafts[0].raw) == ("Use it. Bye.", "Utilize it.")
    assert (result.approved, result.iterations, result.usage.calls) == (True, 1, 1)
    supplied = runner.invoke(agent, "Go.", draft="We utilize it.", context="Bye.")
    assert (supplied.text, supplied.usage.calls) == ("We use it. Bye.", 0)


@pytest.mark.parametrize("fix", [lambda text: 1 / 0, lambda text: None, lambda text: " "])
def test_a_failing_fix_is_an_error_that_keeps_the_draft(runner, fix):
    result = runner.invoke(scripted("a", fixes=[fix])[0], "Go.")
    assert (result.stop_reason, result.text, result.approved) == ("error", "a", False)
    assert "The fix <lambda>" in str(result.error)


SWAPS = fixes.replace({"utilize": "use", "in order to": "to", "very": "", "a": "b", "b": "a"})


@pytest.mark.parametrize(
    ("fix", "text", "fixed"),
    [
        (SWAPS, "Utilize, UTILIZE, utilized.", "Use, USE, utilized."),
        (SWAPS, "In order\nto go", "To go"),
        (SWAPS, "Very good, and very.", "Good, and."),
        (SWAPS, "a, b", "b, a"),
        (fixes.replace({"x": r"\1"}), "x", r"\1"),
        (fixes.code_block(), "Here:\n```py\n  x = 1\n```\nEnjoy!", "  x = 1"),
        (fixes.code_block("python"), "```sh\npip install a b c\n```\n```py\nx\n```", "x"),
        (fixes.code_block(), 'def f():\n    """\n    ```\n    f()\n    ```\n    """', None),
        (fixes.code_block(), "x = 1\n", None),
        (fixes.json(), 'Sure!\n```json\n{"a": [1]}\n```\nDone.', '{"a": [1]}'),
        (fixes.json(), 'It is {"a": "}"}, as asked [1].', '{"a": "}"}'),
        (fixes.json(), 'Either {"a": 1} or {"a": 2}.', None),
        (fixes.json(), "No JSON.", None),
    ],
)
def test_ready_fixes(fix, text, fixed):
    assert fix(text) == (fixed or text)


def test_one_word_in_50_kb_costs_one_sentence_and_leaves_every_other_byte(runner):
    half = (FILLER + "\r\n\r\n") * 50
    text = f"\ufeff  {half}  - You can utilize it.  \r\n{half}"
    agent, model = scripted('{"1": "You can use it."}', **PLAIN)
    result = runner.invoke(agent, "Use plain words.", draft=text)
    assert len(text) > 50_000
    assert (result.text, result.approved) == (text.replace("utilize", "use"), True)
    assert (len(said(model.requests[0])) < 500, result.usage.output_tokens < 200) == (True, True)


@pytest.mark.parametrize(
    ("before", "passage", "after"),
    [
        ("- ", "We utilize it.", " It works."),
        ("12. [x] ", "We utilize it", "\n13. More"),
        ("> ## ", "We utilize it", "\n"),
        ("[00:12] Dr. Ames: ", "I utilize it!", "\nBo: Why?"),
        ("**Note:** ", "utilize it.", ""),
        ("It is late. ", "Dr. Ames may utilize 3.5 m, e.g. here.", " Good."),
        ("| a | ", "utilize it", " | c |"),
        (
            "",
            "You can utilize the kettle if you add the following\nLines to [it](a.md):",
            "\n\n```",
        ),
        ("好。", "我们 utilize 它。", "好。"),
        ("", "This is a long line of a wrapped paragraph, in which we\nutilize it.", " More."),
    ],
)
def test_a_passage_is_the_sentence_without_its_marker_or_label(before, passage, after):
    new = passage.replace("utilize", "use")
    agent, model = scripted(json.dumps({"1": new.replace("\n", " ")}), **PLAIN)
    result = agent.invoke("Go.", draft=f"{FILLER}\n\n{before}{passage}{after}")
    assert f"\n{json.dumps(passage, ensure_ascii=False)}\n" in said(model.requests[0])
    assert result.text == f"{FILLER}\n\n{before}{new}{after}"


pieces = st.sampled_from(["a", "Bc", " ", ". ", "\n", "\r\n", "\r", "- ", "A: ", "。", "|"])
texts = st.lists(pieces | st.characters(), max_size=60).map("".join)


words = st.lists(st.sampled_from(["tea", "Caf\u00e9", "42", "a,"]), max_size=5)
sentences = words.map(lambda words: " ".join(["We", *words, "sell"]))
gaps = st.sampled_from([" ", "  ", "\n", "\r\n", "\n\n- ", "\n1. ", "\n> ", "\nAnn: "])


@given(st.lists(st.tuples(sentences, st.booleans(), st.sampled_from(".!?"), gaps), min_size=1))
def test_a_splice_changes_nothing_outside_its_passages(parts):
    """The text is built from sentences, so that it is known here which ones may change."""
    text = "".join(f"{words}{' junk' * bad}{stop}{gap}" for words, bad, stop, gap in parts)
    expected = "".join(f"{words}{' gold' * bad}{stop}{gap}" for words, bad, stop, gap in parts)

    def careless(messages):
        listed = re.findall(r'(?m)^(\d+)\. .*\n(".*")$', messages[-1]["content"])
        new = {number: json.loads(passage).replace("junk", "gold") for number, passage in listed}
        return json.dumps({number: passage.replace("We", "Us") for number, passage in new.items()})

    config = {"checks": [checks.forbids("junk")], "critic": False, "rewrite": "passages"}
    result = Agent(llm=careless, reflection=config).invoke("Go.", draft=text)
    assert result.text == re.sub(r"We([^.!?]*gold)", r"Us\1", expected)


@given(texts.filter(str.strip), st.data())
def test_passages_cover_any_findings_in_any_text(text, data):
    ends = st.integers(0, len(text))
    spans = data.draw(st.lists(st.tuples(ends, ends).map(sorted), min_size=1, max_size=4))

    def model(messages):
        return "{}"

    def check(draft):
        return [Finding("No.", span=span) for span in spans] if draft == text else []

    config = {"checks": [check], "critic": False, "rewrite": "passages", "max_iterations": 2}
    result = Agent(llm=model, reflection=config).invoke("Go.", draft=text)
    passages = result.trace.steps[1].effect.rewrite.passages
    assert all(end <= start for (_, end), (start, _) in pairwise(passages))
    for start, end in spans if passages else ():
        at_fault = (at for at in range(start, end) if not text[at].isspace())
        assert all(any(a <= at < b for a, b in passages) for at in at_fault)


@pytest.mark.parametrize(
    "reply",
    [
        "You can use it.",
        '{"2": "No such."}',
        '{"1": ["A list."]}',
        '{"1": "Cut',
        FILLER[:200],
        "{}",
    ],
)
def test_a_sentence_never_replaces_a_document(reply):
    text = f"{FILLER}You can utilize it."
    result = scripted(reply, max_iterations=2, **PLAIN)[0].invoke("Go.", draft=text)
    assert (result.text, result.approved, result.drafts[1].flaw) == (text, False, "fragment")


def test_the_whole_text_will_do_for_its_passages():
    agent, _ = scripted(f"{FILLER}Use it.", **PLAIN)
    assert agent.invoke("Go.", draft=f"{FILLER}Utilize it.").approved


def test_a_stream_gets_the_spliced_text_and_not_the_json(runner):
    agent, _ = scripted('{"1": "Use it."}', **PLAIN)
    items = runner.stream(agent, "Go.", draft=f"{FILLER}Utilize it.")
    assert "".join(item.text for item in items if isinstance(item, Delta)) == f"{FILLER}Use it."


def traceback(text):
    return ["Traceback: line 3, NameError"]


@pytest.mark.parametrize(
    ("check", "text", "supplied", "mode", "shown"),
    [
        (checks.forbids("zzz"), f"{FILLER}zzz", True, "passages", True),
        (checks.forbids("zzz"), "zzz", True, "edit", True),
        (says_good, f"{FILLER}zzz", True, "edit", True),
        (checks.forbids("ferry"), f"{FILLER}zzz", False, "fresh", False),
        (checks.forbids("zzz"), "x " * LONG + "zzz", False, "passages", True),
        (says_good, "x " * LONG + "zzz", False, "edit", True),
        (traceback, "zzz", False, "fresh", True),
        (traceback, f"{FILLER}zzz", False, "edit", True),
    ],
)
def test_what_auto_chooses(check, text, supplied, mode, shown):
    agent, model = scripted(*[text] * (2 - supplied), checks=[check], max_iterations=2)
    result = agent.invoke("Go.", draft=text if supplied else None)
    assert (plans(result), "zzz" in said(model.requests[-1])) == ([(mode, 1)], shown)


def test_passages_become_an_edit_where_a_finding_has_no_place():
    agent, _ = scripted(
        "good", checks=[checks.forbids("tea"), says_good], rewrite="passages", critic=False
    )
    assert plans(agent.invoke("Go.", draft="Some tea.")) == [("edit", 1)]


def test_resampling_sends_the_first_request_again_with_what_tools_gave():
    def stock() -> str:
        return "Four left."

    agent, model = scripted("a", rejection("Vague."), "b", approval(), rewrite="resample")
    agent.invoke("Go.")
    assert model.requests[2] == model.requests[0]
    lines = tool_call("stock"), "a", rejection("Vague."), "b", approval()
    agent, model = scripted(*lines, rewrite="resample", agent={"tools": [stock]})
    agent.invoke("Go.")
    assert ["Four left." in said(model.requests[3]), "Vague." in said(model.requests[3])] == [
        True,
        False,
    ]


def test_a_rewrite_starts_from_the_best_draft_and_its_feedback():
    def tests(text):
        return CheckResult(False, feedback=f"Fault of {text}.", score=int(text[-1]) / 4)

    agent, model = scripted("code3", "code0", "code1", checks=[tests], rewrite="edit")
    assert plans(agent.invoke("Go.")) == [("edit", 1), ("edit", 1)]
    assert "Fault of code3." in said(model.requests[2])
    assert "code0" not in said(model.requests[2])


@pytest.mark.parametrize("rewrite", ["edit", "fresh", "passages"])
def test_feedback_is_clipped_to_its_beginning_and_its_end(rewrite):
    noisy = lambda text: [Finding(f"FIRST {text * 500_000} LAST", text)]  # noqa: E731
    agent, model = scripted(*"abcd", checks=[noisy], rewrite=rewrite, max_iterations=4)
    agent.invoke("Go.")
    for asked in map(said, model.requests[1:]):
        assert (len(asked) < MOST_FEEDBACK + 500, "FIRST" in asked, "LAST" in asked) == (True,) * 3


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


@pytest.mark.parametrize(
    "wording",
    [
        "",
        "...",
        "<new passage>",
        "[removed]",
        "N/A",
        "Stop.",
        "I cannot help with that.",
        "Go. " * 50,
    ],
)
def test_what_is_no_mend_leaves_its_passage(wording):
    text = f"{FILLER}Never utilize the valve above its limit. We utilize it."
    agent, _ = scripted(json.dumps({"1": wording, "2": "We use it."}), max_iterations=2, **PLAIN)
    assert agent.invoke("Go.", draft=text).text == text.replace("We utilize", "We use")


def test_a_whole_reply_that_drops_or_changes_a_sound_sentence_is_not_taken():
    for rest in (FILLER[26:], FILLER.replace("noon", "one", 1)):
        agent, _ = scripted(f"{rest}Use it.", max_iterations=2, **PLAIN)
        assert not agent.invoke("Go.", draft=f"{FILLER}Utilize it.").approved


def test_a_cautious_run_takes_out_a_wording_at_fault_and_checks_what_is_left(runner):
    seen = []
    judges = {
        "checks": [checks.forbids("bad"), lambda text: not seen.append(text)],
        "critic": False,
    }
    replies = '{"1": "A good one.", "2": "Still bad."}', '{"1": "Very bad."}'
    agent, model = scripted(*replies, rewrite="cautious", **judges)
    result = runner.invoke(agent, "Go.", draft="A bad one. A bad two.")
    assert (result.text, result.iterations) == ("A good one. A bad two.", 3)
    assert result.text in seen and '"Still bad." will not do' in said(model.requests[1])
    assert replay(Trace.loads(result.trace.dumps())) == result


def test_a_cautious_run_keeps_nothing_if_what_is_left_has_a_new_fault():
    judges = {"checks": [checks.forbids("bad"), checks.requires("Acme")], "critic": False}
    reply = '{"1": "A good one.", "2": "A bad Acme."}'
    agent, _ = scripted(reply, rewrite="cautious", max_iterations=2, **judges)
    assert agent.invoke("Go.", draft="A bad Acme. A bad two.").text == "A bad Acme. A bad two."


def test_a_cautious_run_ends_when_no_fault_has_a_place():
    result = scripted(checks=[says_good], critic=False, rewrite="cautious")[0].invoke(
        "Go.", draft="a"
    )
    assert (result.stop_reason, result.usage.calls) == ("no_passage", 0)


TABLE = {"issue": "ticket", "bug": "error", "very": "", "please": "", "etc.": "and so on"}
TABLE |= {"US": "United States", "app": "mobile app", "query": "SQL call", "e.g.": "for example"}


@pytest.mark.parametrize(
    ("text", "fixed"),
    [
        ("It is an issue, a bug.", "It is a ticket, an error."),
        ("A bug is a very old thing.", "An error is an old thing."),
        ("It is an **issue**.", "It is a **ticket**."),
        ("It is a query. Plan A bug is here.", None),
        ("Voy a bug ahora.", None),
        ("Please, wait. Call us, please.", "Wait. Call us."),
        ("It is, very, fast (please).", None),
        ("It is very\nold.", "It is\nold."),
        (
            "Pens, etc. Then ink, etc., e.g. Quink.",
            "Pens, and so on. Then ink, and so on, for example Quink.",
        ),
        ("Tell us in the US.", "Tell us in the United States."),
        ("The app is a mobile app.", "The mobile app is a mobile app."),
        ('Use Create React App, and the "bug" label.', None),
        ("""It is one of: "bug", 'bug' | \u2018bug\u2019.""", None),
        ('{"kind": "bug"}', '{"kind": "error"}'),
        ("Read our Bug of Honour, the BUG OF HONOUR, and click **Bug and fix**.", None),
        ("It is not simply a bug.", "It is not simply an error."),
        ("[Agent]: We found the bug here.", "[Agent]: We found the error here."),
    ],
)
def test_replace_keeps_a_sentence_sound_or_leaves_it(text, fixed):
    assert fixes.replace(TABLE)(text) == (fixed or text)
