"""`verify` finds each fault that is planted in the machine or a strategy."""

import inspect
import textwrap
from dataclasses import replace

import pytest
from helpers import says_good
from verified_configs import CASCADE, CAUTIOUS, JUDGES

from reflectfsm import Agent, Budget, Check
from reflectfsm._machine import drafting, judging, outcome, spending, table, tool_rounds
from reflectfsm._machine import replies as answer
from reflectfsm._machine import step as stepping
from reflectfsm._strategies import cautious, fields, planning, prompts, repairs, splicing, voting
from reflectfsm._strategies import verdicts as verdict
from reflectfsm._text import edits
from reflectfsm.testing import ScriptedModel, verify


def test_a_broken_bound_is_found_by_its_shortest_path(monkeypatch):
    def lenient(run, trigger):
        again = trigger == "retry" and run.passes == 2
        return table.row_for(replace(run, passes=0) if again else run, trigger)

    monkeypatch.setattr(stepping, "row_for", lenient)
    with pytest.raises(AssertionError, match="since it is Done") as raised:
        verify({"max_iterations": 2})
    assert str(raised.value).splitlines()[1:] == [
        "  1. a new draft -> Evaluate",
        "  2. an unreadable verdict -> ParseError, Evaluate",
        "  3. an unreadable verdict -> ParseError, Evaluate",
    ]


# Each is a function of the core, a part of its source, and what is planted in its place.
PLANTED = {
    "an unreadable verdict approves": (
        judging.critic_replied,
        "except Unreadable as problem:",
        "except Unreadable: return _concluded(run, Reading(Verdict(satisfactory=True, score=1)))\n"
        "    except KeyError as problem:",
    ),
    "a rejection approves": (judging._concluded, "verdict.satisfactory and", ""),
    "a cut-off approval counts": (verdict.read_verdict, 'reply.finish != "stop"', "False"),
    "an unmet criterion counts for nothing": (verdict._reading, " and not unmet", ""),
    "the threshold is ignored": (judging._concluded, ">= (threshold or 0)", ">= 0"),
    "a failed check is ignored": (
        judging.checked,
        "(*draft.checks, answer)",
        "(*draft.checks, Checked())",
    ),
    "a person's feedback is passed over": (stepping.start, "if spec.feedback", "if False"),
    "the stronger model comes late": (drafting.awaited, "written >=", "written >"),
    "checks are skipped": (outcome.is_checked, "ran == len(spec.checks)", "True"),
    "a gate stops nothing": (outcome.is_checked, "ran > 0 and", "False and"),
    "a cut-off draft is whole": (answer._flaw, '"cut_off" if', "None if"),
    "a tool runs from a cut-off reply": (drafting.replied, 'reply.finish == "stop" and', ""),
    "an error drops the drafts": (stepping._handled, "fault=fault", "fault=fault, drafts=()"),
    "a draft inherits a judgement": (judging._earlier_twin, "d.text == draft.text and", ""),
    "the critic sees the wrong draft": (prompts.critic_request, "run.drafts[-1]", "run.drafts[0]"),
    "a check sees the unfixed text": (judging.awaited, "draft.text, given", "draft.raw, given"),
    "the budget is never spent": (
        table.budget_spent,
        "return is_spent",
        "return False and is_spent",
    ),
    "tokens are not charged": (spending.charged, "run.tokens_charged + tokens", "0"),
    "money is not charged": (spending.charged, "run.cost_charged + (cost or 0)", "0"),
    "what a check spends is free": (spending.bill, "event.usage or Usage()", "Usage()"),
    "every run stops as approved": (outcome.outcome, "run.moves[-1].stop_reason", '"approved"'),
    "the last draft is kept": (outcome.kept, "return index", "return number"),
    "min_iterations is ignored": (table.approved, "run.judged >= run.spec.min_iterations", "True"),
    "a rewrite starts from the last draft": (planning.plan, "kept(run)", "len(run.drafts) - 1"),
    "a sentence replaces the document": (
        splicing._in_whole_text,
        "first.match(",
        "re.compile('').match(",
    ),
    "a placeholder is a repair": (
        splicing._is_usable,
        "    if not new:",
        "    return True\n    if not new:",
    ),
    "a repair makes a new claim": (repairs.is_within_limits, "if not faults:", "if True:"),
    "a splice loses the end": (edits.Edits.applied, "text[at:]", '""'),
    "a rule is not told": (prompts._opening, "check.rule for", '"" for'),
    "the critic is not told the criteria": (prompts.critic_request, "{name}: {wish}", "{name}"),
    "the drafter is not told the criteria": (prompts._opening, "_criteria(spec), ", ""),
    "the critic is not told the task": (prompts.critic_request, "task_text(spec.prompt), ", ""),
    "the critic sees no tool's result": (prompts.critic_request, "run.tool_log.strip(),", ""),
    "a text that fails a check is shown": (outcome.is_sound, " and not draft.reasons", ""),
    "an unchecked text is shown": (outcome.is_sound, " and is_checked(spec, draft)", ""),
    "an error goes unnoticed": (outcome.may_show, "ended.fault or ", ""),
    "a text that was sent back is approved": (judging.advanced, "len(run.drafts) > 1", "False"),
    "a rewrite repeats a tool call": (tool_rounds.begun, "if key in run.tool_memo", "if False"),
    "a tool's error is reused": (tool_rounds.so_far, "call.id not in round_.failed", "True"),
}


def plant(monkeypatch, function, sound, planted):
    source, scope = textwrap.dedent(inspect.getsource(function)), dict(function.__globals__)
    assert sound in source
    exec(source.replace(sound, planted, 1), scope)
    monkeypatch.setattr(function, "__code__", scope[function.__name__].__code__)


@pytest.mark.parametrize("fault", [None, *PLANTED])
def test_a_fault_planted_in_the_core_is_found(monkeypatch, fault):
    config = {
        "min_iterations": 2,
        "threshold": 0.8,
        "fixes": [str.strip],
        "checks": [Check(says_good, gate=True, rule="Say good."), says_good],
        "criteria": {"tone": "Warm."},
        "budget": Budget(tokens=100, cost=1),
        "improve_llm": ScriptedModel([]),
    }
    agent = Agent(llm=ScriptedModel([]), reflection=config, tools=[says_good], max_tool_rounds=1)
    if fault is None:
        assert verify(agent).passes == 3
        return
    plant(monkeypatch, *PLANTED[fault])
    with pytest.raises(AssertionError, match="The shortest path to that"):
        verify(agent)


@pytest.mark.parametrize(
    ("config", "function", "sound", "planted"),
    [
        ({}, outcome.is_sound, "not draft.flaw and ", ""),
        ({}, prompts.critic_request, "spec.criteria, ", ""),
        (JUDGES["function"], prompts.task_with_criteria, "_criteria(spec)", '""'),
        ({}, verdict.require_consistent, "verdict.improvements", "False"),
        (CAUTIOUS, cautious.pruned, "if w not in faults", ""),
        (CAUTIOUS, cautious._faults, "else wordings.all", "else []"),
        (CAUTIOUS, judging._concluded, "if draft.reasons:", "if False:"),
        (CAUTIOUS, table.no_passage, "bool(judged) and", "False and"),
        ({"otherwise": "Sorry."}, outcome.may_show, "run.spec.has_otherwise", "False"),
    ],
)
def test_a_fault_under_other_settings_is_found(monkeypatch, config, function, sound, planted):
    verify(config)
    plant(monkeypatch, function, sound, planted)
    with pytest.raises(AssertionError, match="The shortest path to that"):
        verify(config)


def test_a_fields_rewrite_that_takes_the_whole_reply_is_found(monkeypatch):
    assert verify(True, output_type=dict).calls == 6
    plant(monkeypatch, fields.read_fields, "Edits(edits).applied(source)", "reply")
    with pytest.raises(AssertionError, match="a new value"):
        verify(True, output_type=dict)


@pytest.mark.parametrize(
    ("function", "sound", "planted"),
    [
        (voting.doubts, "margin < lead", "margin < lead - 1"),
        (voting.leader, "reversed(strong or voters)", "strong or voters"),
        (voting.leader, "reversed(strong or voters)", "reversed(voters)"),
        (voting.needed, "c[0] if is_escalated(spec, last) else ", ""),
        (voting.is_escalated, "max(after, _lead(spec))", "after"),
        (prompts.blind_messages, "bool(spec.feedback)", "True"),
        (drafting.with_draft, "early=early", "early=()"),
    ],
)
def test_verify_finds_a_fault_in_the_vote(monkeypatch, function, sound, planted):
    plant(monkeypatch, function, sound, planted)
    with pytest.raises(AssertionError, match="The shortest path to that"):
        verify(CASCADE)
