"""What an event adds to a run's usage, and what it takes from its budget."""

from typing import NamedTuple

from .._support.types import evolve
from .._text.messages import text_of
from . import feedback
from .effects import CallModel, Effect
from .events import Checked, Event, Expired, Failed, Judged, Replied, as_taken
from .run import Run, Spec
from .values import Usage

_CHARACTERS_PER_TOKEN = 4


class Bill(NamedTuple):
    usage: Usage
    tokens: int = 0
    """To hold against the budget: those reported, or else an estimate."""
    cost: float | None = 0.0
    """To hold against the budget."""


def charged(run: Run, event: Event) -> Run:
    usage, tokens, cost = bill(run.effect, event)
    return evolve(
        run,
        usage=run.usage + usage,
        tokens_charged=run.tokens_charged + tokens,
        cost_charged=run.cost_charged + (cost or 0),
        fault=feedback.UNPRICED if run.spec.budget.cost and cost is None else run.fault,
    )


def bill(effect: Effect | None, event: Event) -> Bill:
    """A reply that arrives early is usage at once, and is held against the budget in its turn."""
    event = as_taken(event)
    match effect, event:
        case _, Replied() if event.early:
            return Bill(_of_reply(event))
        case CallModel(request=request, known=known), Replied(reply):
            usage, estimate = _of_reply(event), 0
            if reply.input_tokens is None and reply.output_tokens is None:
                texts = [reply.text, *map(text_of, request.messages)]
                estimate = sum(map(len, texts)) // _CHARACTERS_PER_TOKEN
            return Bill(Usage() if known else usage, usage.tokens + estimate, usage.cost)
        case CallModel(), Failed(begun=begun) | Expired(begun=begun):
            usage = Usage(calls=int(begun))
        case _, Checked():
            usage = event.usage or Usage()
        case _, Judged(verdict):
            usage = verdict.usage or Usage()
        case _:
            usage = Usage()
    return Bill(usage, usage.tokens, usage.cost)


def _of_reply(event: Replied) -> Usage:
    return sum((other.usage for other in event.passed_over), Usage.of(event.reply))


def most_calls(spec: Spec) -> int:
    """Retries apart, no run makes more."""
    passes = spec.max_iterations if spec.reflect else 1
    drafts = passes - (spec.draft is not None and not spec.feedback)
    verdicts = passes if spec.reflect and spec.critic == "model" else 0
    rounds = spec.max_tool_rounds if spec.tools and not spec.hands_over_calls else 0
    return drafts * (1 + rounds) + verdicts
