"""`stream(by_sentence=True)` shows only checked text, and takes nothing back."""

import re

import pytest
from helpers import said, says_good
from hypothesis import given
from hypothesis import strategies as st

from reflectfsm import (
    Agent,
    Agreement,
    Budget,
    Check,
    Delta,
    ReflectionError,
    Reply,
    Trace,
    checks,
    replay,
)
from reflectfsm.testing import error, tool_call

POLICY = "A label costs $5.50. You have 30 days. We fly to St. Louis."


class Chunked:
    """A model that streams each reply in pieces, and notes how many of them were read."""

    name = "chunked"

    def __init__(self, *replies, cuts=None):
        self.replies, self.cuts, self.requests, self.read = list(replies), cuts, [], []

    def complete(self, request, timeout):
        raise AssertionError("A checked stream must stream.")

    def stream(self, request, timeout):
        self.requests.append(request)
        self.read.append("")
        reply = self.replies.pop(0)
        text, end = reply if isinstance(reply, tuple) else (reply, Reply(reply))
        edges = sorted(self.cuts or [match.end() for match in re.finditer(r"\S+\s*", text)])
        for start, stop in zip([0, *edges], [*edges, len(text)], strict=True):
            if piece := text[start:stop]:
                self.read[-1] += piece
                yield piece
        if isinstance(end, Exception):
            raise end
        yield end


def agent_for(model, *judges, tools=(), **config):
    judges = judges or [checks.forbids("guarantee"), checks.sourced()]
    return Agent(llm=model, tools=tools, reflection={"checks": judges, "critic": False} | config)


def streamed(runner, agent, **options):
    *items, result = runner.stream(agent, "Returns?", by_sentence=True, sources=POLICY, **options)
    deltas = [item for item in items if isinstance(item, Delta)]
    assert not any(delta.restart for delta in deltas)
    assert "".join(delta.text for delta in deltas) == result.text
    return [delta.text for delta in deltas], result


def test_each_sentence_is_shown_before_the_reply_has_ended():
    model = Chunked("You have 30 days. A label costs $5.50. That is all there is to it.")
    stream = agent_for(model).stream("Returns?", by_sentence=True, sources=POLICY)
    assert next(stream) == Delta("You have 30 days.", 1)
    assert model.read == ["You have 30 days. A "]
    assert list(stream)[-1].approved


def test_a_failing_sentence_cancels_the_call_and_the_next_pass_continues(runner):
    first = "You have 30 days.\n\nA label costs $12. " + "Then comes much more. " * 50
    model = Chunked(first, "A label costs $5.50. Enjoy.")
    pieces, result = streamed(runner, agent_for(model))
    assert pieces == ["You have 30 days.", "\n\nA label costs $5.50.", " Enjoy."]
    assert (result.approved, result.reply, result.iterations) == (True, result.text, 2)
    assert len(model.read[0]) < len(first) / 4
    assert model.requests[1].messages[-2] == {"role": "assistant", "content": "You have 30 days."}
    assert "$12 is not in the sources" in said(model.requests[1])
    assert replay(Trace.loads(result.trace.dumps())) == result


@pytest.mark.parametrize(
    ("second", "text"),
    [
        ("You have 30 days. It is easy. Enjoy.", "You have 30 days. It is easy. Enjoy."),
        ("it is easy! Enjoy.", "You have 30 days. It is easy. Enjoy."),
        ("... Enjoy.\nEND", "You have 30 days. It is easy. Enjoy."),
        ("<think>Go on. Yes.</think>Enjoy.", "You have 30 days. It is easy. Enjoy."),
        ("END", "You have 30 days. It is easy."),
    ],
)
def test_a_continuation_is_joined_without_repeats(runner, second, text):
    model = Chunked("You have 30 days. It is easy. We guarantee it.", second)
    _, result = streamed(runner, agent_for(model))
    assert result.reply == text


SHOWN = "You have 30 days. It is easy."


@pytest.mark.parametrize("cuts", [None, range(1, 200)])
@pytest.mark.parametrize(
    ("second", "added"),
    [
        (f"Sure, here is the rest:\n\n{SHOWN} Enjoy.", " Enjoy."),
        (f"Sure, here is the rest: {SHOWN} Enjoy.", " Enjoy."),
        (f"Of course! **The full answer:**\n\n---\n\n{SHOWN}\n\nEnjoy.", "\n\nEnjoy."),
        ("Here is the rest:\nIt is easy. Enjoy.", " Enjoy."),
        (f"Here is the rest:\n**{SHOWN}** Enjoy.", " Enjoy."),
        (f"Here is the rest:\n{SHOWN}", ""),
        (f"Keep the box. In full: {SHOWN} Enjoy.", " Keep the box. Enjoy."),
        ("Keep the box. You have 30 days. Enjoy.", " Keep the box. Enjoy."),
        ("Bring these:\n- The box\n- The label", " Bring these:\n- The box\n- The label"),
        ("Keep the box. Keep the box. Enjoy.", " Keep the box. Keep the box. Enjoy."),
    ],
)
def test_a_continuation_does_not_show_a_sentence_again(second, added, cuts, runner):
    model = Chunked(f"{SHOWN} We guarantee it. Bye.", second, cuts=cuts)
    _, result = streamed(runner, agent_for(model))
    assert (result.reply, result.iterations) == (SHOWN + added, 2)
    assert replay(Trace.loads(result.trace.dumps())) == result


def test_a_reply_may_repeat_its_own_lines(runner):
    song = "Row your boat.\nRow your boat.\n\n```\nrow()\nrow()\n```\n\nRow your boat."
    assert streamed(runner, agent_for(Chunked(song)))[1].reply == song


@pytest.mark.parametrize("cuts", [None, range(1, 200)])
@pytest.mark.parametrize(
    "markup",
    [
        "**Keep the box. We {} it.**",
        "_Keep the box. We {} it._",
        "~~Keep the box. We {} it.~~",
        "**Keep (*the*) box. We\n{} it.**",
        "[Keep the box. We {} it.](/faq)",
        '[Help](/faq "Keep the box. We {} it.")',
        "`Keep the box. We {} it.`",
        "$$\nx = y\n{}\n$$",
        "```python\nkeep()\n\n{}()\n```",
        "~~~\nkeep()\n{}()\n~~~",
        "````\n```\nkeep()\n```\n{}()\n````",
        "- ```\n  keep()\n\n  {}()\n  ```",
        "> ```\n> keep()\n> {}()\n> ```",
    ],
)
def test_nothing_is_shown_while_markup_is_open(markup, cuts):
    bad = markup.format("guarantee")
    good = markup.format("like")
    model = Chunked(f"Hello.\n\n{bad}\n\nBye.", f"{good}\n\nBye.", cuts=cuts)
    stream = agent_for(model, checks.forbids("guarantee")).stream("Go.", by_sentence=True)
    pieces = [item.text for item in stream if isinstance(item, Delta)]
    assert pieces == ["Hello.", f"\n\n{good}", "\n\nBye."]


@pytest.mark.parametrize(
    "pieces",
    [
        ["**Keep it.**", " See [this](/a_(b)).", " Use `*` or a_b.", " It is 2 * 3.", " Bye."],
        ["* Match *.py files. Then stop.", "\n* Go on.", " Bye."],
    ],
)
def test_closed_markup_delays_nothing_and_a_stray_mark_delays_only_its_paragraph(runner, pieces):
    agent = agent_for(Chunked("".join(pieces)), checks.forbids("guarantee"))
    assert streamed(runner, agent)[0] == pieces


@pytest.mark.parametrize("last", ["We guarantee it.", "", ("Well", Reply("Well", "length"))])
def test_without_passes_the_stream_ends_unapproved_with_what_was_shown(runner, last):
    model = Chunked("You have 30 days. We guarantee it. Bye.", last)
    pieces, result = streamed(runner, agent_for(model, max_iterations=2))
    assert pieces == ["You have 30 days."]
    assert (result.approved, result.reply, result.stop_reason) == (False, None, "max_iterations")


def test_a_reply_that_breaks_off_is_continued_and_not_started_again(runner):
    model = Chunked(("You have 30 days. A lab", error(kind="network")), "A label costs $5.50.")
    pieces, result = streamed(runner, agent_for(model))
    assert (pieces, result.approved) == (["You have 30 days.", " A label costs $5.50."], True)


def test_a_check_that_crashes_shows_nothing_more(runner):
    def brittle(text):
        return 1 / ("label" not in text) > 0

    model = Chunked("You have 30 days. A label is free. Bye.")
    pieces, result = streamed(runner, agent_for(model, Check(brittle, by_sentence=True)))
    assert (pieces, result.stop_reason) == (["You have 30 days."], "error")


def test_a_cancelled_draft_is_not_approved_when_a_check_changes_its_mind(runner):
    answers = iter([False, True])
    fickle = Check(lambda text: next(answers), by_sentence=True)
    _, result = streamed(runner, agent_for(Chunked("One. Two."), fickle, max_iterations=1))
    assert not result.approved


def test_words_that_were_shown_before_a_tool_call_stay_in_the_answer(runner):
    def stock():
        return "3 lamps"

    calls = Reply("Let me look. One mom", tool_calls=tool_call("stock").tool_calls)
    model = Chunked((calls.text, calls), "We have 3 lamps.")
    _, result = streamed(runner, agent_for(model, tools=[stock]))
    assert result.reply == "Let me look. We have 3 lamps."


@pytest.mark.parametrize(
    ("config", "options", "named"),
    [
        ({"critic": True}, {}, "the critic"),
        ({"critic": Agreement()}, {}, "the Agreement"),
        ({"fixes": [str.strip]}, {}, "the fix"),
        ({"checks": [says_good]}, {}, "the check says_good"),
        ({"checks": [checks.words(at_least=5)]}, {}, "the check words"),
        ({"checks": [checks.supported(llm=True)]}, {}, "the check supported"),
        ({"budget": Budget(cost=1)}, {}, "Budget"),
        ({}, {"output_type": dict}, "typed output"),
        ({}, {"draft": "Mine."}, "draft="),
    ],
)
def test_what_needs_the_complete_draft_is_named_before_any_call(config, options, named):
    with pytest.raises(ValueError, match=f"complete draft is needed for {named}"):
        list(agent_for(Chunked(), **config).stream("Go.", by_sentence=True, **options))


PARTS = [
    *("A label costs $5.50.", "A label costs $5.", "It is $5.500.", "You have 30 days."),
    *("We fly to St. Louis.", "Fly Acme Inc. Air now.", "We guarantee it.", "Is it 30? Yes!"),
    *("- Money", "back.", "\u597d\u3002", "\U0001f600", "END", "<think>No.</think>"),
    *("Here is the rest:", "Sure!", "**", "```", "[", "](/a)", "---", '"""'),
]
replies = st.lists(
    st.tuples(st.sampled_from(PARTS), st.sampled_from([" ", " ", "\n", "\n\n", ""])), min_size=1
).map(lambda parts: "".join(text + gap for text, gap in parts))


@given(st.lists(replies, min_size=3, max_size=3), st.sets(st.integers(1, 150), min_size=1))
def test_however_the_text_is_split_only_checked_text_is_shown_and_none_is_taken_back(texts, cuts):
    banned = checks.forbids("guarantee", "Inc. Air", "money back")
    limit = checks.words(at_most=25)
    agent = agent_for(Chunked(*texts, cuts=cuts), banned, checks.sourced(), limit)
    shown = ""
    try:
        for item in agent.stream("Returns?", by_sentence=True, sources=POLICY):
            if isinstance(item, Delta):
                shown += item.text
                assert not item.restart
                assert banned(shown) == checks.sourced()(shown, sources=POLICY) == []
                assert limit(shown) == []
    except ReflectionError as failure:
        item = failure.result
    assert shown == item.text
    assert item.reply == (shown if item.approved else None)
