"""What must be the same for a run or a batch to go on with another agent, or a later release.

It holds what decides the path of a run, and no wording: no rule, prompt or description.
"""

from typing import Any

from .._support.text import digest
from .._support.types import Json

FORBIDS = "forbids(...)"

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
    found["checks"] = list(map(check_identity, found["checks"]))
    if agreement := spec.get("agreement"):
        found["agreement"] = agreement | {
            "ways": [way | {"prompt": ""} for way in agreement["ways"]]
        }
    return found | {name: _unworded(found[name]) for name in ("output_schema", "tools")}


def differences(stored: Json, ours: Json) -> list[str]:
    """The names of the settings in one identity that another, today's, does not share."""

    def is_same(name: str) -> bool:
        if name != "checks":
            return bool(stored[name] == ours.get(name))
        return len(stored[name]) == len(ours[name]) and all(
            map(is_same_check, stored[name], ours[name])
        )

    return [name for name in stored if not is_same(name)]


def is_same_check(stored: Json, ours: Json) -> bool:
    """A record without a digest can be held only to the name."""
    return stored.items() <= ours.items()


def check_identity(check: Json) -> Json:
    name, hidden = check["name"], check.get("digest")
    if name.startswith("forbids(") and name != FORBIDS and not hidden:  # stored with its terms
        name, hidden = FORBIDS, digest(name)
    return {"name": name, "gate": check["gate"]} | ({"digest": hidden} if hidden else {})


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
