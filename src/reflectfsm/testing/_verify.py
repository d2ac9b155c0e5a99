"""Walks every kind of path through the real machine, beside an oracle of what must happen."""

from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import Any, NamedTuple

from .._agent.agent import Agent, engine_of
from .._agent.sequels import Decision, Sequel
from .._agent.spellings import Reflection
from .._machine.run import Run
from .._machine.spec import Spec
from .._machine.spending import most_calls
from .._support.types import evolve
from ..machine import start, step
from . import _events, _oracle, _votes
from ._compare import offence
from ._oracle import Sheet, World
from ._scripted import ScriptedModel

_DETAILED_PASSES = 2


@dataclass(frozen=True)
class Proof:
    """The most passes and model calls that any path takes, and how many states were walked."""

    passes: int
    calls: int
    states: int


class _Path(NamedTuple):
    run: Run
    world: World
    last: str = "start"
    before: "_Path | None" = None

    def __str__(self) -> str:
        steps, path = [], self
        while path.before:
            steps.append(f"{path.last} -> {', '.join(m.dest for m in path.run.moves) or 'stay'}")
            path = path.before
        return "".join(f"\n  {n}. {text}" for n, text in enumerate(reversed(steps), 1))


def verify(config: Reflection | Agent, *, output_type: Any = None) -> Proof:
    """Prove that runs with these settings end in their bounds, and judge, keep and show rightly.

    Give an `Agent` to take its tools into account. No model, fix, check or tool is called. A broken
    rule raises `AssertionError` with the shortest path to it.
    """
    agent = config if isinstance(config, Agent) else Agent(llm=ScriptedModel([]), reflection=config)
    proofs, criteria = [], None if agent.reflection and agent.reflection.prompt else "A criterion."
    is_typed = (output_type or engine_of(agent).output_type) is not None
    supplied = {"draft": _events.text("supplied", typed=is_typed)}
    if engine_of(agent).agreement:
        spec = engine_of(agent).begin("A task.", {"output_type": output_type}).recorder.run.spec
        supplied = {"draft": _events.voting_text(spec, "supplied", "CC")}
    for given in ({}, supplied, supplied | {"feedback": "A note."}) if agent.reflection else ({},):
        job = engine_of(agent).begin(
            "A task.", {"output_type": output_type, "criteria": criteria, **given}
        )
        proofs.append(_walk(job.recorder.run.spec))
    if not engine_of(agent).tools:  # as for a server's client, whose tools only a first reply calls
        theirs = {"tools": (_events.TOOL,), "hands_over_calls": True, "min_iterations": 1}
        spec = evolve(job.recorder.run.spec, draft=None, feedback=(), **theirs)
        proofs.append(_walk(evolve(spec, max_iterations=min(spec.max_iterations, 2))))
    sequel = Sequel(engine_of(agent), job.recorder.trace, None, output_type)
    spec = sequel.review(Decision(True, supplied["draft"])).recorder.run.spec
    for accepts in (True, False) if agent.reflection else ():
        proofs.append(_walk(evolve(spec, review=evolve(spec.review, accepts=accepts))))
    passes, calls, states = zip(*((p.passes, p.calls, p.states) for p in proofs), strict=True)
    return Proof(max(passes), max(calls), sum(states))


def _walk(spec: Spec) -> Proof:
    first = _held(_Path(start(spec)[0], _oracle.begin(spec)))
    queue = deque([(_likeness(first.world), first)])
    ways_in: dict[Hashable, dict[Hashable, int]] = {queue[0][0]: {}}
    passes = 0
    while queue:  # breadth first, so that the first offence has the shortest path
        here, path = queue.popleft()
        for name, event, meaning in _events.cases(path.world):
            after = _held(
                _Path(step(path.run, event)[0], _oracle.after(path.world, meaning), name, path)
            )
            passes, there = max(passes, after.run.passes), _likeness(after.world)
            if there not in ways_in and after.run.effect:
                queue.append((there, after))
            ways = ways_in.setdefault(there, {})
            ways[here] = max(ways.get(here, 0), meaning.calls)
    # Merged states were reached with different numbers of calls: the worst is the longest path.
    most: dict[Hashable, int] = {}
    for state in TopologicalSorter(ways_in).static_order():
        most[state] = max((most[s] + calls for s, calls in ways_in[state].items()), default=0)
    calls = max(most.values())
    allowed = most_calls(spec)
    if calls > allowed or passes > spec.max_iterations:
        raise AssertionError(
            f"A run makes {calls} calls in {passes} passes, and may make {allowed}."
        )
    return Proof(passes, calls, len(ways_in))


def _held(path: _Path) -> _Path:
    if broken := offence(path.before and path.before.run, path.run, path.world):
        raise AssertionError(f"{broken}. The shortest path to that:{path}")
    return path


def _likeness(world: World) -> Hashable:
    """Runs that agree in this have the same futures, so only one of them is walked on."""
    spec, sheets = world.spec, world.sheets
    if world.waits is None:
        return None
    current = None if world.waits in ("drafter", "removal", "tools") else sheets[-1]
    control = (
        world.waits,
        world.passes,
        min(world.owed, spec.max_iterations - world.passes + 1),  # too many is too many
        world.has_approval,
        world.escalates,
        world.is_spent,
        world.rounds,
        world.tool_did_it,
        world.tool_has_failed and not world.tool_had_done_it,
        world.tool_had_done_it,
        current and (current.answers_a_doubt, bool(current.doubted)),
        (bool(world.lost_cause), world.may_remove),
        (current.fixes, len(current.checks), bool(current.failures), current.text == spec.draft)
        if current
        else (world.wants_passages, world.wants_fields),
    )
    if spec.agreement:
        tally = _votes.likeness(
            _oracle.votes(spec, sheets), _oracle.strong(spec), spec.agreement.lead
        )
        said = current and (current.damage, current.answer)
        has_text = any(sheet.damage != "total" for sheet in sheets)
        return control, tally, said, has_text, world.early and world.early[0]
    if sheets and _oracle.is_cautious(spec):  # what is taken out depends on these alone
        base = sheets[_oracle.best(spec, sheets)]
        return control, _faults(spec, base), current and _faults(spec, current)
    if (
        world.passes >= _DETAILED_PASSES + (not current)
        or world.rounds
        or world.is_spent
        or not sheets
    ):
        return control
    # The choice of draft does not depend on the number of the pass, so the kinds of the best
    # draft and the current one are told apart in the first passes only.
    judged = sheets[:-1] if current else sheets
    best = _kind(judged[_oracle.best(spec, judged)]) if judged else None
    return control, best, current and _kind(current)


def _faults(spec: Spec, sheet: Sheet) -> Hashable:
    by_critic = sheet.verdict and sheet.verdict.at
    progress = sheet.judged, sheet.gated, sheet.reworded, sheet.pruned
    return progress, sheet.at, by_critic, _oracle.unplaced(spec, sheet)


def _kind(sheet: Sheet) -> Hashable:
    """Which checks fail, and how many beyond one, makes no new kind: that would grow too fast."""
    failed = [check for check in sheet.checks if check.reasons]
    failures = (
        "several"
        if len(failed) > 1
        else tuple(check._replace(tokens=0, cost=0) for check in failed)
    )
    verdict = sheet.verdict and (sheet.verdict.met, sheet.verdict.score, sheet.is_located)
    return (
        len(sheet.text) > _oracle.VERY_LONG,
        sheet.damage,
        sheet.approved,
        sheet.gated,
        failures,
        verdict,
    )
