"""Works out the cost of a reply through litellm, which reports $0 for an unlisted model."""

from contextlib import suppress

from ..._support.types import Json
from ..chatter import hushed
from .patches import litellm

_FREE = ("ollama", "ollama_chat")


def cost(name: str, usage: Json, litellm_cost: float | None) -> float | None:
    """Return the cost of a reply, or `None` if the model's prices are unknown.

    `litellm_cost` is litellm's own figure, which it has only for a reply that was not streamed.
    """
    if litellm_cost:
        return litellm_cost
    if name.partition("/")[0] in _FREE:
        return 0.0
    listed = (litellm().model_cost.get(key, {}) for key in (name, name.partition("/")[2]))
    # For an unlisted model, litellm would query a host, and perhaps not the model's own.
    if usage and any("input_cost_per_token" in entry for entry in listed):
        with suppress(Exception), hushed():  # litellm raises a bare `Exception`.
            counts = litellm().Usage(**usage)
            input_and_output = litellm().cost_per_token(
                model=name,
                prompt_tokens=counts.prompt_tokens,
                completion_tokens=counts.completion_tokens,
                usage_object=counts,
            )
            return float(sum(input_and_output))
    return None
