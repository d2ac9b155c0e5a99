"""Reads a critic's reply. It accepts many kinds of wrapping, but never guesses the decision.

Only "satisfactory" is required. A fault is blocking unless the critic says that it is not, even if
it is listed under another key, such as "errors". A score above 1 is read as points out of 10 or
100. Points help to choose the best draft, but are never compared with `threshold`.
"""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from .._machine.strategy import Unreadable
from .._machine.values import Finding, Reply, Verdict
from .._support.types import Json, is_fraction
from .._text.loose_json import OBJECT, Malformed, has_comment, respelled, spend, tokens_at
from .._text.reasoning import CLOSER, OPENER, after_leading_blocks, ends_reasoning
from .verdict_fields import FREE_TEXT, as_boolean, as_number, is_fully_understood

_MAX_JSON_TOKENS = 20_000
_PASS_MARK = 0.5
_NOT_A_VERDICT = {
    "length": "it was cut off by the token limit",
    "refusal": "it was a refusal",
    "filtered": "it was blocked by a content filter",
}
_KEYS = (
    '"reflection", "faults" (each with "quote", "reason" and "blocking"), a number as "score", '
    'and "satisfactory"'
)
_KEYS_WITH_CRITERIA = '"criteria" (each with "reason", "quote" and "met") and a number as "score"'
_ENVELOPES = {"verdict", "review", "evaluation", "result", "response", "output"}
_LANDMARK = re.compile(rf"(?P<object>{OBJECT})|(?P<close>{CLOSER})|{OPENER}", re.IGNORECASE)
_PACKAGING = re.compile(
    r"(?i)```(?:json[5c]?|python|javascript|text)?|</?(?:json|verdict|answer|output|response)>"
    r"|</s>|<\|\w+\|>|<end_of_turn>|[\s\[\],.:!*#\ufeff]"
)
# Any other words beside an approval might take it back, so these are all that may stand there.
_LEAD_IN = re.compile(
    r"(?:(?:here is|heres|below is) )?(?:(?:my|the) )?(?:final )?"
    r"(?:(?:verdict|evaluation|review|assessment|result|response|output|json)\b ?){1,2}"
    r"(?:object|(?:in|as) json(?: format)?)?"
)
_SIGN_OFF = re.compile(
    r"thanks|thank you|(?:i )?hope (?:this|that) helps"
    r"|let me know if you (?:need anything else|have any questions)"
)
# Other names under which a critic lists faults, such as "blocking_faults" or "factual errors".
_FAULT_KEY = re.compile(r"block(?:ing|er)|(?<![a-z])(?:fault|error|issue|problem|violation)")
_MINOR_KEY = re.compile(r"non[-_ ]?blocking|minor")
_NO_REASON = "The critic found a blocking fault and gave no reason. Find it and correct it."


class Reading(NamedTuple):
    """What a critic's reply says."""

    verdict: Verdict
    met: tuple[str, ...] = ()
    """The named criteria that the draft meets."""
    points: float | None = None
    """A score that is not within 0 to 1."""
    minor_faults: tuple[str, ...] = ()
    """The faults that are not blocking: what could merely be better."""


def grade(score: float | None, points: float | None) -> float | None:
    """Return a score within 0 to 1. Points are out of 10 or 100, and worth 0 on any other scale."""
    if points is None:
        return score
    return next((points / most for most in (10, 100) if 0 <= points <= most), 0.0)


def require_consistent(reading: Reading) -> None:
    """Raise `Unreadable` for an approval that its own score contradicts."""
    worth = grade(reading.verdict.score, reading.points)
    if reading.verdict.satisfactory and worth is not None and worth < _PASS_MARK:
        raise Unreadable(f"it approves, yet its score is below {_PASS_MARK} on a scale of 0 to 1")


class _Found(NamedTuple):
    reading: Reading
    fields: Json
    start: int
    end: int


def read_verdict(reply: Reply, draft: str, criteria: Mapping[str, str] | None = None) -> Reading:
    """Return the verdict in a critic's reply about `draft`, in time linear in their length.

    Raises:
        Unreadable: The reply holds no verdict that can be trusted.
    """
    if reply.finish != "stop":
        raise Unreadable(_NOT_A_VERDICT[reply.finish])
    text = after_leading_blocks(reply.text.removeprefix("\ufeff"))
    if not text.strip():
        raise Unreadable("it was empty")
    key = "criteria" if criteria else "satisfactory"
    found = []
    try:
        begins, objects = _scan(text, ("satisfactory", key))
    except Malformed as error:
        raise Unreadable(str(error)) from None
    for fields, start, end in objects:
        fields = _without_envelope(fields)
        if key in fields or "satisfactory" in fields:
            found.append(_Found(_reading(fields, criteria), fields, start, end))
    if not found:
        raise Unreadable(f'it held no JSON object with the key "{key}"')
    if len({item.reading.verdict.satisfactory for item in found}) > 1:
        raise Unreadable("it held two verdicts that disagree")
    reading = min((item.reading for item in reversed(found)), key=_lowest_score_first)
    if reading.verdict.satisfactory:
        _require_sincere_approval(text, begins, found, draft)
        _require_known_fields(found, criteria)
    return reading


def _lowest_score_first(reading: Reading) -> float:
    return 2 if reading.verdict.score is None else reading.verdict.score


def _scan(text: str, keys: tuple[str, ...]) -> tuple[int, list[tuple[Json, int, int]]]:
    """Return where any reasoning ends, and the outermost objects outside it that mention a key."""
    if (
        text.startswith("{")
        and len(text) < _MAX_JSON_TOKENS
        and text.count("{") + text.count("[") < 30
    ):
        with suppress(Malformed):  # most replies are one object of strict JSON, and need no search
            return 0, [(_parsed(text), 0, len(text))]
    allowance = iter(range(_MAX_JSON_TOKENS))
    spans: list[tuple[list[str], int, int]] = []
    begins = at = 0
    thinking = hidden = False
    while landmark := _LANDMARK.search(text, at):
        spend(allowance)
        start, at = landmark.span()
        if landmark["object"]:
            tokens, at = tokens_at(text, start, allowance)
            if any(key in text[start:at].lower() for key in keys):
                if not thinking:
                    spans.append((tokens, start, at))
                hidden = thinking
        elif thinking or not landmark["close"]:
            thinking = not landmark["close"]
            hidden = hidden and thinking
        elif _opens_verdict(text[max(start - 200, 0) : start], text[at : at + 20]):
            begins = at
            spans = []
    if hidden:
        raise Malformed("its reasoning was never closed")
    return begins, [(_parsed(respelled(tokens)), start, end) for tokens, start, end in spans]


def _opens_verdict(before: str, after: str) -> bool:
    """Return whether a lone closing tag ends reasoning that the chat template opened.

    Otherwise the critic is only quoting the tag.
    """
    return after.startswith("{") or ends_reasoning(before, after)


def _parsed(source: str) -> Json:
    def fields(pairs: list[tuple[str, Any]]) -> Json:
        found: Json = {}
        for name, value in pairs:
            name = name.strip().lower()
            may_decide = name not in FREE_TEXT or isinstance(value, dict | bool)
            if may_decide and repr(found.get(name, value)) != repr(value):
                raise Malformed("it gave one decision two values")
            found[name] = value
        return found

    try:
        value: Json = json.loads(source, object_pairs_hook=fields)
    except Malformed:
        raise
    except ValueError:
        raise Malformed("its JSON was malformed") from None
    return value


def _require_sincere_approval(text: str, begins: int, found: list[_Found], draft: str) -> None:
    """Raise `Unreadable` if the approval may be retracted, or copied from the draft."""
    starts = [item.start for item in found]
    ends = [item.end for item in found]
    gaps = [text[a:b] for a, b in zip([begins, *ends], [*starts, len(text)], strict=True)]
    *lead_ins, ending = (_words_in(gap) for gap in gaps)
    if any(words and not _LEAD_IN.fullmatch(words) for words in lead_ins) or (
        ending and not _SIGN_OFF.fullmatch(ending)
    ):
        raise Unreadable("it had other words beside its approval")
    if any(has_comment(text[item.start : item.end]) for item in found):
        raise Unreadable("it had a comment within its approval")
    quotable = (
        _letters(draft) if re.search(r"""(?i)satisfactory|\bmet\W+(true|yes)""", draft) else ""
    )
    planted = re.search("(satisfactory|met)(true|yes)", quotable)
    for reading, *_ in found:
        said = reading.verdict.insights if reading.met else [reading.verdict.reflection]
        if planted and all(_letters(words) in quotable for words in said):
            raise Unreadable("its approval was quoted from the draft")


def _require_known_fields(found: list[_Found], criteria: Mapping[str, str] | None) -> None:
    """Raise `Unreadable` if an approval has a field that might take it back.

    The message tells the critic what to leave out. It is logged too, so it quotes no key of theirs.
    """
    if all(is_fully_understood(item.fields) for item in found):
        return
    asked = _KEYS_WITH_CRITERIA if criteria else _KEYS
    raise Unreadable(f"its approval held more than was asked for, which is only {asked}")


def _words_in(gap: str) -> str:
    """Return the text between two JSON objects in lower case, without fences and punctuation."""
    return " ".join(_PACKAGING.sub(" ", re.sub("['\u2019]", "", gap)).lower().split())


def _letters(text: str) -> str:
    return re.sub(r"\\u\w{4}|\\.|[^A-Za-z0-9]", "", text).lower()


def _without_envelope(fields: Json) -> Json:
    if len(fields) == 1 and fields.keys() <= _ENVELOPES:
        (inner,) = fields.values()
        return inner if isinstance(inner, dict) else {}
    return fields


def _reading(fields: Json, criteria: Mapping[str, str] | None) -> Reading:
    insights = _texts(fields.get("insights"))
    met = []
    unmet = []
    for name, wanted in (criteria or {}).items():
        answer = _answer_for_criterion(name, fields.get("criteria"))
        reason = _text(answer.get("reason"))
        if _decision(answer, "met"):
            met.append(name)
            insights += (reason,) if reason else ()
        else:
            quotes = _texts(answer.get("quote")) or ("",)
            unmet += [Finding(reason or wanted, quote, name=name) for quote in quotes]
    blocking, minor = _faults(fields.get("faults"))
    unmet += blocking
    unmet += _unrequested_faults(fields, criteria or {})
    score = as_number(fields.get("score"))
    confidence = as_number(fields.get("confidence"))
    verdict = Verdict(
        reflection=_text(fields.get("reflection")),
        insights=(*insights, *minor),
        improvements=_texts(fields.get("improvements")),
        score=score if is_fraction(score) else None,
        confidence=confidence if is_fraction(confidence) else None,
        satisfactory=_decision({"satisfactory": True} | fields, "satisfactory") and not unmet,
        findings=unmet,
    )
    return Reading(verdict, tuple(met), None if is_fraction(score) else score, minor)


def _faults(listed: Any) -> tuple[list[Finding], tuple[str, ...]]:
    """Return the blocking faults, and the reasons of the others.

    A fault is blocking unless it plainly says that it is not.
    """
    if not isinstance(listed, list):
        if listed and not isinstance(listed, dict):
            raise Unreadable('its "faults" was not a list')
        listed = [listed]
    blocking = []
    minor = []
    for fault in filter(None, listed):
        fields = fault if isinstance(fault, dict) else {"reason": fault}
        reason = _text(fields.get("reason"))
        if as_boolean(fields.get("blocking")) is False:
            minor.append(reason)
            continue
        for quote in _texts(fields.get("quote")) or ("",):
            blocking.append(Finding(reason or _other_words(fields), quote))
    return blocking, tuple(dict.fromkeys(filter(None, minor)))


def _other_words(fault: Json) -> str:
    """Return what a fault without a "reason" says under other keys, such as "description"."""
    others = [value for key, value in fault.items() if key not in ("quote", "blocking", "met")]
    return " ".join(_texts([value for value in others if isinstance(value, str)])) or _NO_REASON


def _lists_faults(key: str) -> bool:
    return bool(_FAULT_KEY.search(key)) and not _MINOR_KEY.match(key)


def _unrequested_faults(fields: Json, criteria: Mapping[str, str]) -> list[Finding]:
    """Return the blocking faults that a verdict reports where it was not asked to.

    They are in a list with a name of its own, or are unmet criteria that the critic has added.
    """
    faults: list[Any] = _unmet_extra_criteria(fields.get("criteria"), criteria)
    for key, value in fields.items():
        if key == "faults" or not value:
            continue
        items = value if isinstance(value, list) else [value]
        if not _lists_faults(key):
            objects = [item for item in items if isinstance(item, dict)]
            faults += [item for item in objects if as_boolean(item.get("blocking"))]
        elif isinstance(value, list | dict):
            faults += items
    return _faults(faults)[0]


def _unmet_extra_criteria(answers: Any, criteria: Mapping[str, str]) -> list[Json]:
    """Return, as faults, the criteria that nobody named and that the critic finds unmet."""
    if isinstance(answers, list):
        pairs = [(_text(a.get("name")).lower(), a) for a in answers if isinstance(a, dict)]
    else:
        pairs = list(answers.items()) if isinstance(answers, dict) else []
    named = {name.strip().lower() for name in criteria}
    faults = []
    for name, answer in pairs:
        entry = answer if isinstance(answer, dict) else {"met": answer}
        if name not in named and as_boolean(entry.get("met")) is False:
            reason = _text(entry.get("reason")) or f'It does not meet the criterion "{name}".'
            faults.append({"reason": reason, "quote": entry.get("quote")})
    return faults


def _answer_for_criterion(name: str, answers: Any) -> Json:
    key = name.strip().lower()
    if isinstance(answers, list):
        named = [a for a in answers if isinstance(a, dict) and _text(a.get("name")).lower() == key]
        answers = {key: named[0]} if len(named) == 1 else {}
    if not isinstance(answers, dict) or key not in answers:
        raise Unreadable(f'its "criteria" left out {json.dumps(name, ensure_ascii=False)}')
    return answers[key] if isinstance(answers[key], dict) else {"met": answers[key]}


def _decision(fields: Json, key: str) -> bool:
    decision = as_boolean(fields.get(key))
    if decision is None:
        raise Unreadable(f'its "{key}" was neither true nor false')
    return decision


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value.strip()
    return json.dumps(value, ensure_ascii=False) if value else ""


def _texts(value: Any) -> tuple[str, ...]:
    texts = map(_text, value if isinstance(value, list) else [value])
    return tuple(dict.fromkeys(text for text in texts if text))
