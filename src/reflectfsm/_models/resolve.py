"""From `llm=` to an adapter: which route a name takes, and who may have the key."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

from .._core.values import Request
from .._support.deadline import Deadline
from .._support.errors import ModelError
from .._support.text import secrets_in
from .base import Adapter, Model
from .custom import Custom
from .direct.adapter import OpenAICompatible, checked_headers, checked_key, checked_url
from .litellm.adapter import LiteLLM
from .local import Local
from .providers import DEFAULT_MODELS, LITELLM_PREFIXES

ModelLike = str | Model | OpenAICompatible | Callable[..., Any]

_CONNECTION_OPTIONS = ("extra_headers", "api_version", "organization", "aws_", "azure_", "vertex_")
_OUR_OPTIONS = {
    **dict.fromkeys(("max_retries", "num_retries"), "Agent(max_retries=)"),
    **dict.fromkeys(("api_base", "base_url"), "Agent(base_url=)"),
    **dict.fromkeys(("tools", "tool_choice"), "Agent(tools=)"),
    "headers": 'llm_options={"extra_headers": ...}',
    "api_key": "Agent(api_key=)",
    "model": "Agent(llm=)",
    "timeout": "Agent(timeout=)",
    "messages": "the prompt",
    "stream": "agent.stream()",
    "response_format": "output_type=",
}


@dataclass(frozen=True, repr=False)
class Endpoint:
    base_url: str | None = None
    api_key: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.base_url is not None:
            checked_url(self.base_url)
        if self.api_key is not None:
            checked_key(self.api_key)
        checked_headers(self.options.get("extra_headers", {}))
        for name in self.options.keys() & _OUR_OPTIONS.keys():
            raise ValueError(f"llm_options cannot set {name!r}. Use {_OUR_OPTIONS[name]} for that.")

    def sampling(self) -> dict[str, Any]:
        """The options that shape an answer, without those that only reach the model."""
        return {k: v for k, v in self.options.items() if not _is_for_connecting(k, v)}


def _is_for_connecting(option: str, value: object) -> bool:
    return option.startswith(_CONNECTION_OPTIONS) or bool(secrets_in([(option, value)]))


def require_model(llm: object, setting: str) -> None:
    is_object = callable(llm) or hasattr(llm, "complete") or hasattr(llm, "acomplete")
    if llm is None or isinstance(llm, Adapter) or (isinstance(llm, str) and llm.strip()):
        return
    if not is_object or isinstance(llm, type):
        raise TypeError(
            f'{setting} takes a name such as "anthropic/claude-haiku-4-5", a Model, or a function '
            f"of the messages, not {llm if isinstance(llm, str) else type(llm).__name__!r}. "
            "Settings go in base_url=, api_key= and llm_options=."
        )


def model_name(llm: ModelLike | None) -> str | None:
    if llm is None or isinstance(llm, str):
        return llm
    return llm.name if isinstance(llm, Adapter) else Custom(llm).name


def named_by_environment(endpoint: Endpoint) -> str | None:
    if name := os.getenv("REFLECTFSM_MODEL") or os.getenv("OPENAI_MODEL_NAME"):
        return name
    if endpoint.base_url or _environment_url():
        return DEFAULT_MODELS["OPENAI_API_KEY"].removeprefix("openai/")
    if endpoint.api_key:
        return None  # whose key it is cannot be told, and it must not go to another provider
    return next((name for variable, name in DEFAULT_MODELS.items() if os.getenv(variable)), None)


def resolve(
    llm: ModelLike | None, critic: ModelLike | None, endpoint: Endpoint
) -> tuple[Adapter, Adapter]:
    """The adapters of the drafter and the critic."""
    llm = named_by_environment(endpoint) if llm is None else llm
    drafter = NoModel() if llm is None else _adapter(llm, endpoint)
    if critic is None or critic is llm or (isinstance(critic, str) and critic == llm):
        return drafter, drafter
    connection = {k: v for k, v in endpoint.options.items() if _is_for_connecting(k, v)}
    return drafter, _adapter(*beside(llm, replace(endpoint, options=connection), critic))


def beside(
    llm: ModelLike | None, endpoint: Endpoint, other: ModelLike
) -> tuple[ModelLike, Endpoint]:
    """Another model, with `llm`'s endpoint and key only if their names have the same prefix."""
    if isinstance(other, str):
        if isinstance(llm, OpenAICompatible) and _prefix(other) == _prefix(llm.name):
            return llm.sibling(other), Endpoint()
        if isinstance(llm, str | None) and _prefix(other) == _prefix(llm or ""):
            return other, endpoint
    return other, Endpoint()


def _adapter(llm: ModelLike, endpoint: Endpoint) -> Adapter:
    if not isinstance(llm, str):
        if endpoint != Endpoint():
            raise ValueError(
                "base_url, api_key and llm_options apply to a model given by name. "
                "Set them on the model object instead."
            )
        return llm if isinstance(llm, Adapter) else Custom(llm)
    prefix = _prefix(llm)
    if prefix == "local":
        return Local(llm, endpoint.options)
    if not prefix and (url := endpoint.base_url or _environment_url()):
        return OpenAICompatible(
            llm, base_url=url, api_key=endpoint.api_key, options=endpoint.options
        )
    given = {
        "api_base": endpoint.base_url and checked_url(endpoint.base_url),
        "api_key": endpoint.api_key and checked_key(endpoint.api_key),
        "extra_headers": checked_headers(endpoint.options.get("extra_headers", {})),
    }
    return LiteLLM(llm, {**endpoint.options, **{k: v for k, v in given.items() if v}})


def _prefix(name: str) -> str:
    prefix, slash, _ = name.partition("/")
    return prefix if slash and (prefix == "local" or prefix in LITELLM_PREFIXES) else ""


def _environment_url() -> str | None:
    return os.getenv("OPENAI_API_BASE") or os.getenv("OPENAI_BASE_URL")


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
