"""Repairing only the passages that have findings."""

import json
import re
from itertools import pairwise

import pytest
from helpers import said, scripted
from hypothesis import given
from hypothesis import strategies as st
from samples import FILLER, FORBIDS_UTILIZE

from reflectfsm import Agent, Delta, Finding, checks


def test_one_word_in_50_kb_costs_one_sentence_and_leaves_every_other_byte(runner):
    half = (FILLER + "\r\n\r\n") * 50
    text = f"\ufeff  {half}  - You can utilize it.  \r\n{half}"
    agent, model = scripted('{"1": "You can use it."}', **FORBIDS_UTILIZE)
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
    agent, model = scripted(json.dumps({"1": new.replace("\n", " ")}), **FORBIDS_UTILIZE)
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
        return json.dumps({number: passage.replace("We", "WE") for number, passage in new.items()})

    config = {"checks": [checks.forbids("junk")], "critic": False, "rewrite": "passages"}
    result = Agent(llm=careless, reflection=config).invoke("Go.", draft=text)
    assert result.text == re.sub(r"We([^.!?]*gold)", r"WE\1", expected)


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
    result = scripted(reply, max_iterations=2, **FORBIDS_UTILIZE)[0].invoke("Go.", draft=text)
    assert (result.text, result.approved, result.drafts[1].flaw) == (text, False, "fragment")


def test_the_whole_text_will_do_for_its_passages():
    agent, _ = scripted(f"{FILLER}Use it.", **FORBIDS_UTILIZE)
    assert agent.invoke("Go.", draft=f"{FILLER}Utilize it.").approved


def test_a_stream_gets_the_spliced_text_and_not_the_json(runner):
    agent, _ = scripted('{"1": "Use it."}', **FORBIDS_UTILIZE)
    items = runner.stream(agent, "Go.", draft=f"{FILLER}Utilize it.")
    assert "".join(item.text for item in items if isinstance(item, Delta)) == f"{FILLER}Use it."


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
    agent, _ = scripted(
        json.dumps({"1": wording, "2": "We use it."}), max_iterations=2, **FORBIDS_UTILIZE
    )
    assert agent.invoke("Go.", draft=text).text == text.replace("We utilize", "We use")


def test_a_whole_reply_that_drops_or_changes_a_sound_sentence_is_not_taken():
    for rest in (FILLER[26:], FILLER.replace("noon", "one", 1)):
        agent, _ = scripted(f"{rest}Use it.", max_iterations=2, **FORBIDS_UTILIZE)
        assert not agent.invoke("Go.", draft=f"{FILLER}Utilize it.").approved
