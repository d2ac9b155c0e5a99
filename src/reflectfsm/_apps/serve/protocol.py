"""The one request that every API is converted to, and the fields that the APIs have in common.

A field that could change the answer is either honoured or refused. A hint that cannot change it,
such as one about caching or billing, is accepted and ignored.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, NotRequired

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    TypeAdapter,
    ValidationError,
)
from typing_extensions import TypedDict

from ..._support.text import clipped
from ..._support.types import Json, Message
from ..._text.prompt_formats import chat_messages
from .errors import invalid_request


@dataclass(frozen=True, kw_only=True)
class ClientRequest:
    """What a client asks for, in the terms of OpenAI's chat completions."""

    model: str | None
    messages: list[Message]
    stream: bool
    sampling: Json
    """The options for the model, such as `temperature` and `max_tokens`."""
    response_format: Json | None
    tools: list[Json]
    tool_options: Json
    """`tool_choice` and `parallel_tool_calls`, if the client gave them."""
    metadata: Json
    """What is only recorded in the trace and the log."""
    extras: Json
    """The fields under `reflectfsm`, which this server adds to each API."""
    field_names: Mapping[str, str] = field(default_factory=dict)
    """The name that the client's API has for a field, where it differs."""


# When a client sends a reply back as part of the conversation, it may have these extra fields.
# Some come from this server, and clients' libraries add the others.
_ECHOED_FIELDS = (
    "annotations",
    "refusal",
    "parsed",
    "parsed_arguments",
    "reasoning_content",
    "index",
)
# The client's marks for a prompt cache are dropped, because the agent's requests get their own.
_CACHE_MARKS = ("cache_control", "prompt_cache_breakpoint")


def _drop_nulls(fields: Any) -> Any:
    """Remove the fields whose value is null, which clients send for what they leave out."""
    if not isinstance(fields, dict):
        return fields
    return {name: value for name, value in fields.items() if value is not None}


def _drop_echoed_fields(fields: Any) -> Any:
    """Remove nulls, echoed fields and cache marks. A refusal is the content if there is none."""
    if not isinstance(fields, dict):
        return fields
    fields = _drop_nulls(fields)
    refusal = {"content": fields["refusal"]} if fields.get("refusal") else {}
    dropped = (*_ECHOED_FIELDS, *_CACHE_MARKS)
    return refusal | {name: value for name, value in fields.items() if name not in dropped}


DropNulls = BeforeValidator(_drop_nulls)
_DropEchoed = BeforeValidator(_drop_echoed_fields)


class Strict(TypedDict):
    """An object that may have no field but those declared."""

    __pydantic_config__ = ConfigDict(extra="forbid", strict=True)  # type: ignore[misc]


class _TextPart(Strict):
    type: Literal["text"]
    text: str


class _ImageUrl(Strict):
    url: str
    detail: NotRequired[str | None]


class _ImagePart(Strict):
    type: Literal["image_url"]
    image_url: _ImageUrl


class _FilePart(Strict):
    """A file's content. An id is refused, since it would name a file of the server's account."""

    type: Literal["file"]
    file: dict[Literal["file_data", "filename"], str]


class _FunctionCall(Strict):
    name: str
    arguments: str


class _ToolCall(Strict):
    id: str
    type: Literal["function"]
    function: Annotated[_FunctionCall, _DropEchoed]
    extra_content: NotRequired[Json]
    provider_specific_fields: NotRequired[Json]


_Part = Annotated[_TextPart | _ImagePart | _FilePart, Discriminator("type"), _DropEchoed]
_Content = Annotated[
    Annotated[str, Tag("text")] | Annotated[list[_Part], Tag("parts")],
    Discriminator(lambda content: "parts" if isinstance(content, list) else "text"),
]


class _Message(Strict):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: NotRequired[_Content]
    name: NotRequired[str]
    tool_calls: NotRequired[list[Annotated[_ToolCall, _DropEchoed]]]
    tool_call_id: NotRequired[str]


Messages = list[Annotated[_Message, _DropEchoed]]
_MESSAGES: TypeAdapter[Any] = TypeAdapter(Messages)

Name = Annotated[str, Field(min_length=1)]
Temperature = Annotated[float, Field(ge=0, le=2)]
Probability = Annotated[float, Field(ge=0, le=1)]
TokenLimit = Annotated[int, Field(ge=1)]


class _Extras(Strict, total=False):
    sources: Any
    criteria: Any
    metadata: Json


class CommonFields(Strict, total=False):
    """The fields that a request has in all three APIs."""

    model: str
    stream: bool
    temperature: Temperature
    top_p: Probability
    reflectfsm: Annotated[_Extras, DropNulls]
    service_tier: str  # a hint


class OpenAIFields(CommonFields, total=False):
    """The further fields that a request has in both of OpenAI's APIs."""

    parallel_tool_calls: bool
    prompt_cache_key: str
    metadata: dict[str, str]
    user: str
    safety_identifier: str
    top_logprobs: Literal[0]
    # These are hints.
    store: bool
    prompt_cache_options: Json
    prompt_cache_retention: str


def validated(schema: TypeAdapter[Any], data: Any, advice: Mapping[str, str] | None = None) -> Any:
    """Return the data as the schema reads it, or raise `ApiError` for its first problem.

    Args:
        schema: The declared fields.
        data: What the client sent.
        advice: For each field that is known but refused, what to send instead.
    """
    try:
        return schema.validate_python(data)
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
    param = clipped(".".join(map(str, problem["loc"])), 200)
    if problem["type"] == "extra_forbidden":
        fix = (advice or {}).get(param, "Leave it out.")
        raise invalid_request(param, f"{param} is not supported here. {fix}")
    raise invalid_request(param or None, f"{param or 'The body'}: {problem['msg']:.300}.")


def converted_messages(items: list[Any], param: str) -> list[Message]:
    """Return another API's conversation as chat messages, held to the same rules as those."""
    try:
        messages = chat_messages(items)
    except ValueError as error:
        raise invalid_request(param, str(error)) from None
    try:
        checked: list[Message] = _MESSAGES.validate_python(messages)
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
        where = clipped(".".join(map(str, problem["loc"][1:])), 200)
        message = f"{param} has something that is not supported ({where}: {problem['msg']:.300})."
        raise invalid_request(param, message) from None
    return checked


def require_function_tools(body: Any, function_types: tuple[str | None, ...]) -> None:
    """Refuse a tool that a provider would run or define, with a message that says what to send."""
    tools = body.get("tools") if isinstance(body, dict) else None
    if not isinstance(tools, list):
        return
    for tool in tools:
        if isinstance(tool, dict) and tool.get("type") not in function_types:
            message = (
                f"This server hosts no tools, so the type {tool.get('type')!r:.60} is not "
                "supported. Send it as a function with a schema, and run it in your app."
            )
            raise invalid_request("tools", message)


def picked(fields: Json, *names: str, **renamed: str) -> Json:
    """Return those of the named fields that are present. `new="old"` also renames a field."""
    sources = {name: name for name in names} | renamed
    return {new: fields[old] for new, old in sources.items() if old in fields}


def openai_metadata(body: Json) -> Json:
    """Return the fields of a request to OpenAI that identify the user or the request."""
    metadata: Json = picked(body, "user", "safety_identifier") | body.get("metadata", {})
    return metadata
