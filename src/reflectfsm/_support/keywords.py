"""Validates keyword arguments, with errors that say what to write instead."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any

from .errors import Misuse

# Settings that are often passed in the wrong place, each with a hint about the right one.
_ELSEWHERE = {
    **dict.fromkeys(
        (
            *("min_iterations", "max_iterations", "checks", "critic", "threshold"),
            *("improve_prompt", "fixes", "rewrite", "otherwise"),
        ),
        "Write Agent(reflection=ReflectionConfig({name}=...)).",
    ),
    **dict.fromkeys(
        ("temperature", "max_tokens", "top_p", "seed"),
        'Write llm_options={{"{name}": ...}}, on the Agent or the call.',
    ),
    **dict.fromkeys(
        ("output_type", "output_pydantic", "output_json", "context", "budget", "draft", "metadata"),
        "Pass it to the call, as in agent.invoke(prompt, {name}=...).",
    ),
    "stream": "Use agent.stream(prompt).",
    "tools": "Write Agent(tools=...).",
}


def refuse_unknown(where: str, given: Iterable[str], known: Iterable[str]) -> None:
    """Raise `TypeError` if a name in `given` is not a `known` setting of the callable `where`."""
    known = list(known)
    for name in given:
        if name not in known:
            raise TypeError(f"{where} has no setting {name!r}. {_hint(name, known)}")


def _hint(name: str, known: list[str]) -> str:
    if name in _ELSEWHERE:
        return _ELSEWHERE[name].format(name=name)
    similar = get_close_matches(str(name), known, n=1)
    if similar:
        return f"Did you mean {similar[0]}=?"
    return f"It takes {', '.join(known)}."


def resolve_aliases(spellings: Mapping[str, Any]) -> Any:
    """Return the value of a setting that has several names, or `None` if none of them is set.

    Raises `Misuse` if two of the names have different values.
    """
    given = [(name, value) for name, value in spellings.items() if value is not None]
    if not given:
        return None
    first_name, first_value = given[0]
    for name, value in given[1:]:
        if value != first_value:
            raise Misuse(f"{first_name} and {name} are one setting, and disagree. Keep one.")
    return first_value


def require(name: str, value: object, holds: bool, wanted: str) -> None:
    """Raise `Misuse` unless `holds` is true. `wanted` completes "`name` must be ..."."""
    if not holds:
        raise Misuse(f"{name} must be {wanted}, not {value!r:.80}.")


def require_text(**values: object) -> None:
    """Raise `TypeError` unless each keyword argument is a string or `None`."""
    for name, value in values.items():
        if value is not None and not isinstance(value, str):
            raise TypeError(f"{name} must be text, not {type(value).__name__}.")
