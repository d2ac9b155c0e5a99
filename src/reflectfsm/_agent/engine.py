"""An agent's settings, and how they and a call's options become a run."""

import os
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from .._machine.run import Transition
from .._machine.spec import Spec, require_critic_for
from .._machine.values import Budget
from .._models.endpoint import Endpoint
from .._models.fallback import ModelLike, members
from .._models.resolve import Models, NoModel, model_name, resolve
from .._runners.job import Job
from .._runners.pacing.retries import Retries
from .._runners.perform import Performer
from .._runners.recorder import Recorder
from .._support.errors import Misuse, TraceError
from .._support.files import StrPath
from .._support.plain import plain
from .._support.threads import is_async
from .._support.types import Json, evolve
from .._trace.identity import differences, identity
from .._trace.outputs import ReflectionOutput, now
from .._trace.trace import Call, Trace
from .._user.cells import Terms, fill_placeholders, rule_for
from .._user.check import needs_output, spec_of
from .._user.criteria import combine_criteria
from .._user.output_type import OutputType
from .._user.parameters import Parameters, name_of, names_context
from .._user.sources import named_sources
from .._user.tool import Tool
from ..config import ReflectionConfig
from . import agreement
from .agreement import Agreement, keys_of, ways_of
from .options import ClientTools, Prompt, checked, messages_of

_HISTORY = 100


@dataclass(frozen=True, kw_only=True, repr=False)
class Engine:
    name: str
    instructions: str
    llm: ModelLike | None
    endpoint: Endpoint
    reflection: ReflectionConfig | None
    tools: Mapping[str, Tool]
    max_tool_rounds: int
    timeout: float
    max_retries: int
    trace_dir: Path | None
    verbose: bool
    on_event: Callable[[Transition | Call], object] | None
    budget: Budget | None = None
    """Over the config's, also with reflection off."""
    output_type: Any = None
    """For calls that name none."""
    history: deque[ReflectionOutput] = field(default_factory=lambda: deque(maxlen=_HISTORY))

    def __post_init__(self) -> None:
        self.models()

    def __getstate__(self) -> dict[str, Any]:
        """Adapters may hold a loaded runtime, and are made again on first use."""
        return {name: value for name, value in vars(self).items() if name != "_models"}

    @cached_property
    def _config(self) -> ReflectionConfig:
        return self.reflection or ReflectionConfig()

    @property
    def agreement(self) -> Agreement | None:
        return critic if isinstance(critic := self._config.critic, Agreement) else None

    @cached_property
    def _keys(self) -> tuple[Parameters | None, ...]:
        return keys_of(self.agreement)

    @cached_property
    def _judge(self) -> Parameters | None:
        critic, takes = self._config.critic, (("task", "draft"), ("context",))
        return Parameters(critic, "The critic", *takes) if callable(critic) else None

    @cached_property
    def _otherwise(self) -> Parameters | None:
        otherwise, takes = self._config.otherwise, (("result",), ("context",))
        return Parameters(otherwise, "otherwise", *takes) if callable(otherwise) else None

    def models(self) -> Models:
        """While nothing names a model, each call looks again."""
        if isinstance(self._models.drafter[0], NoModel):
            vars(self).pop("_models", None)
        return self._models

    @cached_property
    def _models(self) -> Models:
        found = resolve(self.llm, self._other_llms(), self.endpoint)
        self._require_fit(found, {})
        for writer in found.writers:
            if self.tools and not writer.calls_tools:
                raise ValueError(
                    f"The model {writer.name!r} cannot call tools. "
                    "Use a provider's model or a Model object, or remove tools=."
                )
        return found

    def _require_fit(self, models: Models, llm_options: Json) -> None:
        for writer in (w for w in models.writers if llm_options and not w.takes_options):
            raise Misuse(
                f"The model {writer.name!r} is a function, and takes no options. "
                f"Leave out {', '.join(llm_options)}."
            )
        if self.agreement:
            config = self._config
            own = max(config.escalate_after, self.agreement.lead)
            strong = 0 if config.improve_llm is None else config.max_iterations - own
            agreement.require_variety(self.agreement, models, strong, llm_options)

    def _other_llms(self) -> list[ModelLike | None]:
        return [
            self._config.llm,
            self._config.improve_llm,
            *(w.llm for w in ways_of(self.agreement)),
        ]

    def begin(
        self,
        prompt: Prompt,
        options: Mapping[str, Any],
        run_id: str = "",
        *,
        made_from: str | None = None,
        tool_results: tuple[str, ...] = (),
        client_tools: ClientTools | None = None,
    ) -> Job:
        """Return a job for a new run.

        Args:
            prompt: A text, or a list of messages.
            options: The options of the call.
            run_id: The id of the run. By default it is random.
            made_from: The user's own text that a given draft was made from.
            tool_results: What tools returned in earlier turns of a conversation.
            client_tools: Tools whose calls are returned to the caller, and not executed.
        """
        options = checked(options)
        performer = self.performer(options.get("context"), options["output_type"])
        spec = self.spec(prompt, options, performer, run_id or os.urandom(16).hex())
        spec = evolve(spec, made_from=made_from, tool_results=tool_results)
        if client_tools:
            spec = evolve(
                spec,
                tools=client_tools.schemas,
                hands_over_calls=True,
                llm_options=client_tools.llm_options,
            )
        return self.new_job(spec, performer, options["metadata"])

    def new_job(
        self, spec: Spec, performer: Performer, metadata: Json, parent: str | None = None
    ) -> Job:
        recorder = Recorder.begin(spec, self.name, now(), metadata, parent)
        path = self.trace_dir and self.trace_dir / f"{spec.run_id}.jsonl"
        return self.job(recorder, performer, path)

    def job(self, recorder: Recorder, performer: Performer, path: Path | None) -> Job:
        return Job(recorder, performer, path, self.verbose, self.on_event, self.history)

    def reopen(self, path: StrPath, context: Any, output_type: Any) -> Job:
        trace, performer = Trace.load(path), self.performer(context, output_type)
        self.require_match(trace.spec, performer)
        if trace.outcome is None or trace.was_cut_short:
            ours = self._settings(performer)  # today's functions judge it, and may replace it
            pairs = zip(trace.spec.checks, ours["checks"], strict=True)
            checks = tuple(
                evolve(new, name=old.name, rule=old.rule, digest=old.digest) for old, new in pairs
            )
            replacing = {name: ours[name] for name in ("has_otherwise", "otherwise")}
            spec = evolve(trace.spec, checks=checks, **replacing)
            trace = evolve(trace, spec=spec)
        return self.job(Recorder.reopen(trace), performer, Path(path))

    def require_match(self, spec: Spec, performer: Performer) -> None:
        """Refuse to go on with a run whose limits, checks or schema are not this agent's."""
        ours, theirs = identity(plain(self._settings(performer))), identity(plain(spec))
        if differing := differences(theirs, ours):
            name = differing[0]
            raise TraceError(
                f"This agent cannot go on with that run, because they differ in {name}: "
                f"{ours[name]!r:.120} here, {theirs[name]!r:.120} there. "
                "Use the agent and the output_type that began it."
            )

    def signature(self) -> Json:
        """A run's identity, and the user's own words and models: all rows of a batch share them."""
        models = [model_name(self.llm), model_name(self._config.llm)]
        models += filter(None, [model_name(self._config.improve_llm)])
        rest = {
            "instructions": self.instructions,
            "improve_prompt": self._config.improve_prompt or "",
            "criteria": self._config.prompt,
            "budget": _merged(self._config.budget, self.budget),
            "models": models,
            "llm_options": self.endpoint.sampling(),
        }
        if ways := ways_of(self.agreement):
            rest["ways"] = [(way.prompt, model_name(way.llm)) for way in ways]
        return identity(plain(self._settings(self.performer(None, None)))) | dict(plain(rest))

    def performer(self, context: Any, output_type: Any) -> Performer:
        output_type = self.output_type if output_type is None else output_type
        typed = None if output_type is None else OutputType(output_type, context)
        return Performer(
            models=self.models(),
            judge=self._judge,
            otherwise=self._otherwise,
            keys=self._keys,
            fixes=(*self._config.fixes, *(typed.fixes if typed else ())),
            checks=typed.before(self._config.checks) if typed else self._config.checks,
            tools=self.tools,
            output_type=typed,
            context=context,
            timeout=self.timeout,
            retries=Retries(self.max_retries),
        )

    def _settings(self, performer: Performer) -> dict[str, Any]:
        config = self._config
        critic = "function" if self._judge else "model" if config.critic else "none"
        return {
            "instructions": self.instructions,
            "reflect": self.reflection is not None,
            "min_iterations": config.min_iterations,
            "max_iterations": config.max_iterations,
            "fixes": tuple(fix.name for fix in performer.fixes),
            "checks": tuple(
                evolve(spec_of(c), rule=rule_for(c, performer.context)) for c in performer.checks
            ),
            "critic": "agreement" if self.agreement else critic,
            "agreement": self.agreement and agreement.spec_of(self.agreement),
            "threshold": config.threshold,
            "rewrite": config.rewrite,
            "improve_prompt": config.improve_prompt or "",
            "output_schema": performer.output_type and performer.output_type.schema,
            "tools": tuple(tool.schema for tool in self.tools.values()),
            "max_tool_rounds": self.max_tool_rounds,
            "escalate_after": None if config.improve_llm is None else config.escalate_after,
            "has_otherwise": config.otherwise is not None,
            "otherwise": config.otherwise if isinstance(config.otherwise, str) else None,
        }

    def spec(
        self, prompt: Prompt, options: Mapping[str, Any], performer: Performer, run_id: str
    ) -> Spec:
        for check in () if performer.output_type else filter(needs_output, performer.checks):
            raise Misuse(f"The check {check.name} takes output. Pass output_type= to the call.")
        if self.agreement:
            typed = performer.output_type
            agreement.require_readable(self.agreement, typed.schema if typed else None)
        if llm_options := options.get("llm_options"):
            self._require_fit(performer.models, llm_options)
        own, row = combine_criteria(self._config.prompt), performer.context
        own = (
            fill_placeholders(own, row)
            if isinstance(own, str)
            else {n: fill_placeholders(t, row).strip() or t for n, t in own.items()}
        )
        criteria = combine_criteria(own, options.get("criteria"))
        if self.reflection and isinstance(criteria, dict):
            require_critic_for(
                criteria, has_critic=bool(self._judge or self._config.critic is True)
            )
        sources = named_sources(options.get("sources"))
        return Spec(
            run_id=run_id,
            prompt=messages_of(prompt, options.get("draft"), *sources.values()),
            sources=sources,
            llm_options=llm_options or {},
            criteria=criteria if isinstance(criteria, str) else "",
            named_criteria={} if isinstance(criteria, str) else criteria,
            draft=options.get("draft"),
            feedback=() if options.get("feedback") is None else (options["feedback"],),
            budget=_merged(self._config.budget, self.budget, options.get("budget")) or Budget(),
            **self._settings(performer),
        )

    def rules(self) -> list[str]:
        """The texts in which a row of a file fills `{column}`."""
        criteria, checks = combine_criteria(self._config.prompt), self._config.checks
        terms = (text for c in checks if isinstance(c.fn, Terms) for text in c.fn.texts)
        return [*([criteria] if isinstance(criteria, str) else criteria.values()), *terms]

    def checks_claims(self) -> bool:
        return any(check.unsupported for check in self._config.checks)

    def functions(self) -> list[Any]:
        """Each setting that may be the user's own code."""
        config = self._config
        parts: list[Any] = [*config.checks, *config.fixes, *self.tools.values()]
        functions = [part.fn for part in parts]
        functions += [config.critic, *(way.key for way in ways_of(self.agreement))]
        return functions + self.model_members()

    def model_members(self) -> list[Any]:
        """Each model as the user gave it: a name, an object or a function."""
        return [member for llm in (self.llm, *self._other_llms()) for member in members(llm)]

    def takes_context(self) -> bool:
        """Some function of the user's may look at any part of a call's `context`."""
        return any(names_context(fn) and not isinstance(fn, Terms) for fn in self.functions())

    def async_parts(self) -> list[str]:
        """The names of the functions and models that only the asyncio runner can call."""
        functions: list[Any] = [tool.fn for tool in self.tools.values()]
        functions += [self._config.critic, self._config.otherwise]
        functions += [way.key for way in ways_of(self.agreement)]
        names = [fix.name for fix in self._config.fixes if is_async(fix.fn)]
        names += [check.name for check in self._config.checks if is_async(check.fn)]
        names += [name_of(function) for function in functions if is_async(function)]
        return names + [model.name for model in self.models().all if model.async_only]

    def refuse_async(self) -> None:
        """For the sync calls, before any model call."""
        if names := self.async_parts():
            raise TypeError(
                f"{names[0]} is async, and a sync call cannot run it. "
                "Use the async call: ainvoke, achat, astream, abatch or aresume."
            )


def _merged(*budgets: Budget | None) -> Budget | None:
    """Each limit from the last budget that sets it."""
    limits = {k: v for budget in budgets if budget for k, v in vars(budget).items() if v}
    return Budget(**limits) if limits else None
