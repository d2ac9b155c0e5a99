"""Draws the state diagram from the machine's table. No text of a user or a model enters it."""

from collections.abc import Sequence

from ...machine import TABLE, State, Transition


def edges() -> dict[tuple[State, State], str]:
    """Return a label for each pair of states that the table joins: its triggers and guards."""
    guards_by_edge: dict[tuple[State, State], dict[str, list[str]]] = {}
    for row in TABLE:
        guards_by_trigger = guards_by_edge.setdefault((row.source, row.dest), {})
        guards = guards_by_trigger.setdefault(row.trigger, [])
        if row.guard:
            guards.append(row.guard.__name__.replace("_", " "))
    return {edge: _edge_label(guards) for edge, guards in guards_by_edge.items()}


def _edge_label(guards_by_trigger: dict[str, list[str]]) -> str:
    return " / ".join(
        f"{trigger} [{', '.join(guards)}]" if guards else trigger
        for trigger, guards in guards_by_trigger.items()
    )


def mermaid(path: Sequence[Transition] | None = None) -> str:
    """Return the diagram in Mermaid. Given a run's `path`, number its moves and mark its states."""
    lines = ["stateDiagram-v2", f"[*] --> {State.DRAFT}"]
    for (source, dest), label in edges().items():
        if path is not None:
            label = _move_numbers(path, source, dest)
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
