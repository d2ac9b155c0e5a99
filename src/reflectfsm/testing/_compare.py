"""Compares the real run with the oracle's expected run after each step."""

import re
from collections.abc import Iterator

from .._machine.effects import (
    AskCritic,
    AskPerson,
    CallModel,
    CheckCall,
    RunCheck,
    RunFix,
    RunKey,
    RunTools,
)
from .._machine.run import Run
from .._machine.spec import Spec
from .._machine.states import State
from .._strategies.choice import next_effect
from .._text.messages import text_of
from ..machine import at_once, outcome, remaining
from ._events import ANSWER, TOOL_RESULT, question
from ._oracle import ExpectedRun, first_strong_vote, is_read_only, shown, stages, status

_CRITIQUE = re.compile(r"Critique \d+\.")
_Fact = tuple[str, object, object]
"""What is compared, its value in the real run, and the value that it must have."""

_WAITS_FOR = {
    "remove": "removal",
    "ask_person": "person",
    "run_fix": "fix",
    "run_check": "check",
    "ask_critic": "critic",
    "run_key": "key",
}
_NO_EFFECT = "none, since it is Done"


def first_mismatch(before: Run | None, run: Run, expected: ExpectedRun) -> str | None:
    """Describe the first rule that the step from `before` to `run` breaks, or return `None`."""
    for what, found, wanted in _facts(before, run, expected):
        if found != wanted:
            return f"Wrong {what}: {found!r:.200}, and not {wanted!r:.200}"
    return None


def _facts(before: Run | None, run: Run, expected: ExpectedRun) -> Iterator[_Fact]:
    """Yield every fact to compare. A later fact may assume that the earlier ones matched."""
    effect = run.effect
    yield "effect", _waits_for(run), expected.waits_for or _NO_EFFECT
    yield "claim to be Done", run.state is State.DONE, effect is None
    yield "number of passes", run.passes, expected.passes
    yield (
        "number of calls and tokens",
        (run.usage.calls, run.usage.tokens),
        (expected.calls, expected.tokens),
    )
    yield "claim to progress", before is None or remaining(run) < remaining(before), True
    yield "drafts to ask for at once", [call.draft for call in at_once(run)], expected.at_once
    yield "number of drafts", len(run.drafts), len(expected.drafts)
    yield from _draft_facts(run, expected)
    yield "evidence from tools", set(run.tool_results) - {TOOL_RESULT}, set()
    if expected.has_open_call:
        yield from _call_facts(run, expected)
    else:
        yield from _effect_facts(run, expected)
    if expected.told and isinstance(effect, CallModel):
        told = text_of(effect.request.messages[-1])
        start = "Error" if expected.told == "error" else TOOL_RESULT
        yield "start of the call's result", told[: len(start)], start


def _waits_for(run: Run) -> str:
    """Return the oracle's name for what the real run waits for."""
    if run.effect is None:
        return _NO_EFFECT
    if isinstance(run.effect, CheckCall):
        return "approval_function" if run.effect.kind == "approval" else "call_check"
    if isinstance(run.effect, RunTools):
        return "call_start" if run.effect.calls else "call_end"
    if isinstance(run.effect, CallModel) and run.effect.about_calls:
        return "call_critic"
    if isinstance(run.effect, CallModel):
        return "check_model" if run.effect.role == "check" else run.effect.role
    return _WAITS_FOR[run.effect.type]


def _draft_facts(run: Run, expected: ExpectedRun) -> Iterator[_Fact]:
    """Yield the facts about the drafts. Of all but the last two, only the approval can change."""
    for draft, expected_draft in zip(run.drafts[:-2], expected.drafts[:-2], strict=True):
        yield "approval", draft.approved, expected_draft.approved
    for draft, expected_draft in zip(run.drafts[-2:], expected.drafts[-2:], strict=True):
        yield "text of a draft", draft.text, expected_draft.text
        yield "claim that a draft is complete", draft.flaw is None, expected_draft.damage == "none"
        yield "claim that a draft was judged", draft.iteration is not None, expected_draft.judged
        yield "approval", draft.approved, expected_draft.approved
        yield "number of reasons", len(draft.reasons), sum(c.reasons for c in expected_draft.checks)
        spans = [(f.quote, draft.text[slice(*f.span)]) for f in draft.findings if f.span]
        yield "location of a finding", [text for _, text in spans], [quote for quote, _ in spans]


def _call_facts(run: Run, expected: ExpectedRun) -> Iterator[_Fact]:
    """Yield the facts about an effect that judges or runs the open tool call."""
    effect = run.effect
    spec = run.spec
    ids = [expected.call_id]
    if isinstance(effect, CheckCall):
        stage = stages(spec)[expected.call_stage]
        yield "function that examines the call", (effect.kind, effect.index), stage.check
        yield "call to examine", [effect.call.id], ids
    elif isinstance(effect, AskPerson):
        yield "calls to decide on", [call.id for call in effect.calls], ids
    elif isinstance(effect, RunTools):
        yield "calls to run", [call.id for call in (*effect.calls, *effect.started)], ids
        yield "calls to run after a resume", next_effect(run), effect
        yield (
            "calls that may be repeated",
            list(effect.read_only),
            ids if is_read_only(spec) else [],
        )
    elif isinstance(effect, CallModel):
        prompt = "\n".join(map(text_of, effect.request.messages))
        criteria = [rules.criteria for rules in spec.tool_rules.values()]
        required = [spec.instructions, *map(text_of, spec.prompt), *spec.feedback, *criteria]
        yield "role in the request", effect.request.role, "critic"
        yield "calls for the critic", list(effect.about_calls), ids
        yield "parts of the task missing from the prompt", _missing(required, prompt), []
        if expected.tool_succeeded_now or expected.tool_succeeded_earlier:
            yield "claim to show what tools gave", TOOL_RESULT in prompt, True


def _effect_facts(run: Run, expected: ExpectedRun) -> Iterator[_Fact]:
    """Yield the facts about the next effect, or about the outcome if the run is done."""
    effect = run.effect
    spec = run.spec
    if effect is None:
        ended = outcome(run)
        yield "stop reason", ended.stop_reason, expected.stop_reason
        is_paused = expected.stop_reason == "awaiting_approval"
        keeps_one = expected.drafts and not is_paused
        yield "best draft", ended.kept, expected.best_index if keeps_one else None
        pending = [expected.call_id] if is_paused else []
        yield "pending calls", [call.id for call in ended.pending], pending
        yield "status", ended.status, status(expected)
        yield "choice of what may be shown", ended.shown, shown(expected)
    elif isinstance(effect, RunKey):
        yield "text for the key", effect.text, expected.drafts[-1].text
        sent_back = (expected.drafts[0].text,) if expected.spec.feedback else ()
        yield "texts sent back, for the keys", effect.sent_back, sent_back
    elif isinstance(effect, RunFix | RunCheck | AskCritic):
        expected_draft = expected.drafts[-1]
        yield "text for a fix or a judge", effect.text, expected_draft.text
        if isinstance(effect, AskCritic):
            yield (
                "parts of the task missing from the prompt",
                _missing(_task(spec), effect.task),
                [],
            )
        else:
            yield (
                "index of the fix or check",
                effect.index,
                expected_draft.fixes if isinstance(effect, RunFix) else len(expected_draft.checks),
            )
        if isinstance(effect, RunCheck):
            reply = effect.reply.text if effect.reply else None
            yield "reply for the check", reply, ANSWER if expected_draft.asking else None
    elif isinstance(effect, CallModel) and effect.role == "check":
        prompt = "\n".join(map(text_of, effect.request.messages))
        asked = question(expected.drafts[-1])
        yield "role in the request", effect.request.role, "check"
        yield "check whose model is asked", effect.check, len(expected.drafts[-1].checks)
        yield "claim to send the check's question", prompt.startswith(asked), True
    elif isinstance(effect, CallModel) and spec.agreement:
        arrived_early = bool(expected.early and expected.early[0] == effect.draft)
        yield "claim to have the reply", effect.known is not None, arrived_early
        for call in (effect, *at_once(run)):
            yield from _sample_facts(call, expected)
    elif isinstance(effect, CallModel):
        yield from _request_facts(effect, expected)


def _task(spec: Spec) -> list[str]:
    """Return the texts that state the task: the messages, the criteria and any feedback."""
    criteria = spec.criteria, *spec.named_criteria.values()
    return [*map(text_of, spec.prompt), *criteria, *spec.feedback]


def _missing(texts: list[str], prompt: str) -> list[str]:
    """Return the texts that `prompt` does not contain."""
    return [text for text in texts if text not in prompt]


def _sample_facts(call: CallModel, expected: ExpectedRun) -> Iterator[_Fact]:
    """Yield the facts about a request in a vote, which must show nothing of other samples."""
    spec = expected.spec
    prompt = "\n".join(map(text_of, call.request.messages))
    turn = expected.turn + call.draft - len(expected.drafts) - 1
    ways = spec.agreement.ways
    way = ways[turn % len(ways)]
    strong = first_strong_vote(spec)
    escalates = strong is not None and turn >= strong
    yield "choice of the stronger model", call.escalated, escalates
    yield "way's model", call.way, turn % len(ways) if way.has_model and not escalates else None
    required = [spec.instructions, *_task(spec), way.prompt, *(check.rule for check in spec.checks)]
    yield "parts of the task missing from the prompt", _missing(required, prompt), []
    rest = prompt.replace(spec.draft, "") if spec.feedback else prompt
    yield "answers shown to an independent sample", re.findall(r"\bV[ABC]\b|Sound words", rest), []
    yield (
        "claim to show another draft's tools",
        not expected.tool_rounds and TOOL_RESULT in prompt,
        False,
    )


def _request_facts(call: CallModel, expected: ExpectedRun) -> Iterator[_Fact]:
    """Yield the facts about a request to the drafter or the critic outside a vote."""
    spec = expected.spec
    prompt = "\n".join(map(text_of, call.request.messages))
    yield "role in the request", call.request.role, call.role
    yield (
        "choice of the stronger model",
        call.escalated,
        call.role != "critic" and expected.escalates,
    )
    yield (
        "parts of the task missing from the prompt",
        _missing([spec.instructions, *_task(spec)], prompt),
        [],
    )
    if expected.tool_succeeded_earlier:
        yield "claim to show what tools gave", TOOL_RESULT in prompt, True
    if call.role == "critic":
        last_shown = max(
            expected.drafts,
            key=lambda expected_draft: (
                prompt.rfind(expected_draft.text) if expected_draft.text else -1
            ),
        )
        judged_text = last_shown.text if last_shown.text in prompt else None
        yield "draft for the critic", judged_text, expected.drafts[-1].text
        yield (
            "earlier faults shown to the critic",
            _CRITIQUE.findall(prompt),
            expected.faults_for_critic,
        )
        return
    yield (
        "rules missing from the prompt",
        _missing([check.rule for check in spec.checks], prompt),
        [],
    )
    yield "claim to be a rewrite", call.rewrite is not None, bool(expected.drafts)
    rewrite = call.rewrite
    if rewrite:
        base = expected.best_index
        if rewrite.mode != "resample":
            yield "critiques missing from the prompt", _missing(expected.critiques, prompt), []
        yield "draft to start from", rewrite.base, base + 1
        yield "choice of passages", bool(rewrite.passages), expected.wants_passages
        yield "choice of fields", bool(rewrite.paths), expected.wants_fields
        if spec.rewrite in ("edit", "fresh", "resample"):
            yield "kind of rewrite", rewrite.mode, spec.rewrite
        if rewrite.mode in ("edit", "fields"):
            yield "claim to show the draft", expected.drafts[base].text in prompt, True
