"""The figures of a comparison, and what follows from them."""

from collections.abc import Sequence
from typing import NamedTuple

from .._machine.values import Usage
from .._support.types import Json
from ._figures import Figures, error_note
from ._statistics import lead, share

OWN_ARMS = ("one_shot", "resample", "agent")

_IN_WORDS = {"resample": "asking again", "one_shot": "its first drafts", "baseline": "the baseline"}


class Comparison(Figures):
    """What `compare` found. docs/measuring.md describes the figures."""


class Answer(NamedTuple):
    text: str
    approved: bool
    error: str
    usage: Usage
    seconds: float
    is_withheld: bool = False
    """The user would not have been shown the text."""


class Trial(NamedTuple):
    """One case in every arm."""

    name: str
    identity: str
    prompt: str
    answers: dict[str, Answer]
    right: dict[str, bool]
    fixed_in_code: bool


class LeftOut(NamedTuple):
    case: str
    why: str
    answers: dict[str, str] | None = None
    """Every arm's, if it was the grader that failed."""
    is_refused: bool = False
    """The provider refused this very request, as it may after a change of prompt."""


def comparison(
    names: Sequence[str], outcomes: Sequence[Trial | LeftOut], graded: bool, stopped: str
) -> Comparison:
    trials = [outcome for outcome in outcomes if isinstance(outcome, Trial)]

    def wins(one: str, other: str) -> int:
        return sum(trial.right[one] and not trial.right[other] for trial in trials)

    arms = {
        name: _arm(trials, name)
        | {"repaired": wins(name, "one_shot"), "broken": wins("one_shot", name)}
        for name in names
    }
    rivals = [name for name in names if graded and trials and name != "agent"]
    answers = (a for trial in trials for name, a in trial.answers.items() if name != "one_shot")
    figures = {
        "graded": graded,
        "arms": arms,
        "leads": {n: lead(wins("agent", n), wins(n, "agent"), len(trials)) for n in rivals},
        "fixed_in_code": sum(trial.fixed_in_code for trial in trials),
        "differences": [_difference(t) for t in trials if len(set(t.right.values())) > 1],
        "left_out": [outcome._asdict() for outcome in outcomes if isinstance(outcome, LeftOut)],
        "stopped": stopped,
        "errors": error_note([answer.error for answer in answers if answer.error]),
        "by_case": {trial.identity: trial.right["agent"] for trial in trials},
    }
    return Comparison(_conclusion(figures), figures)


def with_baseline(figures: Json, earlier: dict[str, bool]) -> Json:
    """With the agent's lead over an earlier comparison's `by_case`, on the cases that both have."""
    pairs = [
        (right, earlier[case]) for case, right in figures["by_case"].items() if case in earlier
    ]
    if pairs:
        found = lead(pairs.count((True, False)), pairs.count((False, True)), len(pairs))
        figures = figures | {
            "leads": figures["leads"] | {"baseline": found | {"cases": len(pairs)}}
        }
    return figures | {"conclusion": _conclusion(figures)}


def beaten_by(figures: Json) -> list[str]:
    """The other agents, and the baseline, that are better beyond the noise."""
    return [n for n, found in figures["leads"].items() if n not in OWN_ARMS and found["high"] < 0]


def _arm(trials: list[Trial], name: str) -> Json:
    answers = [trial.answers[name] for trial in trials]
    usage = sum((answer.usage for answer in answers), Usage())
    right = share(sum(trial.right[name] for trial in trials), len(trials))
    return {
        "cases": right.pop("of"),
        "right": right.pop("count"),
        **right,
        "approved": sum(answer.approved for answer in answers),
        "approved_wrongly": sum(t.answers[name].approved and not t.right[name] for t in trials),
        "withheld": sum(answer.is_withheld for answer in answers),
        "errors": sum(bool(answer.error) for answer in answers),
        "calls": usage.calls,
        "tokens": usage.tokens,
        "output_tokens": usage.output_tokens,
        "cost": usage.cost,
        "seconds": round(sum(answer.seconds for answer in answers), 3),
    }


def _difference(trial: Trial) -> Json:
    answers = {
        name: {"text": answer.text, "right": trial.right[name], "withheld": answer.is_withheld}
        for name, answer in trial.answers.items()
    }
    return {"case": trial.name, "prompt": trial.prompt, "answers": answers}


def _conclusion(figures: Json) -> str:
    said = [_on_the_agent(figures)]
    if withheld := figures["arms"]["agent"]["withheld"]:
        said.append(f"Answers that the agent withheld, none of which is counted: {withheld:,}.")
    if left_out := figures["left_out"]:
        said.append(
            f"Cases left out of every arm, since one arm or the grader had no answer: "
            f"{len(left_out):,}. The first, {left_out[0]['case']}: {left_out[0]['why']}"
        )
    if figures["stopped"]:
        said.append(f"It stopped early. {figures['stopped']}")
    return " ".join(filter(None, [*said, figures["errors"]]))


def _on_the_agent(figures: Json) -> str:
    failed = [name for name, arm in figures["arms"].items() if arm["errors"] == arm["cases"]]
    if not (ours := figures["arms"]["agent"])["cases"]:
        return "Nothing is shown, since no case is left."
    if "agent" in failed:
        return "Nothing is shown, since every run of the agent ended in an error."
    if not figures["graded"]:
        return (
            f"The agent's judges approved {ours['right']:,} of {ours['cases']:,} answers. "
            "Approved is not the same as right, so no lead is claimed: give a grader for that."
        )
    leads = figures["leads"]
    verdicts = (
        f"Nothing is shown against {name}, whose every run ended in an error."
        if name in failed
        else _against(_IN_WORDS.get(name, name), leads[name])
        for name in dict.fromkeys(("resample", "one_shot", *leads))
        if name in leads
    )
    return " ".join([*verdicts, f"It got {ours['right']:,} of {ours['cases']:,} right."])


def _against(rival: str, found: Json) -> str:
    points = "{difference:+.0%}, between {low:+.0%} and {high:+.0%}".format_map(found)
    if found["low"] > 0 or found["high"] < 0:
        return f"The agent is {'better' if found['low'] > 0 else 'worse'} than {rival} ({points})."
    return f"The agent is no better than {rival}, as far as these cases show ({points})."
