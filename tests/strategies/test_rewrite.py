"""Which kind of rewrite is chosen, and what its request contains."""

import re

import pytest
from helpers import said, says_good, scripted
from samples import FILLER

from reflectfsm import Agent, CheckResult, Finding, Reply, ToolCall, checks
from reflectfsm._strategies.planning import LONG, MAX_FEEDBACK
from reflectfsm.testing import approval, rejection, tool_call

YES, NO = approval(), rejection("Name the price.")


def test_a_repeat_reuses_its_judgement_and_the_next_request_omits_it():
    agent, model = scripted("one", NO, "two", NO, "one", "one", "new", YES, max_iterations=5)
    result = agent.invoke("Go.")
    assert [d.repeat for d in result.drafts] == [False, False, True, True, False]
    assert [r.metadata["iteration"] for r in result.reflections] == [1, 2, 5]
    assert [message["role"] for message in model.requests[5].messages] == ["user"]
    assert "Name the price." in said(model.requests[5])
    assert model.requests[5] != model.requests[6]


def test_requests_stay_flat_and_share_their_beginning():
    replies = [line for n in range(10) for line in (f"draft-{n}", rejection(f"note-{n}"))]
    given = {"instructions": "Be brief."}
    agent, model = scripted(*replies, max_iterations=10, criteria="No jargon.", agent=given)
    agent.invoke("The task.")
    texts = [said(request) for request in model.requests]
    assert all(part in t for t in texts for part in ("Be brief.", "The task.", "No jargon."))
    assert all(text.startswith(texts[0]) for text in texts[::2])
    assert [texts[18].count("draft-"), texts[18].count("note-")] == [1, 1]
    assert "draft-8" in texts[18]
    assert texts[19].count("note-") == 1
    assert len(texts[19]) == len(texts[3])


@pytest.mark.parametrize(("length", "shown"), [(2000, False), (2001, True)])
def test_a_short_draft_that_failed_a_check_is_written_afresh(length, shown):
    agent, model = scripted("z" * length, "good", checks=[says_good], critic=False)
    assert agent.invoke("Go.").approved
    assert ("zzz" in said(model.requests[1])) == shown
    assert "Say good." in said(model.requests[1])


@pytest.mark.parametrize(("length", "times"), [(400, 2), (401, 1)])
def test_an_edit_shows_the_draft_as_a_turn_and_asks_a_short_task_again(length, times):
    agent, model = scripted("one", NO, "two", YES)
    agent.invoke("z" * length)
    opening, shown, asking = model.requests[2].messages
    assert (opening,) == model.requests[0].messages
    assert shown == {"role": "assistant", "content": "one"}
    assert "Name the price." in asking["content"]
    assert said(model.requests[2]).count("z" * length) == times


def test_a_task_is_not_asked_again_once_tools_have_run():
    def refund() -> str:
        """Refund the order."""
        return "Refunded."

    calling = Reply(tool_calls=(ToolCall("refund", "{}"),))
    agent, model = scripted(calling, "one", NO, "two", YES, agent={"tools": [refund]})
    agent.invoke("Refund order 7.")
    assert said(model.requests[3]).count("Refund order 7.") == 1
    assert "Refunded." in said(model.requests[3])


@pytest.mark.parametrize("roles", [["user"], ["user", "assistant"], ["user", "assistant", "user"]])
@pytest.mark.parametrize("criteria", [None, "No jargon."])
def test_the_turns_of_an_edit_alternate(roles, criteria):
    agent, model = scripted("one", NO, "two", YES, criteria=criteria)
    agent.invoke([{"role": role, "content": "Hi."} for role in roles])
    sent = [message["role"] for message in model.requests[2].messages]
    assert sent == ["user", "assistant"] * (len(sent) // 2) + ["user"]


def test_a_fresh_start_does_not_bring_back_a_mended_fault():
    def obedient(messages):
        asked_for = dict.fromkeys(re.findall(r"Say (\w+)", messages[-1]["content"]))
        return " ".join(["Fresh", *asked_for])

    def first_missing(text):
        return [f"Say {word}." for word in ("bread", "Sunday", "noon") if word not in text][:1]

    config = {"max_iterations": 4, "checks": [first_missing], "critic": False}
    result = Agent(llm=obedient, reflection=config).invoke("Go.")
    assert (result.text, result.approved) == ("Fresh bread Sunday noon", True)


@pytest.mark.parametrize(("padding", "carried"), [("", "4567" * 2), ("." * 2000, "7")])
def test_only_a_fresh_start_carries_earlier_reasons_and_only_recent_ones(padding, carried):
    """They stand before a short task, and again after it."""
    drafts = [f"{number}{padding}" for number in range(9)]
    checks = [lambda text: [f"fault-{text[0]}"]]
    agent, model = scripted(*drafts, max_iterations=9, checks=checks, critic=False)
    agent.invoke("Go.")
    assert re.findall(r"fault-(\d)", said(model.requests[-1])) == list(carried)


def test_only_tags_that_the_model_was_shown_are_cut_from_a_rewrite():
    def answer(prompt, reply):
        return scripted(NO, reply, YES)[0].chat(prompt, draft="a")

    assert answer("Go.", "<draft>b</draft>") == "<draft>b</draft>"
    agent, _ = scripted(
        "<original>\nb\n</original>", YES, checks=[lambda text: text != "a"], rewrite="fresh"
    )
    assert agent.chat("Go.", draft="a") == "b"
    assert (
        answer("Answer in <original> tags.", "<original>b</original>") == "<original>b</original>"
    )


def test_a_supplied_draft_stays_in_every_request():
    agent, model = scripted(NO, "two", NO, "two", max_iterations=3)
    result = agent.invoke("Go.", draft="My text.")
    assert result.trace.states[:3] == ["Draft", "Evaluate", "Improve"]
    assert [said(request).count("My text.") for request in model.requests] == [1, 1, 1, 1]


def plans(result):
    effects = (step.effect for step in result.trace.steps if step.writes)
    return [(effect.rewrite.mode, effect.rewrite.base) for effect in effects if effect.rewrite]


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
    assert model.requests[2].messages[-2]["content"] == "code3"
    assert "Fault of code0." in said(model.requests[2])


@pytest.mark.parametrize("rewrite", ["edit", "fresh", "passages"])
def test_feedback_is_clipped_to_its_beginning_and_its_end(rewrite):
    noisy = lambda text: [Finding(f"FIRST {text * 500_000} LAST", text)]  # noqa: E731
    agent, model = scripted(*"abcd", checks=[noisy], rewrite=rewrite, max_iterations=4)
    agent.invoke("Go.")
    for asked in map(said, model.requests[1:]):
        assert (len(asked) < MAX_FEEDBACK + 500, "FIRST" in asked, "LAST" in asked) == (True,) * 3


@pytest.mark.parametrize("rewrite", ["auto", "fresh"])
def test_better_still_is_said_only_beside_the_draft(rewrite):
    config = {"min_iterations": 3, "checks": [says_good], "critic": False, "rewrite": rewrite}
    agent, model = scripted("good teal", "good teal", "good red", **config)
    agent.invoke("Go.")
    assert [("teal" in said(r), "better still" in said(r)) for r in model.requests[1:]] == [
        (rewrite == "auto",) * 2,
        (False, False),
    ]
