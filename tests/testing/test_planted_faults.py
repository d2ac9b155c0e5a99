"""`verify` finds each fault that is planted in the machine or a strategy."""

import inspect
import textwrap
from dataclasses import replace

import pytest
from helpers import says_good
from verified_configs import ASKS, CASCADE, CAUTIOUS, JUDGES

from reflectfsm import Agent, Agreement, Budget, Check, Tool, checks
from reflectfsm._machine import (
    asking,
    call_checks,
    drafting,
    judging,
    outcome,
    spending,
    table,
    tool_rounds,
    withdrawal,
)
from reflectfsm._machine import run as runs
from reflectfsm._machine import step as stepping
from reflectfsm._strategies import (
    call_critic,
    cautious,
    critic,
    critic_prompts,
    fields,
    planning,
    prompts,
    ranking,
    repairs,
    replies,
    rewriting,
    splicing,
    streaming,
    tallies,
    verdicts,
    voting,
)
from reflectfsm._text import edits
from reflectfsm.testing import ScriptedModel, verify

STREAMED = {"checks": [checks.forbids("x")], "critic": False}


def test_a_broken_bound_is_found_by_its_shortest_path(monkeypatch):
    def lenient(run, strategy, trigger):
        again = trigger == "retry" and run.passes == 2
        return table.row_for(replace(run, passes=0) if again else run, strategy, trigger)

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
        judging.on_judged,
        "except Unreadable as problem:",
        "except Unreadable: judged = evolve(run.drafts[-1], approved=True)\n"
        "    except KeyError as problem:",
    ),
    "a rejection approves": (critic._with_verdict, "verdict.satisfactory and", ""),
    "a cut-off approval counts": (verdicts.read_verdict, 'reply.finish != "stop"', "False"),
    "an unmet criterion counts for nothing": (verdicts._reading, " and not unmet", ""),
    "the threshold is ignored": (critic._with_verdict, ">= (threshold or 0)", ">= 0"),
    "a failed check is ignored": (
        judging.on_checked,
        "(*draft.checks, result)",
        "(*draft.checks, Checked())",
    ),
    "a person's feedback is passed over": (stepping.start, "if spec.feedback", "if False"),
    "the stronger model comes late": (rewriting.Rewriting._escalates, "written >=", "written >"),
    "checks are skipped": (runs.is_checked, "count == len(spec.checks)", "True"),
    "a gate stops nothing": (runs.is_checked, "count > 0 and", "False and"),
    "a cut-off draft is complete": (replies._flaw, '"cut_off" if', "None if"),
    "a tool runs from a cut-off reply": (drafting.on_reply, ' and reply.finish == "stop"', ""),
    "an error drops the drafts": (stepping._handle, "fault=fault", "fault=fault, drafts=()"),
    "a draft inherits a judgement": (judging._as_repeat, "earlier.text == draft.text and", ""),
    "the critic sees the wrong draft": (
        critic_prompts._material,
        "run.drafts[-1]",
        "run.drafts[0]",
    ),
    "a check sees the unfixed text": (judging.next_effect, "draft.text, given", "draft.raw, given"),
    "the budget is never spent": (
        spending.is_over_budget,
        "return is_spent",
        "return False and is_spent",
    ),
    "tokens are not charged": (spending.charge, "run.tokens_charged + tokens", "0"),
    "money is not charged": (spending.charge, "run.cost_charged + (cost or 0)", "0"),
    "what a check spends is free": (spending.bill, "event.usage or Usage()", "Usage()"),
    "every run stops as approved": (outcome.outcome, "run.moves[-1].stop_reason", '"approved"'),
    "the last draft is kept": (ranking.best, "return best_index", "return index"),
    "min_iterations is ignored": (table.approved, "run.judged >= run.spec.min_iterations", "True"),
    "a rewrite starts from the last draft": (
        rewriting.Rewriting._call_drafter,
        "self.kept(run)",
        "len(run.drafts) - 1",
    ),
    "a sentence replaces the document": (
        splicing._in_whole_text,
        "first.match(",
        "re.compile('').match(",
    ),
    "a placeholder is a repair": (
        splicing._reason_to_refuse,
        "    if not new:",
        "    return None\n    if not new:",
    ),
    "a repair makes a new claim": (repairs.broken_limit, "if not faults:", "if True:"),
    "a splice loses the end": (edits.Edits.applied, "text[position:]", '""'),
    "a rule is not told": (prompts._opening, "check.rule for", '"" for'),
    "the critic is not told the criteria": (critic_prompts._material, "{name}: {wish}", "{name}"),
    "the drafter is not told the criteria": (prompts._opening, "criteria_text(spec), ", ""),
    "the critic is not told the task": (critic_prompts._material, "task_text(spec.prompt), ", ""),
    "the critic sees no tool's result": (critic_prompts._material, "run.tool_log.strip(),", ""),
    "a text that fails a check is shown": (runs.is_sound, " and not draft.reasons", ""),
    "an unchecked text is shown": (runs.is_sound, " and is_checked(spec, draft)", ""),
    "an error goes unnoticed": (outcome.may_show, "ended.fault or ", ""),
    "a text that was sent back is approved": (judging.advance, "len(run.drafts) > 1", "False"),
    "a rewrite repeats a tool call": (tool_rounds.begin, "call.name in used", "False"),
    "a rewrite makes another call": (
        tool_rounds.begin,
        "refused[call.id] = refusal(call, [_AFTER_S",
        "([_AFTER_S",
    ),
    "a started call is offered again": (
        tool_rounds.rest_of,
        "_without(effect.calls, call)",
        "effect.calls",
    ),
    "a started call is offered again on resuming": (
        tool_rounds.run_tools,
        "round_.waiting",
        "round_.open_calls",
    ),
    "a failure looks like a result": (tool_rounds._result, 'event.outcome != "ok"', "False"),
    "a failure is evidence": (tool_rounds.so_far, 'result.outcome == "ok"', "True"),
    "a tool's error is reused": (
        tool_rounds.may_have_acted,
        'in ("ok", "unknown")',
        '!= "refused"',
    ),
}


def plant(monkeypatch, function, sound, planted):
    source, scope = textwrap.dedent(inspect.getsource(function)), dict(function.__globals__)
    assert sound in source
    # It is compiled inside a class, so that a method which calls `super()` still can.
    exec("class Holder:\n" + textwrap.indent(source.replace(sound, planted, 1), " "), scope)
    monkeypatch.setattr(function, "__code__", vars(scope["Holder"])[function.__name__].__code__)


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


ASKS_TWICE = {"checks": [ASKS], "critic": False, "min_iterations": 2}


@pytest.mark.parametrize(
    ("config", "function", "sound", "planted"),
    [
        ({}, verdicts._reading, "unmet += blocking", "pass"),
        ({}, verdicts._faults, "is False", "is None"),
        ({}, critic_prompts._material, "_earlier_faults(run),", ""),
        ({}, critic_prompts._earlier_faults, " or seen[-1].approved", " or seen[-1].feedback"),
        ({}, planning._setbacks, "if latest is base or", "if True or"),
        ({"min_iterations": 2}, critic._feedback, " or list(reading.minor_faults)", ""),
        ({"min_iterations": 2}, withdrawal._reconsidered, "approved=False,", ""),
        (ASKS_TWICE, withdrawal._reconsidered, "if not check.asks_model", "if True"),
        (ASKS_TWICE, withdrawal._reconsidered, "checks=tuple(checks),", ""),
        (STREAMED, streaming.Streaming.judge_now, "draft.cancelled and", "False and"),
        (STREAMED, streaming.Streaming.kept, "max(", "min("),
        (STREAMED, outcome._as_shown, "text=draft.shown, ", ""),
        ({}, runs.is_sound, "not draft.flaw and ", ""),
        ({}, critic_prompts._material, "spec.criteria, ", ""),
        (JUDGES["function"], critic_prompts.task_with_criteria, "criteria_text(spec)", '""'),
        ({}, verdicts.require_consistent, "worth < _PASS_MARK", "worth == 0"),
        ({}, verdicts.read_verdict, "_require_known_fields(found, criteria)", "pass"),
        (CAUTIOUS, cautious.Cautious.trimmed, "if e not in objections", ""),
        (CAUTIOUS, cautious._objections, "else edits.all", "else []"),
        (CAUTIOUS, critic._with_verdict, " and not draft.reasons", ""),
        (CAUTIOUS, cautious.Cautious.stop_reason, "if judged and", "if False and"),
        ({"otherwise": "Sorry."}, outcome.may_show, "run.spec.has_otherwise", "False"),
    ],
)
def test_a_fault_under_other_settings_is_found(monkeypatch, config, function, sound, planted):
    verify(config)
    plant(monkeypatch, function, sound, planted)
    with pytest.raises(AssertionError, match="path to that"):
        verify(config)


CALL_FAULTS = {
    "a call with a lost result is repeated": (
        tool_rounds.begin,
        "call.name in interrupted",
        "False",
    ),
    "forbids does not see the arguments": (call_checks._examiners, "check.guards_calls", "False"),
    "a tool's checks are skipped": (call_checks._examiners, "*guards, *own]", "*guards]"),
    "a failed check refuses nothing": (call_checks.with_check, "or not reasons", "or True"),
    "only the last check counts": (
        call_checks.with_check,
        "checked in results ",
        "checked in results[-1:] ",
    ),
    "the critic is skipped": (call_checks._for_critic, "round_.critic_passed", "True"),
    "an unreadable verdict passes": (
        call_checks.with_verdict,
        "objections = [f",
        "objections = [] and [f",
    ),
    "a rejection passes": (
        call_critic.CallCritic.objections_to_calls,
        "verdict.satisfactory",
        "True",
    ),
    "the critic lacks the conversation": (call_critic._material, "map(_turn, spec.prompt)", "[]"),
    "the critic lacks the criteria": (call_critic._material, "if text)", "if False)"),
    "nobody is asked": (call_checks.pending, '!= "never"', '== "always"'),
    "a reason approves": (call_checks.with_decisions, "decision is True", "decision"),
    "the budget does not stop a round": (drafting.advance_round, "and not is_free", "and False"),
    "a step brings the end no nearer": (call_checks.steps_left, " + len(pending(run))", ""),
}


def agent_with_judged_tool(**options):
    tool = Tool(
        says_good,
        checks=[says_good],
        critic="Be kind.",
        needs_approval=lambda text: True,
        **options,
    )
    config = {"checks": [checks.forbids("x")], "max_iterations": 2, "budget": Budget(tokens=100)}
    return Agent(llm=ScriptedModel([]), reflection=config, tools=[tool], max_tool_rounds=2)


@pytest.mark.parametrize("read_only", [False, True])
def test_the_bound_on_calls_counts_the_critic_of_each_round(read_only):
    assert verify(agent_with_judged_tool(read_only=read_only)).calls == 2 * (2 + 2 * 2)


@pytest.mark.parametrize("fault", CALL_FAULTS)
def test_a_fault_in_the_checking_of_calls_is_found(monkeypatch, fault):
    plant(monkeypatch, *CALL_FAULTS[fault])
    with pytest.raises(AssertionError, match="The shortest path to that"):
        verify(agent_with_judged_tool())


def test_a_stale_result_of_a_read_only_tool_is_found(monkeypatch):
    plant(monkeypatch, tool_rounds.begin, "run.spec.rules_of(call.name).read_only", "False")
    with pytest.raises(AssertionError, match="The shortest path to that"):
        verify(agent_with_judged_tool(read_only=True))


def test_a_forbidden_call_that_is_handed_over_is_found(monkeypatch):
    plant(monkeypatch, call_checks.may_hand_over, " and not any(_examiners_left(run))", "")
    with pytest.raises(AssertionError, match="The shortest path to that"):
        verify({"checks": [checks.forbids("x")], "max_iterations": 1})


def test_a_fields_rewrite_that_takes_the_whole_reply_is_found(monkeypatch):
    assert verify(True, output_type=dict).calls == 6
    plant(monkeypatch, fields.read_fields, "Edits(edits).applied(old.source)", "reply.source")
    with pytest.raises(AssertionError, match="a new value"):
        verify(True, output_type=dict)


@pytest.mark.parametrize(
    ("function", "sound", "planted"),
    [
        (tallies.is_agreed, ".lead for", ".lead - 1 for"),
        (tallies._leader, "counted, voters)", "counted, voters[::-1])"),
        (tallies._leader, "max(strong,", "max(voters,"),
        (tallies.needed_drafts, "top if is_escalated(spec, last) else ", ""),
        (tallies.drafts_before_escalation, "max(escalate_after, lead)", "escalate_after"),
        (prompts.independent_messages, "bool(run.spec.feedback)", "True"),
        (drafting.with_draft, "early=still_early", "early=()"),
    ],
)
def test_verify_finds_a_fault_in_the_vote(monkeypatch, function, sound, planted):
    plant(monkeypatch, function, sound, planted)
    with pytest.raises(AssertionError, match="The shortest path to that"):
        verify(CASCADE)


@pytest.mark.parametrize(
    ("config", "function", "sound", "planted"),
    [
        ({}, asking.on_asked, "draft.question or ", ""),
        ({}, asking.on_asked, " or not check.asks_model", ""),
        ({}, asking.on_reply, "if run.fault", "if False"),
        ({}, asking.without_reply, "del replies[_key(run)]", "pass"),
        ({}, asking.effects_used, "if draft.question:", "if False:"),
        ({}, asking.call, "check=len(draft.checks)", "check=0"),
        ({"checks": [ASKS, says_good]}, judging.on_checked, ", question=None", ""),
        ({}, judging.next_effect, "asking.reply_so_far(run)", "None"),
        ({}, judging.on_unreadable, "run.passes + 1", "run.passes"),
        ({}, spending.most_calls, " + questions", ""),
        ({"rewrite": "cautious"}, spending.most_calls, "questions *= 2", "pass"),
        ({"critic": Agreement()}, voting.Voting.calls_at_once, " and run.writing", ""),
        ({"critic": Agreement(lead=3)}, tallies.needed_drafts, " + unreadable_passes", ""),
    ],
)
def test_a_fault_around_a_check_that_asks_a_model_is_found(
    monkeypatch, config, function, sound, planted
):
    config = {"checks": [says_good, ASKS], "critic": False, "budget": Budget(cost=1)} | config
    plant(monkeypatch, function, sound, planted)
    with pytest.raises(AssertionError, match=r"The shortest path to that|and may make"):
        verify(config)
