"""Logs, `on_event` and OpenTelemetry."""

import json
import logging
import re
from dataclasses import FrozenInstanceError
from unittest.mock import ANY

import pytest
import structlog
from helpers import python, scripted
from opentelemetry import trace

from reflectfsm import Call, Transition
from reflectfsm.testing import approval, error, rejection, tool_call


def test_each_transition_is_one_event_without_any_text(runner):
    agent, _ = scripted("DRAFT", rejection("NOTE"), "DRAFT2", approval("NOTE"))
    with structlog.testing.capture_logs() as events:
        result = runner.invoke(agent, "PROMPT", metadata={"ticket": 7, "dest": "Oslo"})
    structlog.reset_defaults()
    events = [event for event in events if event["event"] == "reflection.transition"]
    assert [event["dest"] for event in events] == result.trace.states[1:]
    assert events[-1] == {
        "event": "reflection.transition",
        "log_level": "info",
        "run_id": result.run_id,
        "source": "Evaluate",
        "dest": "Done",
        "trigger": "judged",
        "iteration": 2,
        "seconds": ANY,
        "slowest": "chat scripted",
        "slowest_seconds": ANY,
        "stop_reason": "approved",
        "run_seconds": ANY,
        "usage": vars(result.usage),
        "ticket": 7,
        "metadata_dest": "Oslo",
    }
    assert not any(text in str(events) for text in ("PROMPT", "DRAFT", "NOTE"))


def test_a_transition_names_the_checks_that_failed(runner):
    def polite(text):
        return "please" in text or [f"{text} is rude."]

    agent, _ = scripted("DRAFT", "please", checks=[polite], critic=False)
    with structlog.testing.capture_logs() as events:
        runner.invoke(agent, "Go.")
    structlog.reset_defaults()
    failed = [event.get("failed") for event in events if "dest" in event]
    assert failed == [None, ["polite"], None, None]
    assert "DRAFT" not in str(events)


def test_plain_logging_shows_the_fields_on_one_line(caplog):
    caplog.set_level(logging.INFO)
    metadata = {"name": "a\nb %s", "message": 1, "event": 2}
    result = scripted("a", "?", max_iterations=1)[0].invoke("Go.", metadata=metadata)
    tail = 'metadata_name="a\\nb %s" metadata_message=1 metadata_event=2'
    assert re.fullmatch(
        f"reflection.transition run_id={result.run_id} source=Draft dest=Evaluate trigger=drafted "
        rf'iteration=0 seconds=[\d.]+ slowest="chat scripted" .* {re.escape(tail)}',
        caplog.messages[1],
    )
    assert [r.getMessage() for r in caplog.records if r.levelname == "WARNING"] == [
        f'reflection.parse_error run_id={result.run_id} outcome="the draft is un-reflected" '
        f'why="it held no JSON object with the key \\"satisfactory\\"" {tail}'
    ]


def test_structlogs_renderers_and_silence_without_set_up():
    done = python("""
import structlog
from reflectfsm import Agent
agent = Agent(llm=lambda messages: "a")
agent.chat("Go.")
for renderer in structlog.processors.JSONRenderer(), structlog.dev.ConsoleRenderer(colors=False):
    structlog.configure(processors=[renderer])
    agent.chat("Go.")
""")
    _, as_json, _, console = done.stdout.splitlines()
    assert json.loads(as_json)["usage"]["calls"] == 1
    assert "source=Draft stop_reason=reflection_off" in console
    assert done.stderr == ""


def test_on_event_gets_frozen_records_and_cannot_break_the_run(runner, caplog):
    records = []

    def hook(record):
        records.append(record)
        if isinstance(record, Call):
            record.request.messages[-1].clear()
        raise RuntimeError("broken")

    result = runner.invoke(scripted("a", approval(), agent={"on_event": hook})[0], "Go.")
    assert (result.approved, result.trace.prompt) == (True, "Go.")
    assert [type(record) for record in records] == [Call, Transition, Call, Transition]
    assert {record.run_id for record in records} == {result.run_id}
    assert "reflection.hook_failed" in caplog.text
    with pytest.raises(FrozenInstanceError):
        records[0].model = "other"


def test_spans_for_a_run_its_states_and_its_calls(spans, runner):
    def look():
        return "PRIVATE"

    agent, _ = scripted(tool_call("look"), "PRIVATE", error("PRIVATE"), agent={"tools": [look]})
    with trace.get_tracer("app").start_as_current_span("request"):
        result = runner.invoke(agent, "PRIVATE")
    names = {span.context.span_id: span.name for span in spans()}
    assert [(s.name, names[s.parent.span_id]) for s in spans() if s.parent] == [
        ("chat scripted", "Draft"),
        ("execute_tool look", "Draft"),
        ("chat scripted", "Draft"),
        ("Draft", "invoke_agent Agent"),
        ("chat scripted", "Evaluate"),
        ("Evaluate", "invoke_agent Agent"),
        ("Done", "invoke_agent Agent"),
        ("invoke_agent Agent", "request"),
    ]
    run = spans()[-2]
    assert run.attributes["gen_ai.usage.input_tokens"] == result.usage.input_tokens > 0
    assert (run.status.is_ok, run.attributes["error.type"]) == (False, "other")
    assert "PRIVATE" not in "".join(span.to_json() for span in spans())


def test_spans_hold_text_on_request_and_end_when_a_stream_is_left(spans, monkeypatch):
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true")
    for item in scripted("a")[0].stream("The task."):
        if isinstance(item, Transition):
            break
    assert "The task." in spans()[0].attributes["gen_ai.input.messages"]
    assert [span.name for span in spans()[-2:]] == ["Evaluate", "invoke_agent Agent"]
