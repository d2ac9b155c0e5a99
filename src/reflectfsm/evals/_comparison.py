"""Computes the figures of a comparison, and states what follows from them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .. import Usage
from .._support.types import Json
from ._figures import Figures, error_note
from ._statistics import lead, share
from ._wrong_approvals import WrongApprovals, describe_wrong_approvals

BUILT_IN_VARIANTS = ("one_shot", "resample", "agent")

_RIVAL_IN_WORDS = {
    "resample": "asking again",
    "one_shot": "its first drafts",
    "baseline": "the baseline",
}


class Comparison(Figures):
    """What `compare` found.

    Attributes:
        conclusion: The result in a few plain sentences.

    `to_dict()` returns the conclusion and these figures:
        graded: Whether a grader or expected answers decided what is right. If not, "right" below
            means approved by the judges, also for the first drafts of `one_shot`.
        arms: For each variant, the number of `cases` and how many were `right`, also as a `share`
            with a 95% interval from `low` to `high`; how many answers were `approved`,
            `approved_wrongly`, `withheld` or `errors`; how many first drafts it `repaired` or
            left `broken`; and its `calls`, `tokens`, `output_tokens`, `cost` and `seconds`.
            `replied` is how many cases got an answer that was not withheld. `wrong_approvals`
            is `None` unless graded. It has the `count` of wrong answers out `of` the approved
            ones, their `share`, and its one-sided 95% Clopper-Pearson `upper_bound`. There,
            `repeats` of a case count once, and the `ungraded` approvals of cases that were left
            out count as wrong. `one_shot` stands for an agent without reflection, so all of its
            answers count as `approved`.
        leads: For each other variant, the cases that the agent `won` and `lost` against it, and
            the `difference` of their shares, with a 95% interval from `low` to `high`.
        fixed_in_code: How many first drafts were right only after the agent's fixes.
        wrongly_approved: The `case`, `prompt`, `answer` and `expected` answer (or `None`) of each
            answer that the agent approved and that was graded as wrong. Here and below, `case` is
            the id of the row or the `id` in the case's `metadata`, or else its position.
        differences: The cases that some variants got right and others did not, with the answers.
        left_out: The cases that count for no variant, each with the reason.
        stopped: Why the comparison stopped early, or "".
        errors: A sentence about the runs that ended in an error, or "".
        by_case: Whether the agent got each case right, for use as a baseline.
        reused: The names of your model `functions` and tools that were not called again because
            the folder had their answers, and in how many `cases`. It is absent if there are none.
    """


class Answer(NamedTuple):
    """One variant's answer to one case."""

    text: str
    approved: bool
    error: str
    usage: Usage
    seconds: float
    is_withheld: bool = False
    """Whether the user would not have been shown the text."""


class GradedCase(NamedTuple):
    """A case that every variant has answered. The dicts are keyed by variant."""

    name: str
    identity: str
    prompt: str
    expected: str | None
    answers: dict[str, Answer]
    right: dict[str, bool]
    fixed_in_code: bool
    """Whether the first draft was right only after the agent's fixes."""
    task: str
    """A key that copies of a case share."""


class LeftOut(NamedTuple):
    """A case that counts for no variant, except that its approvals count as wrong ones."""

    case: str
    why: str
    answers: dict[str, str] | None = None
    """The answer of each variant, if it was the grader that failed."""
    is_refused: bool = False
    """Whether the provider refused this very request, as it may after a change of prompt."""
    task: str = ""
    """A key that copies of a case share."""
    approved_by: tuple[str, ...] = ()
    """The variants that had approved an answer."""

    def to_dict(self) -> Json:
        """Return the entry for this case in the figures."""
        return {key: getattr(self, key) for key in ("case", "why", "answers", "is_refused")}


def summarize(
    variants: Sequence[str],
    outcomes: Sequence[GradedCase | LeftOut],
    graded: bool,
    stopped: str,
    not_called_again: Mapping[str, set[str]],
) -> Comparison:
    """Return the comparison of the variants.

    Args:
        variants: The names of the variants, in the order in which they are reported.
        outcomes: The outcome of each case.
        graded: Whether a grader or expected answers decided what is right.
        stopped: Why the comparison ended early, or "".
        not_called_again: For each case that reused stored answers of the user's model functions
            or tools, their names.
    """
    cases = [outcome for outcome in outcomes if isinstance(outcome, GradedCase)]
    rivals = [name for name in variants if name != "agent"] if graded and cases else []
    errors = [
        answer.error
        for case in cases
        for name, answer in case.answers.items()
        if answer.error and name != "one_shot"  # That is the agent's own run again.
    ]
    by_variant = {name: _variant_figures(cases, name, graded) for name in variants}
    for name, variant in by_variant.items():
        variant["wrong_approvals"] = _wrong_approvals(outcomes, name) if graded else None
    figures = {
        "graded": graded,
        "arms": by_variant,
        "leads": {
            name: lead(_wins(cases, "agent", name), _wins(cases, name, "agent"), len(cases))
            for name in rivals
        },
        "fixed_in_code": sum(case.fixed_in_code for case in cases),
        "wrongly_approved": _wrongly_approved(cases, "agent"),
        "differences": [_difference(case) for case in cases if len(set(case.right.values())) > 1],
        "left_out": [outcome.to_dict() for outcome in outcomes if isinstance(outcome, LeftOut)],
        "stopped": stopped,
        "errors": error_note(errors),
        "by_case": {case.identity: case.right["agent"] for case in cases},
    }
    if not_called_again:
        functions = sorted({name for names in not_called_again.values() for name in names})
        figures["reused"] = {"cases": len(not_called_again), "functions": functions}
    return Comparison(_conclusion(figures), figures)


def with_baseline(figures: Json, earlier: dict[str, bool]) -> Json:
    """Return the figures with the agent's lead over an earlier `by_case`, on the shared cases."""
    pairs = [
        (right, earlier[case]) for case, right in figures["by_case"].items() if case in earlier
    ]
    if pairs:
        won = pairs.count((True, False))
        lost = pairs.count((False, True))
        over_baseline = lead(won, lost, len(pairs)) | {"cases": len(pairs)}
        figures = figures | {"leads": figures["leads"] | {"baseline": over_baseline}}
    return figures | {"conclusion": _conclusion(figures)}


def beaten_by(figures: Json) -> list[str]:
    """Return the other agents, and the baseline, that are better than the agent beyond noise."""
    return [
        name
        for name, interval in figures["leads"].items()
        if name not in BUILT_IN_VARIANTS and interval["high"] < 0
    ]


def withheld_every_answer(figures: Json) -> bool:
    """Return whether the agent withheld all of its answers, and errors alone do not explain it."""
    agent = figures["arms"]["agent"]
    return bool(agent["withheld"] == agent["cases"] and agent["errors"] < agent["cases"])


def _wins(cases: list[GradedCase], winner: str, loser: str) -> int:
    return sum(case.right[winner] and not case.right[loser] for case in cases)


def _variant_figures(cases: list[GradedCase], name: str, graded: bool) -> Json:
    answers = [case.answers[name] for case in cases]
    usage = sum((answer.usage for answer in answers), Usage())
    right = share(sum(case.right[name] for case in cases), len(cases))
    return {
        "cases": right["of"],
        "right": right["count"],
        "share": right["share"],
        "low": right["low"],
        "high": right["high"],
        "replied": sum(bool(answer.text) and not answer.is_withheld for answer in answers),
        "approved": sum(answer.approved for answer in answers),
        "approved_wrongly": len(_wrongly_approved(cases, name)) if graded else 0,
        "withheld": sum(answer.is_withheld for answer in answers),
        "errors": sum(bool(answer.error) for answer in answers),
        "calls": usage.calls,
        "tokens": usage.tokens,
        "output_tokens": usage.output_tokens,
        "cost": usage.cost,
        "seconds": round(sum(answer.seconds for answer in answers), 3),
        "repaired": _wins(cases, name, "one_shot"),
        "broken": _wins(cases, "one_shot", name),
    }


def _wrong_approvals(outcomes: Sequence[GradedCase | LeftOut], name: str) -> Json:
    tally = WrongApprovals()
    for case in outcomes:
        if isinstance(case, GradedCase):
            tally.add(case.task, is_approved=case.answers[name].approved, is_right=case.right[name])
        else:
            tally.add(case.task, is_approved=name in case.approved_by, is_right=None)
    return tally.to_dict()


def _wrongly_approved(cases: list[GradedCase], name: str) -> list[Json]:
    return [
        {
            "case": case.name,
            "prompt": case.prompt,
            "answer": case.answers[name].text,
            "expected": case.expected,
        }
        for case in cases
        if case.answers[name].approved and not case.right[name]
    ]


def _difference(case: GradedCase) -> Json:
    answers = {
        name: {"text": answer.text, "right": case.right[name], "withheld": answer.is_withheld}
        for name, answer in case.answers.items()
    }
    return {"case": case.name, "prompt": case.prompt, "answers": answers}


def _conclusion(figures: Json) -> str:
    sentences = [_verdict(figures)]
    if figures["graded"]:
        sentences.append(describe_wrong_approvals(figures["arms"]["agent"]["wrong_approvals"]))
    if "reused" in figures:
        reused = figures["reused"]
        sentences.append(
            f"Cases that reused stored answers of your code ({', '.join(reused['functions'])}) "
            f"instead of calling it again: {reused['cases']:,}. If that code, its imports or its "
            "data have changed since, this result is out of date. For fresh answers, give a new "
            "folder (-o or folder=), or none."
        )
    withheld = figures["arms"]["agent"]["withheld"]
    if withheld_every_answer(figures):
        sentences.insert(
            0,
            "The agent withheld every answer, so no user would get one. Look for a check or a "
            "criterion that no draft meets.",
        )
    elif withheld:
        sentences.append(
            f"Answers that the agent withheld, none of which counts as right: {withheld:,}."
        )
    left_out = figures["left_out"]
    if left_out:
        sentences.append(
            "Cases left out of every variant, since one variant or the grader had no answer: "
            f"{len(left_out):,}. The first, {left_out[0]['case']}: {left_out[0]['why']}"
        )
    if figures["stopped"]:
        sentences.append(f"It stopped early. {figures['stopped']}")
    if figures["errors"]:
        sentences.append(figures["errors"])
    return " ".join(sentences)


def _verdict(figures: Json) -> str:
    """Return what the figures show about the agent."""
    variants = figures["arms"]
    agent = variants["agent"]
    always_failed = [name for name, one in variants.items() if one["errors"] == one["cases"]]
    if not agent["cases"]:
        return "Nothing is shown, since no case is left."
    if "agent" in always_failed:
        return "Nothing is shown, since every run of the agent ended in an error."
    if not figures["graded"]:
        return (
            f"The agent's judges approved {agent['right']:,} of {agent['cases']:,} answers. "
            "Approved is not the same as right, so no lead is claimed: give a grader for that."
        )
    leads = figures["leads"]
    sentences = []
    for name in sorted(leads, key=lambda name: name != "resample"):
        if name in always_failed:
            sentences.append(f"Nothing is shown against {name}, whose every run ended in an error.")
        else:
            sentences.append(_describe_lead(_RIVAL_IN_WORDS.get(name, name), leads[name]))
    sentences.append(f"It got {agent['right']:,} of {agent['cases']:,} right.")
    return " ".join(sentences)


def _describe_lead(rival: str, interval: Json) -> str:
    difference, low, high = (round(100 * interval[key]) for key in ("difference", "low", "high"))
    points = f"{difference:+} percentage points, between {low:+} and {high:+}"
    if interval["low"] > 0:
        return f"The agent is better than {rival} ({points})."
    if interval["high"] < 0:
        return f"The agent is worse than {rival} ({points})."
    return f"The agent is no better than {rival}, as far as these cases show ({points})."
