"""Errors for keywords that say what to write instead."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any

from .errors import Misuse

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
    known = list(known)
    for name in given:
        if name in known:
            continue
        if name in _ELSEWHERE:
            hint = _ELSEWHERE[name].format(name=name)
        elif close := get_close_matches(str(name), known, n=1):
            hint = f"Did you mean {close[0]}=?"
        else:
            hint = f"It takes {', '.join(known)}."
        raise TypeError(f"{where} has no setting {name!r}. {hint}")


def resolve_aliases(spellings: Mapping[str, Any]) -> Any:
    """The one value that these spellings of a setting give, or `None` if none gives any."""
    given = [(name, value) for name, value in spellings.items() if value is not None]
    for name, value in given[1:]:
        if value != given[0][1]:
            raise Misuse(f"{given[0][0]} and {name} are one setting, and disagree. Keep one.")
    return given[0][1] if given else None


def require(name: str, value: object, holds: bool, wanted: str) -> None:
    if not holds:
        raise Misuse(f"{name} must be {wanted}, not {value!r:.80}.")


def require_text(**values: object) -> None:
    for name, value in values.items():
        if value is not None and not isinstance(value, str):
            raise TypeError(f"{name} must be text, not {type(value).__name__}.")
