"""Walks every kind of path through the real machine, and holds each step to the rules."""

from collections import deque
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import Any, NamedTuple

from .._agent.agent import Agent, engine_of
from .._agent.spellings import Reflection
from .._core.plain import dumps
from .._core.run import Run, Spec
from .._core.signals import (
    AskCritic,
    CallModel,
    Checked,
    Event,
    Expired,
    Failed,
    Judged,
    Replied,
    RunCheck,
    RunTools,
    ToolsRan,
)
from .._core.step import start, step
from .._core.table import budget_spent
from .._core.values import Fault, Finish, Reply, ToolCall, Verdict
from . import _rules
from ._scripted import ScriptedModel

_DETAILED_PASSES = 3


@dataclass(frozen=True)
class Proof:
    """The most passes and model calls that any path takes, and how many states were walked."""

    passes: int
    calls: int
    states: int


class _Path(NamedTuple):
    run: Run
    last: str = "start"
    before: "_Path | None" = None

    def __str__(self) -> str:
        steps, path = [], self
        while path.before:
            steps.append(f"{path.last} -> {', '.join(m.dest for m in path.run.moves) or 'stay'}")
            path = path.before
        return "".join(f"\n  {n}. {text}" for n, text in enumerate(reversed(steps), 1))


def verify(config: Reflection | Agent, *, output_type: Any = None) -> Proof:
    """Prove that runs with these settings end within their bounds and keep the right draft.

    Give an `Agent` to take its tools into account. No model, check or tool is called. A broken
    rule raises `AssertionError` with the shortest path to it.
    """
    agent = config if isinstance(config, Agent) else Agent(llm=ScriptedModel([]), reflection=config)
    proofs = []
    for draft in (None, "A supplied draft.") if agent.reflection else (None,):
        job = engine_of(agent).begin("A task.", {"output_type": output_type, "draft": draft})
        proofs.append(_walk(job.recorder.run.spec))
    passes, calls, states = zip(*((p.passes, p.calls, p.states) for p in proofs), strict=True)
    return Proof(max(passes), max(calls), sum(states))


def _walk(spec: Spec) -> Proof:
    first = _Path(start(spec)[0])
    queue = deque([(_likeness(first.run), first)])
    ways_in: dict[Hashable, dict[Hashable, int]] = {queue[0][0]: {}}
    passes = 0
    while queue:  # breadth first, so that the first offence has the shortest path
        here, path = queue.popleft()
        for name, event in _events(path.run):
            after = _Path(step(path.run, event)[0], name, path)
            if offence := _rules.offence(path.run, event, after.run):
                raise AssertionError(f"{offence}. The shortest path to that:{after}")
            passes, there = max(passes, after.run.passes), _likeness(after.run)
            if there not in ways_in and after.run.effect:
                queue.append((there, after))
            calls = after.run.usage.calls - path.run.usage.calls
            ways = ways_in.setdefault(there, {})
            ways[here] = max(ways.get(here, 0), calls)
    # Merged states were reached with different numbers of calls: the worst is the longest path.
    most: dict[Hashable, int] = {}
    for state in TopologicalSorter(ways_in).static_order():
        most[state] = max((most[s] + calls for s, calls in ways_in[state].items()), default=0)
    if offence := _rules.too_many_calls(spec, max(most.values())):
        raise AssertionError(offence)
    return Proof(passes, max(most.values()), len(ways_in))


def _likeness(run: Run) -> Hashable:
    """Runs that agree in this have the same futures, so only one of them is walked on."""
    spec = run.spec
    if run.effect is None:
        return None
    owed = max(spec.min_iterations - run.judged, 0)
    control = (
        run.state,
        run.effect.type,
        run.passes,
        min(owed, spec.max_iterations - run.passes + 1),  # too many is too many
        run.any_approved,
        budget_spent(run),
        len(run.rounds),
        None if run.writing else (len(run.drafts[-1].checks), bool(run.drafts[-1].reasons)),
    )
    if run.passes >= _DETAILED_PASSES or run.rounds or not run.drafts:
        return control
    # The choice of draft does not depend on the number of the pass, so the kinds of the best
    # draft and the current one are told apart in the first passes only.
    judged = run.drafts if run.writing else run.drafts[:-1]
    best = _rules.merit(spec, judged[_rules.best(spec, judged)]) if judged else None
    return control, best, None if run.writing else _rules.merit(spec, run.drafts[-1])


def _events(run: Run) -> Iterator[tuple[str, Event]]:
    """One event of each kind that could answer the run's effect."""
    yield "an error", Failed(Fault("model", "It failed."))
    yield "the deadline", Expired()
    match run.effect:
        case CallModel(role=role):
            replies = dict(_drafts(run) if role == "drafter" else _critiques(run.spec))
            budget = run.spec.budget
            for name, (text, finish, calls) in replies.items():
                yield name, Replied(Reply(text, finish, calls, 0, 0, 0.0))
                if budget.tokens or budget.cost:
                    costly = Reply(text, finish, calls, budget.tokens or 0, 0, budget.cost or 0.0)
                    yield f"{name} that spends the budget", Replied(costly)
                if budget.cost:
                    yield f"{name} without a price", Replied(Reply(text, finish, calls, 0, 0))
        case RunCheck():
            yield "a check passes", Checked()
            yield "a check fails", Checked(("A reason.",))
            yield "a check fails twice over", Checked(("A reason.", "Another."))
        case AskCritic():
            yield from ((name, Judged(verdict)) for name, verdict in _verdicts(run.spec))
        case RunTools(calls):
            yield "tool results", ToolsRan(("A result.",) * len(calls))


_Said = tuple[str, tuple[str, Finish, tuple[ToolCall, ...]]]


def _drafts(run: Run) -> Iterator[_Said]:
    new = f"Draft {len(run.drafts) + 1}."
    yield "a new draft", (new, "stop", ())
    yield "a cut-off draft", (new, "length", ())
    yield "an empty reply", ("", "stop", ())
    yield "a refusal", ("No.", "refusal", ())
    yield "a tool call", ("", "stop", (ToolCall("tool"),))
    for name, draft in zip(("first", "last"), (*run.drafts[:1], *run.drafts[-1:]), strict=False):
        yield f"the {name} draft again", (draft.text, "stop", ())


def _critiques(spec: Spec) -> Iterator[_Said]:
    yield "an unreadable verdict", ("Looks fine.", "stop", ())
    yield "a cut-off approval", ('{"satisfactory": true}', "length", ())
    yield from ((name, (dumps(verdict), "stop", ())) for name, verdict in _verdicts(spec))


def _verdicts(spec: Spec) -> Iterator[tuple[str, Verdict]]:
    for score in (None, 0.0, spec.threshold or 1.0):
        yield f"an approval scored {score}", Verdict(score=score, satisfactory=True)
        yield f"a rejection scored {score}", Verdict(score=score, satisfactory=False)
