"""The APIs that the server speaks. Each module only converts, to a request and from an answer."""

from collections.abc import Callable
from typing import Any, NamedTuple

from aiohttp import web

from ...._support.types import Json
from ..errors import ApiError, anthropic_error, openai_error
from ..protocol import ClientRequest
from ..response import Writer
from . import chat, messages, responses


class Api(NamedTuple):
    """Everything in which one API differs from the others."""

    path: str
    validate: Callable[[Any], Json]
    """Returns the validated fields of a request's body, or raises `ApiError`."""
    read: Callable[[Json], ClientRequest]
    """Converts those fields, or raises `ApiError`."""
    writer: Callable[[str, str, Json, str], Writer]
    error: Callable[[ApiError], Json] = openai_error
    model: Callable[[str, int], Json] = chat.describe_model
    model_list: Callable[[list[Json]], Json] = chat.list_models
    request_id_header: str = "x-request-id"


_CHAT = Api("/v1/chat/completions", chat.validate, chat.read, chat.ChatWriter)
_RESPONSES = Api("/v1/responses", responses.validate, responses.read, responses.ResponsesWriter)
_MESSAGES = Api(
    "/v1/messages",
    messages.validate,
    messages.read,
    messages.MessagesWriter,
    error=anthropic_error,
    model=messages.describe_model,
    model_list=messages.list_models,
    request_id_header="request-id",
)
APIS = (_CHAT, _RESPONSES, _MESSAGES)


def api_of(request: web.BaseRequest) -> Api:
    """Return the API that a client speaks, also if the request's path belongs to none."""
    for api in APIS:
        if request.path.startswith(api.path):
            return api
    return _MESSAGES if "anthropic-version" in request.headers else _CHAT
