"""Error responses in OpenAI's format.

No message quotes a draft or a check, or a provider's error, which may repeat either of them.
"""

import math
import re

from aiohttp import web

from ..._support.types import Json
from ...machine import Fault

_ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_RETRYABLE_STATUSES = (408, 429, 503, 504)
_DECLINED = (422, "answer_withheld", "The model declined to answer. Rephrase the request.")
_TRUNCATED = (422, "answer_withheld", "The model ran out of tokens. Raise max_tokens.")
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
        should_retry: Whether OpenAI's clients should try again, which costs a whole run.
        retry_after: How many seconds they should wait first.
        run_summary: The status and the id of the request's run, if it had one.
    """

    def __init__(self, status: int, code: str, message: str, param: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.param = param
        self.should_retry = status in _RETRYABLE_STATUSES
        self.retry_after = 1.0 if status in (429, 503) else None
        self.run_summary: Json = {}

    def body(self) -> Json:
        """Return the error as the JSON body of a response or of a stream's event."""
        default_type = "server_error" if self.status >= 500 else "invalid_request_error"
        body: Json = {
            "error": {
                "message": str(self),
                "type": _ERROR_TYPES.get(self.status, default_type),
                "param": self.param,
                "code": self.code,
            }
        }
        if self.run_summary:
            body["reflectfsm"] = self.run_summary
        return body

    def response(self) -> web.Response:
        """Return the error as an HTTP response."""
        headers = {"x-should-retry": str(self.should_retry).lower()}
        headers |= run_headers(self.run_summary)
        if self.retry_after is not None:
            headers["Retry-After"] = str(math.ceil(self.retry_after))
        if self.status == 401:
            headers["WWW-Authenticate"] = "Bearer"
        return web.json_response(self.body(), status=self.status, headers=headers)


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
        advice += ", or raise max_tokens"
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
