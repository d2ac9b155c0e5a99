"""`ReflectionConfig`: how an agent's drafts are judged, and how often."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any

from ._agent.agreement import Agreement, ways_of
from ._machine.spec import POLICIES, Policy, require_critic_for, require_limits
from ._machine.values import Budget, Verdict
from ._models.fallback import ModelLike, require_model
from ._models.resolve import model_name
from ._support.errors import Misuse
from ._support.keywords import refuse_unknown, require, require_text, resolve_aliases
from ._support.plain import plain
from ._support.types import Json, is_fraction
from ._trace.result import Result
from ._user.check import Check
from ._user.criteria import Criteria, combine_criteria, validate_criteria
from ._user.fix import Fix
from ._user.parameters import Parameters, name_of

__all__ = ["ReflectionConfig"]

_Critic = bool | Agreement | Callable[..., Verdict | Awaitable[Verdict]]
_Otherwise = str | Callable[[Result[Any]], str | Awaitable[str]]
_ALIASES = {"min_reflect": "min_iterations", "max_reflect": "max_iterations", "criteria": "prompt"}


@dataclass(frozen=True, init=False)
class ReflectionConfig:
    """Between `min_iterations` (1) and `max_iterations` (3) passes.

    A pass runs the `fixes`, then the `checks` and, if they all pass, asks the `critic`: the model
    `llm` (by default the agent's), a function, an `Agreement`, or nobody. `prompt` holds the
    criteria, and `rewrite` says how a draft is improved. After `escalate_after` drafts,
    `improve_llm` writes the rest. `otherwise` is shown in the place of an answer that is not
    approved. See docs/configuration.md.
    """

    min_iterations: int = 1
    max_iterations: int = 3
    llm: ModelLike | None = None
    prompt: Any = None
    """The criteria as they were given: a text, a dict or a list."""
    checks: tuple[Check, ...] = ()
    critic: _Critic = True
    threshold: float | None = None
    budget: Budget | None = None
    improve_prompt: str | None = None
    fixes: tuple[Fix, ...] = ()
    rewrite: Policy = "auto"
    improve_llm: ModelLike | None = None
    escalate_after: int = 1
    otherwise: _Otherwise | None = None

    def __init__(
        self,
        min_iterations: int | None = None,
        max_iterations: int | None = None,
        llm: ModelLike | None = None,
        prompt: Criteria | None = None,
        *,
        checks: Sequence[Callable[..., Any]] = (),
        critic: _Critic = True,
        threshold: float | None = None,
        budget: Budget | None = None,
        improve_prompt: str | None = None,
        fixes: Sequence[Callable[..., Any]] = (),
        rewrite: Policy | None = None,
        improve_llm: ModelLike | None = None,
        escalate_after: int | None = None,
        otherwise: _Otherwise | None = None,
        min_reflect: int | None = None,
        max_reflect: int | None = None,
        criteria: Criteria | None = None,
        **unknown: None,
    ) -> None:
        refuse_unknown("ReflectionConfig", unknown, [*(f.name for f in fields(self)), *_ALIASES])
        require("checks", checks, isinstance(checks, list | tuple), "a list, as in checks=[fn]")
        require("fixes", fixes, isinstance(fixes, list | tuple), "a list, as in fixes=[fn]")
        given = {
            "min_iterations": resolve_aliases(
                {"min_iterations": min_iterations, "min_reflect": min_reflect}
            ),
            "max_iterations": resolve_aliases(
                {"max_iterations": max_iterations, "max_reflect": max_reflect}
            ),
            "llm": llm,
            "prompt": validate_criteria(resolve_aliases({"prompt": prompt, "criteria": criteria})),
            "checks": tuple(c if isinstance(c, Check) else Check(c) for c in checks),
            "critic": critic,
            "threshold": threshold,
            "budget": budget,
            "improve_prompt": improve_prompt,
            "fixes": tuple(f if isinstance(f, Fix) else Fix(f) for f in fixes) or None,
            "rewrite": rewrite,
            "improve_llm": improve_llm,
            "escalate_after": escalate_after,
            "otherwise": otherwise,
        }
        # What was not given stays on the class, so `vars` tells a choice from a default.
        vars(self).update({name: value for name, value in given.items() if value is not None})
        self._validate()

    def _validate(self) -> None:
        require_limits(self.min_iterations, self.max_iterations)
        require_model(self.llm, "The critic's llm")
        require_model(self.improve_llm, "improve_llm")
        after = self.escalate_after
        require("escalate_after", after, type(after) is int and after >= 1, "1 or more drafts")
        if after != 1 and self.improve_llm is None:
            raise Misuse("escalate_after needs a model to escalate to. Set improve_llm too.")
        require_text(improve_prompt=self.improve_prompt)
        require("rewrite", self.rewrite, self.rewrite in POLICIES, f"one of {', '.join(POLICIES)}")
        critic, threshold, budget = self.critic, self.threshold, self.budget
        kinds = "True, False, an Agreement or a function (name a critic model with llm=)"
        require("critic", critic, isinstance(critic, bool | Agreement) or callable(critic), kinds)
        require(
            "threshold", threshold, threshold is None or is_fraction(threshold), "within 0 to 1"
        )
        require("budget", budget, isinstance(budget, Budget | None), "a Budget(tokens=...)")
        if callable(critic):
            Parameters(critic, "The critic", ("task", "draft"), ("context",))
        is_text_or_function = isinstance(self.otherwise, str | None) or callable(self.otherwise)
        require("otherwise", self.otherwise, is_text_or_function, "a text, or a function")
        if callable(self.otherwise):
            Parameters(self.otherwise, "otherwise", ("result",), ("context",))
        if critic is not True and self.llm is not None:
            raise Misuse(
                "llm= (--critic-model) is unused here, since no model is the critic. Keep one."
            )
        if critic is False and threshold is not None:
            raise Misuse("threshold needs a critic's score, but critic=False. Keep one.")
        if isinstance(criteria := combine_criteria(self.prompt), dict):
            require_critic_for(criteria, has_critic=critic is True or callable(critic))
        if isinstance(critic, Agreement):
            self._validate_vote(critic.lead)
        elif self.improve_llm is not None and after >= self.max_iterations:
            raise Misuse(
                f"improve_llm would never be asked: it writes draft {after + 1}, and "
                f"max_iterations is {self.max_iterations}. Raise max_iterations"
                f"{', or lower escalate_after' if after > 1 else ''}."
            )

    def _validate_vote(self, lead: int) -> None:
        for name, default in (("threshold", None), ("improve_prompt", None), ("rewrite", "auto")):
            if getattr(self, name) != default:
                raise Misuse(f"An Agreement neither scores nor rewrites a draft. Remove {name}.")
        if lead > self.max_iterations:
            raise Misuse(
                f"A lead of {lead} takes {lead} drafts or more, and max_iterations is "
                f"{self.max_iterations}. Raise it: {lead + 2} leaves room for one dissent."
            )
        own = max(self.escalate_after, lead)
        if self.improve_llm is not None and not self.min_iterations <= own < self.max_iterations:
            raise Misuse(
                f"improve_llm is asked if {own} drafts have no lead, so max_iterations must be "
                f"above {own}, and min_iterations no more than that."
            )

    @property
    def min_reflect(self) -> int:
        return self.min_iterations

    @property
    def max_reflect(self) -> int:
        return self.max_iterations

    @property
    def criteria(self) -> Any:
        return self.prompt

    def to_dict(self) -> Json:
        """Every field as JSON data. Models and functions appear by name."""
        data = {field.name: getattr(self, field.name) for field in fields(self)}
        data["checks"] = [check.name for check in self.checks]
        data["fixes"] = [fix.name for fix in self.fixes]
        data["llm"], data["improve_llm"] = model_name(self.llm), model_name(self.improve_llm)
        data |= {n: name_of(data[n]) for n in ("critic", "otherwise") if callable(data[n])}
        if isinstance(self.critic, Agreement):
            ways = [
                {
                    "prompt": way.prompt,
                    "llm": model_name(way.llm),
                    "key": way.key and name_of(way.key),
                }
                for way in ways_of(self.critic)
            ]
            data["critic"] = {"lead": self.critic.lead, "ways": ways, "fields": self.critic.fields}
        return dict(plain(data))
