import asyncio
import os
import random
import re
import signal
import sys
import time

import pytest
import structlog
from hypothesis import HealthCheck, settings
from loopback import Provider

from reflectfsm._runners import job
from reflectfsm._runners.pacing import retries

_common = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile(
    "quick", max_examples=100, stateful_step_count=15, derandomize=True, **_common
)
settings.register_profile("deep", max_examples=3000, stateful_step_count=40, **_common)
settings.load_profile(os.getenv("HYPOTHESIS_PROFILE", "quick"))

# A shell's background job ignores SIGINT, and so would the programs that the Ctrl-C tests start.
signal.signal(signal.SIGINT, signal.default_int_handler)

_NAMES_A_MODEL = re.compile(
    r"REFLECTFSM_.*|(OPENAI|ANTHROPIC|OLLAMA|TEMPORAL|OTEL)_.*|.*_API_KEY|(HTTPS?|ALL|NO)_PROXY"
)


@pytest.fixture(autouse=True)
def isolated(monkeypatch, request):
    """No test finds the developer's keys, downloads a model, waits out a back-off or needs luck."""
    for name in list(os.environ):
        downloads = name.upper().endswith("_PROXY") and request.node.get_closest_marker("live")
        if _NAMES_A_MODEL.fullmatch(name.upper()) and not downloads:
            monkeypatch.delenv(name)
    if not request.node.get_closest_marker("live"):
        monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setattr(retries, "_FIRST_WAIT", 0.001)
    monkeypatch.setattr(retries, "_jitter", random.Random(0).uniform)


@pytest.fixture
def provider():
    with Provider() as server:
        yield server


@pytest.fixture
def logged():
    """The log events, as dicts."""
    with structlog.testing.capture_logs() as events:
        yield events
    structlog.reset_defaults()


@pytest.fixture
def spans(monkeypatch):
    """A function that returns the spans that have ended."""
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    exporter = InMemorySpanExporter()
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", provider)  # the setter works once a process
    return exporter.get_finished_spans


@pytest.fixture
def skip_ahead(monkeypatch):
    """Moves the clock, so that a limit can be too long to run out by itself."""
    real, skipped = time.monotonic, []
    monkeypatch.setattr(time, "monotonic", lambda: real() + sum(skipped))
    monkeypatch.setattr(job, "_CLOCK", job._CLOCK._replace(seconds=time.monotonic))
    return skipped.append


@pytest.fixture
def module(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield (tmp_path / "mine.py").write_text
    sys.modules.pop("mine", None)


class Runner:
    """Calls an agent's method by its sync name, on one runner or the other."""

    def __init__(self, kind):
        self.is_async = kind == "async"

    def __getattr__(self, method):
        def call(target, *args, **kwargs):
            if self.is_async:
                return asyncio.run(getattr(target, f"a{method}")(*args, **kwargs))
            return getattr(target, method)(*args, **kwargs)

        return call

    def stream(self, target, *args, **kwargs):
        async def collect():
            return [item async for item in target.astream(*args, **kwargs)]

        return asyncio.run(collect()) if self.is_async else list(target.stream(*args, **kwargs))


@pytest.fixture(params=["sync", "async"])
def runner(request):
    return Runner(request.param)
