"""The supported fields of OpenAI's request. Any other field is refused, and never ignored."""

from typing import Annotated, Any, Literal, NotRequired

from pydantic import BeforeValidator, ConfigDict, Discriminator, Field, Tag, TypeAdapter
from typing_extensions import TypedDict

from ..._support.types import Json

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


def _drop_nulls(fields: Any) -> Any:
    """Remove the fields whose value is null, which clients send for what they leave out."""
    if not isinstance(fields, dict):
        return fields
    return {name: value for name, value in fields.items() if value is not None}


def _drop_echoed_fields(fields: Any) -> Any:
    """Remove nulls and echoed fields. A refusal becomes the content, if there is no other."""
    if not isinstance(fields, dict):
        return fields
    fields = _drop_nulls(fields)
    refusal = {"content": fields["refusal"]} if fields.get("refusal") else {}
    return refusal | {name: value for name, value in fields.items() if name not in _ECHOED_FIELDS}


_DropNulls = BeforeValidator(_drop_nulls)
_DropEchoed = BeforeValidator(_drop_echoed_fields)


class _Strict(TypedDict):
    __pydantic_config__ = ConfigDict(extra="forbid", strict=True)  # type: ignore[misc]


class _TextPart(_Strict):
    type: Literal["text"]
    text: str


class _ImageUrl(_Strict):
    url: str
    detail: NotRequired[str | None]


class _ImagePart(_Strict):
    type: Literal["image_url"]
    image_url: _ImageUrl


class _FilePart(_Strict):
    """A file's content. An id is refused, since it would name a file of the server's account."""

    type: Literal["file"]
    file: dict[Literal["file_data", "filename"], str]


class _FunctionCall(_Strict):
    name: str
    arguments: str


class _ToolCall(_Strict):
    id: str
    type: Literal["function"]
    function: Annotated[_FunctionCall, _DropEchoed]
    extra_content: NotRequired[Json]
    provider_specific_fields: NotRequired[Json]


_Part = Annotated[_TextPart | _ImagePart | _FilePart, Discriminator("type")]
_Content = Annotated[
    Annotated[str, Tag("text")] | Annotated[list[_Part], Tag("parts")],
    Discriminator(lambda content: "parts" if isinstance(content, list) else "text"),
]


class _Message(_Strict):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: NotRequired[_Content]
    name: NotRequired[str]
    tool_calls: NotRequired[list[Annotated[_ToolCall, _DropEchoed]]]
    tool_call_id: NotRequired[str]


class _Function(_Strict):
    name: Annotated[str, Field(min_length=1)]
    description: NotRequired[str]
    parameters: NotRequired[Json]
    strict: NotRequired[bool]


class _Tool(_Strict):
    type: Literal["function"]
    function: Annotated[_Function, _DropNulls]


class _Schema(_Strict):
    name: NotRequired[str]
    description: NotRequired[str]
    schema: Json
    strict: NotRequired[bool]


class _ResponseFormat(_Strict):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: NotRequired[Annotated[_Schema, _DropNulls]]


class _StreamOptions(_Strict, total=False):
    include_usage: bool
    include_obfuscation: Literal[False]


class _ReflectfsmOptions(_Strict, total=False):
    """The fields that this server adds to OpenAI's API."""

    sources: Any
    criteria: Any
    metadata: Json


class SamplingOptions(_Strict, total=False):
    """The fields that are passed on to the model."""

    temperature: Annotated[float, Field(ge=0, le=2)]
    top_p: Annotated[float, Field(ge=0, le=1)]
    frequency_penalty: Annotated[float, Field(ge=-2, le=2)]
    presence_penalty: Annotated[float, Field(ge=-2, le=2)]
    max_tokens: Annotated[int, Field(ge=1)]
    max_completion_tokens: Annotated[int, Field(ge=1)]
    seed: int
    stop: str | list[str]
    logit_bias: dict[str, int | float]
    reasoning_effort: str
    verbosity: str
    prompt_cache_key: str


class _CompletionRequest(SamplingOptions, total=False):
    model: str
    messages: Annotated[list[Annotated[_Message, _DropEchoed]], Field(min_length=1)]
    stream: bool
    stream_options: Annotated[_StreamOptions, _DropNulls]
    response_format: Annotated[_ResponseFormat, _DropNulls]
    tools: list[_Tool]
    tool_choice: Literal["none", "auto", "required"] | _Tool
    parallel_tool_calls: bool
    reflectfsm: Annotated[_ReflectfsmOptions, _DropNulls]
    metadata: dict[str, str]
    user: str
    safety_identifier: str
    # These fields are accepted only with the values that describe what the server does anyway.
    n: Literal[1]
    logprobs: Literal[False]
    top_logprobs: Literal[0]
    store: Literal[False]
    modalities: list[Literal["text"]]
    service_tier: Literal["auto", "default"]


COMPLETION_REQUEST: TypeAdapter[Any] = TypeAdapter(Annotated[_CompletionRequest, _DropNulls])
