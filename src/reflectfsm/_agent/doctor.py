"""Tries a model with a few small calls, which take the same path as any run."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel

from .._models.adaptations import DESCRIPTIONS
from .._models.base import Adapter
from .._models.endpoint import Endpoint
from .._runners import aio
from .._runners.ops import Delta, Plan
from .._runners.stream import Stream
from .._support.text import clipped, redacted
from .._trace.result import Result
from .._user.tool import Tool
from .engine import Engine

_PRICES = 'llm_options={"input_cost_per_token": ..., "output_cost_per_token": ...}'


class Probe(NamedTuple):
    """Whether one feature, such as streaming or tools, works with a model."""

    name: str
    state: Literal["ok", "fails", "unknown"]
    detail: str = ""


class _Trial(NamedTuple):
    result: Result[Any]
    has_deltas: bool


# The model is shown these two. A docstring on `Capital` would become part of its schema.
class Capital(BaseModel, extra="forbid"):
    city: str


def stock(item: str) -> int:
    """How many of an item are in stock."""
    return 37


async def diagnose(engine: Engine, model: Adapter) -> tuple[list[Probe], list[str]]:
    """Return what works with a model, and how requests had to be adapted. API keys are removed."""
    engine = replace(
        engine,
        llm=model,
        endpoint=Endpoint(),
        instructions="Be brief.",
        reflection=None,
        tools={},
        max_tool_rounds=1,
        output_type=None,
        on_event=None,
    )
    adaptations: list[str] = []

    async def attempt(plan: Plan[Result[Any]]) -> _Trial:
        *notices, result = [item async for item in aio.drive(plan)]
        assert isinstance(result, Result)
        for step in result.trace.steps:
            adaptations.extend(DESCRIPTIONS[name] for name in step.adapted)
        return _Trial(result, any(isinstance(notice, Delta) for notice in notices))

    plain = await attempt(engine.begin("Say hello.", {}).plan())
    probes = [_probe("plain", plain, lambda trial: "")]
    if plain.result.drafts:
        streamed = await attempt(engine.begin("Count from one to five.", {}).plan(stream=Stream()))
        probes.append(_probe("stream", streamed, _stream_problem))
        job = engine.begin("Name the capital of France.", {"output_type": Capital})
        probes.append(_probe("schema", await attempt(job.plan()), _schema_problem))
        if model.calls_tools:
            with_tool = replace(engine, tools={"stock": Tool(stock)})
            job = with_tool.begin("Use the stock tool: how many lamps are in stock?", {})
            probes.append(_probe("tool", await attempt(job.plan()), _tool_problem))
        else:
            probes.append(Probe("tool", "unknown", "This kind of model calls no tools."))
        probes += [_tokens_probe(plain.result, streamed.result), _price_probe(plain.result)]
    probes = [probe._replace(detail=redacted(probe.detail, model.secrets)) for probe in probes]
    return probes, list(dict.fromkeys(adaptations))


def _probe(name: str, trial: _Trial, find_problem: Callable[[_Trial], str]) -> Probe:
    result = trial.result
    problem = str(result.error or "") or find_problem(trial) or result.feedback
    if problem:
        return Probe(name, "fails", problem)
    seconds = sum(step.seconds for step in result.trace.steps)
    return Probe(name, "ok", f"{seconds:.1f} s")


def _stream_problem(trial: _Trial) -> str:
    return "" if trial.has_deltas else "The answer was not streamed."


def _schema_problem(trial: _Trial) -> str:
    if trial.result.output:
        return ""
    return (
        f"It answered {clipped(trial.result.text, 80)!r}, which does not match the schema. "
        "As a critic it may be unreadable: prefer checks."
    )


def _tool_problem(trial: _Trial) -> str:
    if any(step.round for step in trial.result.trace.steps):
        return ""
    return "It did not call the tool. Use another model for tools, or check its chat template."


def _tokens_probe(plain: Result[Any], streamed: Result[Any]) -> Probe:
    usage = plain.usage
    if usage.tokens and (streamed.usage.tokens or not streamed.drafts):
        return Probe("tokens", "ok", f"{usage.input_tokens} in, {usage.output_tokens} out")
    where = " in a stream" if usage.tokens else ""
    return Probe("tokens", "unknown", f"None are reported{where}, so budgets estimate them.")


def _price_probe(plain: Result[Any]) -> Probe:
    if plain.usage.cost is None:
        return Probe("price", "unknown", f"For a cost budget, set {_PRICES}.")
    return Probe("price", "ok", f"${plain.usage.cost:.6f} for the plain call")
