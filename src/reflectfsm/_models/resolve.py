"""From `llm=` to an adapter: which route a name takes, and who may have the key."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple, NoReturn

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
from .providers import DEFAULT_MODELS, prefix


def model_name(llm: ModelLike | None) -> str | None:
    """Of a `Fallback`, its first model's: adding a spare does not make it another agent."""
    if (first := next(iter(members(llm)), None)) is None or isinstance(first, str):
        return first
    return first.name if isinstance(first, Adapter) else Custom(first).name


def named_by_environment(endpoint: Endpoint) -> str | None:
    if name := os.getenv("REFLECTFSM_MODEL") or os.getenv("OPENAI_MODEL_NAME"):
        return name
    if endpoint.base_url or environment_url():
        return DEFAULT_MODELS["OPENAI_API_KEY"].removeprefix("openai/")
    if endpoint.api_key:
        return None  # whose key it is cannot be told, and it must not go to another provider
    return next((name for variable, name in DEFAULT_MODELS.items() if os.getenv(variable)), None)


class Models(NamedTuple):
    """For each part in a run, the models to try in turn."""

    drafter: tuple[Adapter, ...]
    critic: tuple[Adapter, ...]
    improver: tuple[Adapter, ...]
    ways: tuple[tuple[Adapter, ...], ...] = ()

    @property
    def writers(self) -> tuple[Adapter, ...]:
        return (*self.drafter, *self.improver, *(model for way in self.ways for model in way))

    @property
    def all(self) -> tuple[Adapter, ...]:
        return tuple(dict.fromkeys((*self.drafter, *self.critic, *self.writers)))

    @property
    def one_by_one(self) -> bool:
        return any(model.one_by_one for model in self.writers)

    def asked_by(self, call: CallModel) -> tuple[Adapter, ...]:
        if call.role == "critic":
            return self.critic
        if call.way is not None:
            return self.ways[call.way]
        return self.improver if call.escalated else self.drafter


def resolve(
    llm: ModelLike | None, others: Sequence[ModelLike | None], endpoint: Endpoint
) -> Models:
    """`others` are the critic, the improver and then each way's. For `None` it is `llm`."""
    own, *spares = members(named_by_environment(endpoint) if llm is None else llm) or [NoModel()]
    first = NoModel() if isinstance(own, NoModel) else _adapter(own, endpoint)
    connection = replace(endpoint, options=connecting(endpoint.options))

    def adapters(models: Iterable[OneModel]) -> tuple[Adapter, ...]:
        return tuple(
            first if _is_same(model, own) else _adapter(*share_endpoint(own, connection, model))
            for model in models
        )

    drafter = (first, *adapters(spares))
    critic, improver, *ways = (adapters(members(other)) or drafter for other in others)
    return Models(drafter, critic, improver, tuple(ways))


def _is_same(model: OneModel, other: OneModel) -> bool:
    return model is other or (isinstance(model, str) and model == other)


def share_endpoint(
    own: OneModel | None, endpoint: Endpoint, other: OneModel
) -> tuple[OneModel, Endpoint]:
    """Another model, with `own`'s endpoint and key only if it is of the same provider."""
    if not isinstance(other, str):
        return other, Endpoint()
    if own is None or isinstance(own, NoModel):
        return other, Endpoint() if prefix(other) else endpoint
    if isinstance(own, str) and prefix(own) == prefix(other):
        if prefix(own) or endpoint.base_url or environment_url() or endpoint == Endpoint():
            return other, endpoint
        return LiteLLM(own, api_key=endpoint.api_key).sibling(other, endpoint.options), Endpoint()
    return own.sibling(other) if isinstance(own, Adapter) else other, Endpoint()


def _adapter(llm: OneModel, endpoint: Endpoint) -> Adapter:
    if not isinstance(llm, str):
        if endpoint != Endpoint():
            raise ValueError(
                "base_url, api_key and llm_options apply to a model given by name. "
                "Set them on the model object instead."
            )
        return llm if isinstance(llm, Adapter) else Custom(llm)
    if prefix(llm) == "local":
        return Local(llm, endpoint.options)
    if not prefix(llm) and (url := endpoint.base_url or environment_url()):
        return OpenAICompatible(
            llm, base_url=url, api_key=endpoint.api_key, options=endpoint.options
        )
    return LiteLLM(llm, **vars(endpoint))


class NoModel(Adapter):
    """Stands in when nothing names a model, so that the error comes with the first call."""

    name = "none"

    def send(self, request: Request, timeout: Deadline, stream: bool) -> NoReturn:
        raise ModelError(
            'No model is set. Pass one, as in Agent(llm="anthropic/claude-haiku-4-5"), or a name '
            'with base_url=, or "local/<Hugging Face id>". Or set REFLECTFSM_MODEL, '
            f"OPENAI_MODEL_NAME, OPENAI_BASE_URL or one of {', '.join(DEFAULT_MODELS)}.",
            kind="no_model",
        )

    asend = send
