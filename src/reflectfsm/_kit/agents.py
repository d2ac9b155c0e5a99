"""Reading an agent's settings, and making a copy of an agent with other settings."""

from collections import deque
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from .. import _agreement
from .._agent.agent import Agent, engine_of
from .._agreement import Agreement, keys_of, ways_of
from .._machine.spec import AgreementSpec
from .._machine.values import Budget
from .._models.base import Adapter
from .._models.endpoint import Endpoint
from .._models.fallback import ModelLike, members
from .._models.resolve import Models, model_name
from .._support.types import Json
from .._user.cells import Terms
from .._user.criteria import combine_criteria
from .._user.output_type import OutputType
from .._user.parameters import Parameters, names_context, source_of
from .._user.tool import Tool, functions_of
from ..config import ReflectionConfig

if TYPE_CHECKING:
    from .._agent.doctor import Probe


class SettingChanges(TypedDict, total=False):
    """The settings that `with_settings` can replace."""

    instructions: str
    llm: ModelLike | None
    endpoint: Endpoint
    reflection: ReflectionConfig | None
    tools: dict[str, Tool]
    timeout: float
    max_retries: int
    trace_dir: Path | None
    budget: Budget | None
    """Its limits replace those of the config. It also applies when reflection is off."""
    output_type: Any
    """The type for calls that name none."""


def with_settings(agent: Agent, **changes: Unpack[SettingChanges]) -> Agent:
    """Return a copy of the agent with some settings replaced. The agent itself is unchanged."""
    other = copy(agent)
    other._engine = replace(engine_of(agent), **changes)
    return other


def without_records(agent: Agent) -> Agent:
    """Return a copy whose runs stay out of the agent's `trace_dir` and `reflection_history`."""
    other = copy(agent)
    other._engine = replace(engine_of(agent), trace_dir=None, history=deque(maxlen=0))
    return other


def refuse_pauses(agent: Agent, caller: str) -> None:
    """Raise `ValueError` if a tool can pause the agent's runs. `caller` begins the message."""
    engine_of(agent).refuse_pauses(caller)


def fingerprint(agent: Agent) -> Json:
    """Return the settings that decide an agent's answers, as JSON data.

    Batches and evals store it, to tell whether stored answers came from the same agent.
    """
    return engine_of(agent).fingerprint()


class AgentSettings:
    """A read-only description of an agent. It is cheap to make: write `AgentSettings(agent)`.

    It adds to what `Agent` shows itself, which is `name`, `llm` and `reflection`.
    """

    def __init__(self, agent: Agent) -> None:
        self._engine = engine_of(agent)

    @property
    def instructions(self) -> str:
        """The whole system prompt, including the role, the goal and the backstory."""
        return self._engine.instructions

    @property
    def endpoint(self) -> Endpoint:
        """The base URL, the API key and the model options."""
        return self._engine.endpoint

    @property
    def max_retries(self) -> int:
        """How often a failed model call is tried again."""
        return self._engine.max_retries

    @property
    def trace_dir(self) -> Path | None:
        """The folder that traces are written to, if there is one."""
        return self._engine.trace_dir

    @property
    def output_type(self) -> OutputType | None:
        """The output type for calls that name none, if there is one."""
        given = self._engine.output_type
        return None if given is None else OutputType(given)

    @property
    def has_tools(self) -> bool:
        """Whether the agent has tools of its own."""
        return bool(self._engine.tools)

    @property
    def models(self) -> Models:
        """The adapters of the models, by their part in a run."""
        return self._engine.models()

    @property
    def agreement(self) -> Agreement | None:
        """The critic, if it is an `Agreement`."""
        return self._engine.agreement

    @property
    def agreement_spec(self) -> AgreementSpec | None:
        """The `Agreement` in the form in which a `Spec` stores it."""
        return _agreement.spec_of(self.agreement) if self.agreement else None

    @property
    def key_functions(self) -> list[Parameters]:
        """The key function of each way of the `Agreement` that has one."""
        return [key for key in keys_of(self.agreement) if key]

    @property
    def rule_templates(self) -> list[str]:
        """The criteria and the terms of checks, in which a row of a file fills in `{column}`."""
        config = self._engine.config
        criteria = combine_criteria(config.prompt)
        templates = [criteria] if isinstance(criteria, str) else list(criteria.values())
        for check in config.checks:
            if isinstance(check.fn, Terms):
                templates += check.fn.texts
        return templates

    @property
    def checks_claims(self) -> bool:
        """Whether a check reports unsupported claims."""
        return any(check.unsupported for check in self._engine.config.checks)

    @property
    def takes_context(self) -> bool:
        """Whether one of the user's functions may read any part of a call's `context`."""
        config = self._engine.config
        wrappers: list[Any] = [*config.checks, *config.fixes]
        functions = [wrapper.fn for wrapper in wrappers]
        functions += [fn for tool in self._engine.tools.values() for fn in functions_of(tool)]
        functions += [config.critic, *(way.key for way in ways_of(self.agreement))]
        functions += self._given_models()
        return any(names_context(fn) and not isinstance(fn, Terms) for fn in functions)

    @property
    def needs_asyncio(self) -> bool:
        """Whether a function or a model is async, so that runs need an event loop."""
        return bool(self._engine.async_parts())

    @property
    def tool_and_model_sources(self) -> list[Any]:
        """The source code of each tool and of each model that is a function.

        Stored runs do not call these again, so only their source shows that they have changed.
        """
        functions: list[Callable[..., Any]] = [tool.fn for tool in self._engine.tools.values()]
        return [source_of(function) for function in functions + self._given_models()]

    @property
    def own_model_sources(self) -> list[str]:
        """The source code of each model that is the user's own function or object."""
        return [
            source_of(model)
            for model in self._given_models()
            if not isinstance(model, str)
            and not getattr(model, "__module__", "").startswith("reflectfsm.")
        ]

    @property
    def custom_model_names(self) -> set[str | None]:
        """The name, as in `Step.model`, of each model that is the user's own function or object."""
        models = self._given_models()
        return {model_name(model) for model in models if not isinstance(model, str | Adapter)}

    @property
    def first_writer(self) -> object:
        """A value that is equal for two agents if the same model writes their first drafts."""
        ways = ways_of(self.agreement)
        llm = self._engine.llm
        if ways and ways[0].llm is not None:
            llm = ways[0].llm
        return members(llm), self.endpoint

    @property
    def providers(self) -> object:
        """A value that is equal for two agents if the same outage would affect both."""
        config = self._engine.reflection
        others = (config.llm, config.improve_llm) if config else (None, None)
        of_checks = [
            check.llm for check in self._engine.config.checks if check.llm not in (None, True)
        ]
        return members(self._engine.llm), others, of_checks, self.endpoint, self.max_retries

    def _given_models(self) -> list[Any]:
        """Return each model as the user gave it: a name, an object or a function."""
        of_checks = [check.llm for check in self._engine.config.checks if check.llm is not True]
        llms = (self._engine.llm, *self._engine.other_llms(), *of_checks)
        return [member for llm in llms for member in members(llm)]


async def diagnose_model(agent: Agent, model: Adapter) -> "tuple[list[Probe], list[str]]":
    """Try one of the agent's models with a few small calls.

    Returns:
        The result of each probe, and how requests had to be adapted. Neither contains an API key.
    """
    from .._agent.doctor import diagnose  # imports pydantic

    return await diagnose(engine_of(agent), model)
