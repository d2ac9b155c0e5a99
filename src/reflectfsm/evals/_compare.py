"""`compare`: an agent against its own first drafts, blind resampling and other agents."""

import math
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from .._agent.agent import Agent, engine_of
from .._agent.agreement import ways_of
from .._agent.engine import Engine
from .._core.messages import task_text
from .._core.signals import CallModel, Failed, Replied
from .._core.values import Json, Usage
from .._models.fallback import members
from .._runners.loop import advance
from .._runners.ops import Plan
from .._runners.recorder import Performed
from .._scheduling.scheduler import Scheduler
from .._support.threads import is_async
from .._trace.outputs import now
from .._trace.result import Result
from ._cases import Case, Cases, error_note, read_cases, reflecting, require_fit, work_through
from ._figures import Figures
from ._grader import Grader
from ._one_shot import one_shot
from ._statistics import lead, share

_OURS = ("one_shot", "resample", "agent")


class Comparison(Figures):
    """What `compare` found. docs/measuring.md describes the figures."""


class _Answer(NamedTuple):
    text: str
    approved: bool
    error: str
    usage: Usage
    seconds: float


class _FirstCall(NamedTuple):
    """An arm's first call."""

    asked: object
    retry_limits: object
    done: Performed

    def serves(self, asked: object, retry_limits: object, seconds: float) -> bool:
        """Another arm would have had this reply in time, or would have given up just the same."""
        event = self.done.event
        gave_up = isinstance(event, Failed) and event.begun and retry_limits == self.retry_limits
        fits = asked == self.asked and self.done.seconds < seconds
        return fits and (isinstance(event, Replied) or gave_up)


class _Trial(NamedTuple):
    """One case in every arm."""

    name: str
    prompt: str
    answers: dict[str, _Answer]
    right: dict[str, bool]
    fixed_in_code: bool


def compare(
    agent: Agent,
    cases: Cases,
    grader: Callable[..., Any] | None = None,
    against: Mapping[str, Agent] | None = None,
    *,
    template: str | None = None,
    concurrency: int = 8,
    progress: bool | None = None,
) -> Comparison:
    """Answer each case once (`one_shot`), by asking again (`resample`), and by the agent.

    `grader` says whether a text is right. Without one, approvals are counted and no lead is
    claimed. `cases` are what `Agent.batch` takes, or a file, whose rows `template` makes prompts.
    """
    engines, listed = _arms(agent, against or {}), read_cases(cases, template)
    truth = None if grader is None else Grader(grader)
    for name in engines.keys() - {"resample"}:
        require_fit(engines[name], listed)
    arms = {name: (e, Scheduler(concurrency, e.max_retries)) for name, e in engines.items()}
    waits = any(map(Engine.async_parts, engines.values())) or is_async(grader)
    plan = partial(_trial, arms, truth)
    trials = work_through(arms["agent"][1], plan, listed, is_async=waits, progress=progress)
    figures = _figures(trials, graded=truth is not None)
    errors = [answer.error for t in trials for name in engines if (answer := t.answers[name]).error]
    return Comparison(f"{_conclusion(figures)} {error_note(errors)}".strip(), figures)


def _arms(agent: Agent, against: Mapping[str, Agent]) -> dict[str, Engine]:
    engine = reflecting(agent, "compare")
    if not (isinstance(against, Mapping) and all(isinstance(a, Agent) for a in against.values())):
        raise TypeError('against takes a dict from name to Agent, as in {"larger": other}.')
    for name in against.keys() & _OURS:
        raise ValueError(f"{name!r} is an arm already. Give that agent another name.")
    assert engine.reflection is not None
    others = {name: engine_of(other) for name, other in against.items()}
    if engine.agreement:  # which is asking again already
        return {"agent": engine} | others
    blind = replace(engine.reflection, rewrite="resample")
    # Its runs are not the agent's own, so they stay out of its history and its traces.
    resample = replace(engine, reflection=blind, trace_dir=None, history=deque(maxlen=0))
    return {"agent": engine, "resample": resample} | others


def _trial(
    arms: Mapping[str, tuple[Engine, Scheduler]], grader: Grader | None, case: Case
) -> Plan[_Trial]:
    results: dict[str, Result[Any]] = {}
    first_calls: list[_FirstCall] = []
    for name, (engine, scheduler) in arms.items():
        job = engine.begin(case.prompt, case.options)
        run, retry_limits = job.recorder.run, (engine.timeout, engine.max_retries)
        own = [way.llm for way in ways_of(engine.agreement)[:1] if way.llm is not None]
        asked = run.effect, members(own[0] if own else engine.llm), engine.endpoint
        limit = run.spec.budget.seconds or math.inf
        if shared := next(
            (h.done for h in first_calls if h.serves(asked, retry_limits, limit)), None
        ):
            advance(job.recorder, shared, now())
            job = replace(job, seconds_spent=shared.seconds)
        results[name] = yield from scheduler.attempt(job)
        first = next(step for step in results[name].trace.steps if not step.is_early)
        if isinstance(run.effect, CallModel) and first.writes:
            done = Performed(first.event, first.seconds, first.model, first.attempts)
            first_calls.append(_FirstCall(asked, retry_limits, done))
    ours = results["agent"]
    draft, usage, seconds = one_shot(ours.trace, ours.drafts)
    error = "" if ours.drafts else str(ours.error)
    answers = {"one_shot": _Answer(draft.text, draft.approved, error, usage, seconds)}
    answers |= {name: _answer(results[name]) for name in ("resample", *arms) if name in arms}
    right, fixed = {name: answer.approved for name, answer in answers.items()}, False
    if grader:
        texts = [draft.raw, *(answer.text for answer in answers.values())]
        grades = yield from grader.grades(texts, ours.trace, case.options.get("context"), case.name)
        right = {name: grades[answer.text] for name, answer in answers.items()}
        fixed = right["one_shot"] and not grades[draft.raw]
    return _Trial(case.name, task_text(ours.trace.spec.prompt), answers, right, fixed)


def _answer(result: Result[Any]) -> _Answer:
    seconds = sum(step.seconds for step in result.trace.steps)
    approved = result.status == "completed" and (result.approved or not result.trace.spec.reflect)
    return _Answer(result.text, approved, str(result.error or ""), result.usage, seconds)


def _figures(trials: list[_Trial], *, graded: bool) -> Json:
    names = list(trials[0].answers)

    def wins(one: str, other: str) -> int:
        return sum(trial.right[one] and not trial.right[other] for trial in trials)

    arms = {
        name: _arm(trials, name)
        | {"repaired": wins(name, "one_shot"), "broken": wins("one_shot", name)}
        for name in names
    }
    rivals = [name for name in names if graded and name != "agent"]
    return {
        "graded": graded,
        "arms": arms,
        "leads": {n: lead(wins("agent", n), wins(n, "agent"), len(trials)) for n in rivals},
        "fixed_in_code": sum(trial.fixed_in_code for trial in trials),
        "differences": [_difference(t) for t in trials if len(set(t.right.values())) > 1],
    }


def _arm(trials: list[_Trial], name: str) -> Json:
    answers = [trial.answers[name] for trial in trials]
    usage = sum((answer.usage for answer in answers), Usage())
    right = share(sum(trial.right[name] for trial in trials), len(trials))
    return {
        "cases": right.pop("of"),
        "right": right.pop("count"),
        **right,
        "approved": sum(answer.approved for answer in answers),
        "approved_wrongly": sum(t.answers[name].approved and not t.right[name] for t in trials),
        "errors": sum(bool(answer.error) for answer in answers),
        "calls": usage.calls,
        "tokens": usage.tokens,
        "output_tokens": usage.output_tokens,
        "cost": usage.cost,
        "seconds": round(sum(answer.seconds for answer in answers), 3),
    }


def _difference(trial: _Trial) -> Json:
    answers = {n: {"text": a.text, "right": trial.right[n]} for n, a in trial.answers.items()}
    return {"case": trial.name, "prompt": trial.prompt, "answers": answers}


def _conclusion(figures: Json) -> str:
    ours = figures["arms"]["agent"]
    failed = [name for name, arm in figures["arms"].items() if arm["errors"] == arm["cases"]]
    if "agent" in failed:
        return "Nothing is shown, since every run of the agent ended in an error."
    if not figures["graded"]:
        return (
            f"The agent's judges approved {ours['right']:,} of {ours['cases']:,} answers. "
            "Approved is not the same as right, so no lead is claimed: give a grader for that."
        )
    rivals = {"resample": "asking again", "one_shot": "its first drafts"}
    rivals = {name: words for name, words in rivals.items() if name in figures["leads"]}
    rivals |= {name: name for name in figures["leads"] if name not in rivals}
    verdicts = (
        f"Nothing is shown against {words}, whose every run ended in an error."
        if name in failed
        else _against(words, figures["leads"][name])
        for name, words in rivals.items()
    )
    return " ".join([*verdicts, f"It got {ours['right']:,} of {ours['cases']:,} right."])


def _against(rival: str, found: Json) -> str:
    points = "{difference:+.0%}, between {low:+.0%} and {high:+.0%}".format_map(found)
    if found["low"] > 0 or found["high"] < 0:
        return f"The agent is {'better' if found['low'] > 0 else 'worse'} than {rival} ({points})."
    return f"The agent is no better than {rival}, as far as these cases show ({points})."
