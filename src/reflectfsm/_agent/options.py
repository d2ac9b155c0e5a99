"""What a call takes: the prompt and its options."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypedDict

from .._machine.values import Budget
from .._models.endpoint import checked_call_options
from .._support.keywords import refuse_unknown, require, require_text, resolve_aliases
from .._support.plain import dumps, plain
from .._support.types import MAX_PROMPT_CHARACTERS, Json, Message
from .._user.criteria import Criteria
from .._user.sources import Sources

Prompt = str | Sequence[Mapping[str, Any]]


class Options(TypedDict, total=False):
    context: Any
    """For your checks, critic and tools only. It reaches no model and no trace."""
    criteria: Criteria | None
    """Added to the config's."""
    budget: Budget | None
    """Each limit that it sets replaces the config's."""
    sources: Sources | None
    """What the answer is to rest on: a text, a list of texts, or a dict from name to text."""
    draft: str | None
    """A text to review and improve, in place of a first draft."""
    feedback: str | None
    """What is to change in `draft`. The run begins with that rewrite."""
    metadata: Mapping[str, Any] | None
    """For logs and traces."""
    llm_options: Mapping[str, Any] | None
    """Sampling options for this call's drafts, over each model's own."""
    output_pydantic: Any
    output_json: Any


class TypedOptions(Options, total=False):
    output_type: Any


class ClientTools(NamedTuple):
    """Tools that a client of the server executes itself. A reply that calls one ends the run."""

    schemas: tuple[Json, ...]
    """The tools, in the OpenAI format."""
    llm_options: Json
    """The sampling options of the run, together with `tool_choice` and `parallel_tool_calls`."""


def checked(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options, with one spelling of `output_type`."""
    refuse_unknown("A call", options, TypedOptions.__annotations__)
    require_text(draft=options.get("draft"), feedback=options.get("feedback"))
    budget, metadata = options.get("budget"), options.get("metadata")
    require("budget", budget, isinstance(budget, Budget | None), "a Budget(tokens=...)")
    require("metadata", metadata, isinstance(metadata, Mapping | None), "a dict")
    spellings = {n: options.get(n) for n in ("output_type", "output_pydantic", "output_json")}
    sampling = options.get("llm_options")
    require("llm_options", sampling, isinstance(sampling, Mapping | None), "a dict")
    return {
        **options,
        "output_type": resolve_aliases(spellings),
        "metadata": plain(dict(metadata or {})),
        "llm_options": plain(checked_call_options(sampling)) if sampling else {},
    }


def messages_of(prompt: Prompt, *beside: str | None) -> tuple[Message, ...]:
    """A copy of the prompt, as messages. The texts `beside` it count toward its size."""
    if isinstance(prompt, str):
        messages = [{"role": "user", "content": prompt}] if prompt.strip() else []
        size = len(prompt)
    elif isinstance(prompt, list | tuple):
        messages = [_message(number, message) for number, message in enumerate(prompt, 1)]
        size = len(dumps(messages))
    else:
        raise TypeError(f"The prompt must be text or a list of messages, not {prompt!r:.80}.")
    if size + sum(len(text or "") for text in beside) > MAX_PROMPT_CHARACTERS:
        raise ValueError(
            f"The prompt is over the limit of {MAX_PROMPT_CHARACTERS:,} characters. "
            "Split it, and pass large images by URL."
        )
    return tuple(messages)


def _message(number: int, given: object) -> Message:
    message: Message = plain(dict(given)) if isinstance(given, Mapping) else {}
    role, content = message.get("role"), message.get("content")
    parts = isinstance(content, list) and all(map(_is_part, content))
    silent = content is None and role == "assistant"
    if not (isinstance(role, str) and (isinstance(content, str) or parts or silent)):
        raise ValueError(
            f"Message {number} of the prompt is not in the OpenAI format. "
            'Write it like {"role": "user", "content": "..."}.'
        )
    return message


def _is_part(part: object) -> bool:
    if not isinstance(part, dict) or "type" not in part:
        return False
    return part["type"] != "text" or isinstance(part.get("text"), str)
