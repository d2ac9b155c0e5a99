"""Self-contained HTML pages. Every value is escaped, and the page may load nothing."""

import base64
import hashlib
import json
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ..._machine.states import State
from ..._text.messages import text_of
from ..._trace.trace import Trace
from .diagram import edges
from .tables import FiguresView
from .timeline import entries, summary, usage_per_model

_PLACES = {
    State.DRAFT: (62, 150),
    State.EVALUATE: (232, 150),
    State.IMPROVE: (312, 42),
    State.PARSE_ERROR: (312, 258),
    State.DONE: (412, 150),
}
_HALF_WIDTH, _HALF_HEIGHT = 50, 20


def trace_page(trace: Trace) -> str:
    script = (files(__package__) / "templates/trace.js").read_text(encoding="utf-8")
    taken = {(move.source, move.dest) for move in trace.transitions}
    arrows = [
        {"id": "-".join(pair), "label": label, "path": _arrow(*pair), "taken": pair in taken}
        for pair, label in edges().items()
    ]
    return _render(
        "trace.html",
        trace=trace,
        summary=summary(trace),
        shares=usage_per_model(trace),
        entries=entries(trace),
        places=_PLACES,
        arrows=arrows,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def figures_page(sheet: FiguresView) -> str:
    return _render("sheet.html", sheet=sheet, script_hash=None)


def _arrow(source: State, dest: State) -> str:
    """An SVG path between two boxes. Arrows that have a twin going back keep to one side."""
    (x1, y1), (x2, y2) = _PLACES[source], _PLACES[dest]
    if (source, dest) == (State.DRAFT, State.DONE):  # around everything between them
        return f"M{x1},{y1 + _HALF_HEIGHT} C{x1},355 {x2 + 60},355 {x2 + 20},{y2 + _HALF_HEIGHT}"
    dx, dy = x2 - x1, y2 - y1
    inside = 1 / max(abs(dx) / _HALF_WIDTH, abs(dy) / _HALF_HEIGHT)
    side = (10 if dy > 0 else -10) if (dest, source) in edges() else 0
    return (
        f"M{x1 + dx * inside + side:.0f},{y1 + dy * inside:.0f} "
        f"L{x2 - dx * inside + side:.0f},{y2 - dy * inside:.0f}"
    )


def _render(template: str, **values: Any) -> str:
    jinja = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.filters["text_of"] = text_of
    jinja.filters["as_json"] = lambda value: json.dumps(vars(value), indent=2, ensure_ascii=False)
    return jinja.get_template(template).render(values)
