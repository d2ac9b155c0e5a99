"""`Engine`: an agent's settings, and how they and a call's options become a job.

A job has two halves. Its `Spec` is plain data, from which the machine decides everything. Its
`Performer` holds the models and the user's functions, which answer the machine's effects.
"""

import os
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from .. import _agreement
from .._agreement import Agreement, keys_of, ways_of
from .._machine.spec import PLAIN_TOOL, require_critic_for
from .._machine.values import Budget
from .._models.endpoint import Endpoint
from .._models.fallback import ModelLike
from .._models.resolve import Models, NoModel, model_name, resolve
from .._runners.job import Job
from .._runners.pacing.retries import Retries
from .._runners.perform import Performer
from .._runners.recorder import Recorder
from .._strategies.tallies import drafts_before_escalation
from .._support.errors import Misuse
from .._support.plain import plain
from .._support.threads import is_async
from .._support.types import Json, evolve
from .._trace.identity import identity
from .._trace.outputs import ReflectionOutput, now
from .._trace.trace import Call, Trace
from .._user.cells import fill_placeholders, rule_for
from .._user.check import needs_output, spec_of
from .._user.criteria import Criteria, combine_criteria
from .._user.output_type import OutputType
from .._user.parameters import Parameters, name_of, names_context
from .._user.sources import named_sources
from .._user.tool import Tool, functions_of, rules_of
from ..config import ReflectionConfig, critic_function, otherwise_function
from ..machine import Spec, ToolRules, Transition
from .options import ClientTools, Prompt, messages_of, validate_options
from .pauses import refuse_if_paused

_MAX_HISTORY = 100


@dataclass(frozen=True, kw_only=True, repr=False)
class Engine:
    """The validated settings of an agent. `Agent` documents those that it takes."""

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
    """Its limits replace those of the config. It also applies when reflection is off."""
    output_type: Any = None
    """The type for calls that name none."""
    history: deque[ReflectionOutput] = field(default_factory=lambda: deque(maxlen=_MAX_HISTORY))
    """The latest verdicts of all runs."""

    def __post_init__(self) -> None:
        self.models()  # so that a wrong model is refused when the agent is made
        acting = [name for name, tool in self.tools.items() if not tool.read_only]
        if self.agreement and acting:
            raise Misuse(
                f"Agreement writes several independent drafts, and each could call {acting[0]}. "
                f"If that has no side effects, write Tool({acting[0]}, read_only=True). "
                "Otherwise use a critic or checks in place of the vote."
            )

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the adapters, which may hold a loaded model and can be made again."""
        return {name: value for name, value in vars(self).items() if name != "_models"}

    @cached_property
    def config(self) -> ReflectionConfig:
        """The reflection settings, or the defaults when reflection is off."""
        return self.reflection or ReflectionConfig()

    @property
    def agreement(self) -> Agreement | None:
        """The critic, if it is an `Agreement`."""
        critic = self.config.critic
        return critic if isinstance(critic, Agreement) else None

    @cached_property
    def tool_rules(self) -> dict[str, ToolRules]:
        """The rules of each tool that is not a plain function."""
        rules = {name: rules_of(tool) for name, tool in self.tools.items()}
        return {name: one for name, one in rules.items() if one != PLAIN_TOOL}

    @cached_property
    def _calls_take_context(self) -> bool:
        """Whether a tool, or anything that examines its calls, reads the `context`."""
        functions = [fn for tool in self.tools.values() for fn in functions_of(tool)]
        if self.tools:
            functions += [check.fn for check in self.config.checks if spec_of(check).guards_calls]
        return any(map(names_context, functions))

    def refuse_pauses(self, caller: str) -> None:
        """Raise if a run could pause. `caller` names what has nobody to ask for a decision."""
        for name, rules in self.tool_rules.items():
            if rules.approval != "never":
                raise Misuse(
                    f"{caller} cannot wait for a person, and the tool {name} has needs_approval. "
                    "Use an agent without it here, or call invoke and resume for each prompt."
                )

    # Models

    def models(self) -> Models:
        """Return the adapters. While no model is set, each call looks at the environment again."""
        if isinstance(self._models.drafter[0], NoModel):
            vars(self).pop("_models", None)
        return self._models

    @cached_property
    def _models(self) -> Models:
        of_checks = [check.llm for check in self.config.checks]
        models = resolve(self.llm, self.other_llms(), self.endpoint, of_checks)
        self._validate_sampling(models, {})
        for writer in models.writers:
            if self.tools and not writer.calls_tools:
                raise ValueError(
                    f"The model {writer.name!r} cannot call tools. "
                    "Use a provider's model or a Model object, or remove tools=."
                )
        return models

    def other_llms(self) -> list[ModelLike | None]:
        """Return the critic's model, `improve_llm` and each way's model, as the user gave them."""
        ways = ways_of(self.agreement)
        return [self.config.llm, self.config.improve_llm, *(way.llm for way in ways)]

    def _validate_sampling(self, models: Models, llm_options: Json) -> None:
        """Refuse sampling options that a model would ignore, or that would make a vote useless."""
        for writer in models.writers:
            if llm_options and not writer.takes_options:
                raise Misuse(
                    f"The model {writer.name!r} is a function, and takes no options. "
                    f"Leave out {', '.join(llm_options)}."
                )
        if self.agreement:
            config = self.config
            escalated_drafts = 0
            if config.improve_llm is not None:
                own_drafts = drafts_before_escalation(config.escalate_after, self.agreement.lead)
                escalated_drafts = config.max_iterations - own_drafts
            _agreement.require_variety(self.agreement, models, escalated_drafts, llm_options)

    # Jobs

    def begin(
        self,
        prompt: Prompt,
        options: Mapping[str, Any],
        run_id: str = "",
        *,
        made_from: str | None = None,
        client_tools: ClientTools | None = None,
        by_sentence: bool = False,
    ) -> Job:
        """Return a job for a new run.

        Args:
            prompt: A text, or a list of messages.
            options: The options of the call.
            run_id: The id of the run. By default it is random.
            made_from: If a model wrote the option `draft`, the user's text that it was made from.
            client_tools: Tools whose calls are returned to the caller, and not executed.
            by_sentence: Whether each sentence is shown as soon as the checks have passed it.
        """
        options = validate_options(options)
        performer = self.performer(options.get("context"), options["output_type"])
        spec = self.spec(prompt, options, performer, run_id or os.urandom(16).hex())
        refuse_if_paused(spec.prompt, self.path_of)
        spec = evolve(spec, made_from=made_from)
        if by_sentence and (spec.reflect or spec.checks):  # otherwise there is nothing to wait for
            spec = replace(spec, by_sentence=True)  # which validates the settings
        if client_tools:
            spec = evolve(
                spec,
                tools=client_tools.schemas,
                hands_over_calls=True,
                llm_options=client_tools.llm_options,
            )
        return self.new_job(spec, performer, options["metadata"])

    def new_job(
        self, spec: Spec, performer: Performer, metadata: Json, earlier: Trace | None = None
    ) -> Job:
        """Return a job that starts a run. `earlier` is the run that it follows up."""
        recorder = Recorder.begin(spec, self.name, now(), metadata, earlier)
        return self.job(recorder, performer, self.path_of(spec.run_id))

    def path_of(self, run_id: str) -> Path | None:
        """Return the file in which this agent keeps a run's trace, if it keeps traces."""
        return self.trace_dir / f"{run_id}.jsonl" if self.trace_dir else None

    def job(self, recorder: Recorder, performer: Performer, path: Path | None) -> Job:
        """Return a job that continues the recorder's run, and writes its trace to `path`."""
        return Job(recorder, performer, path, self.verbose, self.on_event, self.history)

    # Performers

    def performer(self, context: Any, output_type: Any) -> Performer:
        """Return the models and functions for one run. An output type adds fixes and checks."""
        if output_type is None:
            output_type = self.output_type
        typed = None
        models = self.models()
        fixes = self.config.fixes
        checks = self.config.checks
        if output_type is not None:
            typed = OutputType(output_type, context)
            fixes = (*fixes, *typed.fixes)
            checks = typed.before(checks)
            models = models._replace(checks=((), *models.checks))
        return Performer(
            models=models,
            judge=self._critic_function,
            otherwise=self._otherwise_function,
            keys=self._key_functions,
            fixes=fixes,
            checks=checks,
            tools=self.tools,
            output_type=typed,
            context=context,
            timeout=self.timeout,
            retries=Retries(self.max_retries),
        )

    @cached_property
    def _critic_function(self) -> Parameters | None:
        return critic_function(self.config)

    @cached_property
    def _otherwise_function(self) -> Parameters | None:
        return otherwise_function(self.config)

    @cached_property
    def _key_functions(self) -> tuple[Parameters | None, ...]:
        return keys_of(self.agreement)

    def async_parts(self) -> list[str]:
        """Return the names of the functions and models that only the asyncio runner can call."""
        config = self.config
        functions: list[Any] = [fn for tool in self.tools.values() for fn in functions_of(tool)]
        functions += [config.critic, config.otherwise]
        functions += [way.key for way in ways_of(self.agreement)]
        names = [fix.name for fix in config.fixes if is_async(fix.fn)]
        names += [check.name for check in config.checks if is_async(check.fn)]
        names += [name_of(function) for function in functions if is_async(function)]
        return names + [model.name for model in self.models().all if model.async_only]

    def refuse_async(self) -> None:
        """Raise if a sync call could not finish a run, before any model call is paid for."""
        if names := self.async_parts():
            raise TypeError(
                f"{names[0]} is async, and a sync call cannot run it. "
                "Use the async call: ainvoke, achat, astream, abatch or aresume."
            )

    # Specs

    def spec(
        self, prompt: Prompt, options: Mapping[str, Any], performer: Performer, run_id: str
    ) -> Spec:
        """Return the spec for one call, or raise if its options do not suit the settings."""
        self._validate_output_type(performer)
        llm_options = options.get("llm_options") or {}
        if llm_options:
            self._validate_sampling(performer.models, llm_options)
        criteria = self.criteria(options.get("criteria"), performer.context)
        sources = named_sources(options.get("sources"))
        feedback = options.get("feedback")
        budget = _merge_budgets(self.config.budget, self.budget, options.get("budget"))
        return Spec(
            run_id=run_id,
            prompt=messages_of(prompt, options.get("draft"), *sources.values()),
            sources=sources,
            llm_options=llm_options,
            criteria=criteria if isinstance(criteria, str) else "",
            named_criteria={} if isinstance(criteria, str) else criteria,
            draft=options.get("draft"),
            feedback=() if feedback is None else (feedback,),
            budget=budget or Budget(),
            needs_context=performer.context is not None and self._calls_take_context,
            **self.spec_settings(performer),
        )

    def _validate_output_type(self, performer: Performer) -> None:
        typed = performer.output_type
        for check in performer.checks:
            if not typed and needs_output(check):
                raise Misuse(f"The check {check.name} takes output. Pass output_type= to the call.")
        if self.agreement:
            _agreement.require_readable(self.agreement, typed.schema if typed else None)

    def criteria(self, of_call: Criteria | None, context: Any) -> str | dict[str, str]:
        """Return the config's criteria, with a row's placeholders filled in, and the call's."""
        own = combine_criteria(self.config.prompt)
        if isinstance(own, str):
            own = fill_placeholders(own, context)
        else:
            # An empty cell must not leave a named criterion without a text.
            own = {
                name: fill_placeholders(text, context).strip() or text for name, text in own.items()
            }
        criteria = combine_criteria(own, of_call)
        if self.reflection and isinstance(criteria, dict):
            require_critic_for(criteria, has_critic=self._critic_kind in ("model", "function"))
        return criteria

    @property
    def _critic_kind(self) -> str:
        if self.agreement:
            return "agreement"
        if self._critic_function:
            return "function"
        return "model" if self.config.critic else "none"

    def spec_settings(self, performer: Performer) -> dict[str, Any]:
        """Return the fields of a `Spec` that do not depend on the prompt."""
        config = self.config
        typed = performer.output_type
        checks = tuple(
            evolve(spec_of(check), rule=rule_for(check, performer.context))
            for check in performer.checks
        )
        return {
            "instructions": self.instructions,
            "reflect": self.reflection is not None,
            "min_iterations": config.min_iterations,
            "max_iterations": config.max_iterations,
            "fixes": tuple(fix.name for fix in performer.fixes),
            "checks": checks,
            "critic": self._critic_kind,
            "agreement": _agreement.spec_of(self.agreement) if self.agreement else None,
            "threshold": config.threshold,
            "rewrite": config.rewrite,
            "improve_prompt": config.improve_prompt or "",
            "output_schema": typed.schema if typed else None,
            "tools": tuple(tool.schema for tool in self.tools.values()),
            "tool_rules": self.tool_rules,
            "max_tool_rounds": self.max_tool_rounds,
            "escalate_after": None if config.improve_llm is None else config.escalate_after,
            "has_otherwise": config.otherwise is not None,
            "otherwise": config.otherwise if isinstance(config.otherwise, str) else None,
        }

    def fingerprint(self) -> Json:
        """Return what all rows of a batch share: a run's identity, the prompts and the models."""
        config = self.config
        models = [model_name(self.llm), model_name(config.llm)]
        if improver := model_name(config.improve_llm):
            models.append(improver)
        rest = {
            "instructions": self.instructions,
            "improve_prompt": config.improve_prompt or "",
            "criteria": config.prompt,
            "budget": _merge_budgets(config.budget, self.budget),
            "models": models,
            "llm_options": self.endpoint.sampling(),
        }
        if ways := ways_of(self.agreement):
            rest["ways"] = [(way.prompt, model_name(way.llm)) for way in ways]
        settings = self.spec_settings(self.performer(None, None))
        return identity(plain(settings)) | dict(plain(rest))


def _merge_budgets(*budgets: Budget | None) -> Budget | None:
    """Return a budget that takes each limit from the last of the budgets that sets it."""
    limits: dict[str, Any] = {}
    for budget in filter(None, budgets):
        limits |= {name: limit for name, limit in vars(budget).items() if limit}
    return Budget(**limits) if limits else None
