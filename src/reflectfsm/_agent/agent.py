"""`Agent`: a model, its instructions, and how its answers are judged."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import is_dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar, overload

from .._machine.run import Transition
from .._machine.values import Budget
from .._models.endpoint import Endpoint
from .._models.fallback import ModelLike, require_model
from .._runners import aio, sync
from .._runners.pacing.pace import MAX_WAIT
from .._runners.pacing.scheduler import Scheduler
from .._support.files import StrPath
from .._support.keywords import refuse_unknown, require, require_text, resolve_aliases
from .._support.threads import is_async
from .._support.types import is_number
from .._trace.outputs import ReflectionOutput
from .._trace.result import Result
from .._trace.trace import Call, Trace
from .._user.criteria import Criteria
from .._user.tool import Tool
from ..config import ReflectionConfig
from .batch import Batch, Item
from .calls import Calls, Conversation
from .engine import Engine
from .sequels import Decision, Sequel
from .spellings import Reflection, reflection_config

T = TypeVar("T")
Earlier = Result[Any] | Trace | StrPath


class Agent(Calls):
    """Answers prompts. With `reflection=` it judges each answer, and improves it.

    It keeps nothing from one call for the next, so threads, tasks and event loops may share it.
    docs/configuration.md lists the settings.
    """

    def __init__(
        self,
        name: str | None = None,
        *,
        instructions: str | None = None,
        role: str | None = None,
        goal: str | None = None,
        backstory: str | None = None,
        llm: ModelLike | None = None,
        model: ModelLike | None = None,
        base_url: str | None = None,
        api_key: str | None = None,
        llm_options: Mapping[str, Any] | None = None,
        reflection: Reflection = None,
        self_reflect: Reflection = None,
        min_reflect: int | None = None,
        max_reflect: int | None = None,
        criteria: Criteria | None = None,
        reflect_llm: ModelLike | None = None,
        reflect_prompt: str | None = None,
        tools: Sequence[Callable[..., Any]] | None = None,
        max_tool_rounds: int = 8,
        timeout: float = 120,
        max_retries: int = 2,
        trace_dir: StrPath | None = None,
        on_event: Callable[[Transition | Call], object] | None = None,
        verbose: bool = False,
        **unknown: None,
    ) -> None:
        if unknown:
            refuse_unknown("Agent", unknown, list(inspect.signature(Agent).parameters)[:-1])
        require_text(
            name=name, instructions=instructions, role=role, goal=goal, backstory=backstory
        )
        require("timeout", timeout, is_number(timeout) and 0 < timeout < 1e8, "seconds above 0")
        require("max_retries", max_retries, _whole(max_retries, 0), "a whole number from 0")
        require("max_tool_rounds", max_tool_rounds, _whole(max_tool_rounds, 1), "1 or more")
        if not isinstance(llm_options, Mapping | None):
            raise TypeError('llm_options must be a dict, such as {"temperature": 0.2}.')
        plain_hook = on_event is None or (callable(on_event) and not is_async(on_event))
        require("on_event", on_event, plain_hook, "a sync function of one record")
        llm = resolve_aliases({"llm": llm, "model": model})
        require_model(llm, "llm")
        self._given = {"instructions": instructions, "role": role, "goal": goal}
        self._given["backstory"] = backstory
        persona = [role and f"Your role: {role}", goal and f"Your goal: {goal}", backstory]
        self._engine = Engine(
            name=name or role or "Agent",
            instructions="\n".join(filter(None, [*persona, instructions])),
            llm=llm,
            endpoint=Endpoint(base_url, api_key, dict(llm_options or {})),
            reflection=reflection_config(
                reflection,
                self_reflect,
                min_reflect=min_reflect,
                max_reflect=max_reflect,
                criteria=criteria,
                reflect_llm=reflect_llm,
                reflect_prompt=reflect_prompt,
            ),
            tools=_tools(tools or []),
            max_tool_rounds=max_tool_rounds,
            timeout=timeout,
            max_retries=max_retries,
            trace_dir=None if trace_dir is None else Path(trace_dir).expanduser().absolute(),
            verbose=verbose,
            on_event=on_event,
        )

    def conversation(self) -> Conversation:
        """A multi-turn object with this agent's calls."""
        return Conversation(self._engine)

    def batch(
        self,
        items: Iterable[Item],
        *,
        concurrency: int = 8,
        budget: Budget | None = None,
        max_wait: float = MAX_WAIT,
    ) -> list[Result[Any]]:
        """One `Result` for each prompt, or dict of `invoke`'s arguments, in order, failures too."""
        self._engine.refuse_async()
        scheduler = Scheduler(concurrency, self._engine.max_retries, budget, max_wait)
        batch = Batch(self._engine, scheduler, items)
        for due in batch.rounds():
            scheduler.work_through(batch.plan, due)
        return batch.results

    async def abatch(
        self,
        items: Iterable[Item],
        *,
        concurrency: int = 8,
        budget: Budget | None = None,
        max_wait: float = MAX_WAIT,
    ) -> list[Result[Any]]:
        """`batch` on asyncio."""
        scheduler = Scheduler(concurrency, self._engine.max_retries, budget, max_wait)
        batch = Batch(self._engine, scheduler, items)
        for due in batch.rounds():
            await scheduler.awork_through(batch.plan, due)
        return batch.results

    @overload
    def resume(self, path: StrPath, *, context: Any = None, output_type: type[T]) -> Result[T]: ...
    @overload
    def resume(self, path: StrPath, *, context: Any = None) -> Result[Any]: ...
    def resume(self, path: StrPath, *, context: Any = None, output_type: Any = None) -> Result[Any]:
        """Go on from the last event in a trace's file, and append to it."""
        self._engine.refuse_async()
        job = self._engine.reopen(path, context, output_type)
        return self._result(sync.finish(job.plan()))

    @overload
    async def aresume(
        self, path: StrPath, *, context: Any = None, output_type: type[T]
    ) -> Result[T]: ...
    @overload
    async def aresume(self, path: StrPath, *, context: Any = None) -> Result[Any]: ...
    async def aresume(
        self, path: StrPath, *, context: Any = None, output_type: Any = None
    ) -> Result[Any]:
        """`resume` on asyncio."""
        job = self._engine.reopen(path, context, output_type)
        return self._result(await aio.finish(job.plan()))

    @overload
    def revise(
        self, run: Earlier, feedback: str, *, context: Any = None, output_type: type[T]
    ) -> Result[T]: ...
    @overload
    def revise(self, run: Earlier, feedback: str, *, context: Any = None) -> Result[Any]: ...
    def revise(
        self, run: Earlier, feedback: str, *, context: Any = None, output_type: Any = None
    ) -> Result[Any]:
        """Rewrite an earlier run's answer after a person's feedback, in a new run linked to it."""
        self._engine.refuse_async()
        job = Sequel(self._engine, trace_of(run), context, output_type).revision(feedback)
        return self._result(sync.finish(job.plan()))

    @overload
    async def arevise(
        self, run: Earlier, feedback: str, *, context: Any = None, output_type: type[T]
    ) -> Result[T]: ...
    @overload
    async def arevise(self, run: Earlier, feedback: str, *, context: Any = None) -> Result[Any]: ...
    async def arevise(
        self, run: Earlier, feedback: str, *, context: Any = None, output_type: Any = None
    ) -> Result[Any]:
        """`revise` on asyncio."""
        job = Sequel(self._engine, trace_of(run), context, output_type).revision(feedback)
        return self._result(await aio.finish(job.plan()))

    def review(
        self,
        run: Earlier,
        accept: bool,
        text: str | None = None,
        note: str = "",
        by: str = "",
        *,
        context: Any = None,
        output_type: Any = None,
    ) -> Result[Any]:
        """Record a person's decision, or their own `text`, as a linked run. No model is asked."""
        if text:
            self._engine.refuse_async()
        sequel = Sequel(self._engine, trace_of(run), context, output_type or _type_in(run))
        return sync.finish(sequel.review(Decision(accept, text, note, by)).plan())

    async def areview(
        self,
        run: Earlier,
        accept: bool,
        text: str | None = None,
        note: str = "",
        by: str = "",
        *,
        context: Any = None,
        output_type: Any = None,
    ) -> Result[Any]:
        """`review` on asyncio."""
        sequel = Sequel(self._engine, trace_of(run), context, output_type or _type_in(run))
        return await aio.finish(sequel.review(Decision(accept, text, note, by)).plan())

    @property
    def reflection_history(self) -> list[ReflectionOutput]:
        """The latest 100 verdicts of all calls, oldest first."""
        return list(self._engine.history.copy())

    @property
    def reflection(self) -> ReflectionConfig | None:
        """The reflection settings, however they were spelled, or `None` when it is off."""
        return self._engine.reflection

    @property
    def name(self) -> str:
        return self._engine.name

    # The rest of the settings, to read only: assigning one raises, and is not silently ignored.
    instructions = property(lambda self: self._given["instructions"])
    role = property(lambda self: self._given["role"])
    goal = property(lambda self: self._given["goal"])
    backstory = property(lambda self: self._given["backstory"])
    llm = property(lambda self: self._engine.llm)
    verbose = property(lambda self: self._engine.verbose)
    self_reflect = property(lambda self: self.reflection is not None)
    min_reflect = property(lambda self: self.reflection and self.reflection.min_iterations)
    max_reflect = property(lambda self: self.reflection and self.reflection.max_iterations)

    def __repr__(self) -> str:
        model = self._engine.models().drafter[0].name
        return f"Agent({self.name!r}, llm={model!r}, reflection={self.reflection is not None})"


def trace_of(run: Earlier) -> Trace:
    if isinstance(run, Result | Trace):
        return run if isinstance(run, Trace) else run.trace
    require("run", run, isinstance(run, str | PathLike), "a Result, a Trace or a trace's path")
    return Trace.load(run)


def _type_in(run: Earlier) -> Any:
    output = run.output if isinstance(run, Result) else None
    return type(output) if hasattr(output, "model_dump") or is_dataclass(output) else None


def _whole(number: object, least: int) -> bool:
    return type(number) is int and number >= least


def _tools(functions: Sequence[Callable[..., Any]]) -> dict[str, Tool]:
    require("tools", functions, isinstance(functions, list | tuple), "a list of functions")
    tools: dict[str, Tool] = {}
    for tool in map(Tool, functions):
        if tools.setdefault(tool.name, tool) is not tool:
            raise ValueError(f"Two tools are called {tool.name}. Rename one.")
    return tools


def engine_of(agent: Agent) -> Engine:
    """For the ways in that sit above `Agent`: the command line, file batches and Temporal."""
    return agent._engine


def altered(agent: Agent, **changes: Any) -> Agent:
    """A copy of the agent, with other values for some of its `Engine`'s settings."""
    other = copy(agent)
    other._engine = replace(agent._engine, **changes)
    return other
