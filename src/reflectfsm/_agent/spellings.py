"""Turns every way to write the reflection settings of an `Agent` into one `ReflectionConfig`."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, Literal

from .._support.keywords import resolve_aliases
from ..config import ReflectionConfig

Reflection = (
    bool | Literal["minimal", "standard", "thorough"] | ReflectionConfig | Mapping[str, Any] | None
)

_PRESETS = {
    "minimal": {"min_iterations": 1, "max_iterations": 1},
    "standard": {"min_iterations": 1, "max_iterations": 3},
    "thorough": {"min_iterations": 2, "max_iterations": 5},
}
_FIELD_OF_SHORTCUT = {
    "min_reflect": "min_iterations",
    "max_reflect": "max_iterations",
    "criteria": "prompt",
    "reflect_prompt": "prompt",
    "reflect_llm": "llm",
}


def reflection_config(
    reflection: Reflection, self_reflect: Reflection, **shortcuts: Any
) -> ReflectionConfig | None:
    """Return the config that an agent's arguments describe, or `None` when reflection is off.

    Two arguments may set the same field only if they give it the same value.
    """
    switches = _without_none({"reflection": reflection, "self_reflect": self_reflect})
    shortcuts = _without_none(shortcuts)
    is_on = resolve_aliases({name: switch is not False for name, switch in switches.items()})
    if is_on is None and shortcuts:
        raise ValueError(
            f"{', '.join(shortcuts)} would have no effect, because reflection is off by default. "
            "Add reflection=True."
        )
    if not is_on:
        return None
    # For each field of the config, its value under each spelling that sets it.
    spellings: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for name, switch in switches.items():
        for field, value in _fields_set_by(name, switch).items():
            spellings[field][f"{name}'s {field}"] = value
    for name, value in shortcuts.items():
        spellings[_FIELD_OF_SHORTCUT[name]][name] = value
    settings = {field: resolve_aliases(values) for field, values in spellings.items()}
    return ReflectionConfig(**settings)


def _without_none(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None}


def _fields_set_by(name: str, switch: Reflection) -> Mapping[str, Any]:
    if switch is True:
        return {}
    if isinstance(switch, ReflectionConfig):
        return vars(switch)
    if isinstance(switch, Mapping):
        return vars(ReflectionConfig(**switch))
    if isinstance(switch, str) and switch in _PRESETS:
        return _PRESETS[switch]
    raise ValueError(
        f"{name}={switch!r} is not understood. Write True, False, a ReflectionConfig, a dict of "
        f"its fields, or one of {', '.join(map(repr, _PRESETS))}."
    )
