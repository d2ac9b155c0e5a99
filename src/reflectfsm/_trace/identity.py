"""The settings that must match for another agent, or a later release, to resume a run or a batch.

This *identity* holds what decides the path of a run. It leaves out text that is only shown to a
model, such as rules, prompts and descriptions.
"""

from typing import Any

from .._support.types import Json
from .legacy import check_name_and_digest

FORBIDS = "forbids(...)"

# Each setting has the value to assume for a record that is older than the setting.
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
    """Return the identity of a `Spec` given as plain data, from this release or an earlier one."""
    found: Json = {name: spec.get(name, default) for name, default in _SETTINGS.items()}
    found["checks"] = list(map(check_identity, found["checks"]))
    if agreement := spec.get("agreement"):
        found["agreement"] = agreement | {
            "ways": [way | {"prompt": ""} for way in agreement["ways"]]
        }
    # A record without rules can be continued under any, so that a tool can be marked read-only.
    if rules := spec.get("tool_rules"):
        found["tool_rules"] = {name: _rules_identity(one) for name, one in rules.items()}
    return found | {name: _without_descriptions(found[name]) for name in ("output_schema", "tools")}


def differences(stored: Json, current: Json) -> list[str]:
    """Return the names of the settings in which a stored identity differs from the current one."""

    def is_same(name: str) -> bool:
        if name != "checks":
            return bool(stored[name] == current.get(name))
        if len(stored[name]) != len(current[name]):
            return False
        return all(map(is_same_check, stored[name], current[name]))

    return [name for name in stored if not is_same(name)]


def is_same_check(stored: Json, current: Json) -> bool:
    """Return whether two checks match. A digest is compared only if the stored check has one."""
    return stored.items() <= current.items()


def check_identity(check: Json) -> Json:
    """Return a check's name, whether it is a gate, and its digest if it has one."""
    name, digest = check_name_and_digest(check)
    return {"name": name, "gate": check["gate"]} | ({"digest": digest} if digest else {})


def _rules_identity(rules: Json) -> Json:
    judges = {name: rules[name] for name in ("read_only", "critic", "approval")}
    return judges | {"checks": list(map(check_identity, rules["checks"]))}


def _without_descriptions(schema: Any) -> Any:
    if isinstance(schema, list):
        return list(map(_without_descriptions, schema))
    if not isinstance(schema, dict):
        return schema
    return {
        name: _without_descriptions(value)
        for name, value in schema.items()
        if not (name in ("title", "description") and isinstance(value, str))
    }
