"""`Agent`: a model, its instructions, and how its answers are judged."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from .._machine.values import Budget
from .._models.endpoint import Endpoint
from .._models.fallback import ModelLike, require_model
from .._runners.pacing.pace import MAX_WAIT
from .._runners.pacing.scheduler import Scheduler
from .._support.files import StrPath
from .._support.keywords import refuse_unknown, require, require_text, resolve_aliases
from .._support.threads import is_async
from .._support.types import is_number
from .._trace.outputs import ReflectionOutput
from .._trace.result import Result
from .._trace.trace import Call
from .._user.criteria import Criteria
from .._user.tool import Tool
from ..config import ReflectionConfig
from ..machine import Transition
from .batch import Batch, Item
from .conversation import Conversation
from .engine import Engine
from .reviews import Reviews
from .spellings import Reflection, reflection_config


class Agent(Reviews):
    """Answers prompts. With `reflection=`, it judges each answer and improves it.

    It keeps nothing from one call for the next, so threads, tasks and event loops may share it.
    See docs/configuration.md.

    Args:
        name: The name in outputs, traces and spans. By default it is the role, or "Agent".
        instructions: The system prompt.
        role: The agent's role, which is put before the instructions.
        goal: The agent's goal, which is put before the instructions.
        backstory: Background, which is put before the instructions.
        llm: The model: a name such as "openai/gpt-4o-mini", a function, a `Model` object or a
            `Fallback`. By default the environment chooses it. See docs/models.md.
        model: Another name for `llm`.
        base_url: The address of the model's server.
        api_key: The key for that server. By default it is read from the environment.
        llm_options: Options for the model's requests, such as `{"temperature": 0.2}`.
        reflection: Whether and how answers are judged: `True`, a `ReflectionConfig`, a dict of
            its fields, "minimal" (1 pass), "standard" (1 to 3) or "thorough" (2 to 5). It is
            off by default.
        self_reflect: Another name for `reflection`.
        min_reflect: Sets the config's `min_iterations`, the least number of passes.
        max_reflect: Sets the config's `max_iterations`, the largest number of passes.
        criteria: Sets the config's criteria: a text, or a list or a dict of named criteria.
        reflect_llm: Sets the config's `llm`, the critic's model.
        reflect_prompt: Another name for `criteria`.
        tools: Functions that the model may call while it writes a draft. Wrap one in `Tool` to
            mark it as read-only, or to have its calls checked or approved before they run.
        max_tool_rounds: How many rounds of tool calls one draft may take.
        timeout: The seconds that one attempt at a model call may take.
        max_retries: How often a model call is tried again after a temporary failure.
        trace_dir: A folder in which each run's trace is written as it happens.
        on_event: A sync function that is called with each `Transition` and each `Call`.
        verbose: Whether to print the progress of each run.

    Raises:
        TypeError, ValueError: A setting is unknown or wrong, or would have no effect.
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
        require("max_retries", max_retries, _is_int_from(max_retries, 0), "a whole number from 0")
        require("max_tool_rounds", max_tool_rounds, _is_int_from(max_tool_rounds, 1), "1 or more")
        if not isinstance(llm_options, Mapping | None):
            raise TypeError('llm_options must be a dict, such as {"temperature": 0.2}.')
        is_sync_hook = on_event is None or (callable(on_event) and not is_async(on_event))
        require("on_event", on_event, is_sync_hook, "a sync function of one record")
        llm = resolve_aliases({"llm": llm, "model": model})
        require_model(llm, "llm")
        self._instructions = instructions
        self._role = role
        self._goal = goal
        self._backstory = backstory
        self._engine = Engine(
            name=name or role or "Agent",
            instructions=self._system_prompt(),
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
            tools=_tools_by_name(tools or []),
            max_tool_rounds=max_tool_rounds,
            timeout=timeout,
            max_retries=max_retries,
            trace_dir=None if trace_dir is None else Path(trace_dir).expanduser().absolute(),
            verbose=verbose,
            on_event=on_event,
        )

    def _system_prompt(self) -> str:
        lines = []
        if self._role:
            lines.append(f"Your role: {self._role}")
        if self._goal:
            lines.append(f"Your goal: {self._goal}")
        lines += [text for text in (self._backstory, self._instructions) if text]
        return "\n".join(lines)

    def conversation(self) -> Conversation:
        """Return a new `Conversation`, which has this agent's calls and remembers its turns."""
        return Conversation(self._engine)

    def batch(
        self,
        items: Iterable[Item],
        *,
        concurrency: int = 8,
        budget: Budget | None = None,
        max_wait: float = MAX_WAIT,
    ) -> list[Result[Any]]:
        """Answer many prompts at once.

        Args:
            items: Prompts, or dicts of the arguments of `invoke` with the prompt under "prompt".
            concurrency: How many runs are under way at a time, up to 1,000.
            budget: The total for all runs. Once it is spent, no further run starts.
            max_wait: How many seconds to wait for the end of an outage or a rate limit.

        Returns:
            One result for each item, in order. A failure is a result too, and is not raised.
        """
        self._engine.refuse_async()
        scheduler = Scheduler(concurrency, self._engine.max_retries, budget, max_wait)
        batch = Batch(self._engine, scheduler, items)
        scheduler.work_through(batch.answer, batch.indexes)
        return batch.results

    async def abatch(
        self,
        items: Iterable[Item],
        *,
        concurrency: int = 8,
        budget: Budget | None = None,
        max_wait: float = MAX_WAIT,
    ) -> list[Result[Any]]:
        """Answer many prompts on asyncio, as `batch` does.

        Args:
            items: Prompts, or dicts of the arguments of `invoke` with the prompt under "prompt".
            concurrency: How many runs are under way at a time, up to 1,000.
            budget: The total for all runs. Once it is spent, no further run starts.
            max_wait: How many seconds to wait for the end of an outage or a rate limit.
        """
        scheduler = Scheduler(concurrency, self._engine.max_retries, budget, max_wait)
        batch = Batch(self._engine, scheduler, items)
        await scheduler.awork_through(batch.answer, batch.indexes)
        return batch.results

    # The settings are properties, so that assigning to one raises and is not silently ignored.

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
        """The name in outputs, traces and spans."""
        return self._engine.name

    @property
    def instructions(self) -> str | None:
        """The instructions as they were given, without the role, the goal and the backstory."""
        return self._instructions

    @property
    def role(self) -> str | None:
        """The role, if one was given."""
        return self._role

    @property
    def goal(self) -> str | None:
        """The goal, if one was given."""
        return self._goal

    @property
    def backstory(self) -> str | None:
        """The backstory, if one was given."""
        return self._backstory

    @property
    def llm(self) -> ModelLike | None:
        """The model as it was given, or `None` if the environment chooses it."""
        return self._engine.llm

    @property
    def verbose(self) -> bool:
        """Whether the progress of each run is printed."""
        return self._engine.verbose

    @property
    def self_reflect(self) -> bool:
        """Whether reflection is on."""
        return self.reflection is not None

    @property
    def min_reflect(self) -> int | None:
        """The least number of passes, or `None` when reflection is off."""
        return self.reflection.min_iterations if self.reflection else None

    @property
    def max_reflect(self) -> int | None:
        """The largest number of passes, or `None` when reflection is off."""
        return self.reflection.max_iterations if self.reflection else None

    def __repr__(self) -> str:
        model = self._engine.models().drafter[0].name
        return f"Agent({self.name!r}, llm={model!r}, reflection={self.reflection is not None})"


def _is_int_from(number: object, least: int) -> bool:
    return type(number) is int and number >= least


def _tools_by_name(functions: Sequence[Callable[..., Any]]) -> dict[str, Tool]:
    require("tools", functions, isinstance(functions, list | tuple), "a list of functions")
    tools: dict[str, Tool] = {}
    for function in functions:
        tool = function if isinstance(function, Tool) else Tool(function)
        if tool.name in tools:
            raise ValueError(f"Two tools are called {tool.name}. Rename one.")
        tools[tool.name] = tool
    return tools


def engine_of(agent: Agent) -> Engine:
    """Return an agent's engine, for `Task`, the kit and `testing`."""
    return agent._engine
