"""`calibrate`: how often an agent's judges agree with labels that you trust."""

import os
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from .._agent.agent import Agent
from .._machine.values import Usage
from .._runners.ops import Plan
from .._runners.pacing.scheduler import Scheduler
from .._strategies.opinions import opinions
from .._strategies.tallies import in_words
from .._support.types import Json, evolve, native
from .._trace.result import Result
from .._user.cells import as_text
from ._cases import Case, Cases, progress_bar, read_cases, reflecting, require_fit, work_through
from ._figures import Figures, error_note
from ._labels import holds_decisions, labelled
from ._statistics import LEVEL, by_chance, share

_LABELS = dict.fromkeys(("true", "yes", "y", "1", "1.0", "good"), True)
_LABELS |= dict.fromkeys(("false", "no", "n", "0", "0.0", "bad"), False)
_FAIR = 0.5  # the two rates of error together. By chance, they add up to 1.
_SUGGESTION = (
    "Try threshold={threshold:g}: on {cases:,} cases that it was not fitted to, it approves "
    "{with_it[bad_approved]:,} bad drafts in place of {now[bad_approved]:,}, and rejects "
    "{with_it[good_rejected]:,} good ones in place of {now[good_rejected]:,}."
)


class Calibration(Figures):
    """What `calibrate` found. docs/measuring.md describes the figures."""


class _Mark(NamedTuple):
    good: bool
    approved: bool
    score: float | None = None
    """The critic's, if a threshold alone decides."""


def calibrate(
    agent: Agent,
    cases: Cases,
    *,
    template: str | None = None,
    concurrency: int = 8,
    progress: bool | None = None,
) -> Calibration:
    """Judge each case's `draft` once, as it is, and hold that against its label `good`.

    `cases` are dicts with `prompt`, `draft`, `good` and any of `invoke`'s options, or the path of a
    file with those columns. A draft that is an edit of a text has that text as `original`. Of a
    batch's output or a folder of traces, people's decisions are the cases.
    """
    engine = reflecting(agent, "calibrate")
    if isinstance(cases, str | os.PathLike) and holds_decisions(Path(cases)):
        cases = labelled(Path(cases))
    given = read_cases(cases, template, ("draft", "good"), optional=["original"])
    listed = [case for case in given if as_text(native(case.options.get("good"))).strip()]
    if not listed:
        raise ValueError("There is no good in any case. Label some with yes or no.")
    for case in (case for case in listed if not case.options.get("draft")):
        raise ValueError(f"There is no draft in {case.name}. Each labelled case needs one.")
    labels = [_label(case.options.pop("good"), case.name) for case in listed]
    originals = [as_text(case.options.pop("original", None)) for case in listed]
    assert engine.reflection is not None
    once = replace(engine.reflection, min_iterations=1, fixes=())
    if not engine.agreement:  # which needs its other passes for the other votes
        once = replace(once, max_iterations=1, improve_llm=None, escalate_after=1)
    engine = replace(engine, reflection=once, trace_dir=None, history=deque(maxlen=0))
    require_fit(engine, listed)
    scheduler, done = Scheduler(concurrency, engine.max_retries), dict[int, Result[Any]]()

    def judge(index: int) -> Plan[None]:
        job = engine.begin(listed[index].prompt, listed[index].options, made_from=originals[index])
        done[index] = yield from scheduler.attempt(job)
        bar.update()

    with progress_bar(len(listed), progress) as bar:
        work_through(scheduler, judge, range(len(listed)), bool(engine.async_parts()))
    results = [done[index] for index in range(len(listed))]
    figures = _figures(listed, labels, results) | {"unlabelled": len(given) - len(listed)}
    errors = [result.error for result in results if result.error]
    return Calibration(f"{_conclusion(figures)} {error_note(errors)}".strip(), figures)


def _label(given: object, where: str) -> bool:
    if (label := _LABELS.get(str(native(given)).strip().lower())) is None:
        raise ValueError(f"In {where}, good is {given!r:.40}. Write true or false, or yes or no.")
    return label


def _figures(cases: list[Case], labels: list[bool], results: list[Result[Any]]) -> Json:
    marks, mistakes = [], []
    parts: defaultdict[tuple[str, str], list[_Mark]] = defaultdict(list)
    for case, good, result in zip(cases, labels, results, strict=True):
        for kind, name, passed in opinions(result.trace.spec, result.drafts[0]):
            parts[kind, name].append(_Mark(good, passed))
        draft = result.drafts[0]
        if result.trace.spec.agreement:  # it is approved if it gave the answer that was agreed
            is_shared = any(d.approved and d.vote == draft.vote for d in result.drafts)
            draft = evolve(draft, approved=is_shared, feedback=in_words(result.votes))
        if draft.iteration is None or (result.error and result.trace.spec.agreement):
            continue
        score = draft.verdict.score if draft.verdict and draft.verdict.satisfactory else None
        marks.append(_Mark(good, draft.approved, score))
        if good != draft.approved:
            said = {"draft": draft.text, "good": good, "feedback": draft.feedback}
            mistakes.append({"case": case.name, **said})
    unreadable = sum(result.stop_reason == "parse_error" for result in results)
    usage = sum((result.usage for result in results), Usage())
    threshold, trial = _threshold(marks)
    return {
        **_tally(marks),
        "good": sum(labels),
        "bad": len(labels) - sum(labels),
        "unreadable": unreadable,
        "errors": len(results) - len(marks) - unreadable,
        "threshold": threshold,
        "threshold_trial": trial,
        "breakdown": [
            {"kind": kind, "name": name, **_tally(m)} for (kind, name), m in parts.items()
        ],
        "usage": vars(usage),
        "mistakes": mistakes,
    }


def _tally(marks: Sequence[_Mark]) -> Json:
    good = [mark.approved for mark in marks if mark.good]
    bad = [mark.approved for mark in marks if not mark.good]
    rates = {
        "bad_approved": share(sum(bad), len(bad)),
        "good_rejected": share(len(good) - sum(good), len(good)),
    }
    p_value = by_chance(sum(good), len(good), sum(bad), len(bad))
    counts = {name: rate["count"] for name, rate in rates.items()}
    return {**counts, "rates": rates, "p_value": p_value, "better_than_chance": p_value < LEVEL}


def _threshold(marks: list[_Mark]) -> tuple[float | None, Json | None]:
    """It is fitted to every other case of each label, and suggested if it helps on the rest."""
    ordered = sorted(marks, key=lambda mark: mark.good)
    fitting, held_out = ordered[::2], ordered[1::2]
    scores = sorted({mark.score for mark in fitting if mark.score is not None})
    between = [round((low + high) / 2, 3) for low, high in pairwise(scores)]
    if not scores or len({mark.good for mark in held_out}) < 2:
        return None, None
    best = min([0.0, *between], key=lambda threshold: _error(_under(threshold, fitting)))
    changed = _under(best, held_out)
    now, with_it = _tally(held_out), _tally(changed)
    trial = {"threshold": best, "cases": len(held_out), "now": now, "with_it": with_it}
    helps = _error(changed) < _error(held_out) and with_it["better_than_chance"]
    return best if helps else None, trial


def _under(threshold: float, marks: Sequence[_Mark]) -> list[_Mark]:
    return [m._replace(approved=m.score is not None and m.score >= threshold) for m in marks]


def _error(marks: Sequence[_Mark]) -> float:
    """Both labels weigh the same, or rejecting everything would win where most drafts are bad."""
    sides = ([m.approved != good for m in marks if m.good == good] for good in (True, False))
    return sum(sum(wrong) / len(wrong) for wrong in sides if wrong)


def _conclusion(figures: Json) -> str:
    bad, good = (figures["rates"][name] for name in ("bad_approved", "good_rejected"))
    verdict = (
        "are better than chance" if figures["better_than_chance"] else "are no better than chance"
    )
    if not figures["better_than_chance"] and bad["of"] and good["of"]:
        may_be_good = bad["share"] + good["share"] < 1 and bad["low"] + good["low"] < _FAIR
        verdict = "may be good, but these are too few cases to tell" if may_be_good else verdict
    said = [
        f"The judges {verdict} (Fisher's exact test, p = {figures['p_value']:.2g})."
        if bad["of"] and good["of"]
        else "It takes judgements of both good and bad drafts to tell the judges from chance.",
        f"They approved {bad['count']:,} of {bad['of']:,} bad drafts, and rejected "
        f"{good['count']:,} of {good['of']:,} good ones.",
    ]
    if figures["unreadable"]:
        said.append(f"Unreadable verdicts, which count as neither: {figures['unreadable']:,}.")
    if figures["unlabelled"]:
        said.append(f"Cases without a label, which were skipped: {figures['unlabelled']:,}.")
    if figures["threshold"] is not None:
        said.append(_SUGGESTION.format_map(figures["threshold_trial"]))
    return " ".join(said)
