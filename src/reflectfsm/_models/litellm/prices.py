"""The cost of a reply through litellm, which itself gives $0 for a model that it does not list."""

from contextlib import suppress

from ..._support.types import Json
from ..chatter import hushed
from .patches import litellm

_FREE = ("ollama", "ollama_chat")


def cost(name: str, usage: Json, worked_out: float | None) -> float | None:
    """`worked_out` is litellm's own figure, which it has only for a reply that came whole."""
    if worked_out:
        return worked_out
    if name.partition("/")[0] in _FREE:
        return 0.0
    listed = (litellm().model_cost.get(key, {}) for key in (name, name.partition("/")[2]))
    # To price any other, it would ask a host about the model, and perhaps not the model's own.
    if usage and any("input_cost_per_token" in entry for entry in listed):
        with suppress(Exception), hushed():  # it raises a bare Exception
            counts = litellm().Usage(**usage)
            sides = litellm().cost_per_token(
                model=name,
                prompt_tokens=counts.prompt_tokens,
                completion_tokens=counts.completion_tokens,
                usage_object=counts,
            )
            return float(sum(sides))
    return None
