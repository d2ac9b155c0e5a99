"""One event of each kind that could come next, with what it means to the oracle."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from .._machine.events import (
    Checked,
    Event,
    Expired,
    Failed,
    Fixed,
    Judged,
    Keyed,
    Replied,
    ToolsRan,
)
from .._machine.spec import Spec
from .._machine.values import Fault, Finding, Finish, Link, Reply, ToolCall, Usage, Verdict
from .._support.types import evolve
from ._oracle import LONG, VERY_LONG, Meaning, World, best, is_cautious, with_sentences

TOOL = {"type": "function", "function": {"name": "tool"}}
TOOL_RESULT = "A result."

_FAULT, _OTHER = "Flaw", "Blot"
_AT_FAULT = frozenset([_FAULT])
_CALL = (ToolCall("tool"),)


class Case(NamedTuple):
    name: str
    event: Event
    meaning: Meaning


def text(mark: object, *, typed: bool = False, length: int = LONG) -> str:
    """Long, with two sentences that findings point at."""
    sound = "Sound words. " * (length // 13)
    mark = f"v{mark}"  # a repair may bring in a word, but no number
    if typed:
        return json.dumps({"sound": sound, "flaw": f"{_FAULT} {mark}."})
    return f"{sound}\r\n- {_FAULT} {mark}.  Between.  {_OTHER} {mark}.  The end."


def voting_text(spec: Spec, mark: object, vote: str = "AA") -> str:
    """Its answer is in its last line, or else in two fields that are to be agreed."""
    assert spec.agreement is not None
    if not spec.output_schema:
        return text(mark) + (vote and f"\nAnswer: V{vote[0]}")
    spaces = " " * sum(str(mark).encode())  # which set it apart, and are no part of its vote
    first = (*spec.agreement.fields, "flaw")[0]
    values = {f"{first}.one": f"V{vote[0]}", f"{first}.two": f"V{vote[-1]}"}
    return (
        "{"
        + spaces
        + json.dumps(values | ({"free": f"{mark}."} if spec.agreement.fields else {}))[1:]
    )


def _text(world: World, mark: object, length: int = LONG) -> str:
    if world.spec.agreement:
        return voting_text(world.spec, mark)
    return text(mark, typed=bool(world.spec.output_schema), length=length)


def cases(world: World) -> Iterator[Case]:
    calls = int(
        world.waits == "drafter" or (world.waits == "critic" and world.spec.critic == "model")
    )
    if world.waits == "drafter" and world.early and world.early[0] == len(world.sheets) + 1:
        held = world.early[1]
        yield _said("the reply that came early", held.text, held)._replace(meaning=held)
        yield Case("the deadline", Expired(begun=False), Meaning("late"))
        return
    yield Case("an error", Failed(Fault("model", "It failed.")), Meaning("error", calls=calls))
    yield Case("the deadline", Expired(), Meaning("late", calls=calls))
    match world.waits:
        case "drafter" if world.spec.agreement:
            yield from _priced(world, _voters(world))
            yield from _early(world)
        case "key":
            for vote in ("A", "B", "C", ""):
                yield Case(
                    f"the key gives {vote!r}", Keyed(vote and f"V{vote}"), Meaning("key", vote)
                )
        case "drafter" if world.wants_fields:
            yield from _priced(world, _fields(world))
        case "drafter":
            yield from _priced(world, _passages(world) if world.wants_passages else _drafts(world))
        case "critic" if calls:
            yield from _priced(world, _critiques(world))
        case "critic":
            yield from _priced(world, _verdicts(world))
        case "check" if world.spec.checks[len(world.sheets[-1].checks)].unsupported:
            yield from _priced(world, _claims(world))
        case "check":
            yield from _priced(world, _checks(world))
        case "fix":
            for name, fixed in {
                "no change": world.sheets[-1].text,
                "a change": _text(world, "fixed"),
            }.items():
                yield Case(f"a fix makes {name}", Fixed(fixed), Meaning("fixed", fixed))
            yield Case("a fix gives no text", Fixed(" "), Meaning("error"))
        case "removal":
            yield Case("the removal", Fixed(""), Meaning("fixed"))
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
    new = _text(world, len(world.sheets) + 1)
    yield _said("a new draft", new, Meaning("text", new))
    if not world.sheets:
        long = _text(world, 1, VERY_LONG)
        yield _said("a very long draft", long, Meaning("text", long))
    yield _said("a cut-off draft", new, Meaning("text", new, "cut"), "length")
    yield _said("a tool call", "", Meaning("calls"), calls=_CALL)
    yield from _useless()
    for name, sheet in zip(
        ("first", "last"), (*world.sheets[:1], *world.sheets[-1:]), strict=False
    ):
        if sheet.text:
            yield _said(f"the {name} draft again", sheet.text, Meaning("text", sheet.text))


def _voters(world: World) -> Iterator[Case]:
    spec, mark = world.spec, len(world.sheets) + 1
    for vote in ("AA", "AB", "BA", "BB") if spec.output_schema else ("A", "B", "C", ""):
        new = voting_text(spec, mark, vote)
        yield _said(f"a draft that says {vote!r}", new, Meaning("text", new))
    yield _said("a cut-off draft", new := _text(world, mark), Meaning("text", new, "cut"), "length")
    yield _said("a tool call", "", Meaning("calls"), calls=_CALL)
    yield from _useless()
    for again in (sheet.text for sheet in world.sheets[:1] if sheet.text):
        yield _said("the first draft again", again, Meaning("text", again))


def _early(world: World) -> Iterator[Case]:
    """One at a time, and in the first passes: nothing about it depends on which pass it is."""
    for number in () if world.early or world.passes > 3 else world.at_once[1:][-1:]:
        reply = Reply(new := _text(world, number), "stop", (), 0, 0, 0.0)
        meaning = Meaning("early", new, calls=1)
        yield Case(f"draft {number} arrives early", Replied(reply, early=number), meaning)


def _passages(world: World) -> Iterator[Case]:
    base, mark = world.sheets[best(world.spec, world.sheets)], len(world.sheets) + 1
    words = [word for word in (_FAULT, _OTHER) if word in base.at]
    new = Meaning("text", with_sentences(base.text, text(mark), base.at), at=base.at)
    wordings = {str(number): f"{word} v{mark}." for number, word in enumerate(words, 1)}
    same = re.findall(rf"{words[0]} \w+\.", base.text)[0]
    first, useless = frozenset(words[:1]), Meaning("text", "", "total")
    yield _said("new passages", json.dumps(wordings), new)
    yield _said("the same passage", json.dumps({"1": same}), Meaning("text", base.text, at=first))
    yield _said("the whole text for its passages", new.text, new)
    yield _said(
        "the whole text, less a sound part", new.text.replace("Sound words. ", "", 1), useless
    )
    yield _said("a bare sentence for a passage", wordings["1"], useless)
    yield _said("a placeholder for a passage", json.dumps({"1": "..."}), useless)
    if not (base.verdict or base.doubted):  # the checks point at words, not at the sentence
        invented = json.dumps({"1": "Every order ships free today, and with gifts."})
        yield _said("a new claim for a passage", invented, useless)
    yield _said("cut-off passages", json.dumps(wordings), useless, "length")
    yield from _useless()


def _fields(world: World) -> Iterator[Case]:
    base, value = (
        world.sheets[best(world.spec, world.sheets)],
        f"{_FAULT} v{len(world.sheets) + 1}.",
    )
    new = Meaning("text", json.dumps(json.loads(base.text) | {"flaw": value}))
    useless = Meaning("text", "", "total")
    yield _said("a new value", json.dumps({"flaw": value}), new)
    yield _said("a whole object for a value", json.dumps({"sound": "Lost.", "flaw": value}), new)
    yield _said("another value", json.dumps({"sound": "Lost."}), useless)
    yield _said("a refusal as a value", json.dumps({"flaw": "I cannot help with that."}), useless)
    yield _said("a cut-off value", json.dumps({"flaw": value}), useless, "length")
    yield from _useless()


def _useless() -> Iterator[Case]:
    useless = Meaning("text", "", "total")
    yield _said("an empty reply", "", useless)
    yield _said("a refusal", "No.", useless, "refusal")
    yield _said("a cut-off tool call", "", useless, "length", _CALL)
    yield _said("a filtered tool call", "", useless, "filtered", _CALL)


def _claims(world: World) -> Iterator[Case]:
    draft, path = world.sheets[-1].text, "flaw" if world.spec.output_schema else ""
    yield Case("every claim is supported", Checked(), Meaning("check"))
    word = _FAULT if path else _OTHER  # which no other judge needs to find again
    if not (found := re.search(rf"{word} \w+\.", draft)):
        return
    doubt = Link(claim=found[0], span=found.span(), path=path, score=0, supported=False)
    sound = evolve(doubt, claim="Sound", span=(0, 5), supported=True)
    findings = (Finding("A reason.", found[0], path=path),)
    meaning = Meaning("check", reasons=1, places=1, paths=int(bool(path)), at=frozenset([word]))
    for name, links in {"one of two claims": (sound, doubt), "the only claim": (doubt,)}.items():
        yield Case(
            f"{name} is unsupported",
            Checked(("A reason.",), findings=findings, support=links),
            meaning._replace(claims=len(links), doubted=found[0]),
        )


def _finding_at(world: World, word: str) -> Finding:
    """Return a check's finding at this word and its mark, which a repair may then change."""
    marked = re.search(rf"{word} \w+", world.sheets[-1].text)
    return Finding("A reason.", marked[0] if marked else word)


def _checks(world: World) -> Iterator[Case]:
    placed = Checked(("A reason.",), findings=(_finding_at(world, _FAULT),))
    yield Case("a check passes", Checked(), Meaning("check"))
    if world.spec.agreement:  # which mends nothing
        yield Case("a check fails", Checked(("A reason.",)), Meaning("check", reasons=1))
        return
    yield Case(
        "a check fails at a place", placed, Meaning("check", reasons=1, places=1, at=_AT_FAULT)
    )
    if world.spec.output_schema:
        in_field = Checked(("A reason.",), findings=(Finding("A reason.", path="flaw"),))
        yield Case(
            "a check fails at a path", in_field, Meaning("check", reasons=1, places=1, paths=1)
        )
    if is_cautious(world.spec):
        both = Checked(
            ("A reason.",), findings=tuple(_finding_at(world, w) for w in (_FAULT, _OTHER))
        )
        twice = Meaning("check", reasons=1, places=1, at=frozenset([_FAULT, _OTHER]))
        yield Case("a check fails at two places", both, twice)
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
    placed = Verdict(findings=[Finding("Too dull.", _FAULT)], satisfactory=False)
    yield Case(
        "a rejection at a place",
        Judged(placed),
        Meaning("verdict", reasons=1, places=1, at=_AT_FAULT),
    )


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
            meaning = (
                meaning._replace(
                    places=unmet, met=len(names) - unmet, at=_AT_FAULT if unmet else frozenset()
                )
                if names
                else meaning
            )
            yield _said(f"{name} scored {score}", verdict(unmet, score), meaning)
