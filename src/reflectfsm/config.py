"""`ReflectionConfig`: how an agent's drafts are judged and improved, and how often."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any

from ._agreement import Agreement, ways_of
from ._machine.spec import POLICIES, Policy, require_critic_for, require_limits
from ._machine.values import Budget, Verdict
from ._models.fallback import ModelLike, require_model
from ._models.resolve import model_name
from ._strategies.tallies import drafts_before_escalation
from ._support.errors import Misuse
from ._support.keywords import refuse_unknown, require, require_text, resolve_aliases
from ._support.plain import plain
from ._support.types import Json, is_fraction
from ._trace.result import Result
from ._user.check import Check
from ._user.criteria import Criteria, combine_criteria, validate_criteria
from ._user.demands import require_satisfiable
from ._user.fix import Fix
from ._user.parameters import Parameters, name_of

__all__ = ["ReflectionConfig"]

_Critic = bool | Agreement | Callable[..., Verdict | Awaitable[Verdict]]
_Otherwise = str | Callable[[Result[Any]], str | Awaitable[str]]
_ALIASES = ("min_reflect", "max_reflect", "criteria")


@dataclass(frozen=True, init=False)
class ReflectionConfig:
    """How an agent's drafts are judged and improved.

    A pass judges one draft. It runs the `fixes`, then the `checks` and, if they all pass, asks the
    `critic`. A draft that is not approved is improved for the next pass. See docs/configuration.md.

    Args:
        min_iterations: The least number of passes, even if an earlier draft is approved. The
            default is 1.
        max_iterations: The largest number of passes, up to 100. The default is 3.
        llm: The critic's model. By default it is the agent's.
        prompt: The criteria that an answer must meet, which the drafter sees too. Give one text,
            or a list or a dict of named criteria, which the critic judges one by one.
        checks: Functions that take a draft and report what is wrong with it, or `Check` objects.
            `reflectfsm.checks` has built-in ones.
        critic: What judges a draft that has passed the checks: `True` for the model `llm`, a
            function `(task, draft)` that returns a `Verdict`, an `Agreement`, or `False` to let
            the checks alone decide. The function may also take `context` and `sources`.
        threshold: The score, from 0 to 1, that the critic must give for an approval.
        budget: Limits on the tokens, the cost and the seconds of one run.
        improve_prompt: Words that are added to each request for an improved draft.
        fixes: Functions that take a draft and return a corrected text. They run before the checks.
            `reflectfsm.fixes` has built-in ones.
        rewrite: How a draft is improved. "edit" shows the model its draft and the feedback.
            "passages" and "fields" have it replace only the parts at fault. "cautious" keeps only
            those replacements that no judge objects to. "fresh" asks for a new draft with the
            feedback, and "resample" without it. The default, "auto", chooses by the findings.
        improve_llm: A stronger model, which writes the drafts after the first `escalate_after`.
        escalate_after: How many drafts the agent's own model writes before `improve_llm` takes
            over. The default is 1.
        otherwise: The reply to show in place of an answer that is not approved: a text, or a
            function that takes the `Result` and returns one.
        min_reflect: Another name for `min_iterations`.
        max_reflect: Another name for `max_iterations`.
        criteria: Another name for `prompt`.

    Raises:
        TypeError, ValueError: A setting is unknown or wrong, or would have no effect, or no text
            can pass two of the built-in checks.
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
        # Defaults stay on the class, so that `vars(config)` holds only what the user chose.
        vars(self).update({name: value for name, value in given.items() if value is not None})
        self._validate_each_setting()
        self._validate_combination()

    def _validate_each_setting(self) -> None:
        require_limits(self.min_iterations, self.max_iterations)
        require_model(self.llm, "The critic's llm")
        require_model(self.improve_llm, "improve_llm")
        is_count = type(self.escalate_after) is int and self.escalate_after >= 1
        require("escalate_after", self.escalate_after, is_count, "1 or more drafts")
        require_text(improve_prompt=self.improve_prompt)
        require("rewrite", self.rewrite, self.rewrite in POLICIES, f"one of {', '.join(POLICIES)}")
        is_critic = isinstance(self.critic, bool | Agreement) or callable(self.critic)
        kinds = "True, False, an Agreement or a function (name a critic model with llm=)"
        require("critic", self.critic, is_critic, kinds)
        is_score = self.threshold is None or is_fraction(self.threshold)
        require("threshold", self.threshold, is_score, "within 0 to 1")
        is_budget = isinstance(self.budget, Budget | None)
        require("budget", self.budget, is_budget, "a Budget(tokens=...)")
        is_text_or_function = isinstance(self.otherwise, str | None) or callable(self.otherwise)
        require("otherwise", self.otherwise, is_text_or_function, "a text, or a function")
        # These raise if a function has parameters that it cannot be given.
        critic_function(self)
        otherwise_function(self)

    def _validate_combination(self) -> None:
        """Refuse settings that contradict each other, or that would have no effect."""
        critic = self.critic
        require_satisfiable([(check.name, check.demand) for check in self.checks if check.demand])
        if self.escalate_after != 1 and self.improve_llm is None:
            raise Misuse("escalate_after needs a model to escalate to. Set improve_llm too.")
        is_llm_used = critic is True or any(check.llm is True for check in self.checks)
        if self.llm is not None and not is_llm_used:
            raise Misuse(
                "llm= (--critic-model) is unused here, since no model is the critic. Keep one."
            )
        if critic is False and self.threshold is not None:
            raise Misuse("threshold needs a critic's score, but critic=False. Keep one.")
        criteria = combine_criteria(self.prompt)
        if isinstance(criteria, dict):
            require_critic_for(criteria, has_critic=critic is True or callable(critic))
        if isinstance(critic, Agreement):
            self._validate_vote(critic.lead)
        elif self.improve_llm is not None and self.escalate_after >= self.max_iterations:
            alternative = ", or lower escalate_after" if self.escalate_after > 1 else ""
            raise Misuse(
                f"improve_llm would never be asked: it writes draft {self.escalate_after + 1}, and "
                f"max_iterations is {self.max_iterations}. Raise max_iterations{alternative}."
            )

    def _validate_vote(self, lead: int) -> None:
        for name in ("threshold", "improve_prompt", "rewrite"):
            if getattr(self, name) != getattr(ReflectionConfig, name):
                raise Misuse(f"An Agreement neither scores nor rewrites a draft. Remove {name}.")
        if lead > self.max_iterations:
            raise Misuse(
                f"A lead of {lead} takes {lead} drafts or more, and max_iterations is "
                f"{self.max_iterations}. Raise it: {lead + 2} leaves room for one dissent."
            )
        if self.improve_llm is None:
            return
        own_drafts = drafts_before_escalation(self.escalate_after, lead)
        if not self.min_iterations <= own_drafts < self.max_iterations:
            raise Misuse(
                f"improve_llm is asked if {own_drafts} drafts have no lead, so max_iterations must "
                f"be above {own_drafts}, and min_iterations no more than that."
            )

    @property
    def min_reflect(self) -> int:
        """Another name for `min_iterations`."""
        return self.min_iterations

    @property
    def max_reflect(self) -> int:
        """Another name for `max_iterations`."""
        return self.max_iterations

    @property
    def criteria(self) -> Any:
        """Another name for `prompt`."""
        return self.prompt

    def to_dict(self) -> Json:
        """Return every field as JSON data. Models and functions appear by name."""
        data = {field.name: getattr(self, field.name) for field in fields(self)}
        data["checks"] = [check.name for check in self.checks]
        data["fixes"] = [fix.name for fix in self.fixes]
        data["llm"] = model_name(self.llm)
        data["improve_llm"] = model_name(self.improve_llm)
        if isinstance(self.critic, Agreement):
            data["critic"] = _agreement_to_dict(self.critic)
        elif callable(self.critic):
            data["critic"] = name_of(self.critic)
        if callable(self.otherwise):
            data["otherwise"] = name_of(self.otherwise)
        return dict(plain(data))


def critic_function(config: ReflectionConfig) -> Parameters | None:
    """Return the critic, ready to be called, if it is a function."""
    if not callable(config.critic):
        return None
    return Parameters(config.critic, "The critic", ("task", "draft"), ("context", "sources"))


def otherwise_function(config: ReflectionConfig) -> Parameters | None:
    """Return `otherwise`, ready to be called, if it is a function."""
    if not callable(config.otherwise):
        return None
    return Parameters(config.otherwise, "otherwise", ("result",), ("context",))


def _agreement_to_dict(agreement: Agreement) -> Json:
    ways = [
        {
            "prompt": way.prompt,
            "llm": model_name(way.llm),
            "key": name_of(way.key) if way.key else None,
        }
        for way in ways_of(agreement)
    ]
    return {"lead": agreement.lead, "ways": ways, "fields": agreement.fields}
