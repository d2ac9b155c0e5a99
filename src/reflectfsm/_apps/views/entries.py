"""Turns a trace into a timeline: one entry for the task, and one for each step.

The entries come from the record alone. The terminal and the HTML page both show them.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from ... import Finding, Reply, Request, ToolCall, Trace
from ..._kit import Link, Step, Tallies, tallies
from ..._text.diffs import Change, word_diff
from ..._text.messages import task_text
from ...machine import (
    Asked,
    AskPerson,
    CallEnded,
    CallModel,
    CallStarted,
    CheckCall,
    Checked,
    Decided,
    Draft,
    Expired,
    Failed,
    NotUnderstood,
    Outcome,
    Remove,
    Rewrite,
    RunCheck,
    RunFix,
    RunKey,
    RunTools,
    Spec,
    State,
    ToolsRan,
    Transition,
)

_REWRITE_MODES = {
    "fields": "values of draft {}",
    "passages": "passages of draft {}",
    "edit": "an edit of draft {}",
    "fresh": "a fresh start, on the feedback of draft {}",
    "resample": "the first request again",
}
_WHAT_IS_SHOWN: dict[str | None, str] = {
    "unapproved_draft": "The best draft, which passes its checks and is not approved.",
    "otherwise": "What otherwise= gives, in the place of the best draft.",
    "nothing": "None: the best draft is withheld.",
}
_CALL_OUTCOMES = {
    "ok": "tool",
    "reused": "not run again",
    "raised": "tool raised",
    "refused": "refused",
    "unknown": "outcome unknown",
}
_MAX_FINDINGS = 50


@dataclass
class TimelineEntry:
    """What there is to show about one step of a run."""

    state: State
    title: str
    facts: str = ""
    """The model, the tokens, the time and the like, as one line."""
    moves: tuple[Transition, ...] = ()
    texts: list[tuple[str, str]] = field(default_factory=list)
    """Pairs of a label and a text from a user or a model."""
    diff: list[Change] = field(default_factory=list)
    request: Request | None = None
    reply: str = ""
    findings: Sequence[Finding] = ()
    marked: list[tuple[str, str]] = field(default_factory=list)
    """The draft's text in pieces, each with the reasons of the findings that cover it."""
    claims: list[tuple[str, Link | None]] = field(default_factory=list)
    """The draft's text in pieces, each with its support if it is a claim."""
    tallies: Tallies = field(default_factory=dict)
    """The votes so far."""

    def add_text(self, label: str, text: str, *, first: bool = False) -> None:
        """Add a labelled text, unless it is empty."""
        if text:
            self.texts.insert(0 if first else len(self.texts), (label, text))


def entries(trace: Trace) -> list[TimelineEntry]:
    """Return the timeline of a run."""
    timeline = [_task_entry(trace)]
    state = trace.opening[-1].dest if trace.opening else State.DRAFT
    draft_texts = [trace.spec.draft] if trace.spec.draft else []
    voters: list[Draft] = []
    for step in trace.steps:
        entry = _step_entry(trace, state, step)
        timeline.append(entry)
        if step.draft:
            _add_draft(entry, step, step.draft, draft_texts)
        if step.set_aside:
            continue
        if step.transitions:
            state = step.transitions[-1].dest
        if step.draft and step.writes:
            draft_texts.append(step.draft.text)
        elif step.draft:
            draft_texts[-1:] = [step.draft.text]
        if step.draft and step.draft.vote:
            voters.append(step.draft)
            entry.tallies = tallies(voters)
    return timeline


def _task_entry(trace: Trace) -> TimelineEntry:
    spec = trace.spec
    entry = TimelineEntry(State.DRAFT, "The task", moves=trace.opening)
    named_criteria = "\n".join(f"{name}: {text}" for name, text in spec.named_criteria.items())
    entry.add_text("prompt", task_text(spec.prompt))
    entry.add_text("criteria", spec.criteria or named_criteria)
    entry.add_text("rules", "\n".join(check.rule for check in spec.checks if check.rule))
    for name, text in spec.sources.items():
        entry.add_text(f"source [{name}]", text)
    entry.add_text("draft 1, supplied", spec.draft or "")
    for feedback in spec.feedback:
        entry.add_text("feedback on it", feedback)
    return entry


def _step_entry(trace: Trace, state: State, step: Step) -> TimelineEntry:
    """Return the entry of a step, apart from what concerns its draft."""
    title = _title(trace.spec, step)
    if step.set_aside:
        title += " (the run stopped here, and was continued later)"
    entry = TimelineEntry(state, title, f"{step.seconds:.2f} s", step.transitions)
    _add_effect(entry, step)
    _add_call(entry, step, trace.run_id)
    for result in step.results:
        entry.add_text(
            _CALL_OUTCOMES[result.outcome], f"{_describe_call(result.call)}\n{result.text}"
        )
    for move in step.transitions:
        if move.dest is State.PARSE_ERROR:
            entry.add_text("unreadable", move.note)
            entry.add_text("raw reply", entry.reply or "(no text)")
        elif step.draft and step.draft.vote:
            entry.add_text(f"votes after pass {move.iteration}", move.note)
        else:
            entry.add_text(f"feedback of pass {move.iteration}", move.note)
    entry.add_text("error", _error_message(step))
    if step.outcome:
        _add_outcome(entry, step.outcome)
    return entry


def _title(spec: Spec, step: Step) -> str:
    # Names are looked up with slices, so that a damaged trace can still be shown.
    match step.effect:
        case CallModel(about_calls=call_ids) if call_ids:
            title = "The critic judges the calls"
            if step.round:
                title += ": passed" if step.round.critic_passed else ": refused"
            return title
        case CallModel(draft=number, check=int(index)):
            return f"Ask a model about draft {number}, for {_check_name(spec, index)}"
        case CallModel(role=role, draft=number):
            title = f"{'Write' if role == 'drafter' else 'Judge'} draft {number}"
            if step.escalated:
                title += " (escalated)"
            return f"{title}: the reply arrives early" if step.is_early else title
        case RunKey():
            return "Read its answer"
        case Remove(number):
            return f"Write draft {number}, without what is unsupported"
        case RunFix(index):
            return f"Fix {' '.join(spec.fixes[index : index + 1])}"
        case RunCheck(index):
            title = f"Check {_check_name(spec, index)}"
            if isinstance(step.event, Checked):
                title += ": failed" if step.event.reasons else ": passed"
            elif isinstance(step.event, Asked):
                title += ": it asks a model"
            return title
        case CheckCall() as effect:
            return _title_of_call_check(spec, effect, step)
        case AskPerson() if isinstance(step.event, Decided):
            return f"Decided by {step.event.by or 'a person'}"
        case AskPerson():
            return "Wait for a person's approval"
        case RunTools(calls):
            names = ", ".join(call.name for call in calls)
            if isinstance(step.event, CallEnded):
                return f"Call {names}: {step.event.outcome}"
            return f"Start {names}" if isinstance(step.event, CallStarted) else "Run tools"
    if spec.review:
        return f"{'Accepted' if spec.review.accepts else 'Rejected'} by {spec.review.by}"
    return "The earlier verdict" if spec.is_recheck else "The critic function judges"


def _check_name(spec: Spec, index: int) -> str:
    return " ".join(check.name for check in spec.checks[index : index + 1])


def _title_of_call_check(spec: Spec, effect: CheckCall, step: Step) -> str:
    tool = effect.call.name
    verdicts = "passed", "failed"
    if effect.kind == "approval":
        title = f"Does the call of {tool} need approval"
        verdicts = "no", "yes"
    elif effect.kind == "arguments":
        title = f"Validate the arguments of {tool}"
    else:
        checks = spec.checks if effect.kind == "guard" else spec.rules_of(tool).checks
        name = " ".join(check.name for check in checks[effect.index : effect.index + 1])
        title = f"Check {name} on the call of {tool}"
    if isinstance(step.event, Checked):
        title += f": {verdicts[bool(step.event.reasons)]}"
    return title


def _add_effect(entry: TimelineEntry, step: Step) -> None:
    """Add the request to a model, the score and evidence of a check, or the results of tools."""
    match step.effect, step.event:
        case CallModel(request=request), _:
            entry.request = request
        case RunCheck(reply=Reply(text=text)), NotUnderstood():
            entry.reply = text
        case RunCheck() | CheckCall(), Checked(score=score, evidence=evidence):
            if score is not None:
                entry.facts += f", score {score:.2g}"
            entry.add_text("evidence", evidence)
        case AskPerson(calls), Decided(decisions):
            _add_tool_calls(entry, "approved", (c for c in calls if decisions.get(c.id) is True))
        case RunTools(calls), ToolsRan(results=results) if not step.results:  # versions 1 to 3
            for call, result in zip(calls, results, strict=False):
                entry.add_text("tool", f"{_describe_call(call)}\n{result}")


def _add_call(entry: TimelineEntry, step: Step, run_id: str) -> None:
    """Add the model's reply, and what the step spent."""
    call = step.call(run_id)
    if call:
        usage = call.usage
        facts = [call.model, f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out"]
        if usage.cost:
            facts.append(f"${usage.cost:.4f}")
        facts.append(entry.facts)
        if call.attempts > 1:
            facts.append(f"{call.attempts} attempts")
        entry.facts = ", ".join(facts)
        entry.reply = call.reply.text if call.reply else ""
        for other_model in step.passed_over:
            entry.add_text("passed over", other_model.message)
        if step.round and not step.results and step.round.reused:  # versions 1 to 3
            reused = (c for c in step.round.reply.tool_calls if c.id in step.round.reused)
            _add_tool_calls(entry, "not run again", reused)
        if step.round:
            _add_tool_calls(entry, "calls" if step.writes else "may go on", step.round.waiting)
    elif isinstance(step.effect, CallModel) and step.effect.known:
        entry.facts = "from the reply that arrived early"
        entry.reply = step.effect.known.reply.text
    elif step.usage.calls or step.usage.tokens or step.usage.cost:
        entry.facts += f", {step.usage}"


def _error_message(step: Step) -> str:
    if isinstance(step.event, Expired):
        return "The time ran out."
    if isinstance(step.event, Failed):
        return step.event.fault.message
    if step.outcome and step.outcome.fault:
        return step.outcome.fault.message
    return ""


def _add_outcome(entry: TimelineEntry, outcome: Outcome) -> None:
    if outcome.kept is not None:
        entry.add_text("in doubt", "\n".join(map(str, outcome.doubts)))
        entry.add_text("reply", _WHAT_IS_SHOWN.get(outcome.shown, ""))
    for call in outcome.pending:
        entry.add_text(f"pending ({call.id})", _describe_call(call))
    if outcome.handed_over:
        _add_tool_calls(entry, "for the caller", outcome.handed_over.tool_calls)


def _add_tool_calls(entry: TimelineEntry, label: str, calls: Iterable[ToolCall]) -> None:
    for call in calls:
        entry.add_text(label, _describe_call(call))


def _describe_call(call: ToolCall) -> str:
    return f"{call.name}({call.arguments})"


def _add_draft(entry: TimelineEntry, step: Step, draft: Draft, earlier_texts: list[str]) -> None:
    """Add the draft or its changes, and its findings. `earlier_texts` are the drafts so far."""

    def text_of_draft(number: int) -> str:
        return "".join(earlier_texts[number - 1 : number])

    effect = step.effect
    before = ""
    if isinstance(effect, RunFix):
        before = effect.text
        entry.title += ": no change" if before == draft.text else ": changed"
    elif isinstance(effect, CallModel) and effect.rewrite:
        before = text_of_draft(effect.rewrite.base)
        entry.add_text("rewrite", _describe_rewrite(effect.rewrite, before), first=True)
    elif isinstance(effect, Remove):
        before = text_of_draft(effect.base)

    if isinstance(step.event, Checked):
        entry.claims = _split_by_claims(draft.text, step.event.support)
    if before != draft.text and not step.judges:
        if before and draft.text:
            entry.diff = word_diff(before, draft.text)
        if not entry.diff:
            entry.add_text("draft", draft.text, first=True)
    if step.writes and isinstance(effect, CallModel):
        _add_refused_replacements(entry, draft)
    if draft.iteration or step.outcome:
        entry.add_text("declined", "\n".join(draft.declined))
        entry.add_text("criteria met", "\n".join(draft.met))
        entry.findings = draft.findings[:_MAX_FINDINGS]
        entry.marked = _split_by_findings(draft)


def _add_refused_replacements(entry: TimelineEntry, draft: Draft) -> None:
    for refused in draft.refused:
        lines = []
        if target := refused.passage or refused.path:
            lines.append(f"For: {target}")
        if refused.text is not None:
            lines.append(f"Offered: {refused.text or '(an empty text)'}")
        entry.add_text("refused", "\n".join([*lines, f"Reason: {refused.reason}"]))


def _describe_rewrite(rewrite: Rewrite, base: str) -> str:
    passages = (f"{n}: {base[start:end]}" for n, (start, end) in enumerate(rewrite.passages, 1))
    return "\n".join([_REWRITE_MODES[rewrite.mode].format(rewrite.base), *passages, *rewrite.paths])


def _split_by_claims(text: str, support: Sequence[Link]) -> list[tuple[str, Link | None]]:
    """Return the text in pieces, each claim with its link. Without claims, return no pieces."""
    if not support:
        return []
    pieces: list[tuple[str, Link | None]] = []
    position = 0
    for link in sorted(support, key=lambda link: link.span):
        start, end = link.span
        pieces.append((text[position:start], None))
        pieces.append((text[max(position, start) : end] or link.claim, link))
        position = max(position, end)
    pieces.append((text[position:], None))
    return pieces


def _split_by_findings(draft: Draft) -> list[tuple[str, str]]:
    """Return the text cut wherever a finding starts or ends, each piece with its reasons."""
    located = [(f.span, f"{f.name}: {f.reason}") for f in draft.findings if f.span]
    if not located:
        return []
    cuts = sorted({0, len(draft.text), *(edge for span, _ in located for edge in span)})
    upcoming = sorted(located, reverse=True)
    active: list[tuple[int, str]] = []  # the end and the reason of each finding that has started
    pieces = []
    for start, end in pairwise(cuts):
        while upcoming and upcoming[-1][0][0] <= start:
            (_, until), reason = upcoming.pop()
            active.append((until, reason))
        active = [(until, reason) for until, reason in active if until > start]
        pieces.append((draft.text[start:end], "\n".join(reason for _, reason in active)))
    return pieces
