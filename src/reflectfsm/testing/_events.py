"""One event of each kind that could come next, with what it means to the oracle."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from .._core.signals import Checked, Event, Expired, Failed, Fixed, Judged, Replied, ToolsRan
from .._core.values import Fault, Finding, Finish, Reply, ToolCall, Usage, Verdict, evolve
from ._oracle import LONG, Meaning, World, best

TOOL_RESULT = "A result."

_FAULT = "Flaw"
_CALL = (ToolCall("tool"),)


class Case(NamedTuple):
    name: str
    event: Event
    meaning: Meaning


def text(mark: object) -> str:
    """Long, with one sentence that the findings point at."""
    return f"{'Sound words. ' * (LONG // 13)}\r\n- {_FAULT} {mark}.  The end."


def cases(world: World) -> Iterator[Case]:
    calls = int(
        world.waits == "drafter" or (world.waits == "critic" and world.spec.critic == "model")
    )
    yield Case("an error", Failed(Fault("model", "It failed.")), Meaning("error", calls=calls))
    yield Case("the deadline", Expired(), Meaning("late", calls=calls))
    match world.waits:
        case "drafter":
            yield from _priced(world, _passages(world) if world.wants_passages else _drafts(world))
        case "critic" if calls:
            yield from _priced(world, _critiques(world))
        case "critic":
            yield from _priced(world, _verdicts(world))
        case "check":
            yield from _priced(world, _checks())
        case "fix":
            for name, fixed in {
                "no change": world.sheets[-1].text,
                "a change": text("fixed"),
            }.items():
                yield Case(f"a fix makes {name}", Fixed(fixed), Meaning("fixed", fixed))
            yield Case("a fix gives no text", Fixed(" "), Meaning("error"))
        case "tools":
            yield Case("tool results", ToolsRan((TOOL_RESULT,)), Meaning("results"))
            failure = ToolsRan(("No such order.",), failed=(0,))
            yield Case("a tool's error", failure, Meaning("results", reasons=1))


def _priced(world: World, free: Iterator[Case]) -> Iterator[Case]:
    budget = world.spec.budget
    prices: dict[str, tuple[int, float | None]] = {}
    prices |= {" that spends the tokens": (budget.tokens, 0.0)} if budget.tokens else {}
    prices |= (
        {" that spends the money": (0, budget.cost), " without a price": (0, None)}
        if budget.cost
        else {}
    )
    for case in free:
        yield case
        for how, (tokens, cost) in prices.items():
            meaning = case.meaning._replace(tokens=tokens, cost=cost)
            yield Case(case.name + how, _costing(case.event, Usage(0, tokens, 0, cost)), meaning)


def _costing(event: Event, usage: Usage) -> Event:
    if isinstance(event, Replied):
        return Replied(evolve(event.reply, input_tokens=usage.input_tokens, cost=usage.cost))
    if isinstance(event, Judged):
        return Judged(evolve(event.verdict, usage=usage))
    return evolve(event, usage=usage)


def _said(
    name: str,
    words: str,
    meaning: Meaning,
    finish: Finish = "stop",
    calls: tuple[ToolCall, ...] = (),
) -> Case:
    return Case(name, Replied(Reply(words, finish, calls, 0, 0, 0.0)), meaning._replace(calls=1))


def _drafts(world: World) -> Iterator[Case]:
    new = text(len(world.sheets) + 1)
    yield _said("a new draft", new, Meaning("text", new))
    yield _said("a cut-off draft", new, Meaning("text", new, "cut"), "length")
    yield _said("a tool call", "", Meaning("calls"), calls=_CALL)
    yield from _useless()
    for name, sheet in zip(
        ("first", "last"), (*world.sheets[:1], *world.sheets[-1:]), strict=False
    ):
        if sheet.text:
            yield _said(f"the {name} draft again", sheet.text, Meaning("text", sheet.text))


def _passages(world: World) -> Iterator[Case]:
    mark = len(world.sheets) + 1
    base, new = world.sheets[best(world.spec, world.sheets)].text, Meaning("text", text(mark))
    passage, same = f"{_FAULT} {mark}.", base[base.index(_FAULT) : base.index("  The end")]
    yield _said("a new passage", json.dumps({"1": passage}), new)
    yield _said("the same passage", json.dumps({"1": same}), Meaning("text", base))
    yield _said("the whole text for a passage", new.text, new)
    yield _said("a bare sentence for a passage", passage, Meaning("text", "", "total"))
    yield _said(
        "a cut-off passage", json.dumps({"1": passage}), Meaning("text", "", "total"), "length"
    )
    yield from _useless()


def _useless() -> Iterator[Case]:
    useless = Meaning("text", "", "total")
    yield _said("an empty reply", "", useless)
    yield _said("a refusal", "No.", useless, "refusal")
    yield _said("a cut-off tool call", "", useless, "length", _CALL)
    yield _said("a filtered tool call", "", useless, "filtered", _CALL)


def _checks() -> Iterator[Case]:
    placed = Checked(("A reason.",), findings=(Finding("A reason.", _FAULT),))
    yield Case("a check passes", Checked(), Meaning("check"))
    yield Case("a check fails at a place", placed, Meaning("check", reasons=1, places=1))
    yield Case("a check fails twice over", Checked(("One.", "Two.")), Meaning("check", reasons=2))
    nearly = Checked(("One.", "Two."), score=0.5)
    yield Case("a check fails with a score", nearly, Meaning("check", reasons=2, score=0.5))


def _scores(world: World) -> tuple[float | None, ...]:
    return None, 0.0, world.spec.threshold or 1.0


def _verdicts(world: World) -> Iterator[Case]:
    for score in _scores(world):
        for approves, name in ((True, "an approval"), (False, "a rejection")):
            verdict = Verdict(score=score, satisfactory=approves)
            meaning = Meaning("verdict", reasons=1 - approves, approves=approves, score=score)
            yield Case(f"{name} scored {score}", Judged(verdict), meaning)
    placed = Verdict(findings=[Finding("A reason.", _FAULT)], satisfactory=False)
    yield Case("a rejection at a place", Judged(placed), Meaning("verdict", reasons=1, places=1))


def _critiques(world: World) -> Iterator[Case]:
    names = list(world.spec.named_criteria)

    def verdict(unmet: int, score: float | None, judged: list[str] = names) -> str:
        answers = {name: {"quote": _FAULT, "met": i >= unmet} for i, name in enumerate(judged)}
        return json.dumps(
            {"score": score} | ({"criteria": answers} if names else {"satisfactory": not unmet})
        )

    yield _said("an unreadable verdict", "Looks fine.", Meaning("noise"))
    yield _said("a cut-off approval", verdict(0, 1), Meaning("noise"), "length")
    demanding = json.dumps(json.loads(verdict(0, 0.2)) | {"improvements": ["Correct it."]})
    half_hearted = Meaning("verdict", approves=True, wishes=True, met=len(names), score=0.2)
    if world.spec.threshold is None:
        yield _said("an approval with a low score and demands", demanding, half_hearted)
    if names:
        yield _said("a verdict that skips a criterion", verdict(0, 1, names[1:]), Meaning("noise"))
    for score in _scores(world):
        for unmet in sorted({0, 1, len(names)}):
            name = f"a rejection on {unmet} counts" if unmet else "an approval"
            meaning = Meaning("verdict", reasons=unmet, approves=not unmet, score=score)
            meaning = meaning._replace(places=unmet, met=len(names) - unmet) if names else meaning
            yield _said(f"{name} scored {score}", verdict(unmet, score), meaning)
