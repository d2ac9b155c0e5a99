"""Messages about a draft that no judge has seen, and about errors that the machine finds itself."""

from typing import NamedTuple

from .._support.types import evolve
from . import tool_rounds
from .run import Draft, Flaw, Run
from .spec import Spec
from .values import Fault, Reply, ToolCall

_RAISE_LIMIT = 'Raise the limit, as in llm_options={"max_tokens": 4096}.'
_TOOLS_HAD_RUN = "Tools had run by then"
_TRY_AGAIN = "Try again, or try another model."


class _Explanation(NamedTuple):
    """What is wrong with a reply, and what the model or else the caller should do about it."""

    problem: str
    advice_to_model: str
    advice_to_caller: str = ""


_FLAWS: dict[Flaw, _Explanation] = {
    "cut_off": _Explanation("was cut off by the token limit", "Write a shorter, complete answer."),
    "empty": _Explanation("was empty", "Write the answer.", _TRY_AGAIN),
    "only_reasoning": _Explanation(
        "was empty apart from reasoning", "Write the answer itself.", _RAISE_LIMIT
    ),
    "refused": _Explanation("was a refusal", "Answer what you can.", "Reword the prompt."),
    "filtered": _Explanation(
        "was blocked by a content filter", "Word it differently.", "Reword the prompt."
    ),
    "tool_call": _Explanation(
        "called a tool when none was allowed",
        "Answer in text.",
        "Give the agent tools=, or raise max_tool_rounds.",
    ),
    "cut_off_call": _Explanation(
        "broke off in a tool call", "Call it with shorter arguments.", _RAISE_LIMIT
    ),
    "call_as_text": _Explanation(
        "was a tool call written out as text, which was not run",
        "Call the tool itself, or answer in words.",
        "Switch on the server's parser for this model's tool calls, or use another model.",
    ),
    "fragment": _Explanation(
        "had no replacement that could be used",
        "What it offered was refused, and the trace gives the reason.",
    ),
    "no_values": _Explanation(
        "had no value that could be used",
        "Send the JSON object that was asked for. In a text, change only the words at fault.",
    ),
    "unchanged": _Explanation(
        "was the text that was sent back", "Make the change that was asked for."
    ),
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
    """Return what is wrong with a draft as far as the checks: its flaw, or their reasons."""
    if draft.flaw:
        flaw = _FLAWS[draft.flaw]
        return f"The reply {flaw.problem}. {flaw.advice_to_model}"
    return "\n".join(draft.reasons)


def unjudged(run: Run) -> str:
    """Return why the best draft has no judgement."""
    if run.unreadable:
        judge = "check" if run.drafts[-1].question else "critic"
        return f"The draft was not judged. The {judge}'s reply was unreadable: {run.unreadable}."
    return f"The draft was not judged: {'an error' if run.fault else 'the budget'} ended the run."


def no_draft(draft: Draft, reply: Reply) -> Fault:
    """Return the error of a run that got no usable draft."""
    assert draft.flaw is not None
    problem, _, advice = _FLAWS[draft.flaw]
    if reply.finish == "length":
        problem += " when it reached the token limit"
        advice = _RAISE_LIMIT
    quote = f" It said: {draft.text[:200]!r}." if draft.text else ""
    return Fault("model", f"The first reply {problem}.{quote} {advice}", draft.flaw)


def withheld(spec: Spec, draft: Draft) -> str:
    """Return why the best draft may not be shown. It quotes nothing, since errors get logged."""
    results = zip(spec.checks, draft.checks, strict=False)
    failed = [check.name for check, result in results if result.reasons]
    if draft.flaw:
        why = _FLAWS[draft.flaw].problem
    elif failed:
        why = f"fails {' and '.join(failed)}"
    elif spec.feedback and draft.iteration is None and draft.raw == spec.draft:
        why = _FLAWS["unchanged"].problem
    else:
        why = "was not seen by every check before the run ended"
    advice = "To answer with another text instead, set ReflectionConfig(otherwise=...)."
    if draft.flaw == "cut_off":
        advice = _RAISE_LIMIT
    return (
        f"The answer is withheld: it {why}. The error's .result has it, and the feedback. {advice}"
    )


def paused(pending: tuple[ToolCall, ...]) -> str:
    """Return why a paused run has no answer yet. It quotes no argument, since errors get logged."""
    names = ", ".join(dict.fromkeys(call.name for call in pending))
    return (
        f"The run is paused until a person decides on its calls of {names}. They are in "
        "result.pending. Continue with resume(result, approve={call.id: True})."
    )


def no_text(fix: str) -> Fault:
    """Return the error of a run in which this fix returned an empty text."""
    return Fault("fix", f"The fix {fix} gave no text. Return the draft, changed or not.")


def without_draft(run: Run) -> Fault:
    """Return why a run ended with no draft. Whoever tries again must know which tools have run."""
    fault = run.fault or _SPENT_WITHOUT_DRAFT
    results = [result for round_ in run.rounds for result in tool_rounds.final_results(round_)]
    calls = [result.call for result in results if result.outcome != "refused"]
    if not calls:
        return fault
    names = ", ".join(dict.fromkeys(call.name for call in calls))
    warning = (
        f"{_TOOLS_HAD_RUN} ({names}), and a new call may run them again. "
        "To go on from their results, use agent.resume with this run's trace."
    )
    return evolve(fault, message=f"{fault.message.removesuffix(_TRY_AGAIN).strip()} {warning}")


def without_advice_to_resume(message: str) -> str:
    """Return a message without what `without_draft` added, for a rerun, which runs no tool."""
    return message.partition(f" {_TOOLS_HAD_RUN} (")[0]
