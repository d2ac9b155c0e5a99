"""What must be the same for a run or a batch to go on with another agent, or a later release.

It holds what decides the path of a run, and no wording: no rule, prompt or description.
"""

from typing import Any

from .values import Json

# With what a record means if it is older than the setting.
_SETTINGS: Json = {
    "reflect": True,
    "min_iterations": 1,
    "max_iterations": 3,
    "threshold": None,
    "critic": "model",
    "fixes": [],
    "checks": [],
    "rewrite": "auto",
    "output_schema": None,
    "tools": [],
    "max_tool_rounds": 8,
    "escalate_after": None,
}


def identity(spec: Json) -> Json:
    """Of a `Spec` as plain data, today's or one that an earlier release stored."""
    found: Json = {name: spec.get(name, default) for name, default in _SETTINGS.items()}
    found["checks"] = [{"name": c["name"], "gate": c["gate"]} for c in found["checks"]]
    return found | {name: _unworded(found[name]) for name in ("output_schema", "tools")}


def _unworded(schema: Any) -> Any:
    if isinstance(schema, list):
        return list(map(_unworded, schema))
    if not isinstance(schema, dict):
        return schema
    return {
        name: _unworded(value)
        for name, value in schema.items()
        if not (name in ("title", "description") and isinstance(value, str))
    }
