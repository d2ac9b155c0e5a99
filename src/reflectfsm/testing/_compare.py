"""Holds the real run to the oracle's, after each step."""

import re
from collections.abc import Iterator

from .._machine.effects import AskCritic, CallModel, RunCheck, RunFix, RunKey
from .._machine.run import Run
from .._machine.spec import Spec
from .._machine.states import State
from .._text.messages import text_of
from ..machine import at_once, outcome, remaining
from ._events import TOOL_RESULT
from ._oracle import World, best, shown, status, strong

_WAITS = {
    "remove": "removal",
    "run_tools": "tools",
    "run_fix": "fix",
    "run_check": "check",
    "ask_critic": "critic",
    "run_key": "key",
}


def offence(before: Run | None, run: Run, world: World) -> str | None:
    """The first rule that the step from `before` to `run` breaks."""
    for what, found, expected in _facts(before, run, world):
        if found != expected:
            return f"Wrong {what}: {found!r:.200}, and not {expected!r:.200}"
    return None


def _facts(before: Run | None, run: Run, world: World) -> Iterator[tuple[str, object, object]]:
    effect, spec = run.effect, run.spec
    waits = effect.role if isinstance(effect, CallModel) else effect and _WAITS[effect.type]
    yield "effect", waits or "none, since it is Done", world.waits or "none, since it is Done"
    yield "claim to be Done", run.state is State.DONE, effect is None
    yield "number of passes", run.passes, world.passes
    yield (
        "number of calls and tokens",
        (run.usage.calls, run.usage.tokens),
        (world.calls, world.tokens),
    )
    yield "claim to progress", before is None or remaining(run) < remaining(before), True
    yield "drafts to ask for at once", [call.draft for call in at_once(run)], world.at_once
    yield "number of drafts", len(run.drafts), len(world.sheets)
    for draft, sheet in zip(run.drafts[-2:], world.sheets[-2:], strict=True):
        yield "text of a draft", draft.text, sheet.text
        yield "claim that a draft is whole", draft.flaw is None, sheet.damage == "none"
        yield "claim that a draft was judged", draft.iteration is not None, sheet.judged
        yield "approval", draft.approved, sheet.approved
        yield "number of reasons", len(draft.reasons), sum(c.reasons for c in sheet.checks)
        spans = [(f.quote, draft.text[slice(*f.span)]) for f in draft.findings if f.span]
        yield "place of a finding", [at for _, at in spans], [quote for quote, _ in spans]
    if effect is None:
        ended = outcome(run)
        yield "stop reason", ended.stop_reason, world.stop_reason
        yield "kept draft", ended.kept, best(spec, world.sheets) if world.sheets else None
        yield "status", ended.status, status(world)
        yield "choice of what may be shown", ended.shown, shown(world)
    elif isinstance(effect, RunKey):
        yield "text for the key", effect.text, world.sheets[-1].text
    elif isinstance(effect, RunFix | RunCheck | AskCritic):
        sheet = world.sheets[-1]
        yield "text for a fix or a judge", effect.text, sheet.text
        if isinstance(effect, AskCritic):
            yield "task left untold", _untold(_task(spec), effect.task), []
        else:
            yield "turn", effect.index, sheet.fixes if waits == "fix" else len(sheet.checks)
    elif isinstance(effect, CallModel) and spec.agreement:
        is_held = bool(world.early and world.early[0] == effect.draft)
        yield "claim to have the reply", effect.known is not None, is_held
        for call in (effect, *at_once(run)):
            yield from _blind_facts(call, world)
    elif isinstance(effect, CallModel):
        yield from _request_facts(effect, world)


def _task(spec: Spec) -> list[str]:
    criteria = spec.criteria, *spec.named_criteria.values()
    return [*map(text_of, spec.prompt), *criteria, *spec.feedback]


def _untold(texts: list[str], said: str) -> list[str]:
    return [text for text in texts if text not in said]


def _blind_facts(call: CallModel, world: World) -> Iterator[tuple[str, object, object]]:
    spec, said = world.spec, "\n".join(map(text_of, call.request.messages))
    turn, ways = world.passes + call.draft - len(world.sheets) - 1, spec.agreement.ways
    way, escalates = ways[turn % len(ways)], strong(spec) in range(turn + 1)
    yield "choice of the stronger model", call.escalated, escalates
    yield "way's model", call.way, turn % len(ways) if way.has_model and not escalates else None
    wishes = [spec.instructions, *_task(spec), way.prompt, *(check.rule for check in spec.checks)]
    yield "task left untold", _untold(wishes, said), []
    rest = said.replace(spec.draft, "") if spec.feedback else said
    yield "answers shown to a blind draft", re.findall(r"\bV[ABC]\b|Sound words", rest), []
    yield "claim to show another draft's tools", not world.rounds and TOOL_RESULT in said, False


def _request_facts(call: CallModel, world: World) -> Iterator[tuple[str, object, object]]:
    spec, said = world.spec, "\n".join(map(text_of, call.request.messages))
    yield "role in the request", call.request.role, call.role
    yield "choice of the stronger model", call.escalated, call.role != "critic" and world.escalates
    yield "task left untold", _untold([spec.instructions, *_task(spec)], said), []
    yield "claim to show what tools gave", world.tool_had_done_it <= (TOOL_RESULT in said), True
    if call.role == "critic":
        last_shown = max(
            world.sheets, key=lambda sheet: said.rfind(sheet.text) if sheet.text else -1
        )
        yield (
            "draft for the critic",
            last_shown.text in said and last_shown.text,
            world.sheets[-1].text,
        )
        return
    yield "rules left untold", _untold([check.rule for check in spec.checks], said), []
    yield "claim to be a rewrite", call.rewrite is not None, bool(world.sheets)
    if rewrite := call.rewrite:
        base = best(spec, world.sheets)
        yield "draft to start from", rewrite.base, base + 1
        yield "choice of passages", bool(rewrite.passages), world.wants_passages
        yield "choice of fields", bool(rewrite.paths), world.wants_fields
        if spec.rewrite in ("edit", "fresh", "resample"):
            yield "kind of rewrite", rewrite.mode, spec.rewrite
        if rewrite.mode in ("edit", "fields"):
            yield "claim to show the draft", world.sheets[base].text in said, True
