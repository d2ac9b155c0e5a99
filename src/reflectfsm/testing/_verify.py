"""`verify`, which explores the real machine and compares each step with an oracle.

The machine is a pure function from a run and an event to the next run, so it can be explored
without calling a model. The proof works as follows:

1. The real run and the oracle's expected run (`_oracle`) start from the same spec.
2. `_events` invents one event of each kind that could come next, together with its meaning.
3. The machine steps on the event, and the oracle steps on the meaning.
4. `_compare` checks that the two agree, and that the run has come closer to its end.
5. `_merging` gives the new state a key. The search continues from it only if the key is new.

The search is breadth first, so a disagreement is reported with the shortest path to it. At the end,
the path with the most model calls is checked against the limit that the settings allow.

The proof covers each kind of event, not each possible text, and it assumes that states with the
same key behave alike. It follows one tool call in each round.
"""

from collections import deque
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import Any, NamedTuple

from .._agent.agent import Agent, engine_of
from .._agent.engine import Engine
from .._agent.follow_ups import FollowUpJobs
from .._agent.spellings import Reflection
from .._machine.effects import CallModel, Effect
from .._machine.run import Run
from .._machine.spec import Spec
from .._machine.spending import most_calls
from .._runners.model_call import most_requests
from .._strategies.follow_ups import Decision
from .._support.types import evolve
from ..machine import start, step
from . import _events, _oracle
from ._compare import first_mismatch
from ._merging import state_key
from ._scripted import ScriptedModel
from ._streams import verify_stream

_Graph = dict[Hashable, dict[Hashable, int]]


@dataclass(frozen=True)
class Proof:
    """The bounds that `verify` found.

    Args:
        passes: The most passes that any run takes.
        calls: The most model calls that any run makes. Under `serve`, each refusal of a call of a
            client's tool adds one, up to `max_tool_rounds`.
        states: The number of distinct states that were explored.
        requests: The most HTTP requests that those calls can send, with every retry, every model
            of a `Fallback`, and every form of a request that a provider may reject. A batch may
            also wait out a rate limit, and the server may send a request again without an option
            of its client's. A request is also sent again if an idle connection had been closed.
            This figure counts none of those.
    """

    passes: int
    calls: int
    states: int
    requests: int


class _Path(NamedTuple):
    """A real run and the oracle's expectation of it, with the steps that led there."""

    run: Run
    expected: _oracle.ExpectedRun
    event_name: str = "start"
    before: "_Path | None" = None

    def __str__(self) -> str:
        steps = []
        path = self
        while path.before:
            states = ", ".join(move.dest for move in path.run.moves) or "stay"
            steps.append(f"{path.event_name} -> {states}")
            path = path.before
        return "".join(f"\n  {number}. {text}" for number, text in enumerate(reversed(steps), 1))


def verify(config: Reflection | Agent, *, output_type: Any = None) -> Proof:
    """Prove that runs with these settings end within their bounds and reach the right outcome.

    No model, fix, check or tool is called.

    Args:
        config: Anything that `Agent(reflection=...)` accepts, or an `Agent`, whose tools are then
            taken into account.
        output_type: The type of a structured answer, as for `Agent.invoke`. The default is the
            agent's own output type, or plain text if it has none.

    Returns:
        The most passes, model calls and HTTP requests that any run takes, and the number of
        states explored.

    Raises:
        AssertionError: A run breaks a rule. The message has the shortest path to that step.
    """
    agent = config if isinstance(config, Agent) else Agent(llm=ScriptedModel([]), reflection=config)
    specs = [one for spec in _specs(agent, output_type) for one in _with_one_tool(spec)]
    requests_per_call = _request_counter(engine_of(agent), output_type)
    proofs = [_explore(spec, requests_per_call) for spec in specs]
    own = [proof for spec, proof in zip(specs, proofs, strict=True) if not spec.hands_over_calls]
    can_stream = specs[0].reflect and not specs[0].obstacles_to_streaming
    stream_steps = verify_stream(specs[0]) if can_stream else 0
    return Proof(
        passes=max(proof.passes for proof in proofs),
        calls=max(proof.calls for proof in own),
        states=sum(proof.states for proof in proofs) + stream_steps,
        requests=max(proof.requests for proof in own),
    )


def _specs(agent: Agent, output_type: Any) -> Iterator[Spec]:
    """Yield a spec for each way in which a run of this agent can begin."""
    engine = engine_of(agent)
    if engine.agreement:
        spec = engine.begin("A task.", {"output_type": output_type}).recorder.run.spec
        draft = _events.voting_text(spec, "supplied", "CC")
    else:
        draft = _events.text("supplied", typed=(output_type or engine.output_type) is not None)

    # A run begins with nothing, with a supplied draft, or with a draft and feedback on it.
    beginnings: list[dict[str, str]] = [{}]
    if agent.reflection:
        beginnings += [{"draft": draft}, {"draft": draft, "feedback": "A note."}]
    criteria = None if agent.reflection and agent.reflection.prompt else "A criterion."
    for given in beginnings:
        job = engine.begin("A task.", {"output_type": output_type, "criteria": criteria, **given})
        yield job.recorder.run.spec

    # A server's client may bring its own tools, which only the first reply can call.
    if not engine.tools:
        spec = job.recorder.run.spec
        yield evolve(
            spec,
            draft=None,
            feedback=(),
            tools=(_events.TOOL,),
            hands_over_calls=True,
            max_tool_rounds=min(spec.max_tool_rounds, 2),
            min_iterations=1,
            max_iterations=min(spec.max_iterations, 2),
        )

    # A person may review a result, and accept or reject it.
    jobs = FollowUpJobs(engine, job.recorder.trace, None, output_type)
    spec = jobs.review(Decision(True, draft)).recorder.run.spec
    if agent.reflection:
        for accepts in (True, False):
            yield evolve(spec, review=evolve(spec.review, accepts=accepts))


def _request_counter(engine: Engine, output_type: Any) -> Callable[[Effect | None], int]:
    """Return a function that gives the most requests which a call for an effect can send."""
    models = engine.performer(None, output_type).models
    # Merged states and early replies do not say which model writes, so the costliest counts.
    writers = max(models.drafter, models.improver, *models.ways, key=len)

    def count(effect: Effect | None) -> int:
        asked = writers
        if isinstance(effect, CallModel) and effect.role != "drafter":
            asked = models.asked_by(effect)
        return most_requests(asked, engine.max_retries)

    return count


def _with_one_tool(spec: Spec) -> Iterator[Spec]:
    """Yield the spec once for each different set of rules that its tools have, with one such tool.

    A round with several calls makes no more model calls than a round with the costliest of them.
    """
    if not spec.tools:
        yield spec
    for rules in dict.fromkeys(spec.rules_of(tool["function"]["name"]) for tool in spec.tools):
        yield evolve(spec, tools=(_events.TOOL,), tool_rules={_oracle.TOOL_NAME: rules})


def _explore(spec: Spec, requests_per_call: Callable[[Effect | None], int]) -> Proof:
    """Visit every state that a run of `spec` can reach, and return the bounds found."""
    first = _held(_Path(start(spec)[0], _oracle.begin(spec)))
    first_key = state_key(first.expected)
    queue = deque([(first_key, first)])
    # For each state, the states that lead to it, and the most model calls that such a step takes.
    predecessors: _Graph = {first_key: {}}
    requests: _Graph = {first_key: {}}  # the same, with the requests of those calls
    passes = 0
    while queue:
        key, path = queue.popleft()
        for name, event, meaning in _events.cases(path.expected):
            run, _ = step(path.run, event)
            longer = _held(_Path(run, _oracle.after(path.expected, meaning), name, path))
            passes = max(passes, run.passes)
            next_key = state_key(longer.expected)
            if next_key not in predecessors and run.effect:
                queue.append((next_key, longer))
            sources = predecessors.setdefault(next_key, {})
            sources[key] = max(sources.get(key, 0), meaning.calls)
            sent = meaning.calls * requests_per_call(path.run.effect)
            sources = requests.setdefault(next_key, {})
            sources[key] = max(sources.get(key, 0), sent)
    calls = _longest_path(predecessors)
    allowed = most_calls(spec)
    if calls > allowed or passes > spec.max_iterations:
        raise AssertionError(
            f"A run makes {calls} calls in {passes} passes, and may make {allowed}."
        )
    return Proof(passes, calls, len(predecessors), _longest_path(requests))


def _longest_path(predecessors: _Graph) -> int:
    """Return the most model calls, or requests, on any path.

    The explored runs cannot tell, because merged runs may have made different numbers of calls.
    """
    total_to: dict[Hashable, int] = {}
    for state in TopologicalSorter(predecessors).static_order():
        totals = (total_to[source] + count for source, count in predecessors[state].items())
        total_to[state] = max(totals, default=0)
    return max(total_to.values())


def _held(path: _Path) -> _Path:
    """Return `path` if every rule held in its last step, and raise `AssertionError` if not."""
    before = path.before.run if path.before else None
    mismatch = first_mismatch(before, path.run, path.expected)
    if mismatch:
        raise AssertionError(f"{mismatch}. The shortest path to that:{path}")
    return path
