"""The log and the spans each explain an incident, and quote nothing private while they do."""

import asyncio
import logging
from datetime import timedelta

import pytest
import structlog
from helpers import COMMAND, cli, python, scripted
from loopback import HANG, Say, failure

from reflectfsm import Agent, Budget, Fallback, ReflectionConfig, Tool, Trace, checks
from reflectfsm._runners import job
from reflectfsm._runners.observe import fields, log
from reflectfsm.testing import (
    ScriptedModel,
    approval,
    assessment,
    error,
    refusal,
    rejection,
    tool_call,
)

CANARY = "CANARY"
PROMPT = f"Answer {CANARY}-prompt."
DRAFT = f"It is {CANARY}-draft."
KEY = f"{CANARY}-key-0123456789"
ECHO = f"Cannot process {PROMPT} with {KEY}"


@pytest.fixture(autouse=True)
def nothing_private(logged, spans):
    """Every test here also fails on a leak, or on a field that metadata could be mistaken for."""
    yield
    assert CANARY not in str(logged)
    assert CANARY not in "".join(span.to_json() for span in spans())
    names = {name for event in logged for name in event}
    metadata = {"ticket", "id", "metadata_kind"}
    assert names - log._RESERVED - metadata <= {"log_level", "answered_by", "probe"}


@pytest.fixture
def stage(provider, runner):
    """Run a prompt against the loopback provider's script, and return its result."""

    def stage(*script, agent=None, **config):
        provider.script = list(script)
        settings = {"llm": "main", "base_url": provider.url, "api_key": KEY, **(agent or {})}
        staged = Agent(reflection=ReflectionConfig(**config), **settings)
        return runner.batch(staged, [{"prompt": PROMPT, "metadata": {"ticket": 7}}])[0]

    return stage


@pytest.fixture
def pass_time(skip_ahead, monkeypatch):
    """Move both of a run's clocks forward."""
    skipped = []
    now = job._CLOCK.now
    clock = job._CLOCK._replace(now=lambda: now() + timedelta(seconds=sum(skipped)))
    monkeypatch.setattr(job, "_CLOCK", clock)

    def pass_time(seconds):
        skipped.append(seconds)
        skip_ahead(seconds)

    return pass_time


def named(logged, name):
    return [event for event in logged if event["event"] == f"reflection.{name}"]


def has(event, **expected):
    return {name: event.get(name) for name in expected} == expected


def span_named(spans, name):
    return next(span for span in spans() if span.name.startswith(name))


def carries(span, **expected):
    return all(span.attributes.get(f"reflectfsm.{name}") == v for name, v in expected.items())


def errors_in(spans):
    failed = [span for span in spans() if not span.status.is_ok]
    return [(span.name, span.attributes["error.type"]) for span in failed]


def seconds_of(span):
    return (span.end_time - span.start_time) / 1e9


def test_an_ordinary_run_has_no_warning_and_no_error(stage, logged, spans):
    result = stage(DRAFT, rejection(ECHO, score=0.25), f"{DRAFT} Sorry.", approval(score=0.9))
    assert {(e["log_level"], e["run_id"], e["ticket"]) for e in logged} == {
        ("info", result.run_id, 7)
    }
    assert [event.get("score") for event in named(logged, "transition")] == [None, 0.25, None, 0.9]
    calls = named(logged, "call")
    assert [call["role"] for call in calls] == ["drafter", "critic"] * 2
    assert has(calls[0], model="main", attempts=1, input_tokens=10, output_tokens=5, finish="stop")
    assert errors_in(spans) == []
    assert all(carries(span, run_id=result.run_id, **{"metadata.ticket": 7}) for span in spans())
    assert carries(span_named(spans, "Evaluate"), score=0.25, failed=("critic",))


def test_a_slow_provider(stage, provider, pass_time, logged, spans):
    def slow_verdict(body):
        pass_time(20)
        return approval()

    provider.respond = slow_verdict
    stage(DRAFT)
    assert [call["seconds"] >= 20 for call in named(logged, "call")] == [False, True]
    drafted, judged = named(logged, "transition")
    assert drafted["seconds"] < 20 <= judged["seconds"] <= judged["run_seconds"]
    slow = [span.name for span in spans() if seconds_of(span) > 19.9]
    assert slow == ["chat main", "Evaluate", "invoke_agent Agent"]


def test_a_slow_check(stage, pass_time, logged, spans):
    def in_stock(text):
        pass_time(20)
        return True

    stage(DRAFT, approval(), checks=[in_stock])
    judged = named(logged, "transition")[-1]
    assert (judged["slowest"], judged["slowest_seconds"] >= 20) == ("check in_stock", True)
    assert seconds_of(span_named(spans, "check in_stock")) > 19.9


def test_a_retry_storm(stage, logged, spans):
    limited = failure(429, ECHO, retry_after=0)
    assert stage(limited, limited, failure(503, ECHO), DRAFT, approval()).approved
    retries = named(logged, "retry")
    expected = [("rate_limit", 429), ("rate_limit", 429), ("server", 503)]
    assert [(retry["kind"], retry["http_status"]) for retry in retries] == expected
    assert all(has(r, log_level="warning", model="main") and r["wait"] >= 0 for r in retries)
    assert named(logged, "call")[0]["attempts"] == 4
    events = span_named(spans, "chat").events
    assert [event.attributes["reflectfsm.http_status"] for event in events] == [429, 429, 503]


def test_a_retry_is_logged_while_the_call_is_still_going(runner, logged):
    seen = []

    def model(messages):
        seen.append(len(named(logged, "retry")))
        if len(seen) < 3:
            raise error(ECHO, kind="server")
        return DRAFT

    result = runner.invoke(Agent(llm=model), PROMPT)
    assert seen == [0, 1, 2]
    stored = Trace.loads(result.trace.dumps()).steps[0].failed_attempts
    assert [attempt.kind for attempt in stored] == ["server", "server"]


def test_a_fallback(stage, logged, spans):
    stage(failure(500, ECHO), DRAFT, approval(), agent={"llm": Fallback("main", "backup")})
    expected = {"model": "main", "kind": "server", "http_status": 500, "answered_by": "backup"}
    (fallback,) = named(logged, "fallback")
    assert has(fallback, **expected)
    assert not named(logged, "retry")
    assert carries(span_named(spans, "chat backup").events[0], **expected)


def test_when_every_model_fails_each_has_its_own_cause(stage, logged):
    agent = {"llm": Fallback("main", "backup"), "max_retries": 1}
    stage(*[failure(500, ECHO), failure(401, ECHO)] * 2, agent=agent)
    assert [(retry["model"], retry["kind"]) for retry in named(logged, "retry")] == [
        ("main", "server")
    ]
    (failed,) = named(logged, "failed")
    assert has(failed, model="main", kind="server", also_failed=["backup: bad_key"], attempts=4)


def test_a_bad_key(stage, logged, spans):
    stage(DRAFT, failure(401, ECHO))
    expected = {"origin": "model", "kind": "bad_key", "model": "main", "role": "critic"}
    (failed,) = named(logged, "failed")
    assert has(failed, log_level="warning", http_status=401, **expected)
    assert carries(span_named(spans, "invoke_agent"), **expected)
    assert errors_in(spans) == [
        (name, "bad_key") for name in ("chat main", "Evaluate", "invoke_agent Agent")
    ]


def crash(text, *more):
    raise KeyError(text)


@pytest.mark.parametrize(("setting", "origin"), [("checks", "check"), ("fixes", "fix")])
def test_a_crashed_check_or_fix(stage, logged, spans, setting, origin):
    stage(DRAFT, **{setting: [crash]})
    where = f"test_incidents.py:{crash.__code__.co_firstlineno + 1}"
    expected = {"origin": origin, origin: "crash", "error_type": "KeyError", "where": where}
    (failed,) = named(logged, "failed")
    assert has(failed, kind="raised", **expected)
    assert carries(span_named(spans, "invoke_agent"), **expected)
    assert errors_in(spans)[0] == (f"{origin} crash", "raised")


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({"checks": [lambda text: {text}]}, {"origin": "check", "kind": "bad_return"}),
        ({"fixes": [lambda text: [text]]}, {"origin": "fix", "kind": "bad_return"}),
        ({"critic": lambda task, text: text}, {"origin": "critic", "kind": "bad_return"}),
        ({"critic": lambda task, text: crash(text)}, {"origin": "critic", "kind": "raised"}),
        (
            {"checks": [lambda text: False], "otherwise": lambda result: crash(result.text)},
            {"origin": "otherwise", "kind": "raised"},
        ),
    ],
)
def test_any_other_function_that_breaks(stage, logged, spans, config, expected):
    assert stage(DRAFT, max_iterations=1, **config).error
    (failed,) = named(logged, "failed")
    assert has(failed, **expected)
    assert any(carries(span, **expected) and not span.status.is_ok for span in spans())
    assert failed.get("error_type") == ("KeyError" if failed["kind"] == "raised" else None)


def test_a_model_function_or_a_hook_that_raises(runner, logged):
    runner.batch(Agent(llm=lambda messages: crash(messages), on_event=crash), [PROMPT])
    assert has(named(logged, "failed")[0], origin="model", error_type="KeyError")
    assert named(logged, "hook_failed")[0]["error"] == "KeyError"


def test_a_model_that_refuses(runner, logged):
    runner.batch(Agent(llm=ScriptedModel([refusal(ECHO)])), [PROMPT])
    assert named(logged, "call")[0]["finish"] == "refusal"
    assert has(named(logged, "failed")[0], origin="model", kind="refused", model="scripted")


def refund(amount: int, note: str) -> str:
    """Refund an order."""
    if amount == 13:
        raise ConnectionResetError(note)
    return f"Refunded for {note}."


def calling(amount, name="refund"):
    return Say(tools=[(name, {"amount": amount, "note": f"{CANARY}-argument"})])


def test_a_refused_call(stage, logged, spans):
    def within_limit(amount, note):
        return amount <= 100 or [f"{note} is too much."]

    def positive(amount):
        return amount > 0

    tools = [Tool(refund, checks=[within_limit, positive])]
    assert stage(calling(950), DRAFT, approval(), agent={"tools": tools}).approved
    expected = {"tool": "refund", "outcome": "refused", "why": "check"}
    (tool,) = named(logged, "tool")
    assert has(tool, log_level="warning", failed=["within_limit"], **expected)
    assert errors_in(spans) == [("execute_tool refund", "refused")]
    assert carries(span_named(spans, "execute_tool"), failed=("within_limit",), **expected)


def test_a_crashed_tool(stage, logged, spans):
    assert stage(calling(13), DRAFT, approval(), agent={"tools": [refund]}).approved
    expected = {"tool": "refund", "outcome": "raised", "error_type": "ConnectionResetError"}
    (tool,) = named(logged, "tool")
    assert has(tool, log_level="warning", **expected)
    assert errors_in(spans) == [("execute_tool refund", "raised")]
    assert carries(span_named(spans, "execute_tool"), **expected)


def test_each_tool_call_has_its_outcome(stage, logged):
    first = [calling(5, f"{CANARY}_tool"), calling(CANARY), calling(5), DRAFT, rejection()]
    second = [calling(5), calling(6), f"{DRAFT} Sorry.", approval()]
    stage(*first, *second, agent={"tools": [refund]})
    assert [
        (e["tool"], e["outcome"], e.get("why"), e["log_level"]) for e in named(logged, "tool")
    ] == [
        ("(no such tool)", "refused", "invalid", "warning"),
        ("refund", "refused", "invalid", "warning"),
        ("refund", "ok", None, "info"),
        ("refund", "reused", None, "info"),
        ("refund", "refused", "repeat", "warning"),
    ]


def test_a_slow_tool(stage, pass_time, logged, spans):
    def refund(amount: int, note: str):
        pass_time(20)

    stage(calling(5), DRAFT, approval(), agent={"tools": [refund]})
    assert named(logged, "tool")[0]["seconds"] >= 20
    assert named(logged, "transition")[0]["slowest"] == "execute_tool refund"
    assert seconds_of(span_named(spans, "execute_tool")) > 19.9


def test_a_tool_that_the_deadline_cuts_short(logged, spans):
    async def lookup():
        await asyncio.Event().wait()

    config = ReflectionConfig(budget=Budget(seconds=0.5))
    agent = Agent(llm=ScriptedModel([tool_call("lookup")]), tools=[lookup], reflection=config)
    asyncio.run(agent.abatch([PROMPT]))
    (tool,) = named(logged, "tool")
    assert has(tool, tool="lookup", outcome="unknown", log_level="warning")
    assert errors_in(spans)[0] == ("execute_tool lookup", "unknown")


def test_a_truncated_verdict(stage, logged, spans):
    assert stage(DRAFT, Say('{"reflection": "' + DRAFT, "length"), approval()).approved
    assert has(named(logged, "call")[1], role="critic", finish="length")
    why = "it was cut off by the token limit"
    assert has(named(logged, "transition")[1], dest="ParseError", why=why)
    assert errors_in(spans) == [("Evaluate", "unreadable")]
    assert carries(span_named(spans, "Evaluate"), why=why)


def test_a_check_that_never_passes(stage, logged, spans):
    def signed(text):
        return [f"{text} has no signature."]

    stage(DRAFT, f"{DRAFT} Bye.", checks=[signed], max_iterations=2)
    assert has(named(logged, "transition")[-1], failed=["signed"], stop_reason="max_iterations")
    assert carries(span_named(spans, "Evaluate"), failed=("signed",))


def test_a_spent_budget(stage, logged, spans):
    stage(DRAFT, rejection(), budget=Budget(tokens=20))
    expected = {"stop_reason": "budget", "limit": "tokens", "allowed": 20, "spent": 30}
    assert has(named(logged, "transition")[-1], **expected)
    assert carries(span_named(spans, "invoke_agent"), **expected)


def test_a_provider_that_hangs_until_the_deadline(stage, logged, spans):
    stage(HANG, budget=Budget(seconds=0.2))
    (failed,) = named(logged, "failed")
    assert has(failed, origin="budget", kind="spent", limit="seconds", allowed=0.2)
    assert errors_in(spans)[-1] == ("invoke_agent Agent", "spent")


def test_a_batch_logs_the_runs_that_it_does_not_start(runner, logged, spans):
    agent = Agent(llm=ScriptedModel([DRAFT]))
    items = [{"prompt": PROMPT, "unknown": 1}, PROMPT, PROMPT]
    results = runner.batch(agent, items, concurrency=1, budget=Budget(tokens=1))
    invalid, unpaid = named(logged, "failed")
    assert has(invalid, origin="input", kind="invalid", begun=False)
    assert has(unpaid, run_id=results[2].run_id, origin="budget", limit="batch", begun=False)
    assert [kind for name, kind in errors_in(spans) if name != "Draft"] == ["invalid", "spent"]


def test_an_outage_is_reported_without_the_providers_words(runner, caplog):
    lines = [DRAFT] + [error(ECHO, kind="server")] * 3 + [DRAFT] * 9
    agent = Agent(llm=ScriptedModel(lines), max_retries=0)
    runner.batch(agent, [PROMPT] * 4, concurrency=1, max_wait=5)
    assert "had a server error" in caplog.text
    assert CANARY not in caplog.text


def test_a_criterion_without_a_name_is_numbered(stage, logged):
    wish = f"It mentions {CANARY}-criterion."
    stage(DRAFT, assessment({}), assessment({wish: "No."}), prompt=[wish], max_iterations=2)
    _, unreadable, _, judged = named(logged, "transition")
    assert unreadable["why"] == 'its "criteria" left out criterion 1'
    assert judged["failed"] == ["criterion 1"]


def test_a_rule_filled_from_a_row_is_named_without_the_cell(provider, logged, spans, tmp_path):
    rows = f"prompt,Material,Rival\nGo.,{CANARY}-brass,{CANARY}-draft\n"
    (tmp_path / "in.csv").write_text(rows, encoding="utf-8")
    provider.script = [DRAFT]
    model = "--model", "m", "--base-url", provider.url, "--max-iterations", 1
    rules = "--require", "{Material}", "--forbid", "{Rival}"
    files = tmp_path / "in.csv", "-o", tmp_path / "out.csv"
    assert cli("batch", *files, *model, *rules).exit_code == 3
    assert f"{CANARY}-brass" in str(provider.bodies)
    assert named(logged, "transition")[-1]["failed"] == ["requires('{Material}')", "forbids(...)"]
    assert "check requires('{Material}')" in [span.name for span in spans()]


def test_an_unreadable_reply_to_a_check_is_not_quoted(runner, logged):
    twice = f'{{"{CANARY}": 1, "{CANARY}": 2}}'
    config = {"checks": [checks.supported(llm=True)], "critic": False, "max_iterations": 1}
    runner.invoke(scripted(DRAFT, twice, **config)[0], PROMPT, sources=["A source."])
    assert has(named(logged, "call")[1], role="check", check="supported()")
    assert named(logged, "parse_error")[0]["why"] == "it gave one key two values"


def test_only_an_unfinished_run_is_marked_as_interrupted(spans, tmp_path):
    agent = Agent(llm=ScriptedModel([DRAFT, DRAFT]), trace_dir=tmp_path)
    agent.resume(tmp_path / f"{agent.invoke(PROMPT).run_id}.jsonl")
    assert not any(carries(span, interrupted=True) for span in spans())
    stream = agent.stream(PROMPT)
    next(stream)
    stream.close()
    assert carries(spans()[-1], interrupted=True)


def test_metadata_is_never_mistaken_for_a_field(logged, spans):
    Agent(llm=ScriptedModel([DRAFT])).invoke(PROMPT, metadata={"kind": {"of": None}})
    assert [("kind" in event, "metadata_kind" in event) for event in logged] == [(False, True)] * 2
    assert carries(spans()[-1], **{"metadata.kind": '{"of":null}'})


@pytest.mark.parametrize("wrapper", ["filtering", "stdlib", None])
def test_with_info_off_no_info_event_is_built(wrapper, monkeypatch, caplog):
    caplog.set_level(logging.WARNING, "reflectfsm")
    structlog.reset_defaults()
    if wrapper == "filtering":
        structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.WARNING))
    elif wrapper == "stdlib":
        factory = structlog.stdlib.LoggerFactory()
        structlog.configure(wrapper_class=structlog.stdlib.BoundLogger, logger_factory=factory)
    monkeypatch.setattr(job.otel, "is_set_up", lambda: False)
    monkeypatch.setattr(fields, "StateTimer", crash)
    monkeypatch.setattr(fields, "of_call", crash)
    assert scripted(DRAFT, approval())[0].invoke(PROMPT).approved


@pytest.mark.parametrize("set_up", ["", "import logging; logging.basicConfig()"])
def test_a_command_logs_a_failure_only_if_logging_is_set_up(module, set_up):
    module(f"{set_up}\nfrom reflectfsm import Agent\nagent = Agent(llm=lambda messages: 1 / 0)")
    command = [*COMMAND, "run", "Go.", "--agent", "mine:agent"]
    done = python(f"import subprocess; subprocess.run({command!r})")
    assert "ZeroDivisionError" in done.stderr
    assert ("reflection.failed" in done.stderr) == bool(set_up)
