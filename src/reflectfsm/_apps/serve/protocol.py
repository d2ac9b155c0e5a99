"""The part of OpenAI's request that is served. Any other field is refused, never ignored."""

from typing import Annotated, Any, Literal, NotRequired

from pydantic import BeforeValidator, ConfigDict, Discriminator, Field, Tag, TypeAdapter
from typing_extensions import TypedDict

from ..._support.types import Json

# Our own reply's fields, and those that clients' libraries add to it, when it is sent back.
_ECHOED = ("annotations", "refusal", "parsed", "parsed_arguments", "reasoning_content", "index")


def _stated(fields: Any) -> Any:
    """Clients send null for what they leave out."""
    if not isinstance(fields, dict):
        return fields
    return {name: value for name, value in fields.items() if value is not None}


def _sent_back(fields: Any) -> Any:
    if not isinstance(fields := _stated(fields), dict):
        return fields
    refusal = {"content": fields["refusal"]} if fields.get("refusal") else {}
    return refusal | {name: value for name, value in fields.items() if name not in _ECHOED}


Stated, SentBack = BeforeValidator(_stated), BeforeValidator(_sent_back)


class _Strict(TypedDict):
    __pydantic_config__ = ConfigDict(extra="forbid", strict=True)  # type: ignore[misc]


class _Text(_Strict):
    type: Literal["text"]
    text: str


class _Url(_Strict):
    url: str
    detail: NotRequired[str | None]


class _Image(_Strict):
    type: Literal["image_url"]
    image_url: _Url


class _File(_Strict):
    """Not by id, which would name a file of the server's account."""

    type: Literal["file"]
    file: dict[Literal["file_data", "filename"], str]


class _Called(_Strict):
    name: str
    arguments: str


class _Call(_Strict):
    id: str
    type: Literal["function"]
    function: Annotated[_Called, SentBack]
    extra_content: NotRequired[Json]
    provider_specific_fields: NotRequired[Json]


_Part = Annotated[_Text | _Image | _File, Discriminator("type")]
_Content = Annotated[
    Annotated[str, Tag("text")] | Annotated[list[_Part], Tag("parts")],
    Discriminator(lambda content: "parts" if isinstance(content, list) else "text"),
]


class _Message(_Strict):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: NotRequired[_Content]
    name: NotRequired[str]
    tool_calls: NotRequired[list[Annotated[_Call, SentBack]]]
    tool_call_id: NotRequired[str]


class _Function(_Strict):
    name: Annotated[str, Field(min_length=1)]
    description: NotRequired[str]
    parameters: NotRequired[Json]
    strict: NotRequired[bool]


class _Tool(_Strict):
    type: Literal["function"]
    function: Annotated[_Function, Stated]


class _Schema(_Strict):
    name: NotRequired[str]
    description: NotRequired[str]
    schema: Json
    strict: NotRequired[bool]


class _Format(_Strict):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: NotRequired[Annotated[_Schema, Stated]]


class _Streaming(_Strict, total=False):
    include_usage: bool
    include_obfuscation: Literal[False]


class _Ours(_Strict, total=False):
    sources: Any
    criteria: Any
    metadata: Json


class Sampling(_Strict, total=False):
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


class _Completion(Sampling, total=False):
    model: str
    messages: Annotated[list[Annotated[_Message, SentBack]], Field(min_length=1)]
    stream: bool
    stream_options: Annotated[_Streaming, Stated]
    response_format: Annotated[_Format, Stated]
    tools: list[_Tool]
    tool_choice: Literal["none", "auto", "required"] | _Tool
    parallel_tool_calls: bool
    reflectfsm: Annotated[_Ours, Stated]
    metadata: dict[str, str]
    user: str
    safety_identifier: str
    # These only as what is done anyway.
    n: Literal[1]
    logprobs: Literal[False]
    top_logprobs: Literal[0]
    store: Literal[False]
    modalities: list[Literal["text"]]
    service_tier: Literal["auto", "default"]


COMPLETION: TypeAdapter[Any] = TypeAdapter(Annotated[_Completion, Stated])
