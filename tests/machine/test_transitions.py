"""The machine's transitions and outcomes, one example at a time."""

import json

import pytest
from helpers import said, says_good, scripted
from samples import PROMPT

from reflectfsm import Agent, Budget, Check, ModelError, Reply, Verdict, checks
from reflectfsm.machine import (
    Checked,
    CheckSpec,
    Draft,
    Expired,
    Replied,
    Run,
    Spec,
    ToolsRan,
    outcome,
    remaining,
    start,
    step,
)
from reflectfsm.testing import (
    ScriptedModel,
    approval,
    error,
    refusal,
    rejection,
    tool_call,
    truncation,
)

YES, NO = approval(), rejection("Name the price.")


NAMES = {"D": "Draft", "E": "Evaluate", "I": "Improve", "P": "ParseError", ".": "Done"}


@pytest.mark.parametrize(
    ("config", "replies", "path", "text", "reason", "status", "passes"),
    [
        ({}, ["a", YES], "DE.", "a", "approved", "completed", 1),
        ({}, ["a", NO, "b", YES], "DEIE.", "b", "approved", "completed", 2),
        ({}, ["a", NO, "b", NO, "c", NO], "DEIEIE.", "c", "max_iterations", "partial", 3),
        ({}, ["a", NO, "b", NO, "c", YES], "DEIEIE.", "c", "approved", "completed", 3),
        ({}, ["a", "?", YES], "DEPE.", "a", "approved", "completed", 2),
        ({}, ["a", "?", "?", "?"], "DEPEPEP.", "a", "parse_error", "partial", 3),
        ({}, ["a", "?", "?", NO], "DEPEPE.", "a", "max_iterations", "partial", 3),
        ({}, ["a", NO, "b", "?", "?"], "DEIEPEP.", "b", "parse_error", "partial", 3),
        ({}, ["a", refusal(), truncation(YES), ""], "DEPEPEP.", "a", "parse_error", "partial", 3),
        ({}, ["a", error()], "DE.", "a", "error", "partial", 0),
        ({}, ["a", NO, error()], "DEI.", "a", "error", "partial", 1),
        ({}, ["a", NO, "", refusal()], "DEIEIE.", "a", "max_iterations", "partial", 3),
        ({}, [truncation("a"), "b", YES], "DEIE.", "b", "approved", "completed", 2),
        ({}, [truncation("a"), "a", YES], "DEIE.", "a", "approved", "completed", 2),
        ({}, ["a", NO, "a", "a"], "DEIEIE.", "a", "max_iterations", "partial", 3),
        ({"max_reflect": 1}, ["a", NO], "DE.", "a", "max_iterations", "partial", 1),
        ({"min_reflect": 2}, ["a", YES, "b", NO], "DEIE.", "a", "approved", "completed", 2),
        ({"min_reflect": 2}, ["a", YES, "b", YES], "DEIE.", "b", "approved", "completed", 2),
        ({"min_reflect": 2}, ["a", YES, "a"], "DEIE.", "a", "approved", "completed", 2),
        ({"min_reflect": 2}, ["a", "?", YES, "b", "?"],
         "DEPEIEP.", "a", "approved", "completed", 3),
        ({"min_reflect": 2}, ["a", YES, error()], "DEI.", "a", "error", "completed", 1),
        (
            {"threshold": 0.8},
            ["a", approval(score=0.7), "b", YES, approval(score=0.8)],
            *("DEIEPE.", "b", "approved", "completed", 3),
        ),
        ({"threshold": 0.8}, ["a", NO, error()], "DEI.", "a", "error", "partial", 1),
        ({"checks": [says_good]}, ["a", "b", "good", YES],
         "DEIEIE.", "good", "approved", "completed", 3),
        ({"budget": Budget(tokens=1)}, ["a", NO], "DE.", "a", "budget", "partial", 1),
        ({"budget": Budget(tokens=1)}, ["a", "?"], "DEP.", "a", "budget", "partial", 1),
        ({"budget": Budget(tokens=1)}, ["a", YES], "DE.", "a", "approved", "completed", 1),
    ],
)  # fmt: skip
def test_paths(runner, config, replies, path, text, reason, status, passes):
    agent, model = scripted(*replies, **config)
    result = runner.invoke(agent, "Go.")
    assert result.trace.states == [NAMES[letter] for letter in path]
    assert (result.text, result.stop_reason, result.status) == (text, reason, status)
    assert result.approved == (status == "completed") == (result.feedback == "")
    assert result.iterations == passes
    assert result.usage.calls == len(model.requests) == len(replies)


@pytest.mark.parametrize(("reply", "status"), [("a", "completed"), (truncation("a"), "partial")])
def test_reflection_off_drafts_once(reply, status):
    result = Agent(llm=ScriptedModel([reply])).invoke("Go.")
    assert result.trace.states == ["Draft", "Done"]
    assert (result.stop_reason, result.status, result.approved) == ("reflection_off", status, False)
    assert ("cut off" in result.feedback) == (status == "partial")


UNUSABLE = [
    ("  ", "was empty"),
    ("<think>Hmm.</think>", "apart from reasoning"),
    (truncation("<think>Hmm"), "apart from reasoning"),
    (refusal("No."), "refusal"),
    (Reply("Half", "filtered"), "content filter"),
    (tool_call("f"), "called a tool"),
]


@pytest.mark.parametrize(("reply", "cause"), UNUSABLE)
def test_an_unusable_first_reply_is_an_error_that_names_the_cause(reply, cause):
    with pytest.raises(ModelError, match=f"scripted.*{cause}") as raised:
        scripted(reply)[0].invoke("Go.")
    assert (raised.value.result.status, raised.value.result.drafts) == ("failed", [])
    assert raised.value.result.trace.states == ["Draft", "Done"]


@pytest.mark.parametrize(("reply", "cause"), UNUSABLE)
def test_an_unusable_rewrite_fails_its_pass_and_is_never_edited(reply, cause):
    checked = []
    agent, model = scripted("one", NO, reply, "two", YES, checks=[lambda t: not checked.append(t)])
    result = agent.invoke("Go.")
    assert checked == ["one", "two"]
    assert (result.drafts[1].text, result.drafts[1].approved) == ("", False)
    request = said(model.requests[3])
    assert {"role": "assistant", "content": "one"} in model.requests[3].messages
    assert cause in request
    assert "Name the price." in request


def judged(score=None, *, checks=(), **fields):
    verdict = None if score is None else Verdict(satisfactory=False, score=score)
    return Draft("x", checks=tuple(Checked(("r",) * n) for n in checks), verdict=verdict, **fields)


@pytest.mark.parametrize(
    ("drafts", "kept"),
    [
        ([judged(0.1, checks=[0, 0], approved=True), judged(0.9, checks=[0, 0])], 0),
        ([judged(checks=[3, 3]), judged(flaw="cut_off")], 0),
        ([judged(), judged(flaw="cut_off")], 0),
        ([judged(flaw="cut_off"), judged(flaw="empty"), judged(flaw="refused")], 0),
        ([judged(checks=[0, 5]), judged(checks=[1, 1])], 0),
        ([judged(checks=[0, 1]), judged(checks=[0, 2])], 0),
        ([judged(checks=[2, 2]), judged()], 0),
        ([judged(checks=[0, 1]), judged(checks=[0])], 0),
        ([judged(checks=[1, 1]), judged(checks=[0])], 1),
        ([judged(0.9, checks=[0, 0]), judged(0.5, checks=[0, 0])], 0),
        ([judged(0.9, checks=[0, 0]), judged(0.9, checks=[0, 0])], 1),
        ([judged(0.9, checks=[0, 0]), judged(checks=[0, 0]), judged(0.0, checks=[0, 0])], 1),
    ],
)
def test_the_kept_draft(drafts, kept):
    spec = Spec(prompt=PROMPT, checks=(CheckSpec("a"), CheckSpec("b")))
    assert outcome(Run(spec, drafts=tuple(drafts))).kept == kept


def test_a_failed_gate_skips_later_checks_and_a_plain_failure_does_not():
    ran = []
    checks = [lambda t: ["One."], Check(lambda t: t == "b", gate=True), lambda t: not ran.append(t)]
    result = scripted("a", "b", checks=checks, max_iterations=2)[0].invoke("Go.")
    assert ran == ["b"]
    assert (result.text, result.feedback) == ("b", "One.")


def test_a_provider_error_is_never_feedback():
    agent, model = scripted("a", error("SOCKET TROUBLE", kind="server"), NO, "b", YES)
    assert agent.invoke("Go.").iterations == 2
    assert "SOCKET" not in json.dumps([request.messages for request in model.requests])


def test_an_event_that_does_not_answer_the_effect_is_refused():
    run, _ = start(Spec(prompt=PROMPT, tools=({"function": {}},)))
    with pytest.raises(ValueError, match="In Draft, checked does not answer call_model"):
        step(run, Checked())
    with pytest.raises(ValueError, match="tools_ran does not answer run_tools"):
        step(step(run, Replied(tool_call("f")))[0], ToolsRan(()))
    assert [step(run, Expired(begun))[0].usage.calls for begun in (False, True)] == [0, 1]


@pytest.mark.parametrize(
    ("threshold", "score", "approved"), [(0.5, 0.0, False), (0, 0.0, True), (1, 1.0, True)]
)
def test_the_ends_of_the_scale(threshold, score, approved):
    agent, _ = scripted("a", approval(score=score), threshold=threshold, max_iterations=1)
    result = agent.invoke("Go.")
    assert (result.approved, result.drafts[0].verdict.score) == (approved, score)
    with pytest.raises(ValueError, match="within 0 to 1"):
        Verdict(satisfactory=True, score=1.01)


def test_what_remains_falls_by_one_with_each_effect():
    checks, tools = (CheckSpec("a"), CheckSpec("b")), ({"function": {}},)
    run, _ = start(Spec(prompt=PROMPT, checks=checks, tools=tools, max_tool_rounds=1))
    events = [Replied(tool_call("f")), ToolsRan(("",)), Replied(Reply("a")), Checked(), Checked()]
    seen = [remaining(run)]
    for event in (*events, Replied(Reply(NO)), Expired()):
        run, _ = step(run, event)
        seen.append(remaining(run))
    assert seen[:3] == [(3, 5, 0), (3, 4, 2), (3, 4, 0)]  # a call may start, and then ends
    assert seen[3:] == [(3, 3, 0), (3, 2, 0), (3, 1, 0), (2, 5, 0), (0, 0, 0)]
    with pytest.raises(ValueError, match="is Done"):
        step(run, Expired())


def test_each_move_and_call_says_what_it_is_about():
    result = scripted("a", NO, "b", YES, "?", threshold=0.5)[0].invoke("Go.")
    assert [
        (m.trigger, m.iteration, m.note[:29], m.stop_reason) for m in result.trace.transitions
    ] == [
        ("drafted", 0, "", None),
        ("judged", 1, "Name the price.", None),
        ("drafted", 1, "", None),
        ("unreadable", 2, "it approves without a score b", None),
        ("retry", 2, "", None),
        ("unreadable", 3, "it held no JSON object with t", None),
        ("retry", 3, "", "parse_error"),
    ]
    assert {move.run_id for move in result.trace.transitions} == {result.run_id}
    assert [done.effect.draft for done in result.trace.steps] == [1, 1, 2, 2, 2]


def test_an_error_after_an_approval_is_still_reported():
    result = scripted("a", YES, error("down"), min_iterations=2)[0].invoke("Go.")
    assert (result.status, "down" in str(result.error)) == ("completed", True)


@pytest.mark.parametrize(
    ("sent", "again", "kind"),
    [("No.\r\nNever.\n", "No.\nNever.", None), ('{"a": [1]}', '```json\n{"a":[1]}\n```', dict)],
)
def test_a_text_that_was_sent_back_is_not_approved_unchanged(sent, again, kind):
    agent, model = scripted(again, '{"b": 2}', checks=[checks.words(at_most=9)], critic=False)
    result = agent.invoke("Go.", draft=sent, feedback="Be kind.", output_type=kind)
    assert [draft.approved for draft in result.drafts] == [False, False, True]
    assert "was sent back" in said(model.requests[1])
