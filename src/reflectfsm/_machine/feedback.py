"""The words for a judgement, which a rewrite acts on, and for the faults that the core finds."""

from .._support.types import evolve
from .run import Draft, Flaw, Run
from .spec import Spec
from .values import Fault, Reply

_RAISE_LIMIT = 'Raise the limit, as in llm_options={"max_tokens": 4096}.'
_TRY_AGAIN = "Try again, or try another model."

# What happened; then what the model should do about it, and what the caller should.
_FLAWS: dict[Flaw, tuple[str, str, str]] = {
    "cut_off": ("was cut off by the token limit", "Write a shorter, complete answer.", ""),
    "empty": ("was empty", "Write the answer.", _TRY_AGAIN),
    "only_reasoning": ("was empty apart from reasoning", "Write the answer itself.", _RAISE_LIMIT),
    "refused": ("was a refusal", "Answer what you can.", "Reword the prompt."),
    "filtered": ("was blocked by a content filter", "Word it differently.", "Reword the prompt."),
    "tool_call": (
        "called a tool when none was allowed",
        "Answer in text.",
        "Give the agent tools=, or raise max_tool_rounds.",
    ),
    "cut_off_call": ("broke off in a tool call", "Call it with shorter arguments.", _RAISE_LIMIT),
    "call_as_text": (
        "was a tool call written out as text, which was not run",
        "Call the tool itself, or answer in words.",
        "Switch on the server's parser for this model's tool calls, or use another model.",
    ),
    "fragment": (
        "held no usable wording",
        "Keep to the form. Change only the words at fault, and copy all the others.",
        "",
    ),
    "no_values": (
        "held no usable value for those paths",
        "Keep to the form. In a text, change only the words at fault.",
        "",
    ),
    "unchanged": ("was the text that was sent back", "Make the change that was asked for.", ""),
}

UNPRICED = Fault(
    "budget",
    "Budget(cost=) cannot be kept, because the model's price is unknown. Use Budget(tokens=), or "
    'give the price: llm_options={"input_cost_per_token": ..., "output_cost_per_token": ...}.',
    "unpriced",
)
_SPENT_WITHOUT_DRAFT = Fault(
    "budget", "The budget was spent before a first draft arrived. Give a larger Budget."
)


def on_draft(draft: Draft) -> str:
    """What is wrong with a draft that never reached the critic."""
    if draft.flaw:
        happened, advice, _ = _FLAWS[draft.flaw]
        return f"The reply {happened}. {advice}"
    return "\n".join(draft.reasons)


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


def withheld(spec: Spec, draft: Draft) -> str:
    """Why the kept draft may not be shown. It quotes nothing, since errors end up in logs."""
    ran = zip(spec.checks, draft.checks, strict=False)
    if draft.flaw:
        why = _FLAWS[draft.flaw][0]
    elif failed := [check.name for check, result in ran if result.reasons]:
        why = f"fails {' and '.join(failed)}"
    elif spec.feedback and draft.iteration is None and draft.raw == spec.draft:
        why = _FLAWS["unchanged"][0]
    else:
        why = "was not seen by every check before the run ended"
    fix = "To answer with another text instead, set ReflectionConfig(otherwise=...)."
    fix = _RAISE_LIMIT if draft.flaw == "cut_off" else fix
    return f"The answer is withheld: it {why}. The error's .result has it, and the feedback. {fix}"


def no_text(fix: str) -> Fault:
    return Fault("fix", f"The fix {fix} gave no text. Return the draft, changed or not.")


def without_draft(run: Run) -> Fault:
    """Why a run ended with no draft. Whoever tries again must know what tools have done."""
    fault = run.fault or _SPENT_WITHOUT_DRAFT
    ran = dict.fromkeys(
        c.name for done in run.rounds if done.results for c in done.reply.tool_calls
    )
    if not ran:
        return fault
    warning = (
        f"Tools had run by then ({', '.join(ran)}), and a new call may run them again. "
        "To go on from their results, use agent.resume with this run's trace."
    )
    return evolve(fault, message=f"{fault.message.removesuffix(_TRY_AGAIN).strip()} {warning}")
