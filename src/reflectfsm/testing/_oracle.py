"""What a run must do, worked out from what each event means and from nothing that the core says.

This is the contract written a second time. It imports none of the library, so that a fault in the
core cannot hide by being in both.
"""

import re
from typing import Any, Literal, NamedTuple

from . import _votes

Waits = Literal["drafter", "removal", "tools", "fix", "check", "critic", "key"] | None
Damage = Literal["none", "cut", "total"]

LONG, VERY_LONG = 400, 2000


class Meaning(NamedTuple):
    """What an event amounts to, as known by whoever made it up."""

    kind: Literal[
        "error", "late", "text", "calls", "results", "fixed", "check", "verdict", "noise", "key",
        "early",
    ]  # fmt: skip
    text: str = ""
    damage: Damage = "none"
    reasons: int = 0
    places: int = 0
    """How many of the reasons, or of the verdict's faults, have a place."""
    paths: int = 0
    """How many of them have a path."""
    at: frozenset[str] = frozenset()
    """The first words of the sentences that are at fault, or that a reply words anew."""
    claims: int = 0
    doubted: str = ""
    """The one of them that is unsupported."""
    approves: bool = False
    wishes: bool = False
    """A verdict asks for changes."""
    met: int = 0
    score: float | None = None
    tokens: int = 0
    cost: float | None = 0.0
    calls: int = 0
    """Model calls."""


class Sheet(NamedTuple):
    """All that is known of one draft."""

    text: str
    damage: Damage = "none"
    fixes: int = 0
    checks: tuple[Meaning, ...] = ()
    gated: bool = False
    verdict: Meaning | None = None
    judged: bool = False
    approved: bool = False
    raw: str = ""
    reworded: frozenset[str] = frozenset()
    pruned: bool = False
    answers_a_doubt: bool = False
    removed: int = 0
    vote: str = ""

    @property
    def answer(self) -> str:
        return "".join(re.findall(r"\bV([ABC])\b", self.text))

    @property
    def doubted(self) -> str:
        return "".join(check.doubted for check in self.checks)

    @property
    def failures(self) -> int:
        return sum(bool(check.reasons) for check in self.checks)

    @property
    def faults(self) -> list[Meaning]:
        return [said for said in (*self.checks, self.verdict) if said and said.reasons]

    @property
    def is_located(self) -> bool:
        return bool(self.faults) and all(said.places == said.reasons for said in self.faults)

    @property
    def at(self) -> frozenset[str]:
        return frozenset(word for said in self.faults for word in said.at)


class World(NamedTuple):
    spec: Any
    waits: Waits = "drafter"
    sheets: tuple[Sheet, ...] = ()
    passes: int = 0
    rounds: int = 0
    calls: int = 0
    tokens: int = 0
    cost: float = 0.0
    broken: bool = False
    stop_reason: str | None = None
    tool_did_it: bool = False
    """The one tool call that there is has succeeded, for the draft that is being written."""
    tool_had_done_it: bool = False
    """It has succeeded for an earlier draft, and must not run again."""
    tool_has_failed: bool = False
    early: tuple[int, Meaning] | None = None
    """The number of a draft whose reply has arrived before its turn, and that reply."""

    @property
    def is_spent(self) -> bool:
        budget = self.spec.budget
        return any(
            limit and used >= limit
            for used, limit in ((self.tokens, budget.tokens), (self.cost, budget.cost))
        )

    @property
    def owed(self) -> int:
        """Judged passes that `min_iterations` still asks for."""
        return max(int(self.spec.min_iterations) - sum(sheet.judged for sheet in self.sheets), 0)

    @property
    def escalates(self) -> bool:
        if self.spec.agreement:
            return strong(self.spec) in range(self.passes + 1)
        own = self.sheets if self.spec.draft is None else self.sheets[1:]
        return self.spec.escalate_after in range(len(own) + 1)

    @property
    def has_approval(self) -> bool:
        return any(sheet.approved for sheet in self.sheets) or elected(self.spec, self.sheets)[1]

    @property
    def has_key(self) -> bool:
        ways = self.spec.agreement.ways
        return bool(ways[self.passes % len(ways)].has_key)

    @property
    def at_once(self) -> list[int]:
        """The numbers of the drafts that may be in flight."""
        spec, first = self.spec, len(self.sheets) + 1
        if not spec.agreement or self.waits != "drafter":
            return []
        limits = spec.agreement.lead, spec.min_iterations, spec.max_iterations
        count = 1 if spec.tools else _votes.soonest(votes(spec, self.sheets), strong(spec), *limits)
        return [n for n in range(first, first + count) if not (self.early and self.early[0] == n)]

    @property
    def wants_fields(self) -> bool:
        if self.spec.agreement:
            return False
        if not self.sheets or self.spec.rewrite not in ("auto", "fields", "cautious"):
            return False
        faults = self.sheets[best(self.spec, self.sheets)].faults
        return bool(faults) and all(said.paths == said.reasons for said in faults)

    @property
    def wants_passages(self) -> bool:
        spec, base = self.spec, self.sheets[best(self.spec, self.sheets)] if self.sheets else None
        if base and is_cautious(spec):
            return bool(base.at)
        if not base or not base.is_located or spec.output_schema or spec.agreement:
            return False
        is_worth_it = base.doubted or len(base.text) > (VERY_LONG if spec.draft is None else LONG)
        return bool(spec.rewrite == "passages" or (spec.rewrite == "auto" and is_worth_it))

    @property
    def lost_cause(self) -> Sheet | None:
        """The latest whole draft, if it has a claim that has had its one rewording in vain."""
        whole = [sheet for sheet in self.sheets if sheet.damage == "none"]
        if is_cautious(self.spec) or self.spec.agreement or not (whole and whole[-1].doubted):
            return None
        is_known = any(sheet.doubted == whole[-1].doubted for sheet in whole[:-1])
        return whole[-1] if is_known or self.sheets[-1].answers_a_doubt else None

    @property
    def may_remove(self) -> bool:
        sheet, spec = self.lost_cause, self.spec
        if not sheet or spec.output_schema or any(c.unsupported == "keep" for c in spec.checks):
            return False
        claims = max(check.claims for check in sheet.checks)
        return claims - 1 >= (claims + sheet.removed) / 2


def is_cautious(spec: Any) -> bool:
    return bool(spec.reflect and spec.rewrite == "cautious" and not spec.output_schema)


def strong(spec: Any) -> int | None:
    after = spec.escalate_after
    return None if after is None else int(max(after, spec.agreement.lead))


def votes(spec: Any, sheets: tuple[Sheet, ...]) -> _votes.Votes:
    return tuple(sheet.vote for sheet in sheets[bool(spec.feedback) :])


def elected(spec: Any, sheets: tuple[Sheet, ...]) -> tuple[int | None, bool]:
    if not spec.agreement:
        return None, False
    index, is_agreed = _votes.choice(votes(spec, sheets), strong(spec), spec.agreement.lead)
    return None if index is None else index + bool(spec.feedback), is_agreed


def with_sentences(text: str, source: str, words: frozenset[str]) -> str:
    """`text`, with the sentences of `source` that begin with these words."""
    for word in words:
        text = re.sub(rf"{word} \w+", re.findall(rf"{word} \w+", source)[0], text)
    return text


def begin(spec: Any) -> World:
    world = World(spec, sheets=() if spec.draft is None else (Sheet(spec.draft),))
    return _judge(world) if world.sheets and not spec.feedback else world


def after(world: World, said: Meaning) -> World:
    spec = world.spec
    if said.kind == "early":
        held = said._replace(kind="text", calls=0)
        return world._replace(calls=world.calls + 1, early=(world.at_once[-1], held))
    if world.early and said == world.early[1]:
        world = world._replace(early=None)
    world = world._replace(
        calls=world.calls + said.calls,
        tokens=world.tokens + said.tokens,
        cost=world.cost + (said.cost or 0),
        broken=said.kind == "error" or (said.cost is None and spec.budget.cost is not None),
    )
    if spec.review and said.kind == "error" and world.waits == "check":
        world, said = world._replace(broken=False), Meaning("check", reasons=1)
    match said.kind:
        case "verdict" if spec.review:
            world = _amend(world, judged=True, approved=spec.review.accepts)._replace(passes=1)
            reason = "accepted" if spec.review.accepts else "rejected"
            return world._replace(waits=None, stop_reason=reason)
        case "error" | "late":
            return _end(world)
        case "calls" if spec.hands_over_calls and not world.sheets:
            return _end(world, "tool_calls")
        case "calls" if (
            spec.tools
            and not spec.hands_over_calls
            and world.rounds < spec.max_tool_rounds
            and not (world.wants_passages or world.wants_fields)
        ):
            if world.broken or world.is_spent:
                return _end(world)
            waits: Waits = "drafter" if world.tool_had_done_it else "tools"
            return world._replace(waits=waits, rounds=world.rounds + 1)
        case "results" if said.reasons:
            return world._replace(waits="drafter", tool_has_failed=True)
        case "results":
            return world._replace(waits="drafter", tool_did_it=True)
        case "text" | "calls":
            sheet = Sheet("", "total") if said.kind == "calls" else Sheet(said.text, said.damage)
            if is_cautious(spec):
                sheet = sheet._replace(raw=said.text, reworded=said.at)
            if world.wants_passages or world.wants_fields:
                base = world.sheets[best(spec, world.sheets)]
                sheet = sheet._replace(answers_a_doubt=bool(base.doubted), removed=base.removed)
            may_go_on = spec.agreement and world.passes + 1 < spec.max_iterations
            if not may_go_on and all(s.damage == "total" for s in (*world.sheets, sheet)):
                return _end(world._replace(broken=True))
            done = world.tool_had_done_it or world.tool_did_it
            world = world._replace(rounds=0, tool_did_it=False, tool_had_done_it=done)
            return _judge(world._replace(sheets=(*world.sheets, sheet)))
        case "fixed" if world.waits == "removal" and (lost := world.lost_cause):
            rest = Sheet(lost.text.replace(f"{lost.doubted}  ", ""), removed=lost.removed + 1)
            return _judge(world._replace(sheets=(*world.sheets, rest)))
        case "fixed":
            return _judge(_amend(world, text=said.text, fixes=world.sheets[-1].fixes + 1))
        case "key":
            vote = said.text if world.has_key else world.sheets[-1].answer
            return _concluded(_amend(world, vote=vote), approved=False)
        case "check":
            checks = world.sheets[-1].checks
            gated = bool(said.reasons and spec.checks[len(checks)].gate)
            return _judge(_amend(world, checks=(*checks, said), gated=gated))
    return _heard(world, said)


def _heard(world: World, said: Meaning) -> World:
    threshold, by_model = world.spec.threshold, world.spec.critic == "model"
    unscored = said.approves and threshold is not None and said.score is None
    poor = said.score == 0 or (said.wishes and said.score is not None and said.score < 0.5)
    worthless = said.approves and by_model and threshold is None and poor
    if unscored and not by_model:
        return _end(world._replace(broken=True))
    if said.kind == "noise" or unscored or worthless:
        return _passed(world, "critic")
    approved = said.approves and (threshold is None or said.score >= threshold)
    if said.approves and not approved:  # its low score is a fault without a place
        said = said._replace(reasons=1)
    return _concluded(_amend(world, verdict=said), approved and not world.sheets[-1].failures)


def _judge(world: World) -> World:
    spec, (*earlier, sheet) = world.spec, world.sheets
    if world.broken:
        return _end(world)
    if sheet.damage == "none":
        if sheet.fixes < len(spec.fixes):
            return world._replace(waits="fix")
        if spec.feedback and sheet.text == spec.draft:
            return _judge(_amend(world, damage="total"))
        for twin in () if spec.agreement else earlier:
            if twin.judged and (twin.text, twin.damage) == (sheet.text, "none"):
                made = "raw", "reworded", "pruned", "answers_a_doubt", "removed"
                own = {name: getattr(sheet, name) for name in made}
                again = world._replace(sheets=(*earlier, twin._replace(judged=False, **own)))
                return _concluded(again, twin.approved)
        if len(sheet.checks) < len(spec.checks) and not sheet.gated:
            return world._replace(waits="check")
    sound = sheet.damage == "none" and not sheet.failures
    if not spec.reflect:
        return _end(world)
    if spec.agreement and sound:
        if world.has_key or (spec.draft is not None and not earlier):
            return world._replace(waits="key")
        is_the_old = spec.feedback and not spec.output_schema and sheet.answer == earlier[0].answer
        world = _amend(world, vote="" if is_the_old else sheet.answer)
    if sheet.verdict or spec.agreement:
        return _concluded(world, approved=False)
    left = _accepted(world)
    may_be_kept = is_cautious(spec) and sheet.damage == "none" and (left or not sheet.reworded)
    if (sound or may_be_kept or spec.review) and spec.critic != "none":
        return world._replace(waits="critic")
    return _concluded(world, approved=sound)


def _concluded(world: World, approved: bool) -> World:
    *earlier, sheet = world.sheets
    if (left := _accepted(world)) == sheet.reworded:
        return _passed(_amend(world, judged=True, approved=approved), "drafter")
    base = world.sheets[best(world.spec, world.sheets)]
    text = with_sentences(base.text, sheet.raw, left)
    smaller = Sheet(
        text, fixes=0 if left else base.fixes, raw=sheet.raw, reworded=left, pruned=True
    )
    if left and sheet.verdict:
        at = (base.verdict.at if base.verdict else frozenset()) - left
        smaller = smaller._replace(
            verdict=Meaning("verdict", reasons=len(at), places=len(at), at=at)
        )
    return _judge(world._replace(sheets=(*earlier, smaller)))


def _accepted(world: World) -> frozenset[str]:
    """Of the latest draft's new sentences, those that a cautious run keeps."""
    sheet, base = world.sheets[-1], world.sheets[best(world.spec, world.sheets)]
    has_new_fault = not unplaced(world.spec, sheet) <= unplaced(world.spec, base)
    if has_new_fault or (sheet.pruned and sheet.reworded & sheet.at):
        return frozenset()
    return sheet.reworded - sheet.at


def unplaced(spec: Any, sheet: Sheet) -> frozenset[str]:
    """The judges that have a fault without a place against it."""
    names = [*(check.name for check in spec.checks[: len(sheet.checks)]), "critic"]
    said = zip(names, (*sheet.checks, sheet.verdict), strict=True)
    return frozenset(name for name, fault in said if fault and fault.reasons > fault.places)


def _passed(world: World, following: Waits) -> World:
    world = world._replace(passes=world.passes + 1)
    if world.passes == world.spec.max_iterations:
        return _end(world, "parse_error" if following == "critic" else "max_iterations")
    if world.broken or world.is_spent or (world.has_approval and not world.owed):
        return _end(world)
    base = world.sheets[best(world.spec, world.sheets)]
    if is_cautious(world.spec) and base.judged and base.damage == "none" and not base.at:
        is_asked_again = following == "critic" and not world.has_approval
        return world._replace(waits=following) if is_asked_again else _end(world, "no_passage")
    if world.may_remove:
        return world._replace(waits="removal")
    if world.lost_cause and world.sheets[-1].damage == "none":
        return _end(world, "unsupported")
    return world._replace(waits=following)


def _end(world: World, otherwise: str = "budget") -> World:
    unreflected = bool(world.sheets) and not world.spec.reflect
    reasons = {"error": world.broken, "reflection_off": unreflected, "approved": world.has_approval}
    reason = next((reason for reason, applies in reasons.items() if applies), otherwise)
    return world._replace(waits=None, stop_reason=reason)


def _amend(world: World, **changes: Any) -> World:
    return world._replace(sheets=(*world.sheets[:-1], world.sheets[-1]._replace(**changes)))


def status(world: World) -> str:
    if not world.sheets:
        return "tool_calls" if world.stop_reason == "tool_calls" else "failed"
    sheet, checks = world.sheets[0], len(world.spec.checks)
    valid = sheet.damage == "none" and len(sheet.checks) == checks and not sheet.failures
    return "completed" if (world.has_approval if world.spec.reflect else valid) else "partial"


def shown(world: World) -> str:
    if not world.sheets:
        return "nothing"
    if status(world) == "completed":
        return "draft"
    spec, sheet = world.spec, world.sheets[best(world.spec, world.sheets)]
    if spec.has_otherwise:
        return "otherwise"
    passes = sheet.damage == "none" and len(sheet.checks) == len(spec.checks) and not sheet.failures
    sent_back = spec.review or (spec.feedback and sheet.text == spec.draft)
    return "unapproved_draft" if passes and not sent_back and not world.broken else "nothing"


def standing(spec: Any, sheet: Sheet) -> tuple[float, ...]:
    """Less is better."""
    return (
        not sheet.approved,
        ("none", "cut", "total").index(sheet.damage),
        sheet.failures - len(sheet.checks),
        len(sheet.checks) < len(spec.checks) and not sheet.gated,
        -sum(not check.reasons if check.score is None else check.score for check in sheet.checks),
        sum(check.reasons for check in sheet.checks),
        -sheet.verdict.met if sheet.verdict else 0,
    )


def best(spec: Any, sheets: tuple[Sheet, ...]) -> int:
    if is_cautious(spec):
        return max((i for i, s in enumerate(sheets) if s.judged and s.damage == "none"), default=0)
    if (index := elected(spec, sheets)[0]) is not None:
        return index
    standings = [standing(spec, sheet) for sheet in sheets]
    top = min(standings)
    scores = {i: s.verdict and s.verdict.score for i, s in enumerate(sheets) if standings[i] == top}
    highest = max((score for score in scores.values() if score is not None), default=None)
    return max(index for index, score in scores.items() if score in (None, highest))
