"""Renders self-contained HTML pages. Every value is escaped, and a page may load nothing."""

import base64
import hashlib
import json
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ... import Trace
from ..._text.messages import text_of
from ...machine import State
from .diagram import edges
from .entries import entries
from .figures import FiguresView
from .timeline import summary, usage_per_model

# The centre of each state's box in the SVG diagram.
_CENTRES = {
    State.DRAFT: (62, 150),
    State.EVALUATE: (232, 150),
    State.IMPROVE: (312, 42),
    State.PARSE_ERROR: (312, 258),
    State.DONE: (412, 150),
}
_HALF_WIDTH = 50
_HALF_HEIGHT = 20


def trace_page(trace: Trace) -> str:
    """Return a page on which a reader can step through a run."""
    script = (files(__package__) / "templates/trace.js").read_text(encoding="utf-8")
    taken = {(move.source, move.dest) for move in trace.transitions}
    arrows = [
        {"id": "-".join(edge), "label": label, "path": _arrow_path(*edge), "taken": edge in taken}
        for edge, label in edges().items()
    ]
    return _render(
        "trace.html",
        trace=trace,
        summary=summary(trace),
        usage_per_model=usage_per_model(trace),
        entries=entries(trace),
        centres=_CENTRES,
        arrows=arrows,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def figures_page(view: FiguresView) -> str:
    """Return a page with the tables, charts and examples of a measurement."""
    return _render("figures.html", view=view, script_hash=None)


def _arrow_path(source: State, dest: State) -> str:
    """Return an SVG path from the edge of one box to the edge of another."""
    x1, y1 = _CENTRES[source]
    x2, y2 = _CENTRES[dest]
    if (source, dest) == (State.DRAFT, State.DONE):  # It curves around the boxes between them.
        return f"M{x1},{y1 + _HALF_HEIGHT} C{x1},355 {x2 + 60},355 {x2 + 20},{y2 + _HALF_HEIGHT}"
    dx = x2 - x1
    dy = y2 - y1
    # This is the fraction of the line between the centres that lies inside each box.
    inside = 1 / max(abs(dx) / _HALF_WIDTH, abs(dy) / _HALF_HEIGHT)
    shift = 0
    if (dest, source) in edges():  # Two opposite arrows each keep to one side.
        shift = 10 if dy > 0 else -10
    return (
        f"M{x1 + dx * inside + shift:.0f},{y1 + dy * inside:.0f} "
        f"L{x2 - dx * inside + shift:.0f},{y2 - dy * inside:.0f}"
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
