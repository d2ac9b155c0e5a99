"""Several models in the place of one."""

from collections.abc import Callable
from typing import Any

from .base import Adapter, Model


class Fallback:
    """On a fault, the next model gets the same request at once. A retry begins with the first.

    Each is anything that `llm=` takes. A name gets the agent's key only where a critic would.
    """

    def __init__(self, *models: "ModelLike") -> None:
        if len(models) < 2 or any(model is None for model in models):
            raise TypeError('Fallback takes two or more models: Fallback("first", "second").')
        self.models: tuple[OneModel, ...] = ()
        for model in models:
            require_model(model, "Fallback")
            self.models += members(model)

    def __repr__(self) -> str:
        return f"Fallback{self.models!r}"


OneModel = str | Model | Adapter | Callable[..., Any]
ModelLike = OneModel | Fallback


def members(llm: ModelLike | None) -> tuple[OneModel, ...]:
    return () if llm is None else llm.models if isinstance(llm, Fallback) else (llm,)


def require_model(llm: object, setting: str) -> None:
    is_object = callable(llm) or hasattr(llm, "complete") or hasattr(llm, "acomplete")
    if llm is None or isinstance(llm, Adapter | Fallback) or (isinstance(llm, str) and llm.strip()):
        return
    if not is_object or isinstance(llm, type):
        raise TypeError(
            f'{setting} takes a name such as "anthropic/claude-haiku-4-5", a Model, or a function '
            f"of the messages, not {llm if isinstance(llm, str) else type(llm).__name__!r}. "
            "Settings go in base_url=, api_key= and llm_options=."
        )
