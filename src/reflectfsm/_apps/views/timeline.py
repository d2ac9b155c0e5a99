"""Formats a trace's timeline for a terminal, where text of a user or a model must stay inert."""

from collections.abc import Iterator

from click import style

from ... import ToolCall, Trace
from ..._support.text import clipped, printable
from ..._text.diffs import Change
from .entries import TimelineEntry, entries


def for_terminal(trace: Trace) -> Iterator[str]:
    """Yield the lines that show a whole run, step by step."""
    yield style(one_line(_heading(trace)), bold=True)
    for entry in entries(trace):
        yield from _entry_lines(entry)
    yield "\n" + style(summary(trace), bold=True)
    yield from map(one_line, usage_per_model(trace))


def summary(trace: Trace) -> str:
    """Return one line that says how the run ended, and what it spent."""
    spent = f"{trace.usage}, {sum(step.seconds for step in trace.steps):.1f} s"
    outcome = trace.outcome
    if outcome is None:
        return f"Interrupted in {trace.states[-1]}: {spent}"
    if outcome.pending:
        return f"Awaiting approval: {spent}"
    kept = "no draft" if outcome.kept is None else f"draft {outcome.kept + 1} kept"
    return f"{outcome.status.capitalize()} ({outcome.stop_reason}), {kept}: {spent}"


def usage_per_model(trace: Trace) -> list[str]:
    """Return a line on what each model spent, or no lines if there was only one model."""
    models = trace.usage_by_model
    return [f"{name}: {usage}" for name, usage in models.items()] if len(models) > 1 else []


def quoted(text: str) -> str:
    """Return the text with a bar before each line, so that none can pass for our own output."""
    return "  | " + text.replace("\n", "\n  | ")


def quoted_call(call: ToolCall) -> str:
    """Return a tool call with all its arguments, quoted."""
    return quoted(printable(f"{call.name}({call.arguments})"))


def one_line(text: str) -> str:
    """Return the text with its control characters and line breaks escaped."""
    return printable(text).replace("\n", "\\n")


def _heading(trace: Trace) -> str:
    parts = [f"Run {trace.run_id}", trace.agent, f"{trace.started:%Y-%m-%d %H:%M:%S %Z}"]
    if trace.parent:
        parts.append(f"{'reviews' if trace.spec.review else 'revises'} {trace.parent}")
    parts += [f"{key}={value}" for key, value in trace.metadata.items()]
    return "  ".join(parts)


def _entry_lines(entry: TimelineEntry) -> Iterator[str]:
    title = style(one_line(f"[{entry.state}] {entry.title}"), bold=True)
    yield f"\n{title}  {style(one_line(entry.facts), dim=True)}".rstrip()
    if entry.diff:
        yield "  changes:\n" + quoted("".join(map(_coloured_change, entry.diff)).lstrip(" "))
    for label, text in entry.texts:
        yield f"  {one_line(label)}:\n{quoted(printable(text))}"
    for _, link in entry.claims:
        if link and link.supported:
            evidence = f'[{link.source}] "{clipped(link.quote, 120)}"'
            claim = clipped(link.claim, 60)
            yield one_line(f'  supported ({link.score:.2f}): "{claim}" by {evidence}')
    for finding in entry.findings:
        if finding.span:
            yield one_line(f'  at "{clipped(finding.quote, 60)}": {finding.name}: {finding.reason}')
    for move in entry.moves:
        yield style(f"  {one_line(str(move))}", fg="cyan")


def _coloured_change(change: Change) -> str:
    """Return a change as `[-removed-]` or `{+added+}`, with its leading space outside the marks."""
    kind, raw_text = change
    text = printable(raw_text)
    words = text.lstrip()
    space = text[: len(text) - len(words)]
    if kind == "removed":
        return space + style(f"[-{words}-]", fg="red")
    if kind == "added":
        return space + style(f"{{+{words}+}}", fg="green")
    return text
