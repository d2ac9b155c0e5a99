"""What an event adds to a run's usage, and what it takes from its budget."""

from . import feedback
from .messages import text_of
from .run import Run, Spec
from .signals import CallModel, Checked, Effect, Event, Expired, Failed, Judged, Replied, as_taken
from .values import Usage, evolve

_CHARACTERS_PER_TOKEN = 4


def charged(run: Run, event: Event) -> Run:
    usage, tokens = price(run.effect, event)
    unpriced = run.spec.budget.cost is not None and usage.cost is None
    run = paid(run, usage, tokens)
    return evolve(run, fault=feedback.UNPRICED) if unpriced else run


def price(effect: Effect | None, event: Event) -> tuple[Usage, int]:
    """The usage, and the tokens to hold against the budget: those reported, or an estimate."""
    event = as_taken(event)
    match effect, event:
        case CallModel(request=request), Replied(reply, passed_over=passed_over):
            usage = sum((other.usage for other in passed_over), Usage.of(reply))
            if reply.input_tokens is None and reply.output_tokens is None:
                texts = [reply.text, *map(text_of, request.messages)]
                return usage, usage.tokens + sum(map(len, texts)) // _CHARACTERS_PER_TOKEN
        case CallModel(), Failed(begun=begun) | Expired(begun=begun):
            usage = Usage(calls=int(begun))
        case _, Checked():
            usage = event.usage or Usage()
        case _, Judged(verdict):
            usage = verdict.usage or Usage()
        case _:
            usage = Usage()
    return usage, usage.tokens


def paid(run: Run, usage: Usage, tokens: int) -> Run:
    return evolve(
        run,
        usage=run.usage + usage,
        tokens_charged=run.tokens_charged + tokens,
        cost_charged=run.cost_charged + (usage.cost or 0),
    )


def most_calls(spec: Spec) -> int:
    """Retries apart, no run makes more."""
    passes = spec.max_iterations if spec.reflect else 1
    drafts = passes - (spec.draft is not None and not spec.feedback)
    verdicts = passes if spec.reflect and spec.critic == "model" else 0
    return drafts * (1 + (spec.max_tool_rounds if spec.tools else 0)) + verdicts
