"""Reads what earlier releases stored. Above all, it upgrades a version 1 trace to version 2.

Version 1 holds requests and raw replies, but no drafts, verdicts or charges. Where it shows a fact,
such as the text that a judge was given, that fact is used. The rest is worked out with copies of
the rules of the release that wrote it. These copies must never follow changes to the current rules.
"""

import json
import re
from typing import Any

from .._support.text import digest
from .._support.types import Json, is_fraction

# The start of a JSON-like object: `{` and then a quote, a comment or a bare key, as in `{score:`.
_OBJECT = r"""\{\s*+(?:["']|//|\w++\s*+:)"""
# One token: a string in either kind of quotes, a `//` comment, a word or number, or a symbol.
_TOKEN = re.compile(
    r"""\s*+("(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'|//[^\n]*+|[\w.+-]++|[^"'\s])""", re.DOTALL
)
_THINK = "(?:think|thinking|thought)"
# The `<think>...</think>` blocks at the start of a reply. The last one may be unclosed.
_LEADING_THOUGHTS = re.compile(rf"(?:\s*<{_THINK}>(?:.*?</{_THINK}>|.*))*", re.I | re.DOTALL)
_LANDMARK = re.compile(rf"(?P<object>{_OBJECT})|<(?P<close>/?){_THINK}>", re.IGNORECASE)
# A draft inside the prompt's own tags, as in `<draft>...</draft>`. A tag may end in a hash.
_WRAPPED = re.compile(r"<((?:draft|original)(?:-\w{16})?)>(.*)</\1>", re.DOTALL)
_VERDICT_WRAPPERS = {"verdict", "review", "evaluation", "result", "response", "output"}


def check_name_and_digest(check: Json) -> tuple[str, str | None]:
    """Return a stored check's name and digest. `forbids` once had its terms in its name."""
    name = check["name"]
    if name.startswith("forbids(") and name != "forbids(...)" and not check.get("digest"):
        return "forbids(...)", digest(name)
    return name, check.get("digest")


def mark_started_calls(round_: Json, later_steps: list[Any]) -> None:
    """Mark the calls of a round as started, if the trace holds no results for them.

    Versions 1 to 3 do not record when a call starts, so any of these calls may have run.
    """
    events = (step["event"] for step in later_steps if isinstance(step, dict) and "event" in step)
    if not any(event.get("type") == "tools_ran" for event in events):
        round_["started"] = [call["id"] for call in round_["reply"]["tool_calls"]]


class Upgrade:
    """Takes a trace's steps in order, as plain data, and adds to each what version 2 records."""

    def __init__(self, spec: Json, steps: list[Any]) -> None:
        self._spec = spec
        self._drafts: list[Json] = [] if spec.get("draft") is None else [_draft(spec["draft"])]
        self._steps = steps

    def step(self, index: int) -> Json:
        """Return the step at `index` in the format of version 2."""
        step: Json = self._steps[index]
        effect = step["effect"]
        event = step["event"]
        step |= _charge(effect, event)
        if effect["type"] == "call_model":
            effect["request"]["role"] = effect["role"]
            if effect["role"] == "drafter" and self._drafts:
                effect["rewrite"] = self._plan(effect["request"])
        judged = _judged_text(effect)
        if judged is not None:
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
        """Return the draft or the tool round that a step produced."""
        effect = step["effect"]
        event = step["event"]
        moves = step["transitions"]
        verdict = event.get("verdict")
        if event["type"] == "tools_ran":
            return {}
        if effect.get("role") == "drafter":
            reply = event["reply"]
            following = self._next_effect(index)
            if (
                reply["tool_calls"]
                and effect["request"]["tools"]
                and not effect["request"]["forbid_tools"]
            ):
                return {} if moves else {"round": _round(reply, following, index)}
            draft = self._draft_from(reply, following)
            if not (self._drafts or draft["text"]):
                return {}
            self._drafts.append(draft)
        elif event["type"] == "checked":
            draft = self._drafts[-1]
            name = self._spec["checks"][effect["index"]]["name"]
            found = [
                {"reason": reason, "name": name} for reason in event["reasons"] if reason.strip()
            ]
            self._amend(checks=[*draft["checks"], event], findings=draft["findings"] + found)
        judged = next((move for move in moves if move["trigger"] == "judged"), None)
        if judged and effect.get("role") == "critic":
            verdict = _verdict(event["reply"]["text"])
        if judged:
            self._conclude(judged, verdict, without_judges=effect.get("role") == "drafter")
        elif not self._spec["reflect"] and moves and moves[0]["trigger"] == "drafted":
            self._amend(feedback=step["outcome"]["feedback"])
        return {"draft": self._drafts[-1]}

    def _next_effect(self, index: int) -> Json:
        following = next(iter(self._steps[index + 1 : index + 2]), None)
        return dict(following.get("effect") or {}) if isinstance(following, dict) else {}

    def _draft_from(self, reply: Json, following: Json) -> Json:
        text = _without_reasoning(reply["text"])
        if self._drafts and not _WRAPPED.fullmatch(self._drafts[0]["text"]):
            wrapped = _WRAPPED.fullmatch(text)
            if wrapped:
                text = wrapped[2].strip()
        flaw = _flaw(reply, text)
        if flaw:
            return _draft("", flaw)
        if reply["finish"] == "length":
            return _draft(text, "cut_off")
        return _draft(_judged_text(following) or text)

    def _conclude(self, move: Json, verdict: Json | None, *, without_judges: bool) -> None:
        """Record how the latest draft was judged. A repeat gets the judgement of its original."""
        *earlier, draft = self._drafts
        ending = {"iteration": move["iteration"], "feedback": move["note"]}
        if without_judges and not draft["flaw"]:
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


def _flaw(reply: Json, text: str) -> str | None:
    if reply["finish"] == "refusal":
        return "refused"
    if reply["finish"] == "filtered":
        return "filtered"
    if reply["tool_calls"]:
        return "tool_call"
    if text:
        return None
    return "only_reasoning" if reply["text"].strip() else "empty"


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
    """Return the text that an effect showed to a judge.

    A text that held one of the prompt's tags was wrapped in hashed tags, so the last block of a
    critic's request is always the draft.
    """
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
    """Return the lowest-scoring verdict in a reply that the trace records as readable."""
    text = _after_thoughts(reply.removeprefix("\ufeff"))
    at = 0
    thinking = False
    found: list[list[str]] = []
    while landmark := _LANDMARK.search(text, at):
        if landmark["object"]:
            tokens, at = _tokens(text, landmark.start())
            if not thinking and "satisfactory" in "".join(tokens).lower():
                found.append(tokens)
        else:
            if landmark["close"] and not thinking:  # Everything so far was reasoning.
                found = []
            at = landmark.end()
            thinking = not landmark["close"]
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
    """Return the tokens of the object that begins at `at`, and where it ends."""
    tokens: list[str] = []
    depth = 0
    while (match := _TOKEN.match(text, at)) and (depth or not tokens):
        token = match[1]
        at = match.end()
        if token in ("{", "["):
            depth += 1
        elif token in ("}", "]"):
            depth -= 1
        if not token.startswith("//"):
            tokens.append(token)
    return tokens, at


def _as_json(token: str, following: str) -> str:
    """Return a token of loose JSON as it is spelled in strict JSON."""

    def escaped(match: re.Match[str]) -> str:
        is_valid = re.fullmatch(r'\\(?:u....|["\\/bfnrt])', match[0])
        if match[0] == "\\'":
            return "'"
        return match[0] if is_valid else json.dumps(match[0])[1:-1]

    if token[0] in "\"'":
        inside = re.sub(r'(?s)\\u[0-9a-fA-F]{4}|\\.|["\x00-\x1f]', escaped, token[1:-1])
        return f'"{inside}"'
    if token == "," and following in ("}", "]"):
        return ""
    if following == ":" and (token.isidentifier() or token.isdigit()):
        return f'"{token}"'
    return {"True": "true", "False": "false", "None": "null"}.get(token, token)


def _fields(tokens: list[str]) -> Json | None:
    """Return the verdict that an object's tokens spell, or `None` if it is not a verdict."""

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
    if len(fields) == 1 and fields.keys() <= _VERDICT_WRAPPERS:
        (fields,) = fields.values()
    if not isinstance(fields, dict) or "satisfactory" not in fields:
        return None
    return {
        "reflection": text(fields.get("reflection")),
        **{name: texts(fields.get(name)) for name in ("insights", "improvements")},
        **{name: fraction(fields.get(name)) for name in ("score", "confidence")},
        "satisfactory": str(fields["satisfactory"]).strip().lower() in ("yes", "true"),
    }
