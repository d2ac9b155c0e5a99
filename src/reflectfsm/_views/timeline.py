"""A trace as a list of entries, from its record alone, and those entries for a terminal."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import Literal

from click import style

from .._core.prompts import task_text
from .._core.reading.reasoning import without_reasoning
from .._core.run import State, Transition
from .._core.signals import (
    CallModel,
    Checked,
    Expired,
    Failed,
    Replied,
    RunCheck,
    RunTools,
    ToolsRan,
)
from .._core.values import Request, Usage
from .._support.text import printable
from .._trace.trace import Step, Trace

Change = tuple[Literal["same", "removed", "added"], str]
_MOST_WORDS = 5000  # a diff takes quadratic time


@dataclass
class Entry:
    state: State
    title: str
    facts: str = ""
    moves: tuple[Transition, ...] = ()
    texts: list[tuple[str, str]] = field(default_factory=list)
    """Each is a label, and text from a user or a model."""
    diff: list[Change] = field(default_factory=list)
    request: Request | None = None
    reply: str = ""


def entries(trace: Trace) -> list[Entry]:
    spec = trace.spec
    given = [("prompt", task_text(spec.prompt)), ("criteria", spec.criteria)]
    given.append(("draft 1, supplied", spec.draft or ""))
    found = [Entry(State.DRAFT, "The task", moves=trace.opening, texts=given)]
    state, previous = trace.opening[-1].dest if trace.opening else State.DRAFT, spec.draft or ""
    for step in trace.steps:
        entry = _entry(trace, state, step)
        if (draft := _draft_in(step)) is not None:
            entry.diff = word_diff(previous, draft) if previous and draft else []
            entry.texts.insert(0, ("draft", "" if entry.diff else draft))
            previous = draft or previous
        if step.transitions and not step.set_aside:
            state = step.transitions[-1].dest
        found.append(entry)
    for entry in found:
        entry.texts = [(label, text) for label, text in entry.texts if text]
    return found


def _entry(trace: Trace, state: State, step: Step) -> Entry:
    entry = Entry(state, "The critic function judges", f"{step.seconds:.2f} s", step.transitions)
    match step.effect, step.event:
        case CallModel(role, number, request), _:
            entry.title = f"{'Write' if role == 'drafter' else 'Judge'} draft {number}"
            entry.request = request
        case RunCheck(index), event:
            names = [check.name for check in trace.spec.checks]
            entry.title = f"Check {' '.join(names[index : index + 1])}"
            if isinstance(event, Checked):
                entry.title += ": failed" if event.reasons else ": passed"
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
    for move in step.transitions:
        if move.dest is State.PARSE_ERROR:
            entry.texts += [("unreadable", move.note), ("raw reply", entry.reply or "(no text)")]
        else:
            entry.texts.append((f"feedback of pass {move.iteration}", move.note))
    if isinstance(step.event, Expired):
        entry.texts.append(("error", "The time ran out."))
    elif fault := step.event.fault if isinstance(step.event, Failed) else None:
        entry.texts.append(("error", fault.message))
    elif step.outcome and step.outcome.fault:
        entry.texts.append(("error", step.outcome.fault.message))
    if step.set_aside:
        entry.title += " (set aside by resume)"
    return entry


def _draft_in(step: Step) -> str | None:
    match step.effect, step.event:
        case CallModel(role="drafter"), Replied(reply) if not reply.tool_calls:
            return without_reasoning(reply.text)
    return None


def word_diff(old: str, new: str) -> list[Change]:
    """Empty when the texts are too long to compare."""
    a, b = re.findall(r"\s*\S+", " " + old.strip()), re.findall(r"\s*\S+", " " + new.strip())
    if max(len(a), len(b)) > _MOST_WORDS:
        return []
    changes: list[Change] = []
    for tag, a1, a2, b1, b2 in SequenceMatcher(None, a, b).get_opcodes():
        before, after = "".join(a[a1:a2]), "".join(b[b1:b2])
        changes += [("same", after)] if tag == "equal" else [("removed", before), ("added", after)]
    return [change for change in changes if change[1]]


def summary(trace: Trace) -> str:
    usage = sum((call.usage for call in trace.calls), Usage())
    spent = f"{usage}, {sum(step.seconds for step in trace.steps):.1f} s"
    if (ended := trace.outcome) is None:
        return f"Interrupted in {trace.states[-1]}: {spent}"
    kept = "no draft" if ended.kept is None else f"draft {ended.kept + 1} kept"
    return f"{ended.status.capitalize()} ({ended.stop_reason}), {kept}: {spent}"


def for_terminal(trace: Trace) -> Iterator[str]:
    about = [f"Run {trace.run_id}", trace.agent, f"{trace.started:%Y-%m-%d %H:%M:%S %Z}"]
    about += [f"{key}={value}" for key, value in trace.metadata.items()]
    yield style(one_line("  ".join(about)), bold=True)
    for entry in entries(trace):
        title = style(one_line(f"[{entry.state}] {entry.title}"), bold=True)
        yield f"\n{title}  {style(one_line(entry.facts), dim=True)}".rstrip()
        if entry.diff:
            yield "  changes:\n" + quoted("".join(map(_coloured, entry.diff)).lstrip(" "))
        for label, text in entry.texts:
            yield f"  {label}:\n{quoted(printable(text))}"
        for move in entry.moves:
            yield style(f"  {one_line(str(move))}", fg="cyan")
    yield "\n" + style(summary(trace), bold=True)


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
