"""Reads a critic's reply. It forgives the wrapping and never guesses the decision."""

import json
import re
from typing import Any

from ..values import Json, Reply, Verdict, is_fraction
from .loose_json import Found, Malformed, scan
from .reasoning import after_leading_blocks

_STRINGS = {"type": "array", "items": {"type": "string"}}
_FRACTION = {"type": "number", "minimum": 0, "maximum": 1}
_FIELDS = {  # in the order that a model writes them: the reasoning before the decision
    "reflection": {"type": "string"},
    "insights": _STRINGS,
    "improvements": _STRINGS,
    "score": _FRACTION,
    "confidence": _FRACTION,
    "satisfactory": {"type": "boolean"},
}
VERDICT_SCHEMA: Json = {
    "title": "Verdict",
    "type": "object",
    "properties": _FIELDS,
    "required": list(_FIELDS),
    "additionalProperties": False,
}

_NOT_A_VERDICT = {
    "length": "it was cut off by the token limit",
    "refusal": "it was a refusal",
    "filtered": "it was blocked by a content filter",
}
_DECISIONS = {"yes": True, "true": True, "no": False, "false": False}
_ENVELOPES = {"verdict", "review", "evaluation", "result", "response", "output"}
_PACKAGING = re.compile(r"```\w*|</?\w+>|[\s\[\],\ufeff]")
_DISSENT = re.compile(
    r"satisfactory\W{0,8}(?:false|no)\b|(?:not |un)satisfactory|not approved?\b|\bI reject\b",
    re.IGNORECASE,
)
_SENTENCE_GOES_ON = re.compile(r"[`,]?[ \t]*+[a-z]")


class Unreadable(Exception):
    """The message completes "The reply was unreadable: ...", and quotes nothing from it."""


def read_verdict(reply: Reply, draft: str) -> Verdict:
    """The verdict in a critic's reply about `draft`. Takes time linear in their length."""
    if reply.finish != "stop":
        raise Unreadable(_NOT_A_VERDICT[reply.finish])
    text = after_leading_blocks(reply.text.removeprefix("\ufeff"))
    if not text.strip():
        raise Unreadable("it was empty")
    try:
        begins, objects = scan(text, "satisfactory")
    except Malformed as error:
        raise Unreadable(str(error)) from None
    found = [(item, v) for item in objects if (v := _verdict(item.value)) is not None]
    if not found:
        raise Unreadable('it held no JSON object with the key "satisfactory"')
    if len({verdict.satisfactory for _, verdict in found}) > 1:
        raise Unreadable("it held two verdicts that disagree")
    verdict = min((v for _, v in reversed(found)), key=lambda v: 2 if v.score is None else v.score)
    if verdict.satisfactory:
        _doubt_approval(text, begins, found, draft)
    return verdict


def _doubt_approval(text: str, begins: int, found: list[tuple[Found, Verdict]], draft: str) -> None:
    """An approval may be an example, or a quotation from the draft, and must show it is not."""
    starts = [item.start for item, _ in found] + [len(text)]
    ends = [begins] + [item.end for item, _ in found]
    prose = " ".join(text[end:start] for end, start in zip(ends, starts, strict=True))
    amid_prose = bool(_PACKAGING.sub("", prose))
    if _DISSENT.search(prose):
        raise Unreadable("its words contradict its approval")
    quotable = _letters(draft) if "satisfactory" in draft.lower() else ""
    planted = re.search("satisfactory(true|yes)", quotable)
    for item, verdict in found:
        if amid_prose and (not verdict.reflection or _SENTENCE_GOES_ON.match(text, item.end)):
            raise Unreadable("it only mentioned an approval in passing")
        if planted and _letters(verdict.reflection) in quotable:
            raise Unreadable("its approval was quoted from the draft")


def _letters(text: str) -> str:
    return re.sub(r"\\u\w{4}|\\.|[^A-Za-z0-9]", "", text).lower()


def _verdict(fields: Json) -> Verdict | None:
    if len(fields) == 1 and fields.keys() <= _ENVELOPES:
        (inner,) = fields.values()
        fields = inner if isinstance(inner, dict) else {}
    if "satisfactory" not in fields:
        return None
    decision = fields["satisfactory"]
    if isinstance(decision, str):
        decision = _DECISIONS.get(decision.strip().lower())
    if not isinstance(decision, bool):
        raise Unreadable('its "satisfactory" was neither true nor false')
    return Verdict(
        reflection=_text(fields.get("reflection")),
        insights=_texts(fields.get("insights")),
        improvements=_texts(fields.get("improvements")),
        score=_fraction(fields.get("score")),
        confidence=_fraction(fields.get("confidence")),
        satisfactory=decision,
    )


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value.strip()
    return json.dumps(value, ensure_ascii=False) if value else ""


def _texts(value: Any) -> tuple[str, ...]:
    texts = map(_text, value if isinstance(value, list) else [value])
    return tuple(dict.fromkeys(text for text in texts if text))


def _fraction(value: Any) -> float | None:
    if isinstance(value, str) and re.fullmatch(r"\s*+[01]?\.?[0-9]{1,20}\s*", value):
        value = float(value)
    return float(value) if is_fraction(value) else None
