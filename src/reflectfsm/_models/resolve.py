"""Turns `llm=` into adapters, and decides which other models may share its URL and key."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple, NoReturn

from .._machine.effects import CallModel
from .._machine.values import Request
from .._support.deadline import Deadline
from .._support.errors import ModelError
from .base import Adapter
from .custom import Custom
from .direct.adapter import OpenAICompatible
from .endpoint import Endpoint, connecting, environment_url
from .fallback import ModelLike, OneModel, members
from .litellm.adapter import LiteLLM
from .local import Local
from .openai import OpenAIByName, is_chat_model
from .providers import DEFAULT_MODELS, prefix


def model_name(llm: ModelLike | None) -> str | None:
    """Return the name of a model.

    A `Fallback` has its first model's name, so that adding one does not make a different agent.
    """
    models = members(llm)
    if not models:
        return None
    first = models[0]
    if isinstance(first, str):
        return first
    return first.name if isinstance(first, Adapter) else Custom(first).name


def named_by_environment(endpoint: Endpoint) -> str | None:
    """Return the name of the model to use when none is given, or `None`."""
    if name := os.getenv("REFLECTFSM_MODEL") or os.getenv("OPENAI_MODEL_NAME"):
        return name
    if endpoint.base_url or environment_url():
        return DEFAULT_MODELS["OPENAI_API_KEY"].removeprefix("openai/")
    if endpoint.api_key:
        return None  # We cannot tell whose key it is, and it must not go to another provider.
    return next((name for variable, name in DEFAULT_MODELS.items() if os.getenv(variable)), None)


class Models(NamedTuple):
    """The models for each role in a run. Each tuple is a model followed by its fallbacks."""

    drafter: tuple[Adapter, ...]
    critic: tuple[Adapter, ...]
    improver: tuple[Adapter, ...]
    ways: tuple[tuple[Adapter, ...], ...] = ()
    checks: tuple[tuple[Adapter, ...], ...] = ()
    """The models of each check. They are empty for a check that asks none."""

    @property
    def writers(self) -> tuple[Adapter, ...]:
        """Return every model that may write a draft."""
        return (*self.drafter, *self.improver, *(model for way in self.ways for model in way))

    @property
    def all(self) -> tuple[Adapter, ...]:
        """Return every model, once each."""
        of_checks = (model for check in self.checks for model in check)
        return tuple(dict.fromkeys((*self.drafter, *self.critic, *self.writers, *of_checks)))

    @property
    def one_by_one(self) -> bool:
        """Return whether drafts must be requested one at a time."""
        return any(model.one_by_one for model in self.writers)

    def asked_by(self, call: CallModel) -> tuple[Adapter, ...]:
        """Return the models to try, in order, for this call."""
        if call.role == "critic":
            return self.critic
        if call.check is not None:
            return self.checks[call.check]
        if call.way is not None:
            return self.ways[call.way]
        return self.improver if call.escalated else self.drafter


def resolve(
    llm: ModelLike | None,
    others: Sequence[ModelLike | None],
    endpoint: Endpoint,
    of_checks: Sequence[ModelLike | Literal[True] | None] = (),
) -> Models:
    """Return the adapters for all of an agent's models.

    `others` holds the critic, the improver, and then the model of each way of drafting. Where one
    of them is `None`, `llm` takes that role. `of_checks` holds each check's model, which is `True`
    for the critic's.
    """
    if llm is None:
        llm = named_by_environment(endpoint)
    own, *fallbacks = members(llm) or [NoModel()]
    first = NoModel() if isinstance(own, NoModel) else _adapter(own, endpoint)
    connection = replace(endpoint, options=connecting(endpoint.options))

    def adapters(models: Iterable[OneModel]) -> tuple[Adapter, ...]:
        return tuple(
            first if _is_same(model, own) else _adapter(*share_endpoint(own, connection, model))
            for model in models
        )

    drafter = (first, *adapters(fallbacks))
    critic, improver, *ways = (adapters(members(other)) or drafter for other in others)
    checks = tuple(critic if model is True else adapters(members(model)) for model in of_checks)
    return Models(drafter, critic, improver, tuple(ways), checks)


def _is_same(model: OneModel, other: OneModel) -> bool:
    return model is other or (isinstance(model, str) and model == other)


def share_endpoint(
    own: OneModel | None, endpoint: Endpoint, other: OneModel
) -> tuple[OneModel, Endpoint]:
    """Return the model `other` and the endpoint to use for it.

    It gets the URL and key of the agent's `own` model only if both have the same provider.
    """
    if not isinstance(other, str):
        return other, Endpoint()
    if own is None or isinstance(own, NoModel):
        return other, Endpoint() if prefix(other) else endpoint
    if isinstance(own, str) and prefix(own) == prefix(other):
        if prefix(own) or endpoint.base_url or environment_url() or endpoint == Endpoint():
            return other, endpoint
        if is_chat_model(own) and is_chat_model(other):
            return other, endpoint
        # Neither name has a prefix, so only litellm can tell whether they share a provider.
        sibling = LiteLLM(own, api_key=endpoint.api_key).sibling(other, endpoint.options)
        return sibling, Endpoint()
    if isinstance(own, Adapter):
        return own.sibling(other), Endpoint()
    return other, Endpoint()


def _adapter(llm: OneModel, endpoint: Endpoint) -> Adapter:
    """Return the adapter for one model. A name's prefix and the URL decide its route."""
    if not isinstance(llm, str):
        if endpoint != Endpoint():
            raise ValueError(
                "base_url, api_key and llm_options apply to a model given by name. "
                "Set them on the model object instead."
            )
        return llm if isinstance(llm, Adapter) else Custom(llm)
    if prefix(llm) == "local":
        return Local(llm, endpoint.options)
    url = endpoint.base_url or environment_url()
    if url and not prefix(llm):
        return OpenAICompatible(
            llm, base_url=url, api_key=endpoint.api_key, options=endpoint.options
        )
    return OpenAIByName(llm, endpoint) if is_chat_model(llm) else LiteLLM(llm, **vars(endpoint))


class NoModel(Adapter):
    """A placeholder for when no model is set, which delays the error until the first call."""

    name = "none"

    def send(self, request: Request, timeout: Deadline, stream: bool) -> NoReturn:
        raise ModelError(
            'No model is set. Pass one, as in Agent(llm="anthropic/claude-haiku-4-5"), or a name '
            'with base_url=, or "local/<Hugging Face id>". Or set REFLECTFSM_MODEL, '
            f"OPENAI_MODEL_NAME, OPENAI_BASE_URL or one of {', '.join(DEFAULT_MODELS)}.",
            kind="no_model",
        )

    asend = send
