"""Tries a model with a few small calls, through the same path as any run."""

from collections.abc import Callable, Iterator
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
    name: str
    state: Literal["ok", "fails", "unknown"]
    detail: str = ""


class Capital(BaseModel, extra="forbid"):
    city: str


def stock(item: str) -> int:
    """How many of an item are in stock."""
    return 37


async def examined(engine: Engine, model: Adapter) -> tuple[list[Probe], list[str]]:
    """What works, and what had to be adapted for that. Nothing in either holds a key."""
    bare = replace(
        engine, llm=model, endpoint=Endpoint(), reflection=None, tools={}, output_type=None
    )
    bare = replace(bare, instructions="Be brief.", max_tool_rounds=1, on_event=None)
    adapted: dict[str, None] = {}

    async def tried(
        name: str, plan: Plan[Result[Any]], judge: Callable[[Result[Any], list[Any]], str]
    ) -> tuple[Probe, Result[Any]]:
        *items, result = [item async for item in aio.drive(plan)]
        assert isinstance(result, Result)
        adapted.update(
            dict.fromkeys(DESCRIPTIONS[n] for step in result.trace.steps for n in step.adapted)
        )
        wrong = str(result.error or "") or judge(result, items) or result.feedback
        took = f"{sum(step.seconds for step in result.trace.steps):.1f} s"
        return Probe(name, "fails" if wrong else "ok", wrong or took), result

    job = bare.begin("Say hello.", {})
    first, plain = await tried("plain", job.plan(), lambda *_: "")
    probes = [first]
    if plain.drafts:
        job = bare.begin("Count from one to five.", {})
        probe, streamed = await tried("stream", job.plan(stream=Stream()), _in_pieces)
        job = bare.begin("Name the capital of France.", {"output_type": Capital})
        probes += [probe, (await tried("schema", job.plan(), _typed))[0]]
        if model.calls_tools:
            able = replace(bare, tools={"stock": Tool(stock)})
            job = able.begin("Use the stock tool: how many lamps are in stock?", {})
            probes.append((await tried("tool", job.plan(), _called))[0])
        else:
            probes.append(Probe("tool", "unknown", "This kind of model calls no tools."))
        probes += _accounts(plain, streamed)
    return [p._replace(detail=redacted(p.detail, model.secrets)) for p in probes], list(adapted)


def _in_pieces(_: Result[Any], items: list[Any]) -> str:
    return "" if any(isinstance(item, Delta) for item in items) else "The answer came whole."


def _typed(result: Result[Any], _: list[Any]) -> str:
    said = f"It answered {clipped(result.text, 80)!r}, which is not of the schema."
    return "" if result.output else f"{said} As a critic it may be unreadable: prefer checks."


def _called(result: Result[Any], _: list[Any]) -> str:
    advice = "It did not call the tool. Use another model for tools, or check its chat template."
    return "" if any(step.round for step in result.trace.steps) else advice


def _accounts(plain: Result[Any], streamed: Result[Any]) -> Iterator[Probe]:
    usage = plain.usage
    if usage.tokens and (streamed.usage.tokens or not streamed.drafts):
        yield Probe("tokens", "ok", f"{usage.input_tokens} in, {usage.output_tokens} out")
    else:
        where = " in a stream" if usage.tokens else ""
        yield Probe("tokens", "unknown", f"None are reported{where}, so budgets estimate them.")
    if usage.cost is None:
        yield Probe("price", "unknown", f"For a cost budget, set {_PRICES}.")
    else:
        yield Probe("price", "ok", f"${usage.cost:.6f} for the plain call")
