"""The errors that clients get. Each API writes them in its own shape.

No message quotes a draft or a check, or a provider's error, which may repeat either of them.
"""

import math
import re
from collections.abc import Callable

from aiohttp import web

from ..._support.types import Json
from ...machine import Fault

_OPENAI_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_ANTHROPIC_TYPES = _OPENAI_TYPES | {
    404: "not_found_error",
    408: "timeout_error",
    413: "request_too_large",
    503: "overloaded_error",
    504: "timeout_error",
}
_RETRYABLE_STATUSES = (408, 429, 503, 504)
_DECLINED = (422, "answer_withheld", "The model declined to answer. Rephrase the request.")
_TRUNCATED = (422, "answer_withheld", "The model ran out of tokens. Raise the token limit.")
# The status, the code and the message for each kind of fault of a model.
_MODEL_FAULTS = {
    "refused": _DECLINED,
    "filtered": _DECLINED,
    "only_reasoning": _TRUNCATED,
    "cut_off_call": _TRUNCATED,
    "rate_limit": (429, "rate_limit_exceeded", "The model is rate-limited. Try again later."),
    "context": (
        400,
        "context_length_exceeded",
        "The request is too long for the model. Shorten it.",
    ),
    "bad_request": (400, "bad_request", "The model refused the request. Check its options."),
    "no_tools": (400, "tools_not_supported", "The model cannot call tools. Leave them out."),
    "timeout": (504, "timeout", "The model did not answer in time. Try again."),
}


class ApiError(Exception):
    """An error that is sent to the client.

    Args:
        status: The HTTP status.
        code: The error's name, for programs.
        message: The cause and the fix, for people.
        param: The field of the request that caused the error, if it is known.

    Attributes:
        should_retry: Whether the official clients should try again, which costs a whole run.
        retry_after: How many seconds they should wait first.
        details: Further fields that Anthropic's clients act on.
        run_summary: The status and the id of the request's run, if it had one.
    """

    def __init__(self, status: int, code: str, message: str, param: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.param = param
        self.should_retry = status in _RETRYABLE_STATUSES
        self.retry_after = 1.0 if status in (429, 503) else None
        self.details: Json = {}
        self.run_summary: Json = {}

    def response(self, shape: Callable[["ApiError"], Json]) -> web.Response:
        """Return the error as an HTTP response, whose body `shape` writes."""
        headers = {"x-should-retry": str(self.should_retry).lower()}
        headers |= run_headers(self.run_summary)
        if self.retry_after is not None:
            headers["Retry-After"] = str(math.ceil(self.retry_after))
        if self.status == 401:
            headers["WWW-Authenticate"] = "Bearer"
        return web.json_response(shape(self), status=self.status, headers=headers)


def invalid_request(param: str | None, message: str) -> ApiError:
    """Return the error for a request that cannot be answered as it is."""
    return ApiError(400, "invalid_request", message, param)


def openai_error(error: ApiError) -> Json:
    """Return the body of an error in the shape that both of OpenAI's APIs have."""
    default_type = "server_error" if error.status >= 500 else "invalid_request_error"
    details = {
        "message": str(error),
        "type": _OPENAI_TYPES.get(error.status, default_type),
        "param": error.param,
        "code": error.code,
    }
    return _with_summary({"error": details}, error)


def anthropic_error(error: ApiError) -> Json:
    """Return the body of an error in Anthropic's shape, to which it adds the error's `code`."""
    default_type = "api_error" if error.status >= 500 else "invalid_request_error"
    fields: Json = {
        "type": _ANTHROPIC_TYPES.get(error.status, default_type),
        "message": str(error),
        "code": error.code,
    }
    if error.details:
        fields["details"] = error.details
    return _with_summary({"type": "error", "error": fields}, error)


def _with_summary(body: Json, error: ApiError) -> Json:
    return body | {"reflectfsm": error.run_summary} if error.run_summary else body


def run_headers(run_summary: Json) -> dict[str, str]:
    """Return the headers that give a run's status and id."""
    keys = {"x-reflectfsm-status": "status", "x-reflectfsm-run-id": "run_id"}
    return {header: run_summary[key] for header, key in keys.items() if key in run_summary}


def no_reply_error(fault: Fault | None, options: Json) -> ApiError:
    """Return the error for a run that ended with no reply to show.

    Args:
        fault: The fault that ended the run, if there was one.
        options: The model options that the client sent.
    """
    if fault and fault.source in ("check", "fix", "critic", "key"):
        message = (
            f"This server's {fault.source} has failed. The run's trace has the cause (--trace-dir)."
        )
        return ApiError(500, "judge_failed", message)
    if fault and fault.source == "model":
        return _model_error(fault, options)
    advice = "Rephrase the request"
    if "max_tokens" in options:
        advice += ", or raise the token limit"
    message = f"No answer passed this server's checks. {advice}. The server's log has the run's id."
    return ApiError(422, "answer_withheld", message)


def _model_error(fault: Fault, options: Json) -> ApiError:
    if fault.kind in _MODEL_FAULTS:
        error = ApiError(*_MODEL_FAULTS[fault.kind])
    else:
        message = f"The model behind this server failed ({fault.kind}). See the server's log."
        error = ApiError(502, "provider_error", message)
    if fault.kind in ("server", "network"):
        error.should_retry = True
    if fault.retry_after:
        error.retry_after = fault.retry_after
    if error.status == 400:
        mentioned = (name for name in options if re.search(rf"\b{name}\b", fault.message))
        error.param = next(mentioned, None)
    return error
