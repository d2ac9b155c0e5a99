"""Every way to write the reflection settings, brought to one `ReflectionConfig`."""

from collections.abc import Mapping
from typing import Any, Literal

from .._support.keywords import resolve_aliases
from ..config import ReflectionConfig

Reflection = (
    bool | Literal["minimal", "standard", "thorough"] | ReflectionConfig | Mapping[str, Any] | None
)

PRESETS = {"minimal": (1, 1), "standard": (1, 3), "thorough": (2, 5)}
_FIELDS = {
    "min_reflect": "min_iterations",
    "max_reflect": "max_iterations",
    "criteria": "prompt",
    "reflect_prompt": "prompt",
    "reflect_llm": "llm",
}


def reflection_config(
    reflection: Reflection, self_reflect: Reflection, **keywords: Any
) -> ReflectionConfig | None:
    """`None` when reflection is off."""
    switches = {"reflection": reflection, "self_reflect": self_reflect}
    on = resolve_aliases(
        {name: None if s is None else s is not False for name, s in switches.items()}
    )
    given = {name: value for name, value in keywords.items() if value is not None}
    if on is None and given:
        raise ValueError(
            f"{', '.join(given)} would have no effect, because reflection is off by default. "
            "Add reflection=True."
        )
    if not on:
        return None
    spellings: dict[str, dict[str, Any]] = {}
    for name, switch in switches.items():
        for field, value in _chosen(name, switch).items():
            spellings.setdefault(field, {})[f"{name}'s {field}"] = value
    for name, value in given.items():
        spellings.setdefault(_FIELDS[name], {})[name] = value
    return ReflectionConfig(
        **{field: resolve_aliases(values) for field, values in spellings.items()}
    )


def _chosen(name: str, switch: Reflection) -> dict[str, Any]:
    if switch is None or switch is True:
        return {}
    if isinstance(switch, ReflectionConfig):
        return vars(switch)
    if isinstance(switch, Mapping):
        return vars(ReflectionConfig(**switch))
    if isinstance(switch, str) and switch in PRESETS:
        return dict(zip(("min_iterations", "max_iterations"), PRESETS[switch], strict=True))
    raise ValueError(
        f"{name}={switch!r} is not understood. Write True, False, a ReflectionConfig, a dict of "
        f"its fields, or one of {', '.join(map(repr, PRESETS))}."
    )
