"""What an event adds to a run's usage, and what it takes from the run's budget."""

from typing import NamedTuple

from .._support.types import evolve
from .._text.messages import text_of
from . import feedback
from .effects import CallModel, Effect
from .events import Checked, Event, Expired, Failed, Judged, Replied, as_taken
from .run import Run
from .spec import Spec
from .values import Usage, is_spent

_CHARACTERS_PER_TOKEN = 4


class Bill(NamedTuple):
    """The price of one event."""

    usage: Usage
    """What is reported to the caller."""
    tokens: int = 0
    """What is taken from the budget: the reported tokens, or else an estimate."""
    cost: float | None = 0.0
    """What is taken from the budget, in dollars. It is `None` if the price is unknown."""


def is_over_budget(run: Run) -> bool:
    """Return whether the run has spent its tokens or its money. The runners watch its seconds."""
    return is_spent(run.spec.budget, run.tokens_charged, run.cost_charged)


def charge(run: Run, event: Event) -> Run:
    """Return the run with this event paid for. An unknown price fails a run with a cost limit."""
    usage, tokens, cost = bill(run.effect, event)
    is_unpriced = cost is None and run.spec.budget.cost is not None
    return evolve(
        run,
        usage=run.usage + usage,
        tokens_charged=run.tokens_charged + tokens,
        cost_charged=run.cost_charged + (cost or 0),
        fault=feedback.UNPRICED if is_unpriced else run.fault,
    )


def bill(effect: Effect | None, event: Event) -> Bill:
    """Return the price of the event that answers this effect.

    A reply that arrives early counts as usage at once, and is taken from the budget in its turn.
    """
    event = as_taken(event)
    match effect, event:
        case _, Replied() if event.early:
            return Bill(_usage_of(event))
        case CallModel(request=request, known=known), Replied(reply):
            usage = _usage_of(event)
            tokens = usage.tokens
            if reply.input_tokens is None and reply.output_tokens is None:
                texts = [reply.text, *map(text_of, request.messages)]
                tokens += sum(map(len, texts)) // _CHARACTERS_PER_TOKEN
            return Bill(Usage() if known else usage, tokens, usage.cost)
        case CallModel(), Failed(begun=begun) | Expired(begun=begun):
            usage = Usage(calls=int(begun))
        case _, Checked():
            usage = event.usage or Usage()
        case _, Judged(verdict):
            usage = verdict.usage or Usage()
        case _:
            usage = Usage()
    return Bill(usage, usage.tokens, usage.cost)


def _usage_of(event: Replied) -> Usage:
    return sum((other.usage for other in event.passed_over), Usage.of(event.reply))


def most_calls(spec: Spec) -> int:
    """Return the most model calls that a run with these settings can make, apart from retries."""
    passes = spec.max_iterations if spec.reflect else 1
    first_pass_judges_given_draft = spec.draft is not None and not spec.feedback
    drafts = passes - 1 if first_pass_judges_given_draft else passes
    verdicts = passes if spec.reflect and spec.critic == "model" else 0
    questions = passes * spec.questions
    if spec.rewrite == "cautious":  # a trimmed draft is checked again within its pass
        questions *= 2
    return drafts + _most_calls_about_tools(spec, drafts) + questions + verdicts


def _most_calls_about_tools(spec: Spec, drafts: int) -> int:
    """Return the most replies that call tools, plus the critic's verdicts on those."""
    if (
        spec.hands_over_calls
    ):  # only the first draft may call, and only a refusal goes on from there
        return spec.max_tool_rounds if any(check.guards_calls for check in spec.checks) else 0
    has_critic = any(rules.critic for rules in spec.tool_rules.values())
    return drafts * spec.max_tool_rounds * (2 if has_critic else 1) if spec.tools else 0
