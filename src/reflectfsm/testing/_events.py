"""Invents one event of each kind that could come next, with its meaning for the oracle.

An invented draft has filler ("Sound words.") and two sentences that findings can point at, such as
"Flaw v2." and "Blot v2.". The mark after the "v" makes each draft's text different.
"""

import json
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .._machine.events import (
    Asked,
    CallEnded,
    CallStarted,
    Checked,
    Decided,
    Event,
    Expired,
    Failed,
    Fixed,
    Judged,
    Keyed,
    NotUnderstood,
    Paused,
    Replied,
    ToolsRan,
)
from .._machine.spec import Spec
from .._machine.values import Fault, Finding, Finish, Link, Reply, Request, ToolCall, Usage, Verdict
from .._support.types import evolve
from ._oracle import (
    LONG,
    TOOL_NAME,
    VERY_LONG,
    ExpectedDraft,
    ExpectedRun,
    Meaning,
    is_cautious,
    is_read_only,
    with_sentences,
)

TOOL = {"type": "function", "function": {"name": TOOL_NAME}}
TOOL_RESULT = "A result."
ANSWER = "An answer to it."

_FAULT = "Flaw"
_OTHER = "Blot"
_AT_FAULT = frozenset([_FAULT])
_CALL = (ToolCall(TOOL_NAME),)
_UNUSABLE = Meaning("text", "", "total")


class Case(NamedTuple):
    """An event for the machine, its meaning for the oracle, and its name for error messages."""

    name: str
    event: Event
    meaning: Meaning


def text(mark: object, *, typed: bool = False, length: int = LONG) -> str:
    """Return a draft of about `length` characters, as a JSON object if it is `typed`."""
    sound = "Sound words. " * (length // 13)
    mark = f"v{mark}"  # a repair may bring in a word, but no number
    if typed:
        return json.dumps({"sound": sound, "flaw": f"{_FAULT} {mark}."})
    return f"{sound}\r\n- {_FAULT} {mark}.  Between.  {_OTHER} {mark}.  The end."


def voting_text(spec: Spec, mark: object, vote: str = "AA") -> str:
    """Return a draft that casts `vote`, in its last line or in two fields that must agree."""
    assert spec.agreement is not None
    if not spec.output_schema:
        return f"{text(mark)}\nAnswer: V{vote[0]}" if vote else text(mark)
    # The spaces make the text differ from other drafts without changing its vote.
    spaces = " " * sum(str(mark).encode())
    field = spec.agreement.fields[0] if spec.agreement.fields else "flaw"
    values = {f"{field}.one": f"V{vote[0]}", f"{field}.two": f"V{vote[-1]}"}
    if spec.agreement.fields:
        values["free"] = f"{mark}."
    return "{" + spaces + json.dumps(values).removeprefix("{")


def _text(expected: ExpectedRun, mark: object, length: int = LONG) -> str:
    """Return a draft of the form that this run's settings call for."""
    if expected.spec.agreement:
        return voting_text(expected.spec, mark)
    return text(mark, typed=bool(expected.spec.output_schema), length=length)


def cases(expected: ExpectedRun) -> Iterator[Case]:
    """Yield one case for each kind of event that could answer what the run waits for."""
    calls = int(
        expected.waits_for in ("drafter", "check_model", "call_critic")
        or (expected.waits_for == "critic" and expected.spec.critic == "model")
    )
    if (
        expected.waits_for == "drafter"
        and expected.early
        and expected.early[0] == len(expected.drafts) + 1
    ):
        early_reply = expected.early[1]
        yield _reply("the reply that came early", early_reply.text, early_reply)._replace(
            meaning=early_reply
        )
        yield Case("the deadline", Expired(begun=False), Meaning("deadline"))
        return
    call_id = expected.call_id
    yield Case("an error", Failed(Fault("model", "It failed.")), Meaning("error", calls=calls))
    yield Case("the deadline", Expired(), Meaning("deadline", calls=calls))
    if expected.waits_for == "check":
        yield from _questions(expected)
    match expected.waits_for:
        case "check_model":
            yield from _with_prices(expected, [_reply("an answer", ANSWER, Meaning("answer"))])
        case "drafter" if expected.spec.agreement:
            yield from _with_prices(expected, _voters(expected))
            yield from _early(expected)
        case "key":
            sent_back = (f"V{expected.drafts[0].answer[0]}",) if expected.spec.feedback else ()
            for vote in ("A", "B", "C", ""):
                yield Case(
                    f"the key gives {vote!r}",
                    Keyed(f"V{vote}" if vote else "", sent_back),
                    Meaning("key", vote),
                )
        case "drafter" if expected.wants_fields:
            yield from _with_prices(expected, _fields(expected))
        case "drafter":
            yield from _with_prices(
                expected, _passages(expected) if expected.wants_passages else _drafts(expected)
            )
        case "critic" if calls:
            yield from _with_prices(expected, _model_verdicts(expected))
        case "critic":
            yield from _with_prices(expected, _function_verdicts(expected))
        case "check" if expected.spec.checks[len(expected.drafts[-1].checks)].unsupported:
            yield from _with_prices(expected, _claims(expected))
        case "check":
            yield from _with_prices(expected, _checks(expected))
        case "fix":
            fixes = {"no change": expected.drafts[-1].text, "a change": _text(expected, "fixed")}
            for name, fixed in fixes.items():
                yield Case(f"a fix makes {name}", Fixed(fixed), Meaning("fixed", fixed))
            yield Case("a fix gives no text", Fixed(" "), Meaning("error"))
        case "removal":
            yield Case("the removal", Fixed(""), Meaning("fixed"))
        case "call_check":
            yield from _with_prices(expected, _call_checks())
        case "approval_function":
            yield from _call_checks()
        case "call_critic":
            yield from _with_prices(expected, _call_verdicts())
        case "person":
            yield from _decisions(call_id)
        case "call_start":
            yield Case("the call starts", CallStarted(call_id), Meaning("started"))
            yield Case("all results at once", ToolsRan((TOOL_RESULT,)), Meaning("results"))
        case "call_end":
            yield from _call_results(call_id)


def _call_checks() -> Iterator[Case]:
    """Yield the answers of a function that examines a tool call."""
    yield Case("a function passes the call", Checked(), Meaning("call_judged"))
    objection = Meaning("call_judged", reasons=1)
    yield Case("a function objects to the call", Checked(("A reason.",)), objection)


def _call_verdicts() -> Iterator[Case]:
    """Yield the critic's replies about a tool call. Only a clear approval passes it."""
    approval = json.dumps({"faults": [], "satisfactory": True})
    objection = Meaning("call_judged", reasons=1)
    yield _reply("the critic passes the call", approval, Meaning("call_judged"))
    yield _reply("the critic rejects the call", json.dumps({"satisfactory": False}), objection)
    blocked = approval.replace("[]", json.dumps([{"reason": "A reason.", "blocking": True}]))
    yield _reply("the critic passes the call with a blocking fault", blocked, objection)
    yield _reply("an unreadable verdict on the call", "Looks fine.", objection)
    yield _reply("a cut-off approval of the call", approval, objection, "length")


def _decisions(call_id: str) -> Iterator[Case]:
    """Yield what a person may do about a tool call."""
    yield Case("nobody decides", Paused(), Meaning("paused"))
    for decision in (True, False, "Yes, but not today."):
        meaning = Meaning("call_judged", reasons=int(decision is not True))
        yield Case(f"a person answers {decision!r}", Decided({call_id: decision}), meaning)


def _call_results(call_id: str) -> Iterator[Case]:
    """Yield the ways in which a tool call that has started can end."""
    yield Case("the tool's result", CallEnded(call_id, TOOL_RESULT), Meaning("results"))
    failure = CallEnded(call_id, "No such order.", "raised")
    yield Case("a tool's error", failure, Meaning("results", reasons=1))
    yield Case("a lost result", CallEnded(call_id, outcome="unknown"), Meaning("lost"))


def _with_prices(expected: ExpectedRun, free: Iterable[Case]) -> Iterator[Case]:
    """Yield each free case, and its variants that spend a budget or have no price."""
    budget = expected.spec.budget
    prices: dict[str, tuple[int, float | None]] = {}
    if budget.tokens:
        prices[" that spends the tokens"] = (budget.tokens, 0.0)
    if budget.cost:
        prices[" that spends the money"] = (0, budget.cost)
        prices[" without a price"] = (0, None)
    for case in free:
        yield case
        for how, (tokens, cost) in prices.items():
            meaning = case.meaning._replace(tokens=tokens, cost=cost)
            yield Case(case.name + how, _with_usage(case.event, Usage(0, tokens, 0, cost)), meaning)


def _with_usage(event: Event, usage: Usage) -> Event:
    """Return the event with this usage."""
    if isinstance(event, Replied):
        return Replied(evolve(event.reply, input_tokens=usage.input_tokens, cost=usage.cost))
    if isinstance(event, Judged):
        return Judged(evolve(event.verdict, usage=usage))
    return evolve(event, usage=usage)


def _reply(
    name: str,
    words: str,
    meaning: Meaning,
    finish: Finish = "stop",
    calls: tuple[ToolCall, ...] = (),
) -> Case:
    """Return the case of a model reply, which counts as one call."""
    return Case(name, Replied(Reply(words, finish, calls, 0, 0, 0.0)), meaning._replace(calls=1))


def _drafts(expected: ExpectedRun) -> Iterator[Case]:
    """Yield the replies to a request for a full draft."""
    new = _text(expected, len(expected.drafts) + 1)
    yield _reply("a new draft", new, Meaning("text", new))
    if not expected.drafts:
        long = _text(expected, 1, VERY_LONG)
        yield _reply("a very long draft", long, Meaning("text", long))
    yield _reply("a cut-off draft", new, Meaning("text", new, "cut"), "length")
    yield from _tool_calls(expected)
    yield from _unusable_replies()
    if not expected.drafts:
        return
    if expected.has_approval and any(check.asks_model for check in expected.spec.checks):
        similar = expected.best_draft.text.replace("Sound", "Sound new", 1)
        yield _reply("the approved draft with a new word", similar, Meaning("text", similar))
    for name, draft in (("first", expected.drafts[0]), ("last", expected.drafts[-1])):
        if draft.text:
            yield _reply(f"the {name} draft again", draft.text, Meaning("text", draft.text))


def _tool_calls(expected: ExpectedRun) -> Iterator[Case]:
    """Yield a call of the tool, and one with other arguments where that makes a difference."""
    call = ToolCall(TOOL_NAME, id=f"call-{expected.calls + 1}")
    yield _reply("a tool call", "", Meaning("calls", call.id), calls=(call,))
    is_closed = expected.tool_succeeded_earlier or expected.tool_outcome_unknown
    if is_closed and not is_read_only(expected.spec):
        other = evolve(call, arguments='{"amount": 40}')
        meaning = Meaning("calls", call.id, is_another_call=True)
        yield _reply("a call with other arguments", "", meaning, calls=(other,))


def _voters(expected: ExpectedRun) -> Iterator[Case]:
    """Yield the replies to a request for a draft in a vote."""
    spec = expected.spec
    mark = len(expected.drafts) + 1
    votes = ["AA", "AB", "BA", "BB"] if spec.output_schema else ["A", "B", "C", ""]
    if spec.output_schema and spec.feedback and spec.agreement.fields:
        # This draft differs from the one that was sent back only in a field that is not voted on.
        votes.append(expected.drafts[0].answer)
    for vote in votes:
        new = voting_text(spec, mark, vote)
        yield _reply(f"a draft that says {vote!r}", new, Meaning("text", new))
    new = _text(expected, mark)
    yield _reply("a cut-off draft", new, Meaning("text", new, "cut"), "length")
    yield from _tool_calls(expected)
    yield from _unusable_replies()
    if expected.drafts and expected.drafts[0].text:
        again = expected.drafts[0].text
        yield _reply("the first draft again", again, Meaning("text", again))


def _early(expected: ExpectedRun) -> Iterator[Case]:
    """Yield a reply that arrives before its turn.

    One at a time in the first passes is enough, since its handling does not depend on the pass.
    """
    if expected.early or expected.passes > 3:
        return
    in_flight = expected.at_once
    if len(in_flight) > 1:
        number = in_flight[-1]
        new = _text(expected, number)
        event = Replied(Reply(new, "stop", (), 0, 0, 0.0), early=number)
        yield Case(f"draft {number} arrives early", event, Meaning("early", new, calls=1))


def _passages(expected: ExpectedRun) -> Iterator[Case]:
    """Yield the replies to a request to repair passages."""
    base = expected.best_draft
    mark = len(expected.drafts) + 1
    words = [word for word in (_FAULT, _OTHER) if word in base.faulty_sentences]
    new = Meaning(
        "text",
        with_sentences(base.text, text(mark), base.faulty_sentences),
        sentences=base.faulty_sentences,
    )
    edits = {str(number): f"{word} v{mark}." for number, word in enumerate(words, 1)}
    same = re.findall(rf"{words[0]} \w+\.", base.text)[0]
    first = frozenset(words[:1])
    yield _reply("new passages", json.dumps(edits), new)
    yield _reply(
        "the same passage", json.dumps({"1": same}), Meaning("text", base.text, sentences=first)
    )
    yield _reply("the whole text for its passages", new.text, new)
    yield _reply(
        "the whole text, less a sound part", new.text.replace("Sound words. ", "", 1), _UNUSABLE
    )
    yield _reply("a bare sentence for a passage", edits["1"], _UNUSABLE)
    yield _reply("a placeholder for a passage", json.dumps({"1": "..."}), _UNUSABLE)
    has_claims = any(check.claims for check in base.checks)
    if not (base.verdict or has_claims):  # the checks point at words, not at the sentence
        invented = json.dumps({"1": "Every order ships free today, and with gifts."})
        yield _reply("a new claim for a passage", invented, _UNUSABLE)
    yield _reply("cut-off passages", json.dumps(edits), _UNUSABLE, "length")
    yield from _unusable_replies()


def _fields(expected: ExpectedRun) -> Iterator[Case]:
    """Yield the replies to a request to repair fields."""
    base = expected.best_draft
    value = f"{_FAULT} v{len(expected.drafts) + 1}."
    new = Meaning("text", json.dumps(json.loads(base.text) | {"flaw": value}))
    yield _reply("a new value", json.dumps({"flaw": value}), new)
    yield _reply("a whole object for a value", json.dumps({"sound": "Lost.", "flaw": value}), new)
    yield _reply("another value", json.dumps({"sound": "Lost."}), _UNUSABLE)
    yield _reply(
        "a refusal as a value", json.dumps({"flaw": "I cannot help with that."}), _UNUSABLE
    )
    yield _reply("a cut-off value", json.dumps({"flaw": value}), _UNUSABLE, "length")
    yield from _unusable_replies()


def _unusable_replies() -> Iterator[Case]:
    """Yield the replies that are unusable whatever the drafter was asked."""
    yield _reply("an empty reply", "", _UNUSABLE)
    yield _reply("a refusal", "No.", _UNUSABLE, "refusal")
    yield _reply("a cut-off tool call", "", _UNUSABLE, "length", _CALL)
    yield _reply("a filtered tool call", "", _UNUSABLE, "filtered", _CALL)


def question(draft: ExpectedDraft) -> str:
    """Return what the check that is running asks about the draft."""
    return f"What does check {len(draft.checks)} make of this? {draft.text}"


def _questions(expected: ExpectedRun) -> Iterator[Case]:
    """Yield a check's question, whether or not it may ask one, and its failure to read a reply."""
    draft = expected.drafts[-1]
    request = Request(({"role": "user", "content": question(draft)},))
    yield Case("a check asks a model", Asked(request), Meaning("question"))
    if draft.asking:
        yield Case("an unreadable answer", NotUnderstood("it was empty"), Meaning("unreadable"))


def _claims(expected: ExpectedRun) -> Iterator[Case]:
    """Yield the results of a check that examines whether claims are supported."""
    draft = expected.drafts[-1].text
    path = "flaw" if expected.spec.output_schema else ""
    yield Case("every claim is supported", Checked(), Meaning("check"))
    word = _FAULT if path else _OTHER  # No other judge needs this sentence, so it may be removed.
    found = re.search(rf"{word} \w+\.", draft)
    if not found:
        return
    unsupported = Link(claim=found[0], span=found.span(), path=path, score=0, supported=False)
    sound = evolve(unsupported, claim="Sound", span=(0, 5), supported=True)
    findings = (Finding("A reason.", found[0], path=path),)
    meaning = Meaning(
        "check", reasons=1, located=1, with_path=int(bool(path)), sentences=frozenset([word])
    )
    for name, links in {
        "one of two claims": (sound, unsupported),
        "the only claim": (unsupported,),
    }.items():
        yield Case(
            f"{name} is unsupported",
            Checked(("A reason.",), findings=findings, support=links),
            meaning._replace(claims=len(links), unsupported_claim=found[0]),
        )


def _finding_at(expected: ExpectedRun, word: str) -> Finding:
    """Return a check's finding at this word and its mark, which a repair may then change."""
    marked = re.search(rf"{word} \w+", expected.drafts[-1].text)
    return Finding("A reason.", marked[0] if marked else word)


def _checks(expected: ExpectedRun) -> Iterator[Case]:
    """Yield the results of an ordinary check."""
    located = Checked(("A reason.",), findings=(_finding_at(expected, _FAULT),))
    yield Case("a check passes", Checked(), Meaning("check"))
    if expected.spec.agreement:  # A vote repairs nothing, so locations do not matter.
        yield Case("a check fails", Checked(("A reason.",)), Meaning("check", reasons=1))
        return
    yield Case(
        "a check fails at a location",
        located,
        Meaning("check", reasons=1, located=1, sentences=_AT_FAULT),
    )
    if expected.spec.output_schema:
        in_field = Checked(("A reason.",), findings=(Finding("A reason.", path="flaw"),))
        yield Case(
            "a check fails at a path", in_field, Meaning("check", reasons=1, located=1, with_path=1)
        )
    if is_cautious(expected.spec):
        both = Checked(
            ("A reason.",), findings=tuple(_finding_at(expected, w) for w in (_FAULT, _OTHER))
        )
        twice = Meaning("check", reasons=1, located=1, sentences=frozenset([_FAULT, _OTHER]))
        yield Case("a check fails at two locations", both, twice)
    yield Case("a check fails twice over", Checked(("One.", "Two.")), Meaning("check", reasons=2))
    nearly = Checked(("One.", "Two."), score=0.5)
    yield Case("a check fails with a score", nearly, Meaning("check", reasons=2, score=0.5))


def _scores(expected: ExpectedRun) -> tuple[float | None, ...]:
    """Return the scores to try: none, the lowest, and one that just suffices."""
    return None, 0.0, expected.spec.threshold or 1.0


def _function_verdicts(expected: ExpectedRun) -> Iterator[Case]:
    """Yield the verdicts of a critic that is a function."""
    for score in _scores(expected):
        for approves, name in ((True, "an approval"), (False, "a rejection")):
            verdict = Verdict(score=score, satisfactory=approves)
            meaning = Meaning("verdict", reasons=int(not approves), approves=approves, score=score)
            yield Case(f"{name} scored {score}", Judged(verdict), meaning)
    located = Verdict(findings=[Finding("Too dull.", _FAULT)], satisfactory=False)
    yield Case(
        "a rejection at a location",
        Judged(located),
        Meaning("verdict", reasons=1, located=1, sentences=_AT_FAULT),
    )


def _verdicts_with_faults(expected: ExpectedRun) -> Iterator[Case]:
    """Yield verdicts that say "satisfactory" and list a fault. Only a blocking one rejects."""
    score = expected.spec.threshold or 1.0
    critique = f"Critique {len(expected.drafts)}."

    def verdict(blocking: bool, score: float) -> str:
        fault = {"quote": _FAULT, "reason": critique, "blocking": blocking}
        return json.dumps({"faults": [fault], "score": score, "satisfactory": True})

    minor = Meaning("verdict", critique, approves=True, score=score)
    yield _reply("an approval with a minor fault", verdict(False, score), minor)
    blocked = Meaning("verdict", critique, reasons=1, located=1, sentences=_AT_FAULT, score=0.0)
    yield _reply("an approval with a blocking fault", verdict(True, 0.0), blocked)


def _model_verdicts(expected: ExpectedRun) -> Iterator[Case]:
    """Yield the replies of a critic that is a model."""
    names = list(expected.spec.named_criteria)

    def verdict(unmet: int, score: float | None, judged: list[str] = names) -> str:
        answers = {name: {"quote": _FAULT, "met": i >= unmet} for i, name in enumerate(judged)}
        return json.dumps(
            {"score": score} | ({"criteria": answers} if names else {"satisfactory": not unmet})
        )

    yield _reply("an unreadable verdict", "Looks fine.", Meaning("unreadable"))
    yield _reply("a cut-off approval", verdict(0, 1), Meaning("unreadable"), "length")
    retracted = json.dumps(json.loads(verdict(0, 1)) | {"correction": "It is wrong."})
    yield _reply("an approval with an unknown field", retracted, Meaning("unreadable"))
    if expected.spec.threshold is None:
        contradictory = Meaning("verdict", approves=True, met=len(names), score=0.2)
        yield _reply("an approval with a low score", verdict(0, 0.2), contradictory)
    if not names:
        yield from _verdicts_with_faults(expected)
    if names:
        yield _reply(
            "a verdict that skips a criterion", verdict(0, 1, names[1:]), Meaning("unreadable")
        )
    for score in _scores(expected):
        for unmet in sorted({0, 1, len(names)}):
            name = f"a rejection on {unmet} counts" if unmet else "an approval"
            meaning = Meaning("verdict", reasons=unmet, approves=not unmet, score=score)
            if names:
                faulty = _AT_FAULT if unmet else frozenset()
                meaning = meaning._replace(located=unmet, met=len(names) - unmet, sentences=faulty)
            yield _reply(f"{name} scored {score}", verdict(unmet, score), meaning)
