"""Brings a trace of format version 1 up to version 2.

Version 1 holds requests and raw replies, but no drafts, verdicts or charges. Where it shows a fact,
such as the text that a judge was given, that is taken. The rest is worked out as the release that
wrote it did, by the copies of its rules in this file. They must never follow today's.
"""

import json
import re
from typing import Any

from .._support.text import digest
from .._support.types import Json, is_fraction

_OBJECT = r"""\{\s*+(?:["']|//|\w++\s*+:)"""
_TOKEN = re.compile(
    r"""\s*+("(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'|//[^\n]*+|[\w.+-]++|[^"'\s])""", re.DOTALL
)
_THINK = "(?:think|thinking|thought)"
_LEADING_THOUGHTS = re.compile(rf"(?:\s*<{_THINK}>(?:.*?</{_THINK}>|.*))*", re.I | re.DOTALL)
_LANDMARK = re.compile(rf"(?P<object>{_OBJECT})|<(?P<close>/?){_THINK}>", re.IGNORECASE)
_WRAPPED = re.compile(r"<((?:draft|original)(?:-\w{16})?)>(.*)</\1>", re.DOTALL)


class Upgrade:
    """Takes a trace's steps in order, as plain data, and adds to each what version 2 records."""

    def __init__(self, spec: Json, steps: list[Any]) -> None:
        self._spec = spec
        self._drafts: list[Json] = [] if spec.get("draft") is None else [_draft(spec["draft"])]
        self._steps = steps

    def step(self, index: int) -> Json:
        step: Json = self._steps[index]
        effect, event = step["effect"], step["event"]
        step |= _charge(effect, event)
        if effect["type"] == "call_model":
            effect["request"]["role"] = effect["role"]
            if effect["role"] == "drafter" and self._drafts:
                effect["rewrite"] = self._plan(effect["request"])
        if (judged := _judged_text(effect)) is not None:
            step["about"] = digest(judged)
        if not step["set_aside"] and event["type"] not in ("failed", "expired"):
            step |= self._facts(step, index)
        return step

    def _plan(self, request: Json) -> Json:
        base = max(n for n, draft in enumerate(self._drafts, 1) if draft["text"])
        turn = {"role": "assistant", "content": self._drafts[base - 1]["text"]}
        edit = turn in request["messages"][len(self._spec["prompt"]) :]
        return {"base": base, "mode": "edit" if edit else "fresh"}

    def _facts(self, step: Json, index: int) -> Json:
        effect, event, moves = step["effect"], step["event"], step["transitions"]
        verdict = event.get("verdict")
        if event["type"] == "tools_ran":
            return {}
        if effect.get("role") == "drafter":
            reply, following = event["reply"], self._next_effect(index)
            if (
                reply["tool_calls"]
                and effect["request"]["tools"]
                and not effect["request"]["forbid_tools"]
            ):
                return {} if moves else {"round": _round(reply, following, index)}
            draft = self._written(reply, following)
            if not (self._drafts or draft["text"]):
                return {}
            self._drafts.append(draft)
        elif event["type"] == "checked":
            draft, name = self._drafts[-1], self._spec["checks"][effect["index"]]["name"]
            found = [
                {"reason": reason, "name": name} for reason in event["reasons"] if reason.strip()
            ]
            self._amend(checks=[*draft["checks"], event], findings=draft["findings"] + found)
        judged = next((move for move in moves if move["trigger"] == "judged"), None)
        if judged and effect.get("role") == "critic":
            verdict = _verdict(event["reply"]["text"])
        if judged:
            self._conclude(judged, verdict, unheard=effect.get("role") == "drafter")
        elif not self._spec["reflect"] and moves and moves[0]["trigger"] == "drafted":
            self._amend(feedback=step["outcome"]["feedback"])
        return {"draft": self._drafts[-1]}

    def _next_effect(self, index: int) -> Json:
        following = next(iter(self._steps[index + 1 : index + 2]), None)
        return dict(following.get("effect") or {}) if isinstance(following, dict) else {}

    def _written(self, reply: Json, following: Json) -> Json:
        text = _without_reasoning(reply["text"])
        if self._drafts and not _WRAPPED.fullmatch(self._drafts[0]["text"]):
            text = wrapped[2].strip() if (wrapped := _WRAPPED.fullmatch(text)) else text
        flaw = {"refusal": "refused", "filtered": "filtered"}.get(reply["finish"])
        flaw = flaw or ("tool_call" if reply["tool_calls"] else None)
        flaw = flaw or (None if text else "only_reasoning" if reply["text"].strip() else "empty")
        if flaw:
            return _draft("", flaw)
        if reply["finish"] == "length":
            return _draft(text, "cut_off")
        return _draft(_judged_text(following) or text)

    def _conclude(self, move: Json, verdict: Json | None, *, unheard: bool) -> None:
        *earlier, draft = self._drafts
        ending = {"iteration": move["iteration"], "feedback": move["note"]}
        if unheard and not draft["flaw"]:
            twins = [d for d in earlier if d["text"] == draft["text"] and not d["flaw"]]
            self._amend(**twins[0] | ending | {"repeat": True})
        elif verdict is None:
            failed = draft["flaw"] or any(check["reasons"] for check in draft["checks"])
            self._amend(**ending, approved=not failed)
        else:
            high_enough = (verdict["score"] or 0) >= (self._spec["threshold"] or 0)
            approved = verdict["satisfactory"] and high_enough
            wishes = [] if approved else verdict["improvements"] or [move["note"]]
            found = [{"reason": wish, "name": "critic"} for wish in wishes if wish.strip()]
            self._amend(**ending, verdict=verdict, approved=approved, findings=found)

    def _amend(self, **changes: Any) -> None:
        self._drafts[-1] = self._drafts[-1] | changes


def _draft(text: str, flaw: str | None = None) -> Json:
    return {"text": text, "flaw": flaw, "checks": [], "findings": []}


def _charge(effect: Json, event: Json) -> Json:
    if effect["type"] != "call_model":
        return {}
    if event["type"] != "replied":
        return {"usage": {"calls": int(event["begun"])}}
    reply = event["reply"]
    counts = {side: reply[side] or 0 for side in ("input_tokens", "output_tokens")}
    charged = sum(counts.values())
    if reply["input_tokens"] is None and reply["output_tokens"] is None:
        charged = sum(map(len, [reply["text"], *map(_text_of, effect["request"]["messages"])])) // 4
    return {"usage": {"calls": 1, **counts, "cost": reply["cost"]}, "charged": charged}


def _round(reply: Json, following: Json, index: int) -> Json:
    numbered = [
        c | {"id": c["id"] or f"call_{index}_{i}"} for i, c in enumerate(reply["tool_calls"])
    ]
    said = {
        "text": _without_reasoning(reply["text"]),
        "tool_calls": following.get("calls", numbered),
    }
    return {"reply": reply | said}


def _judged_text(effect: Json) -> str | None:
    """A text that holds a tag of ours was shown under a hash, so the last block is the draft."""
    if effect.get("role") != "critic":
        return effect.get("text")
    request = _text_of(effect["request"]["messages"][-1])
    closed = re.findall(r"\n</(draft(?:-\w{16})?)>(?=\n\n|\Z)", request)[-1]
    return request.rpartition(f"\n</{closed}>")[0].rpartition(f"<{closed}>\n")[2]


def _after_thoughts(text: str) -> str:
    return _LEADING_THOUGHTS.sub("", text, count=1)


def _without_reasoning(text: str) -> str:
    answer = _after_thoughts(text)
    before, closed, after = text.partition("</think>")
    in_code = before.count("```") % 2 or before.rpartition("\n")[2].count("`") % 2
    if closed and len(answer) == len(text) and not in_code and "<think" not in before:
        apart = before[-1:] in ("", "\n") or after[:1] in ("", "\r", "\n")
        if apart or (before[-1] in ".!?\u3002" and not before.lstrip().startswith(("{", "[", '"'))):
            answer = after
    answer = answer.rstrip()
    margin = answer[: len(answer) - len(answer.lstrip())].rpartition("\n")[2]
    return (margin if len(margin) > 1 or margin == "\t" else "") + answer.lstrip()


def _verdict(reply: str) -> Json:
    """The record says that it could be read, so there is nothing here to doubt."""
    text, at, thinking = _after_thoughts(reply.removeprefix("\ufeff")), 0, False
    found: list[list[str]] = []
    while landmark := _LANDMARK.search(text, at):
        if landmark["object"]:
            tokens, at = _tokens(text, landmark.start())
            found += [tokens] * (not thinking and "satisfactory" in "".join(tokens).lower())
        else:
            found = [] if landmark["close"] and not thinking else found
            at, thinking = landmark.end(), not landmark["close"]
    verdicts = filter(None, map(_fields, reversed(found)))
    return min(verdicts, key=lambda verdict: 2 if verdict["score"] is None else verdict["score"])


def _text_of(message: Json) -> str:
    content = message.get("content") or []
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
    texts = [part["text"] for part in parts if part.get("type") == "text"]
    if calls := message.get("tool_calls"):
        texts.append(json.dumps(calls, ensure_ascii=False))
    return "\n".join(texts)


def _tokens(text: str, at: int) -> tuple[list[str], int]:
    """Those of the object that begins there, and where it ends."""
    tokens, depth = list[str](), 0
    while (match := _TOKEN.match(text, at)) and (depth or not tokens):
        token, at = match[1], match.end()
        depth += (token in ("{", "[")) - (token in ("}", "]"))
        if not token.startswith("//"):
            tokens.append(token)
    return tokens, at


def _as_json(token: str, following: str) -> str:
    def escaped(match: re.Match[str]) -> str:
        is_valid = re.fullmatch(r'\\(?:u....|["\\/bfnrt])', match[0])
        return "'" if match[0] == "\\'" else match[0] if is_valid else json.dumps(match[0])[1:-1]

    if token[0] in "\"'":
        inside = re.sub(r'(?s)\\u[0-9a-fA-F]{4}|\\.|["\x00-\x1f]', escaped, token[1:-1])
        return f'"{inside}"'
    if token == "," and following in ("}", "]"):
        return ""
    if following == ":" and (token.isidentifier() or token.isdigit()):
        return f'"{token}"'
    return {"True": "true", "False": "false", "None": "null"}.get(token, token)


def _fields(tokens: list[str]) -> Json | None:
    def lowered(pairs: list[tuple[str, Any]]) -> Json:
        return {name.strip().lower(): value for name, value in pairs}

    def text(value: Any) -> str:
        as_json = json.dumps(value, ensure_ascii=False) if value else ""
        return value.strip() if isinstance(value, str) else as_json

    def texts(value: Any) -> list[str]:
        return list(
            dict.fromkeys(filter(None, map(text, value if isinstance(value, list) else [value])))
        )

    def fraction(value: Any) -> float | None:
        if isinstance(value, str) and re.fullmatch(r"\s*[01]?\.?[0-9]{1,20}\s*", value):
            value = float(value)
        return float(value) if is_fraction(value) else None

    fields = json.loads(
        " ".join(map(_as_json, tokens, [*tokens[1:], ""])), object_pairs_hook=lowered
    )
    if len(fields) == 1 and fields.keys() <= {
        "verdict",
        "review",
        "evaluation",
        "result",
        "response",
        "output",
    }:
        (fields,) = fields.values()
    if not isinstance(fields, dict) or "satisfactory" not in fields:
        return None
    return {
        "reflection": text(fields.get("reflection")),
        **{name: texts(fields.get(name)) for name in ("insights", "improvements")},
        **{name: fraction(fields.get(name)) for name in ("score", "confidence")},
        "satisfactory": str(fields["satisfactory"]).strip().lower() in ("yes", "true"),
    }
