"""`ReflectionConfig`: how an agent's drafts are judged, and how often."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any

from ._core.plain import plain
from ._core.run import require_limits
from ._core.values import Budget, Json, Verdict, is_fraction
from ._models.resolve import ModelLike, model_name, require_model
from ._support.keywords import agreed, refuse_unknown, require, require_text
from ._user.check import Check, Parameters, name_of

__all__ = ["ReflectionConfig"]

_Critic = bool | Callable[..., Verdict | Awaitable[Verdict]]
_ALIASES = {"min_reflect": "min_iterations", "max_reflect": "max_iterations", "criteria": "prompt"}


@dataclass(frozen=True, init=False)
class ReflectionConfig:
    """Between `min_iterations` (1) and `max_iterations` (3) passes.

    A pass runs the `checks` and, if they all pass, asks the `critic`: the model `llm` (by default
    the agent's), a function, or nobody. `prompt` holds the criteria. See docs/configuration.md.
    """

    min_iterations: int = 1
    max_iterations: int = 3
    llm: ModelLike | None = None
    prompt: str | None = None
    checks: tuple[Check, ...] = ()
    critic: _Critic = True
    threshold: float | None = None
    budget: Budget | None = None
    improve_prompt: str | None = None

    def __init__(
        self,
        min_iterations: int | None = None,
        max_iterations: int | None = None,
        llm: ModelLike | None = None,
        prompt: str | None = None,
        *,
        checks: Sequence[Callable[..., Any]] = (),
        critic: _Critic = True,
        threshold: float | None = None,
        budget: Budget | None = None,
        improve_prompt: str | None = None,
        min_reflect: int | None = None,
        max_reflect: int | None = None,
        criteria: str | None = None,
        **unknown: None,
    ) -> None:
        refuse_unknown("ReflectionConfig", unknown, [*(f.name for f in fields(self)), *_ALIASES])
        require("checks", checks, isinstance(checks, list | tuple), "a list, as in checks=[fn]")
        given = {
            "min_iterations": agreed(
                {"min_iterations": min_iterations, "min_reflect": min_reflect}
            ),
            "max_iterations": agreed(
                {"max_iterations": max_iterations, "max_reflect": max_reflect}
            ),
            "llm": llm,
            "prompt": agreed({"prompt": prompt, "criteria": criteria}),
            "checks": tuple(c if isinstance(c, Check) else Check(c) for c in checks),
            "critic": critic,
            "threshold": threshold,
            "budget": budget,
            "improve_prompt": improve_prompt,
        }
        # What was not given stays on the class, so `vars` tells a choice from a default.
        vars(self).update({name: value for name, value in given.items() if value is not None})
        self._validate()

    def _validate(self) -> None:
        require_limits(self.min_iterations, self.max_iterations)
        require_model(self.llm, "The critic's llm")
        require_text(criteria=self.prompt, improve_prompt=self.improve_prompt)
        critic, threshold, budget = self.critic, self.threshold, self.budget
        kinds = "True, False or a function (name a critic model with llm=)"
        require("critic", critic, isinstance(critic, bool) or callable(critic), kinds)
        require(
            "threshold", threshold, threshold is None or is_fraction(threshold), "within 0 to 1"
        )
        require("budget", budget, isinstance(budget, Budget | None), "a Budget(tokens=...)")
        if callable(critic):
            Parameters(critic, "The critic", ("task", "draft"), ("context",))
        if critic is not True and self.llm is not None:
            raise ValueError("llm= names a critic model, which critic= turns off. Keep one.")
        if critic is False and threshold is not None:
            raise ValueError("threshold needs a critic's score, but critic=False. Keep one.")

    @property
    def min_reflect(self) -> int:
        return self.min_iterations

    @property
    def max_reflect(self) -> int:
        return self.max_iterations

    @property
    def criteria(self) -> str | None:
        return self.prompt

    def to_dict(self) -> Json:
        """Every field as JSON data. Models and functions appear by name."""
        data = {field.name: getattr(self, field.name) for field in fields(self)}
        data["checks"] = [check.name for check in self.checks]
        data["llm"] = model_name(self.llm)
        data["critic"] = name_of(self.critic) if callable(self.critic) else self.critic
        return dict(plain(data))
