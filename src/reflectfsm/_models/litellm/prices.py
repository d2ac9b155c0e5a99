"""The cost of a reply through litellm, which itself gives $0 for a model that it does not list."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ..._core.values import Json
from ..chatter import hushed
from .patches import litellm

_SIDES = ("input_cost_per_token", "output_cost_per_token")
_FREE = ("ollama", "ollama_chat")


def cost(
    name: str, options: Mapping[str, Any], usage: Json, worked_out: float | None
) -> float | None:
    """`worked_out` is litellm's own figure, which it has only for a reply that came whole."""
    if worked_out:
        return worked_out
    own = {side: options[side] for side in _SIDES if options.get(side) is not None}
    if not own and name.partition("/")[0] in _FREE:
        return 0.0
    listed = (litellm().model_cost.get(key, {}) for key in (name, name.partition("/")[2]))
    # To price any other, it would ask a host about the model, and perhaps not the model's own.
    if usage and (len(own) == 2 or any(_SIDES[0] in entry for entry in listed)):
        with suppress(Exception), hushed():  # it raises a bare Exception
            counts = litellm().Usage(**usage)
            sides = litellm().cost_per_token(
                model=name,
                prompt_tokens=counts.prompt_tokens,
                completion_tokens=counts.completion_tokens,
                usage_object=counts,
                custom_cost_per_token=own if len(own) == 2 else None,
            )
            return float(sum(sides))
    return None
