"""Defines `Fallback`, a list of models to try in order, and what `llm=` accepts."""

from collections.abc import Callable
from typing import Any

from .base import Adapter, Model


class Fallback:
    """Several models that are tried in order. Pass it wherever a model is accepted.

    When a model fails, the next one gets the same request at once. If they all fail, a retry starts
    again with the first.

    Args:
        *models: Two or more models, each of any form that `llm=` accepts. As with a critic, a model
            given by name gets the agent's `base_url` and `api_key` only if it has the same provider
            as the agent's own model.

    Raises:
        TypeError: If there are fewer than two models, or one of them is not a model.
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
    """Return the individual models that `llm` stands for."""
    if llm is None:
        return ()
    return llm.models if isinstance(llm, Fallback) else (llm,)


def require_model(llm: object, setting: str) -> None:
    """Raise `TypeError`, naming `setting`, unless `llm` is a model or `None`."""
    is_object = callable(llm) or hasattr(llm, "complete") or hasattr(llm, "acomplete")
    if llm is None or isinstance(llm, Adapter | Fallback) or (isinstance(llm, str) and llm.strip()):
        return
    if not is_object or isinstance(llm, type):
        raise TypeError(
            f'{setting} takes a name such as "anthropic/claude-haiku-4-5", a Model, or a function '
            f"of the messages, not {llm if isinstance(llm, str) else type(llm).__name__!r}. "
            "Settings go in base_url=, api_key= and llm_options=."
        )
