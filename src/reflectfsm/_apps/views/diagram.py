"""Draws the state diagram from the machine's table. No text of a user or a model enters it."""

from collections.abc import Sequence

from ...machine import TABLE, State, Transition


def edges() -> dict[tuple[State, State], str]:
    """Return a label for each pair of states that the table joins, with a line for each trigger."""
    triggers_by_edge: dict[tuple[State, State], dict[str, list[str | None]]] = {}
    for row in TABLE:
        guards_by_trigger = triggers_by_edge.setdefault((row.source, row.dest), {})
        guard = row.guard.__name__.replace("_", " ") if row.guard else None
        guards_by_trigger.setdefault(row.trigger, []).append(guard)
    return {
        edge: "\n".join(_trigger_label(trigger, guards) for trigger, guards in triggers.items())
        for edge, triggers in triggers_by_edge.items()
    }


def _trigger_label(trigger: str, guards: list[str | None]) -> str:
    """Return the trigger and its guards. If one of its rows has no guard, the move needs none."""
    if None in guards:
        return trigger
    return f"{trigger} [{' or '.join(filter(None, guards))}]"


def mermaid(path: Sequence[Transition] | None = None) -> str:
    """Return the diagram in Mermaid. Given a run's `path`, number its moves and mark its states."""
    lines = ["stateDiagram-v2", f"[*] --> {State.DRAFT}"]
    for (source, dest), label in edges().items():
        if path is not None:
            label = _move_numbers(path, source, dest)
        label = label.replace("\n", "<br>")
        lines.append(f"{source} --> {dest}" + (f": {label}" if label else ""))
    lines.append(f"{State.DONE} --> [*]")
    if path is not None:
        visited = dict.fromkeys([State.DRAFT, *(move.dest for move in path)])
        lines.append("classDef visited fill:#2563eb,color:#fff,stroke:#1e40af")
        lines.append(f"class {','.join(visited)} visited")
    return "\n    ".join(lines) + "\n"


def _move_numbers(path: Sequence[Transition], source: State, dest: State) -> str:
    """Return a label such as "move 2, 4" for an edge that the path takes, and otherwise ""."""
    numbers = [
        str(number)
        for number, move in enumerate(path, 1)
        if (move.source, move.dest) == (source, dest)
    ]
    return f"move {', '.join(numbers)}" if numbers else ""
