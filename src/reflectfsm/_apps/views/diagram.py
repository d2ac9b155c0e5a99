"""The state diagram, drawn from the table that runs. No text from a user or a model enters it."""

from collections.abc import Sequence

from ..._machine.run import Transition
from ..._machine.states import State
from ..._machine.table import TABLE


def edges() -> dict[tuple[State, State], str]:
    """Each pair of states that the table joins, and when that move is made."""
    guards: dict[tuple[State, State], dict[str, list[str]]] = {}
    for row in TABLE:
        names = guards.setdefault((row.source, row.dest), {}).setdefault(row.trigger, [])
        names += [row.guard.__name__.replace("_", " ")] if row.guard else []
    return {
        pair: " / ".join(f"{t} [{', '.join(names)}]" if names else t for t, names in ways.items())
        for pair, ways in guards.items()
    }


def mermaid(path: Sequence[Transition] | None = None) -> str:
    """The diagram in Mermaid. With a path, its moves are numbered and its states marked."""
    lines = ["stateDiagram-v2", f"[*] --> {State.DRAFT}"]
    for (source, dest), label in edges().items():
        if path is not None:
            taken = [str(n) for n, m in enumerate(path, 1) if (m.source, m.dest) == (source, dest)]
            label = f"move {', '.join(taken)}" if taken else ""
        lines.append(f"{source} --> {dest}" + (f": {label}" if label else ""))
    lines.append(f"{State.DONE} --> [*]")
    if path is not None:
        visited = dict.fromkeys([State.DRAFT, *(move.dest for move in path)])
        lines.append("classDef visited fill:#2563eb,color:#fff,stroke:#1e40af")
        lines.append(f"class {','.join(visited)} visited")
    return "\n    ".join(lines) + "\n"
