"""What a run must do, worked out from what each event means and from nothing that the core says.

This is the contract written a second time. It imports none of the library, so that a fault in the
core cannot hide by being in both.
"""

from typing import Any, Literal, NamedTuple

Waits = Literal["drafter", "tools", "fix", "check", "critic"] | None
Damage = Literal["none", "cut", "total"]

LONG = 400


class Meaning(NamedTuple):
    """What an event amounts to, as known by whoever made it up."""

    kind: Literal["error", "late", "text", "calls", "results", "fixed", "check", "verdict", "noise"]
    text: str = ""
    damage: Damage = "none"
    reasons: int = 0
    places: int = 0
    """How many of the reasons, or of the verdict's faults, have a place."""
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

    @property
    def failures(self) -> int:
        return sum(bool(check.reasons) for check in self.checks)

    @property
    def is_located(self) -> bool:
        faults = [said for said in (*self.checks, self.verdict) if said and said.reasons]
        return bool(faults) and all(said.places == said.reasons for said in faults)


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
        own = self.sheets if self.spec.draft is None else self.sheets[1:]
        return self.spec.escalate_after in range(len(own) + 1)

    @property
    def has_approval(self) -> bool:
        return any(sheet.approved for sheet in self.sheets)

    @property
    def wants_passages(self) -> bool:
        spec, base = self.spec, self.sheets[best(self.spec, self.sheets)] if self.sheets else None
        if not base or not base.is_located or spec.output_schema:
            return False
        by_itself = spec.rewrite == "auto" and spec.draft is not None and len(base.text) > LONG
        return bool(by_itself or spec.rewrite == "passages")


def begin(spec: Any) -> World:
    world = World(spec, sheets=() if spec.draft is None else (Sheet(spec.draft),))
    return _judge(world) if world.sheets and not spec.feedback else world


def after(world: World, said: Meaning) -> World:
    spec = world.spec
    world = world._replace(
        calls=world.calls + said.calls,
        tokens=world.tokens + said.tokens,
        cost=world.cost + (said.cost or 0),
        broken=said.kind == "error" or (said.cost is None and spec.budget.cost is not None),
    )
    match said.kind:
        case "error" | "late":
            return _end(world)
        case "calls" if (
            spec.tools and world.rounds < spec.max_tool_rounds and not world.wants_passages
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
            if sheet.damage == "total" and not world.sheets:
                return _end(world._replace(broken=True))
            done = world.tool_had_done_it or world.tool_did_it
            world = world._replace(rounds=0, tool_did_it=False, tool_had_done_it=done)
            return _judge(world._replace(sheets=(*world.sheets, sheet)))
        case "fixed":
            return _judge(_amend(world, text=said.text, fixes=world.sheets[-1].fixes + 1))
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
    return _passed(_amend(world, verdict=said, judged=True, approved=approved), "drafter")


def _judge(world: World) -> World:
    spec, (*earlier, sheet) = world.spec, world.sheets
    if world.broken:
        return _end(world)
    if sheet.damage == "none":
        if sheet.fixes < len(spec.fixes):
            return world._replace(waits="fix")
        if spec.feedback and sheet.text == spec.draft:
            return _judge(_amend(world, damage="total"))
        for twin in earlier:
            if twin.judged and (twin.text, twin.damage) == (sheet.text, "none"):
                return _passed(world._replace(sheets=(*earlier, twin)), "drafter")
        if len(sheet.checks) < len(spec.checks) and not sheet.gated:
            return world._replace(waits="check")
    sound = sheet.damage == "none" and not sheet.failures
    if not spec.reflect:
        return _end(world)
    if sound and spec.critic != "none":
        return world._replace(waits="critic")
    return _passed(_amend(world, judged=True, approved=sound), "drafter")


def _passed(world: World, following: Waits) -> World:
    world = world._replace(passes=world.passes + 1)
    if world.passes == world.spec.max_iterations:
        return _end(world, "parse_error" if following == "critic" else "max_iterations")
    if world.broken or world.is_spent or (world.has_approval and not world.owed):
        return _end(world)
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
        return "failed"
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
    sent_back = spec.feedback and sheet.text == spec.draft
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
    standings = [standing(spec, sheet) for sheet in sheets]
    top = min(standings)
    scores = {i: s.verdict and s.verdict.score for i, s in enumerate(sheets) if standings[i] == top}
    highest = max((score for score in scores.values() if score is not None), default=None)
    return max(index for index, score in scores.items() if score in (None, highest))
