"""A trace as a list of entries, from its record alone, and those entries for a terminal."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from click import style

from ..._machine.effects import CallModel, Remove, Rewrite, RunCheck, RunFix, RunKey, RunTools
from ..._machine.events import Checked, Expired, Failed, ToolsRan
from ..._machine.run import Draft, Transition
from ..._machine.states import State
from ..._machine.values import Finding, Link, Request
from ..._strategies import tallies as voting
from ..._support.text import clipped, printable
from ..._text.diffs import Change, word_diff
from ..._text.messages import task_text
from ..._trace.trace import Step, Trace

_MODES = {
    "fields": "values of draft {}",
    "passages": "passages of draft {}",
    "edit": "an edit of draft {}",
    "fresh": "a fresh start, on the feedback of draft {}",
    "resample": "the first request again",
}
_SHOWN: dict[str | None, str] = {
    "unapproved_draft": "The kept draft, which passes its checks and is not approved.",
    "otherwise": "What otherwise= gives, in the place of the kept draft.",
    "nothing": "None: the kept draft is withheld.",
}
_MOST_LISTED = 50


@dataclass
class TimelineEntry:
    state: State
    title: str
    facts: str = ""
    moves: tuple[Transition, ...] = ()
    texts: list[tuple[str, str]] = field(default_factory=list)
    """Each is a label, and text from a user or a model."""
    diff: list[Change] = field(default_factory=list)
    request: Request | None = None
    reply: str = ""
    findings: Sequence[Finding] = ()
    marked: list[tuple[str, str]] = field(default_factory=list)
    """The draft's text in pieces, each with the reasons that are held against it."""
    claims: list[tuple[str, Link | None]] = field(default_factory=list)
    """The draft's text in pieces, each with its support if it is a claim."""
    tallies: voting.Tallies = field(default_factory=dict)
    """The votes so far."""


def entries(trace: Trace) -> list[TimelineEntry]:
    spec = trace.spec
    named = "\n".join(f"{name}: {text}" for name, text in spec.named_criteria.items())
    given = [("prompt", task_text(spec.prompt)), ("criteria", spec.criteria or named)]
    given.append(("rules", "\n".join(check.rule for check in spec.checks if check.rule)))
    given += [(f"source [{name}]", text) for name, text in spec.sources.items()]
    given.append(("draft 1, supplied", spec.draft or ""))
    given += [("feedback on it", said) for said in spec.feedback]
    found = [TimelineEntry(State.DRAFT, "The task", moves=trace.opening, texts=given)]
    state, texts = (
        trace.opening[-1].dest if trace.opening else State.DRAFT,
        [spec.draft] if spec.draft else [],
    )
    voters: list[Draft] = []
    for step in trace.steps:
        entry = _entry(trace, state, step)
        if step.draft and step.draft.vote and not step.set_aside:
            voters.append(step.draft)
            entry.tallies = voting.tallies(voters)
        if step.draft:
            _show_draft(entry, step, step.draft, texts)
        if not step.set_aside:
            state = step.transitions[-1].dest if step.transitions else state
            texts += [step.draft.text] if step.draft and step.writes else []
            texts[-1:] = [step.draft.text] if step.draft else texts[-1:]
        found.append(entry)
    for entry in found:
        entry.texts = [(label, text) for label, text in entry.texts if text]
    return found


def _show_draft(entry: TimelineEntry, step: Step, draft: Draft, texts: list[str]) -> None:
    """`texts` are the drafts before this step."""
    effect, before = step.effect, ""
    if isinstance(effect, RunFix):
        before = effect.text
        entry.title += ": no change" if before == draft.text else ": changed"
    elif isinstance(effect, CallModel) and effect.rewrite:
        before = "".join(texts[effect.rewrite.base - 1 : effect.rewrite.base])
        entry.texts.insert(0, ("rewrite", _plan(effect.rewrite, before)))
    elif isinstance(effect, Remove):
        before = "".join(texts[effect.base - 1 : effect.base])
    if isinstance(step.event, Checked):
        entry.claims = _claims(draft.text, step.event.support)
    if before != draft.text and not step.judges:
        entry.diff = word_diff(before, draft.text) if before and draft.text else []
        entry.texts.insert(0, ("draft", "" if entry.diff else draft.text))
    if draft.iteration or step.outcome:
        entry.texts.append(("declined", "\n".join(draft.declined)))
        entry.texts.append(("criteria met", "\n".join(draft.met)))
        entry.findings = draft.findings[:_MOST_LISTED]
        entry.marked = _marked(draft)


def _plan(rewrite: Rewrite, base: str) -> str:
    passages = (f"{n}: {base[start:end]}" for n, (start, end) in enumerate(rewrite.passages, 1))
    return "\n".join([_MODES[rewrite.mode].format(rewrite.base), *passages, *rewrite.paths])


def _claims(text: str, support: Sequence[Link]) -> list[tuple[str, Link | None]]:
    pieces: list[tuple[str, Link | None]] = []
    at = 0
    for link in sorted(support, key=lambda link: link.span):
        start, end = link.span
        pieces += [(text[at:start], None), (text[max(at, start) : end] or link.claim, link)]
        at = max(at, end)
    return [*pieces, (text[at:], None)] if pieces else []


def _marked(draft: Draft) -> list[tuple[str, str]]:
    placed = sorted((f.span, f"{f.name}: {f.reason}") for f in draft.findings if f.span)
    cuts = sorted({0, len(draft.text), *(end for span, _ in placed for end in span)})
    pieces, active = [], list[tuple[int, str]]()
    placed.reverse()
    for start, end in pairwise(cuts) if placed else ():
        while placed and placed[-1][0][0] <= start:
            (_, until), reason = placed.pop()
            active.append((until, reason))
        active = [(until, reason) for until, reason in active if until > start]
        pieces.append((draft.text[start:end], "\n".join(reason for _, reason in active)))
    return pieces


def _entry(trace: Trace, state: State, step: Step) -> TimelineEntry:
    entry = TimelineEntry(
        state, "The critic function judges", f"{step.seconds:.2f} s", step.transitions
    )
    if review := trace.spec.review:
        entry.title = f"{'Accepted' if review.accepts else 'Rejected'} by {review.by}"
    elif trace.spec.is_recheck:
        entry.title = "The earlier verdict"
    match step.effect, step.event:
        case CallModel(role, number, request), _:
            entry.title = f"{'Write' if role == 'drafter' else 'Judge'} draft {number}"
            entry.title += " (escalated)" if step.escalated else ""
            entry.title += ": the reply arrives early" if step.is_early else ""
            entry.request = request
        case RunKey(), _:
            entry.title = "Read its answer"
        case Remove(number), _:
            entry.title = f"Write draft {number}, without what is unsupported"
        case RunFix(index), _:
            entry.title = f"Fix {' '.join(trace.spec.fixes[index : index + 1])}"
        case RunCheck(index), event:
            names = [check.name for check in trace.spec.checks]
            entry.title = f"Check {' '.join(names[index : index + 1])}"
            if isinstance(event, Checked):
                entry.title += ": failed" if event.reasons else ": passed"
                entry.facts += "" if event.score is None else f", score {event.score:.2g}"
                entry.texts.append(("evidence", event.evidence))
        case RunTools(calls), event:
            entry.title = "Run tools"
            results = event.results if isinstance(event, ToolsRan) else ()
            for call, result in zip(calls, results, strict=False):
                entry.texts.append(("tool", f"{call.name}({call.arguments})\n{result}"))
    if made := step.call(trace.run_id):
        tokens = f"{made.usage.input_tokens:,} tokens in, {made.usage.output_tokens:,} out"
        cost = f", ${made.usage.cost:.4f}" if made.usage.cost else ""
        attempts = f", {made.attempts} attempts" if made.attempts > 1 else ""
        entry.facts = f"{made.model}, {tokens}{cost}, {entry.facts}{attempts}"
        entry.reply = made.reply.text if made.reply else ""
        entry.texts += [("passed over", other.message) for other in step.passed_over]
        if step.round:
            reused = (call for call in step.round.reply.tool_calls if call.id in step.round.reused)
            entry.texts += [("not run again", f"{c.name}({c.arguments})") for c in reused]
    elif isinstance(step.effect, CallModel) and step.effect.known:
        entry.facts, entry.reply = "from the reply that arrived early", step.effect.known.reply.text
    elif step.usage.calls or step.usage.tokens or step.usage.cost:
        entry.facts += f", {step.usage}"
    for move in step.transitions:
        if move.dest is State.PARSE_ERROR:
            entry.texts += [("unreadable", move.note), ("raw reply", entry.reply or "(no text)")]
        else:
            about = "votes after" if step.draft and step.draft.vote else "feedback of"
            entry.texts.append((f"{about} pass {move.iteration}", move.note))
    if isinstance(step.event, Expired):
        entry.texts.append(("error", "The time ran out."))
    elif fault := step.event.fault if isinstance(step.event, Failed) else None:
        entry.texts.append(("error", fault.message))
    elif step.outcome and step.outcome.fault:
        entry.texts.append(("error", step.outcome.fault.message))
    if step.outcome and step.outcome.kept is not None:
        entry.texts.append(("in doubt", "\n".join(map(str, step.outcome.doubts))))
        entry.texts.append(("reply", _SHOWN.get(step.outcome.shown, "")))
    if step.outcome and (handed := step.outcome.handed_over):
        entry.texts += [("for the caller", f"{c.name}({c.arguments})") for c in handed.tool_calls]
    if step.set_aside:
        entry.title += " (set aside by resume)"
    return entry


def summary(trace: Trace) -> str:
    spent = f"{trace.usage}, {sum(step.seconds for step in trace.steps):.1f} s"
    if (ended := trace.outcome) is None:
        return f"Interrupted in {trace.states[-1]}: {spent}"
    kept = "no draft" if ended.kept is None else f"draft {ended.kept + 1} kept"
    return f"{ended.status.capitalize()} ({ended.stop_reason}), {kept}: {spent}"


def usage_per_model(trace: Trace) -> list[str]:
    """What each model spent, if there are several."""
    models = trace.usage_by_model
    return [f"{name}: {usage}" for name, usage in models.items()] if len(models) > 1 else []


def for_terminal(trace: Trace) -> Iterator[str]:
    about = [f"Run {trace.run_id}", trace.agent, f"{trace.started:%Y-%m-%d %H:%M:%S %Z}"]
    about += (
        [f"{'reviews' if trace.spec.review else 'revises'} {trace.parent}"] if trace.parent else []
    )
    about += [f"{key}={value}" for key, value in trace.metadata.items()]
    yield style(one_line("  ".join(about)), bold=True)
    for entry in entries(trace):
        title = style(one_line(f"[{entry.state}] {entry.title}"), bold=True)
        yield f"\n{title}  {style(one_line(entry.facts), dim=True)}".rstrip()
        if entry.diff:
            yield "  changes:\n" + quoted("".join(map(_coloured, entry.diff)).lstrip(" "))
        for label, text in entry.texts:
            yield f"  {one_line(label)}:\n{quoted(printable(text))}"
        for link in (link for _, link in entry.claims if link and link.supported):
            said = f'"{clipped(link.claim, 60)}" by [{link.source}] "{clipped(link.quote, 120)}"'
            yield one_line(f"  supported ({link.score:.2f}): {said}")
        for finding in (finding for finding in entry.findings if finding.span):
            yield one_line(f'  at "{clipped(finding.quote, 60)}": {finding.name}: {finding.reason}')
        for move in entry.moves:
            yield style(f"  {one_line(str(move))}", fg="cyan")
    yield "\n" + style(summary(trace), bold=True)
    yield from map(one_line, usage_per_model(trace))


def _coloured(change: Change) -> str:
    kind, text = change[0], printable(change[1])
    space, words = text[: len(text) - len(text.lstrip())], text.lstrip()
    if kind == "removed":
        return space + style(f"[-{words}-]", fg="red")
    return space + style(f"{{+{words}+}}", fg="green") if kind == "added" else text


def quoted(text: str) -> str:
    """Behind a bar, so that no line of it can pass for one of ours."""
    return "  | " + text.replace("\n", "\n  | ")


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n")
