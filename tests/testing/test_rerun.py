"""`rerun` repeats a stored run under today's rules, and never calls a model or a tool."""

import json
import sys
from dataclasses import replace
from functools import partial
from itertools import chain, repeat

import pytest
from helpers import DATA, cli, python, says_good
from hypothesis import given
from hypothesis import strategies as st
from loopback import HANG
from pydantic import BaseModel, field_validator
from stored_agents import RUNS, look_up

from reflectfsm import (
    Agent,
    Agreement,
    Budget,
    CheckResult,
    Finding,
    ReflectionError,
    Reply,
    Tool,
    ToolCall,
    Trace,
    TraceError,
    Usage,
    Verdict,
    _kit,
    checks,
    fixes,
    replay,
)
from reflectfsm._runners.pacing import retries
from reflectfsm.testing import (
    ScriptedModel,
    approval,
    assessment,
    error,
    refusal,
    rejection,
    rerun,
    tool_call,
    truncation,
)


def recorded(lines, options=(), **settings):
    agent = Agent(llm=ScriptedModel(lines), **{"reflection": True} | settings)
    return result_of(lambda: agent.invoke("Go.", **dict(options)))


def result_of(call):
    try:
        return call()
    except ReflectionError as failure:
        return failure.result


def again(trace, options=(), **settings):
    model = ScriptedModel([])
    outcome = rerun(trace, Agent(llm=model, **{"reflection": True} | settings), **dict(options))
    assert model.requests == []
    return outcome


class Count(BaseModel):
    n: int
    note: str = ""

    @field_validator("n")
    @classmethod
    def is_small(cls, n):
        assert n < 5
        return n


RAN = []


def pay(amount: int):
    RAN.append(amount)
    if amount == 0:
        raise RuntimeError("nothing to pay")
    return f"paid {amount}"


def is_modest(amount):
    return [] if amount < 100 else ["That is too much."]


SOURCE = "It is good. It costs $5."
LONG = "It is fine. " * 40 + "It is bad."
DRAFTS = st.sampled_from(
    [
        *("It is good.", "It is bad.", "It is good. It costs $7.", LONG, "", "Answer: 1"),
        *("Answer: 2", '{"n": 1}', '{"n": 9, "note": "bad"}', '{"n": "2"}', '{"1": "It is good."}'),
        *(truncation(), refusal(), error(), error(kind="filtered"), error(kind="server")),
        *(tool_call("pay", amount=amount) for amount in (0, 5, 5, 50, 500, "x")),
        Reply(tool_calls=(ToolCall("pay", {"amount": 5}), ToolCall("nope"))),
    ]
)
VERDICTS = st.sampled_from(
    [
        *(approval(), approval(score=0.9), rejection(), rejection(score=0.2), "Hm.", error()),
        *(assessment({"n": True}), assessment({"n": Finding("No.", "bad")})),
        json.dumps({"1": {"quote": "It is good.", "verdict": "supported"}}),
        json.dumps({n: {"quote": "", "verdict": "unsupported"} for n in "12"}),
    ]
)
CHECKS = [says_good, checks.forbids("bad"), checks.sourced(), checks.supported(llm=True)]
TOOLS = [
    pay,
    Tool(pay, read_only=True),
    Tool(pay, checks=[is_modest], critic=True),
    Tool(pay, needs_approval=lambda amount: amount > 10),
]


def likes_short_texts(task, draft):
    return Verdict(satisfactory=len(draft) < 12)


@st.composite
def setups(draw):
    strategy = draw(st.sampled_from(["rewrite", "rewrite", "vote", "cautious", "stream", "off"]))
    config = {
        "max_iterations": draw(st.integers(2, 5)),
        "min_iterations": draw(st.integers(1, 2)),
        "checks": draw(st.lists(st.sampled_from(CHECKS), max_size=2, unique=True)),
        "fixes": draw(st.sampled_from([[], [str.strip], [fixes.replace({"bad": "poor"})]])),
        "otherwise": draw(st.sampled_from([None, "Sorry.", lambda result: result.run_id])),
        "criteria": draw(st.sampled_from([None, "Be kind."])),
    }
    options = {
        "sources": [SOURCE],
        "criteria": draw(st.sampled_from([None, "Be brief."])),
        "budget": draw(st.sampled_from([None, None, Budget(tokens=400)])),
        "output_type": draw(st.sampled_from([None, None, Count, Count.model_json_schema()])),
    }
    tools = draw(st.lists(st.sampled_from(TOOLS), max_size=1))
    if strategy == "vote":
        config["critic"] = draw(st.sampled_from([Agreement(), Agreement(key=lambda t: t[-1])]))
        tools = [TOOLS[1]] if tools else []
    elif strategy == "cautious":
        config["rewrite"] = "cautious"
        options |= {"draft": LONG, "output_type": None}
    elif strategy == "stream":
        config |= {"checks": CHECKS[1:3], "fixes": [], "critic": False, "min_iterations": 1}
        options |= {"by_sentence": True, "output_type": None}
    elif strategy == "rewrite":
        config["critic"] = draw(st.sampled_from([True, likes_short_texts, not config["checks"]]))
        config["rewrite"] = draw(st.sampled_from(["auto", "passages", "edit", "fresh"]))
        options["draft"] = draw(st.sampled_from([None, None, LONG]))
        if config["critic"] and draw(st.booleans()):
            config["criteria"] = {"n": "Nice."}
    return {"reflection": False if strategy == "off" else config, "tools": tools}, options


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(retries, "_jitter", lambda low, high: 0.0)


@given(setups(), st.lists(DRAFTS, max_size=8), st.lists(VERDICTS, min_size=1), st.data())
def test_any_run_is_the_same_under_its_own_agent(setup, drafts, verdicts, data):
    settings, options = setup
    model = ScriptedModel(chain(drafts, repeat("It is good.")), verdicts=verdicts * 20)
    agent = Agent(llm=model, max_tool_rounds=2, **settings)
    typed = {"output_type": options["output_type"]}
    results = [result_of(lambda: list(agent.stream("Go.", **options))[-1])]
    while results[-1].pending:
        decisions = {call.id: data.draw(st.booleans()) for call in results[-1].pending}
        results.append(result_of(lambda d=decisions: agent.resume(results[-1], approve=d, **typed)))
    last = results[-1]
    if last.text and agent.reflection:
        text = data.draw(st.sampled_from([None, '{"n": 1}']))
        results.append(agent.review(last, accept=True, text=text, **typed))
        results.append(result_of(lambda: agent.revise(last, "Shorter.", **typed)))
    work_done = len(model.requests), len(RAN)
    for result in results:
        outcome = rerun(Trace.loads(result.trace.dumps()), agent, **typed)
        assert (outcome.same, outcome.changes) == (True, [])
        assert outcome.result.trace.states == result.trace.states
        assert [draft.text for draft in outcome.result.drafts] == [d.text for d in result.drafts]
        assert outcome.result.output == result.output
    assert (len(model.requests), len(RAN)) == work_done


STORED = [path for version in "123" for path in sorted((DATA / f"v{version}").glob("*.jsonl"))]


@pytest.mark.parametrize("path", STORED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_run_of_any_release_is_the_same(path):
    stored = RUNS[path.stem.removesuffix("-cut")]
    tools = [Tool(look_up, read_only=True)] if stored.tools else []
    outcome = again(path, reflection=stored.config, tools=tools)
    assert (outcome.same, outcome.changes) == (True, [])
    assert outcome.result.stop_reason == replay(path).stop_reason


def test_a_new_check_rejects_the_recorded_answer_and_the_run_ends_there():
    trace = recorded(["We guarantee it.", approval()]).trace
    outcome = again(trace, reflection={"checks": [checks.forbids("guarantee")]})
    assert (outcome.same, outcome.result.approved, outcome.result.reply) == (False, False, None)
    assert outcome.changes == [
        'Draft 1 now fails the check forbids(...): Do not use "guarantee".',
        "The run now needs a rewrite for draft 2, which was not recorded, so it ends there.",
        "It was approved, and now it is not.",
        "The reply was 'We guarantee it.', and now there is none.",
    ]


def test_the_recorded_sources_are_the_evidence():
    rules = {"reflection": {"checks": [checks.sourced()]}}
    for text, is_same in (("It costs $5.", True), ("It costs $7.", False)):
        trace = recorded([text, approval()], {"sources": [SOURCE]}).trace
        assert again(trace, **rules).same == is_same


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"reflection": {"criteria": "The answer is in French."}}, "under the new criteria"),
        ({"instructions": "Answer in French."}, "under the new instructions"),
        ({"reflection": {"fixes": [str.upper]}}, "a verdict on draft 1,"),
        ({"reflection": {"min_iterations": 2}}, "a rewrite for draft 2"),
        ({"reflection": {"checks": [checks.supported(llm=True)]}}, "the model of supported()"),
    ],
)
def test_nothing_is_approved_by_a_verdict_on_something_else(settings, reason):
    outcome = again(recorded(["Hello.", approval()]).trace, **settings)
    assert (outcome.same, outcome.result.approved) == (False, False)
    assert reason in " ".join(outcome.changes)


def test_later_drafts_are_used_and_the_way_to_the_same_reply_is_reported():
    trace = recorded(["Soon.", rejection(), "It is good.", approval()]).trace
    outcome = again(trace, reflection={"checks": [says_good]})
    assert (outcome.same, outcome.result.reply) == (True, "It is good.")
    assert outcome.changes == ["Draft 1 now fails the check says_good: Say good."]


def test_without_a_check_an_earlier_draft_is_the_reply():
    config = {"checks": [says_good], "critic": False}
    trace = recorded(["Soon.", "It is good."], reflection=config).trace
    outcome = again(trace, reflection=config | {"checks": [checks.words(at_most=9)]})
    assert outcome.changes == [
        "Draft 1 no longer fails the check says_good.",
        "The reply was 'It is good.', and now it is 'Soon.'.",
    ]


def test_new_passages_are_not_spliced_into_another_text():
    config = {"checks": [checks.forbids("bad")], "critic": False}
    trace = recorded(['{"1": "It is good."}'], {"draft": LONG}, reflection=config).trace
    assert again(trace, reflection=config).result.approved
    outcome = again(trace, reflection=config | {"fixes": [fixes.replace({"fine": "very nice"})]})
    assert (outcome.result.approved, len(outcome.result.drafts)) == (False, 1)


def test_a_function_that_paid_for_a_model_is_not_called_again():
    seen = []

    def asks_a_model(text):
        seen.append(text)
        return CheckResult(True, usage=Usage(calls=1))

    config = {"checks": [asks_a_model], "critic": False}
    trace = recorded(["Hello."], reflection=config).trace
    assert again(trace, reflection=config).same
    assert not again(trace, reflection=config | {"fixes": [str.upper]}).result.approved
    assert seen == ["Hello."]


def paid_ban(*words):
    return lambda text: CheckResult(not any(w in text for w in words), usage=Usage(calls=1))


class PaidBan:
    def __init__(self, word):
        self._word = word

    def __call__(self, text):
        return paid_ban(self._word)(text)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (paid_ban("x"), [lambda text: "Hello" not in text]),
        (paid_ban("x"), [paid_ban("x"), lambda text: "Hello" not in text]),
        (paid_ban("x"), [paid_ban("Hello"), paid_ban("x")]),
        (PaidBan("x"), [PaidBan("Hello")]),
        (partial(PaidBan.__call__, PaidBan("x")), [partial(PaidBan.__call__, PaidBan("Hello"))]),
    ],
)
def test_a_paid_answer_is_not_given_to_another_check_of_that_name(old, new):
    trace = recorded(["Hello."], reflection={"checks": [old], "critic": False}).trace
    outcome = again(trace, reflection={"checks": new, "critic": False})
    assert (outcome.same, outcome.result.approved) == (False, False)


def test_a_check_that_asks_another_agent_changes_with_that_agents_instructions():
    def config(instructions):
        judge = Agent(llm=ScriptedModel([instructions]), instructions=instructions)

        def asks(text):
            answer = judge.invoke(text)
            return CheckResult(answer.text == "Yes.", usage=answer.usage)

        return {"checks": [asks], "critic": False}

    trace = recorded(["Hello."], reflection=config("Yes.")).trace
    assert again(trace, reflection=config("Yes.")).same
    assert not again(trace, reflection=config("No.")).result.approved


def test_a_paid_verdict_is_not_given_to_another_critic_function():
    def critic(is_lenient):
        return lambda task, draft: Verdict(satisfactory=is_lenient, usage=Usage(calls=1))

    trace = recorded(["Hello."], reflection={"critic": critic(True)}).trace
    assert again(trace, reflection={"critic": critic(True)}).same
    assert not again(trace, reflection={"critic": critic(False)}).result.approved


PAID_RULES = """
import sys
from reflectfsm import Agent, CheckResult, Usage
from reflectfsm.testing import ScriptedModel, rerun

BANNED = {"a", "b", %r}

def judge(text):
    print("paid")
    return CheckResult(text not in BANNED, usage=Usage(calls=1))

agent = Agent(llm=ScriptedModel(["Hello."]), reflection={"checks": [judge], "critic": False})
"""


def test_another_process_reuses_a_paid_answer_until_a_constant_changes(tmp_path):
    path = str(tmp_path / "run.jsonl")
    python(PAID_RULES % "c" + f"agent.invoke('Go.').trace.save({path!r})")
    compare = f"print(rerun({path!r}, agent).same)"
    assert python(PAID_RULES % "c" + compare).stdout.split() == ["True"]
    assert python(PAID_RULES % "Hello." + compare).stdout.split() == ["paid", "False"]


def test_a_run_whose_time_ran_out_ends_there_again(provider):
    provider.script = ["Hello.", HANG]
    agent = Agent(llm="m", base_url=provider.url, reflection={"budget": Budget(seconds=0.5)})
    outcome = rerun(result_of(lambda: agent.invoke("Go.")).trace, agent)
    assert (outcome.same, outcome.result.stop_reason) == (True, "budget")


def test_a_vote_with_parallel_drafts_is_counted_again(provider):
    provider.respond = lambda body: "Answer: 4"
    agent = Agent(llm="m", base_url=provider.url, reflection={"critic": Agreement()})
    trace = agent.invoke("Go.").trace
    assert again(trace, reflection={"critic": Agreement()}).same
    assert not again(trace, reflection={"critic": Agreement(lead=3)}).result.approved


PAID = [tool_call("pay", amount=500), "I paid $500.", approval()]


@pytest.mark.parametrize(
    ("tool", "change"),
    [
        (Tool(pay, checks=[is_modest]), 'pay({"amount": 500}) is now refused: That is too much.'),
        (Tool(pay, needs_approval=True), 'waits for the approval of pay({"amount": 500}).'),
        (Tool(pay, critic=True), "needs a verdict on the call of pay"),
        (look_up, "needs the result of pay"),
    ],
)
def test_an_answer_does_not_stand_if_its_tool_call_would_not_run(tool, change):
    trace = recorded(PAID, tools=[pay]).trace
    RAN.clear()
    outcome = again(trace, tools=[tool])
    assert (outcome.same, outcome.result.reply, RAN) == (False, None, [])
    assert change in " ".join(outcome.changes)


def test_a_call_is_held_to_the_signature_that_its_tool_has_now():
    def in_a_currency(amount: int, currency: str):
        raise AssertionError("A rerun calls no tool.")

    in_a_currency.__name__ = "pay"
    outcome = again(recorded(PAID, tools=[pay]).trace, tools=[in_a_currency])
    assert (outcome.same, outcome.result.approved) == (False, False)
    assert "is now refused" in outcome.changes[0] and "currency" in outcome.changes[0]
    outcome = again(recorded(PAID, tools=[in_a_currency]).trace, tools=[pay])
    assert (outcome.same, "needs the result of pay" in outcome.changes[0]) == (False, True)


def test_the_refusal_of_a_call_that_waited_is_named_and_resuming_is_not_advised():
    def look():
        return "ok"

    lines = [tool_call("look"), *PAID]
    trace = recorded(lines, tools=[look, Tool(pay, needs_approval=True)]).trace
    outcome = again(trace, tools=[look, Tool(pay, checks=[is_modest])])
    assert outcome.changes[:2] == [
        'The call pay({"amount": 500}) is now refused: That is too much.',
        "The run now needs the model's reply to the refusal of its call of pay, which was not "
        "recorded, so it ends there.",
    ]
    assert "resume" not in f"{outcome.result.error} {outcome.result.feedback}"


def test_a_check_that_crashes_without_its_context_asks_for_it():
    trace = recorded(["Hello.", approval()]).trace
    config = {"checks": [lambda text, context: len(text) < context["limit"]]}
    assert "--context" in again(trace, reflection=config).changes[1]
    assert "--context" not in " ".join(again(trace, {"context": {}}, reflection=config).changes)


def test_a_trace_that_has_lost_any_line_is_damaged():
    settings = {
        "tools": [Tool(pay, checks=[lambda amount: True])],
        "reflection": {"fixes": [str.strip], "checks": [says_good, checks.forbids("x")]},
    }
    drafts = [PAID[0], "Soon.", "It is good.", "Hm.", approval()]
    lines = recorded(drafts, **settings).trace.dumps().splitlines()
    for lost in range(1, len(lines) - 1):
        with pytest.raises(TraceError, match="damaged"):
            replay(Trace.loads("\n".join(lines[:lost] + lines[lost + 1 :])))


def test_a_lost_draft_is_noticed_in_a_trace_without_step_numbers():
    trace = recorded(["Hello.", approval()], reflection={"fixes": [str.strip]}).trace
    steps = [replace(step, number=0) for step in trace.steps]
    assert replay(replace(trace, steps=tuple(steps))).approved
    with pytest.raises(TraceError, match="damaged"):
        again(replace(trace, steps=tuple(steps[1:])))


def test_a_call_that_was_refused_has_no_result_to_reuse():
    trace = recorded(PAID, tools=[Tool(pay, checks=[is_modest])]).trace
    RAN.clear()
    assert "needs the result of pay" in again(trace, tools=[pay]).changes[0]
    assert RAN == []


def test_without_its_class_typed_output_keeps_the_validators_recorded_answers():
    lines = ['{"n": 9}', '{"n": 1}', approval()]
    trace = recorded(lines, {"output_type": Count}, reflection={"rewrite": "edit"}).trace
    outcome = again(trace, reflection={"rewrite": "edit"})
    assert (outcome.same, outcome.result.output) == (True, {"n": 1})
    config = {"checks": [lambda output: output.n > 1]}
    with pytest.raises(ValueError, match="output_type="):
        again(trace, reflection=config)
    assert not again(trace, {"output_type": Count}, reflection=config).same


def test_async_checks_get_the_context_and_nothing_is_written_or_logged(tmp_path, caplog):
    async def names_the_order(text, context):
        return context in text

    trace = recorded(["It is A7.", approval()]).trace
    caplog.set_level("INFO")
    settings = {"reflection": {"checks": [names_the_order]}, "trace_dir": tmp_path}
    assert [again(trace, {"context": c}, **settings).same for c in ("A7", "B8")] == [True, False]
    assert (list(tmp_path.iterdir()), caplog.records) == ([], [])


def test_an_interrupted_run_has_nothing_to_compare_with():
    lines = recorded(["Hello.", approval()]).trace.dumps().splitlines()
    with pytest.raises(TraceError, match="interrupted"):
        again(Trace.loads("\n".join(lines[:2])))


RULES = """
from reflectfsm import Agent

def is_calm(text, context):
    print("noise")
    return [] if context not in text else ["Be calm.\\n\\x1b[31m"]

def mark(trace):
    return trace.metadata["mark"]

limits = {"words": 5}
lenient = Agent(reflection=True)
strict = Agent(reflection={"checks": [is_calm]})
"""


def test_the_command_lists_the_runs_that_change_and_skips_damaged_ones(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "rerun_rules.py").write_text(RULES)
    (folder := tmp_path / "traces" / "march").mkdir(parents=True)
    for name, text in (("calm", "Hello."), ("loud", "Hello!")):
        trace = recorded([text, approval()], {"metadata": {"mark": "!"}}).trace
        trace.save(folder / f"{name}.jsonl")
    header, *steps = trace.dumps().splitlines()
    (folder / "broken.jsonl").write_text("\n".join([header, "{oops", *steps]))
    (folder / "cut.jsonl").write_text("\n".join([header, steps[0]]))
    (folder / "empty.jsonl").touch()
    (folder / "binary.jsonl").write_bytes(b"\xff\xfe\x00")

    rules = "--agent", "rerun_rules.py:strict", "--context", "rerun_rules.py:mark"
    done = cli("trace", "rerun", "traces", *rules)
    assert done.exit_code == 3
    name, cause, *_ = done.stdout.splitlines()
    assert name == "traces/march/loud.jsonl"
    assert cause.startswith("  Draft 1 now fails the check is_calm: Be calm.")
    assert "\x1b" not in done.stdout and "noise" not in done.stdout
    for name in ("broken", "cut", "empty", "binary"):
        assert f"Skipped traces/march/{name}.jsonl: " in done.stderr
    assert done.stderr.endswith("1 of 2 runs would change. Skipped: 4.\n")

    lenient = "--agent", "rerun_rules.py:lenient"
    done = cli("trace", "rerun", folder / "loud.jsonl", *lenient)
    assert (done.exit_code, done.stdout) == (0, "")
    assert cli("trace", "rerun", folder / "broken.jsonl", *lenient).exit_code == 1

    recorded(["Hello.", approval()]).trace.save(folder / "unmarked.jsonl")
    done = cli("trace", "rerun", "traces", *rules)
    assert done.exit_code == 1
    assert "function rerun_rules.py:mark raised KeyError" in done.stderr
    for name in ("mark", "strict", "limits"):
        done = cli("trace", "rerun", "traces", *lenient, "--output-type", f"rerun_rules.py:{name}")
        assert (done.exit_code, f"--output-type rerun_rules.py:{name}" in done.stderr) == (2, True)


def test_the_reviews_of_a_stored_batch_are_the_same():
    reviews = sorted(DATA.glob("v3/batch/out.csv.traces/*-review-*.jsonl"))
    assert reviews
    for path in reviews:
        assert again(path, reflection={"checks": [checks.requires("1042")]}).same


@pytest.mark.parametrize("approved", [["Hello."], []])
def test_a_recheck_keeps_the_verdict_that_stood_in_for_the_critic(approved):
    agent = Agent(llm=ScriptedModel(["Hello.", approval()]), reflection=True)
    request = _kit.Recheck(approved, asks_critic=False)
    recheck = _kit.follow_up(agent, agent.invoke("Go.").trace, request).execute()
    outcome = rerun(recheck.trace, agent)
    assert (outcome.same, outcome.result.approved) == (True, bool(approved))
    assert not again(recheck.trace, reflection={"fixes": [str.upper]}).result.approved


def test_a_call_that_the_server_returned_to_its_client_is_checked_again():
    agent = Agent(llm=ScriptedModel([tool_call("pay", note="secret")]), reflection=True)
    tools = _kit.ClientTools((Tool(pay).schema,), {})
    trace = _kit.prepare(agent, "Go.", client_tools=tools).execute().trace
    assert again(trace).same
    outcome = again(trace, reflection={"checks": [checks.forbids("secret")]})
    assert "Its tool calls are no longer returned to the client." in outcome.changes


def test_a_run_that_was_resumed_after_an_error_is_the_same(tmp_path):
    lines = [*PAID[:2], error(), approval()]
    agent = Agent(llm=ScriptedModel(lines), tools=[pay], reflection=True, trace_dir=tmp_path)
    result = agent.resume(agent.invoke("Go."))
    outcome = rerun(result.path, agent)
    assert (outcome.same, outcome.changes, outcome.result.approved) == (True, [], True)


def test_a_stream_that_was_cancelled_at_a_sentence_lacks_the_rest_of_its_draft():
    def streaming(*terms):
        return {"checks": [checks.forbids(*terms)], "critic": False}

    model = ScriptedModel(["It is here. It is bad. It is red. Bye.", "It is new."])
    *_, result = Agent(llm=model, reflection=streaming("bad")).stream("Go.", by_sentence=True)
    assert result.reply == "It is here. It is new."
    assert again(result.trace, reflection=streaming("bad")).same
    assert not again(result.trace, reflection=streaming("bad", "here")).result.approved
    lenient = again(result.trace, reflection=streaming("awful"))
    assert (lenient.same, "the rest of draft 1" in " ".join(lenient.changes)) == (False, True)
