"""The words for a judgement, which a rewrite acts on, and for the faults that the core finds."""

from .run import Draft, Flaw, Run
from .values import Fault, Reply, Verdict

_RAISE_LIMIT = 'Raise the limit, as in llm_options={"max_tokens": 4096}.'

# What happened; then what the model should do about it, and what the caller should.
_FLAWS: dict[Flaw, tuple[str, str, str]] = {
    "cut_off": ("was cut off by the token limit", "Write a shorter, complete answer.", ""),
    "empty": ("was empty", "Write the answer.", "Try again, or try another model."),
    "only_reasoning": ("was empty apart from reasoning", "Write the answer itself.", _RAISE_LIMIT),
    "refused": ("was a refusal", "Answer what you can.", "Reword the prompt."),
    "filtered": ("was blocked by a content filter", "Word it differently.", "Reword the prompt."),
    "tool_call": (
        "called a tool when none was allowed",
        "Answer in text.",
        "Give the agent tools=, or raise max_tool_rounds.",
    ),
}

UNPRICED = Fault(
    "budget",
    "Budget(cost=) cannot be kept, because the model's price is unknown. Use Budget(tokens=), or "
    'give the price: llm_options={"input_cost_per_token": ..., "output_cost_per_token": ...}.',
    "unpriced",
)
SPENT_WITHOUT_DRAFT = Fault(
    "budget", "The budget was spent before a first draft arrived. Give a larger Budget."
)
UNSCORED_FUNCTION = Fault(
    "critic",
    "threshold is set, but the critic function approved without a score. "
    "Return Verdict(satisfactory=True, score=...), or remove threshold.",
)


def on_draft(draft: Draft) -> str:
    """What is wrong with a draft that never reached the critic."""
    if draft.flaw:
        happened, advice, _ = _FLAWS[draft.flaw]
        return f"The reply {happened}. {advice}"
    return "\n".join(draft.reasons)


def on_verdict(verdict: Verdict, approved: bool, threshold: float | None) -> str:
    lines = [verdict.reflection, *verdict.improvements]
    if verdict.satisfactory and not approved:
        lines.append(f"It scored {verdict.score:g} and needs {threshold:g}.")
    text = "\n".join(line for line in lines if line.strip())
    return text if text or approved else "The critic rejected it and gave no reason."


def unjudged(run: Run) -> str:
    if run.unreadable:
        return f"The draft was not judged. The critic's reply was unreadable: {run.unreadable}."
    return f"The draft was not judged: {'an error' if run.fault else 'the budget'} ended the run."


def no_draft(draft: Draft, reply: Reply) -> Fault:
    assert draft.flaw is not None
    happened, _, fix = _FLAWS[draft.flaw]
    if reply.finish == "length":
        happened, fix = f"{happened} when it reached the token limit", _RAISE_LIMIT
    said = f" It said: {draft.text[:200]!r}." if draft.text else ""
    return Fault("model", f"The first reply {happened}.{said} {fix}", draft.flaw)
