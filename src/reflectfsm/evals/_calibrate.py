"""`calibrate`: how often an agent's judges agree with labels that you trust."""

import os
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from .. import Agent, Result, Usage
from .._kit import (
    AgentSettings,
    Plan,
    Pool,
    as_text,
    describe_votes,
    opinions,
    prepare,
    with_settings,
    without_records,
)
from .._support.types import Json, evolve, native
from ..machine import Draft
from ._cases import Case, Cases, progress_bar, read_cases, require_reflection, validate_cases
from ._figures import Figures, error_note
from ._judgements import Judgement, error_figures, suggest_threshold
from ._labels import holds_decisions, labelled_cases

_LABELS = {
    **dict.fromkeys(("true", "yes", "y", "1", "1.0", "good"), True),
    **dict.fromkeys(("false", "no", "n", "0", "0.0", "bad"), False),
}
# This is the sum of the two error rates of a fair judge. By chance, they add up to 1.
_FAIR_ERROR_SUM = 0.5
_SUGGESTION = (
    "Try threshold={threshold:g}: on {cases:,} cases that it was not fitted to, it approves "
    "{with_it[bad_approved]:,} bad drafts in place of {now[bad_approved]:,}, and rejects "
    "{with_it[good_rejected]:,} good ones in place of {now[good_rejected]:,}."
)


class Calibration(Figures):
    """What `calibrate` found.

    Attributes:
        conclusion: The result in a few plain sentences.

    `to_dict()` returns the conclusion and these figures:
        good, bad, unlabelled: How many cases have each label, or none.
        bad_approved, good_rejected: How many drafts were judged wrongly in each way.
        rates: The same two as shares, each with its 95% interval.
        p_value, better_than_chance: Fisher's exact test, one-sided, and whether it is below 5%.
        unreadable, errors: How many cases got an unreadable verdict, or ended in an error.
        threshold: A threshold for the critic's score that would do better, or `None`.
        threshold_trial: How the best threshold did on the cases that it was not fitted to.
        breakdown: The mistakes and the test for each check and criterion, and for the critic.
        usage: The calls, tokens and cost of the calibration.
        mistakes: Each case that was judged wrongly, with its draft and the feedback.
    """


def calibrate(
    agent: Agent,
    cases: Cases,
    *,
    template: str | None = None,
    concurrency: int = 8,
    progress: bool | None = None,
) -> Calibration:
    """Judge each case's `draft` once, unchanged, and compare the verdict with its label `good`.

    Args:
        agent: The agent whose checks and critic are measured. It must have `reflection`.
        cases: Dicts with `prompt`, `draft`, `good` and any of the options of `Agent.invoke`, or
            the path of a file with those columns. If a draft is an edit of a text, give that text
            as `original`. Cases without a label are skipped. Given a batch's output or a folder of
            traces, the decisions that people made there are the cases.
        template: For a file, how to make a prompt from a row, as in "Solve: {task}". The default
            is the column `prompt`.
        concurrency: How many cases are judged at a time.
        progress: Whether to show a progress bar. By default it is shown only on a terminal.

    Returns:
        The conclusion and the figures.

    Raises:
        TypeError, ValueError: An argument or a case is wrong. No model has been called.
    """
    require_reflection(agent, "calibrate")
    if isinstance(cases, str | os.PathLike) and holds_decisions(Path(cases)):
        cases = labelled_cases(Path(cases))
    all_cases = read_cases(cases, template, ("draft", "good"), optional=["original"])
    labelled = _with_labels(all_cases)
    labels = [_parse_label(case.options.pop("good"), case.name) for case in labelled]
    originals = [as_text(case.options.pop("original", None)) for case in labelled]
    judge = _judging_once(agent)
    validate_cases(judge, labelled)

    settings = AgentSettings(judge)
    pool = Pool(concurrency, settings.max_retries)
    indexes = range(len(labelled))
    finished: dict[int, Result[Any]] = {}

    def judge_case(index: int) -> Plan[None]:
        case = labelled[index]
        run = prepare(judge, case.prompt, case.options, made_from=originals[index])
        finished[index] = yield from pool.attempt(run)
        bar.update()

    with progress_bar(len(labelled), progress) as bar:
        pool.work_through(judge_case, indexes, on_asyncio=settings.needs_asyncio)
    results = [finished[index] for index in indexes]
    figures = _figures(labelled, labels, results) | {"unlabelled": len(all_cases) - len(labelled)}
    errors = [result.error for result in results if result.error]
    return Calibration(f"{_conclusion(figures)} {error_note(errors)}".strip(), figures)


def _with_labels(cases: list[Case]) -> list[Case]:
    """Return the cases that have a label. There must be one, and each must have a draft."""
    labelled = [case for case in cases if as_text(native(case.options.get("good"))).strip()]
    if not labelled:
        raise ValueError("There is no good in any case. Label some with yes or no.")
    for case in labelled:
        if not case.options.get("draft"):
            raise ValueError(f"There is no draft in {case.name}. Each labelled case needs one.")
    return labelled


def _parse_label(value: object, case_name: str) -> bool:
    label = _LABELS.get(str(native(value)).strip().lower())
    if label is None:
        raise ValueError(
            f"In {case_name}, good is {value!r:.40}. Write true or false, or yes or no."
        )
    return label


def _judging_once(agent: Agent) -> Agent:
    """Return a copy of the agent that judges a given draft, and neither fixes nor rewrites it."""
    assert agent.reflection is not None
    config = replace(agent.reflection, min_iterations=1, fixes=())
    if not AgentSettings(agent).agreement:  # An Agreement needs its passes for the other votes.
        config = replace(config, max_iterations=1, improve_llm=None, escalate_after=1)
    return with_settings(without_records(agent), reflection=config)


def _judged_draft(result: Result[Any]) -> Draft | None:
    """Return the given draft with its verdict, or `None` if the run did not reach one."""
    draft = result.drafts[0]
    if draft.iteration is None:
        return None
    if not result.trace.spec.agreement:
        return draft
    if result.error:
        return None
    # In a vote, the draft counts as approved if it gave the answer that was agreed.
    is_agreed = any(other.approved and other.vote == draft.vote for other in result.drafts)
    return evolve(draft, approved=is_agreed, feedback=describe_votes(result.votes))


def _figures(cases: list[Case], labels: list[bool], results: list[Result[Any]]) -> Json:
    overall = []
    by_judge: defaultdict[tuple[str, str], list[Judgement]] = defaultdict(list)
    mistakes = []
    for case, good, result in zip(cases, labels, results, strict=True):
        for kind, name, passed in opinions(result.trace.spec, result.drafts[0]):
            by_judge[kind, name].append(Judgement(good, passed))
        draft = _judged_draft(result)
        if draft is None:
            continue
        score = draft.verdict.score if draft.verdict and draft.verdict.satisfactory else None
        overall.append(Judgement(good, draft.approved, score))
        if good != draft.approved:
            mistakes.append(
                {"case": case.label, "draft": draft.text, "good": good, "feedback": draft.feedback}
            )
    unreadable = sum(result.stop_reason == "parse_error" for result in results)
    threshold, threshold_trial = suggest_threshold(overall)
    return {
        **error_figures(overall),
        "good": sum(labels),
        "bad": len(labels) - sum(labels),
        "unreadable": unreadable,
        "errors": len(results) - len(overall) - unreadable,
        "threshold": threshold,
        "threshold_trial": threshold_trial,
        "breakdown": [
            {"kind": kind, "name": name, **error_figures(judgements)}
            for (kind, name), judgements in by_judge.items()
        ],
        "usage": vars(sum((result.usage for result in results), Usage())),
        "mistakes": mistakes,
    }


def _conclusion(figures: Json) -> str:
    bad = figures["rates"]["bad_approved"]
    good = figures["rates"]["good_rejected"]
    sentences = [
        _versus_chance(figures, bad, good),
        f"They approved {bad['count']:,} of {bad['of']:,} bad drafts, and rejected "
        f"{good['count']:,} of {good['of']:,} good ones.",
    ]
    if figures["unreadable"]:
        sentences.append(f"Unreadable verdicts, which count as neither: {figures['unreadable']:,}.")
    if figures["unlabelled"]:
        sentences.append(f"Cases without a label, which were skipped: {figures['unlabelled']:,}.")
    if figures["threshold"] is not None:
        sentences.append(_SUGGESTION.format_map(figures["threshold_trial"]))
    return " ".join(sentences)


def _versus_chance(figures: Json, bad: Json, good: Json) -> str:
    """Return whether the judges beat chance, given their error rates on bad and on good drafts."""
    if not (bad["of"] and good["of"]):
        return "It takes judgements of both good and bad drafts to tell the judges from chance."
    if figures["better_than_chance"]:
        verdict = "are better than chance"
    elif bad["share"] + good["share"] < 1 and bad["low"] + good["low"] < _FAIR_ERROR_SUM:
        verdict = "may be good, but these are too few cases to tell"
    else:
        verdict = "are no better than chance"
    return f"The judges {verdict} (Fisher's exact test, p = {figures['p_value']:.2g})."
