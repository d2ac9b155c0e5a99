"""The prompt and the options that a call takes, and their validation."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypedDict

from .._machine.values import Budget
from .._models.endpoint import checked_call_options
from .._support.keywords import refuse_unknown, require, require_text, resolve_aliases
from .._support.plain import dumps, plain
from .._support.types import MAX_PROMPT_CHARACTERS, Json, Message
from .._text.prompt_formats import chat_messages
from .._user.criteria import Criteria
from .._user.sources import Sources

Prompt = str | Sequence[Any]
"""A text, or messages in any format that `chat_messages` reads, as dicts or as an SDK's objects."""


class Options(TypedDict, total=False):
    """The options of a call, apart from `output_type`. `Calls.invoke` documents each."""

    context: Any
    criteria: Criteria | None
    budget: Budget | None
    sources: Sources | None
    draft: str | None
    feedback: str | None
    metadata: Mapping[str, Any] | None
    llm_options: Mapping[str, Any] | None
    output_pydantic: Any
    output_json: Any


class TypedOptions(Options, total=False):
    """All the options of a call."""

    output_type: Any


class ClientTools(NamedTuple):
    """Tools that a client of the server executes itself. A reply that calls one ends the run."""

    schemas: tuple[Json, ...]
    """The tools, in the OpenAI format."""
    llm_options: Json
    """The sampling options of the run, together with `tool_choice` and `parallel_tool_calls`."""


def validate_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the validated options of a call, with the aliases of `output_type` resolved."""
    refuse_unknown("A call", options, TypedOptions.__annotations__)
    require_text(draft=options.get("draft"), feedback=options.get("feedback"))
    budget = options.get("budget")
    require("budget", budget, isinstance(budget, Budget | None), "a Budget(tokens=...)")
    metadata = options.get("metadata")
    require("metadata", metadata, isinstance(metadata, Mapping | None), "a dict")
    llm_options = options.get("llm_options")
    require("llm_options", llm_options, isinstance(llm_options, Mapping | None), "a dict")
    types = {name: options.get(name) for name in ("output_type", "output_pydantic", "output_json")}
    return {
        **options,
        "output_type": resolve_aliases(types),
        "metadata": plain(dict(metadata or {})),
        "llm_options": plain(checked_call_options(llm_options)) if llm_options else {},
    }


def messages_of(prompt: Prompt, *attachments: str | None) -> tuple[Message, ...]:
    """Return a copy of the prompt as messages. The attachments count toward its size limit."""
    if isinstance(prompt, str):
        messages = [{"role": "user", "content": prompt}] if prompt.strip() else []
        size = len(prompt)
    elif isinstance(prompt, list | tuple):
        messages = chat_messages(prompt)
        size = len(dumps(messages))
    else:
        raise TypeError(f"The prompt must be text or a list of messages, not {prompt!r:.80}.")
    if size + sum(len(text or "") for text in attachments) > MAX_PROMPT_CHARACTERS:
        raise ValueError(
            f"The prompt is over the limit of {MAX_PROMPT_CHARACTERS:,} characters. "
            "Split it, and pass large images by URL."
        )
    return tuple(messages)
